// Package mirror turns Nova's databases and Placement into a fleet, and keeps a deployment equal to it.
package mirror

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/placement"
	"github.com/novasched/novasched/worker/publisher"
)

// Databases is Nova's databases. A *database.Nova is one, and documents the methods.
type Databases interface {
	Read(ctx context.Context) (*database.Cloud, error)
	ReadHosts(ctx context.Context, hosts []string) (*database.Cloud, error)
	Changes(ctx context.Context) (database.Changes, error)
	Unchanged(ctx context.Context, version int, hosts []string) bool
	Describe(ctx context.Context, cell string, ids []string) (map[string]*messages.InstanceDescription, error)
	Fates(ctx context.Context, ids []string) (map[string]database.Fate, error)
	Names(ctx context.Context, ids []string) map[string]string
}

// Cloud says what to read.
type Cloud struct {
	Databases Databases
	Placement *placement.Client
	// DownTime is Nova's service_down_time.
	DownTime time.Duration
	// ListsZoneFilter says that Nova's enabled_filters has AvailabilityZoneFilter.
	ListsZoneFilter bool
	// PinsOnVCPUs says that Nova places pinned guests on the VCPU of a host that has no PCPU, as it does by default.
	PinsOnVCPUs bool
	// KnowsHint says whether any filter or weigher could read a scheduler hint.
	KnowsHint func(name string) bool
}

// Options configure a Mirror.
type Options struct {
	Cloud
	Client *client.Client
	Log    *slog.Logger
	// Interval is the least time between two routine searches of the databases for changes.
	Interval time.Duration
	// Replace is as in publisher.MirrorOptions.
	Replace bool
	// Release, if set, is told Nova's release in each refresh that can tell it, before the view changes.
	Release func(int)
	// Sweep, if set, says that each decision is checked in Placement. It is called after each
	// search for changes, once the reports are stored, and says whether it ended any of the claims.
	Sweep func(ctx context.Context, view *View, claims []messages.ClaimRow) bool
}

// Mirror is safe for concurrent use.
type Mirror struct {
	Options
	view atomic.Pointer[View]
	// trouble is the error of the last refresh, or nil before the first.
	trouble atomic.Pointer[error]
	// placementErr is the result of the last reading of Placement. It is nil until the first has worked.
	placementErr atomic.Pointer[error]
	catalog      *placement.Catalog
	ledger       ledger

	// turn has room for one token. Whoever has put it there is refreshing, and owns the fields below.
	turn      chan struct{}
	publisher *publisher.Mirror
	// due holds the hosts that the next refresh must read. It reads them all if wholeDue is set.
	due                     map[string]bool
	wholeDue, aggregatesDue bool
	// searchedAt is when the last search for changes began, of those whose findings were published.
	searchedAt time.Time
	zones      zones
	// nodes holds the nodes by uuid.
	nodes map[string]*knownNode
	// undescribed holds the hosts that have an instance whose description is still to be sent.
	undescribed map[string]bool

	// notes are as in joiner, and doubts are the publisher's warnings on the last full reading.
	notes       map[string][]string
	doubts      []string
	describeErr error
	problems    Problems
}

// New returns a mirror that has read nothing yet.
func New(o Options) *Mirror {
	return &Mirror{
		Options:     o,
		catalog:     placement.NewCatalog(o.Placement),
		turn:        make(chan struct{}, 1),
		publisher:   publisher.NewMirror(o.Client, publisher.MirrorOptions{Log: o.Log, DownTime: o.DownTime, Replace: o.Replace}),
		due:         map[string]bool{},
		wholeDue:    true,
		nodes:       map[string]*knownNode{},
		undescribed: map[string]bool{},
		notes:       map[string][]string{},
		problems:    Problems{Log: o.Log},
	}
}

// View is nil until the first refresh has worked.
func (m *Mirror) View() *View { return m.view.Load() }

// Trouble says why the last refresh failed, or returns nil.
func (m *Mirror) Trouble() error {
	if err := m.trouble.Load(); err != nil {
		return *err
	}
	return nil
}

// HostOf returns "" for an instance that is on no host.
func (m *Mirror) HostOf(instance string) string { return m.ledger.nodeOf(instance).Host }

// StillHolds says whether nothing has changed, since a view was made, that could keep an instance off some hosts.
// It takes a few small queries, however large the cloud is.
func (m *Mirror) StillHolds(ctx context.Context, view *View, hosts []string) bool {
	return m.Databases.Unchanged(ctx, view.version, hosts)
}

// Locate returns once the deployment has some instances where they are now. It reads only the hosts of those that have moved.
func (m *Mirror) Locate(ctx context.Context, instances []string) error {
	fates, err := m.Databases.Fates(ctx, instances)
	if err != nil {
		return err
	}
	var hosts []string
	for _, id := range instances {
		if known := m.ledger.nodeOf(id); known != (messages.NodeName{Host: fates[id].Host, Node: fates[id].Node}) {
			hosts = append(hosts, known.Host, fates[id].Host)
		}
	}
	if len(hosts) == 0 {
		return nil
	}
	return m.inTurn(ctx, func() error {
		m.markDue(hosts...)
		return m.refresh(ctx, false)
	})
}

// CatchUp returns once the deployment has every change that was made in the databases before a moment. Callers that wait together share one search.
func (m *Mirror) CatchUp(ctx context.Context, since time.Time) error {
	return m.inTurn(ctx, func() error {
		if m.searchedAt.After(since) && !m.wholeDue {
			return nil
		}
		return m.refresh(ctx, true)
	})
}

// FindRoom returns once the deployment has Placement's figures for the nodes that have room for a query.
// It asks Placement once.
func (m *Mirror) FindRoom(ctx context.Context, query placement.Query) error {
	if err := m.catalog.FindRoom(ctx, query); err != nil {
		return err
	}
	return m.inTurn(ctx, func() error { return m.refresh(ctx, false) })
}

// ReadPlacement returns once the deployment has the providers that have changed. all is as in placement.Catalog.Read.
// It must follow a refresh. If Placement fails, that is logged, and its last reading goes on being used.
//
// It holds up no call while it waits for Placement, which takes seconds to list a large cloud.
func (m *Mirror) ReadPlacement(ctx context.Context, all bool) error {
	m.readPlacement(ctx, all)
	return m.inTurn(ctx, func() error { return m.refresh(ctx, false) })
}

// inTurn runs a step while no other does. A failure may have lost some changes, so a full reading follows it.
func (m *Mirror) inTurn(ctx context.Context, step func() error) error {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := step()
	m.wholeDue = m.wholeDue || err != nil
	if ctx.Err() == nil {
		m.trouble.Store(&err)
	}
	return err
}
