// Package mirror turns Nova's databases and Placement into a fleet, and keeps a deployment equal to it.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/placement"
	"github.com/novasched/novasched/worker/publisher"
)

const (
	// placementEvery is the least time between two routine readings of Placement.
	placementEvery = 30 * time.Second
	// placementPatience bounds a reading of Placement once there is an older one to go on with.
	placementPatience = 30 * time.Second
	// restFactor keeps routine reading to about a tenth of the time, however large the cloud is.
	restFactor = 10
)

// Databases is Nova's databases. A *database.Nova is one, and documents the methods.
type Databases interface {
	Read(ctx context.Context) (*database.Cloud, error)
	Fingerprint(ctx context.Context) string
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
	// Interval is the least time between two routine readings of the databases.
	Interval time.Duration
	// Replace is as in publisher.MirrorOptions.
	Replace bool
	// Release, if set, is told Nova's release in each refresh that can tell it, before the view changes.
	Release func(int)
	// Sweep, if set, says that each decision is checked in Placement. It is called in each
	// refresh, once the reports are stored, and says whether it ended any of the claims.
	Sweep func(ctx context.Context, view *View, claims []messages.ClaimRow) bool
}

// Mirror is safe for concurrent use.
type Mirror struct {
	Options
	view atomic.Pointer[View]
	// trouble is the error of the last refresh, or nil before the first.
	trouble atomic.Pointer[error]
	// turn has room for one token. Whoever has put it there is refreshing, and owns the fields below.
	turn      chan struct{}
	publisher *publisher.Mirror
	supplies  map[string]*supply
	// began holds, by depth, when the last refresh that worked began.
	began        [2]time.Time
	placementDue time.Time
	described    map[string]signature
	problems     Problems
}

// Depth says what a refresh reads.
type Depth int

// Placement costs far more to read than the databases do.
const (
	Rows Depth = iota
	RowsAndPlacement
)

// New returns a mirror that has read nothing yet.
func New(o Options) *Mirror {
	return &Mirror{
		Options:   o,
		turn:      make(chan struct{}, 1),
		publisher: publisher.NewMirror(o.Client, publisher.MirrorOptions{Log: o.Log, DownTime: o.DownTime, Replace: o.Replace}),
		described: map[string]signature{},
		problems:  Problems{Log: o.Log},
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

// Run refreshes until the context ends, and calls ready once the deployment first has the fleet.
// It outlasts every failure but an unknown database version, and a mistake of the configuration at the start.
func (m *Mirror) Run(ctx context.Context, ready func()) error {
	for trouble, first := "", true; ; {
		began := time.Now()
		err := m.Refresh(ctx, Rows)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // being stopped is no failure
		case errors.Is(err, database.ErrVersion), first && config.IsMistake(err):
			return err
		case err != nil && err.Error() != trouble:
			trouble = err.Error()
			m.Log.Warn("cannot bring the fleet up to date", "cause", err)
		case err == nil && (first || trouble != ""):
			m.Log.Info("the fleet is up to date", "nodes", len(m.View().Nodes), "cells", len(m.View().Cells))
			if first {
				ready()
			}
			trouble, first = "", false
		}
		rest := m.Interval
		if err == nil {
			// Heartbeats are sent with each refresh, so the rest must stay well within the down time.
			rest = min(max(rest, restFactor*time.Since(began)), m.DownTime/6)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(rest):
		}
	}
}

// CatchUp returns once the deployment has every change that was made before the call to aggregates, cells
// and services, and to where some instances are. It reads the whole cloud only if there is such a change.
func (m *Mirror) CatchUp(ctx context.Context, instances ...string) error {
	if view := m.View(); view != nil && m.Databases.Fingerprint(ctx) == view.fingerprint && m.areAsIn(ctx, view, instances) {
		return nil
	}
	return m.Refresh(ctx, Rows)
}

func (m *Mirror) areAsIn(ctx context.Context, view *View, instances []string) bool {
	if len(instances) == 0 {
		return true
	}
	fates, err := m.Databases.Fates(ctx, instances)
	return err == nil && !slices.ContainsFunc(instances, func(id string) bool {
		return view.hosted[id] != messages.NodeName{Host: fates[id].Host, Node: fates[id].Node}
	})
}

// Refresh returns once the deployment has a reading that began after the call did. Callers that wait together share one.
func (m *Mirror) Refresh(ctx context.Context, depth Depth) error {
	asked := time.Now()
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if m.began[depth].After(asked) {
		return nil
	}
	began := time.Now()
	err := m.refresh(ctx, depth)
	if ctx.Err() == nil {
		m.trouble.Store(&err)
	}
	if err != nil {
		return err
	}
	m.began[Rows], m.began[depth] = began, began
	return nil
}

func (m *Mirror) refresh(ctx context.Context, depth Depth) error {
	held, err := m.publisher.List(ctx)
	if err != nil {
		return err
	}
	cloud, notes, err := m.read(ctx, depth)
	if err != nil {
		return err
	}
	name, err := m.Placement.CloudName(ctx)
	if err != nil {
		return err
	}
	fleet, view := m.join(cloud, m.supplies)
	partial := slices.ContainsFunc(cloud.Cells, func(c database.Cell) bool { return c.Away != nil })
	outcome, err := m.publisher.Update(ctx, held, publisher.Reading{Cloud: name, Fleet: fleet, Partial: partial, At: cloud.At})
	if outcome.Lost {
		clear(m.described)
	}
	if err != nil {
		return err
	}
	view.findUnusable(held)
	swept, err := m.sweep(ctx, view)
	if err != nil {
		return err
	}
	if err := m.describe(ctx, cloud, view); err != nil {
		notes = append(notes, fmt.Sprintf("some instances are not described: %v", err))
	}
	if m.Release != nil && cloud.Release != 0 {
		m.Release(cloud.Release)
	}
	last := cmp.Or(m.View(), new(View))
	view.Changes = last.Changes
	if outcome.Changed || swept || view.Release != last.Release || !slices.Equal(view.Unusable, last.Unusable) {
		view.Changes++
	}
	m.view.Store(view)
	m.problems.Report(slices.Concat(notes, fleet.Notes, outcome.Warnings))
	return nil
}

// read reads the databases and, if that is due, Placement.
func (m *Mirror) read(ctx context.Context, depth Depth) (cloud *database.Cloud, notes []string, err error) {
	cloud, err = m.Databases.Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, cell := range cloud.Cells {
		if m.View() == nil && config.IsMistake(cell.Away) {
			return nil, nil, cell.Away
		}
	}
	if m.supplies != nil && depth == Rows && time.Now().Before(m.placementDue) && !m.hasNewNode(cloud) {
		return cloud, nil, nil
	}
	err = m.readPlacement(ctx, cloud)
	if err != nil && m.supplies != nil {
		return cloud, []string{fmt.Sprintf("going on with the last reading of Placement, since %v", err)}, nil
	}
	return cloud, nil, err
}

func (m *Mirror) sweep(ctx context.Context, view *View) (ended bool, err error) {
	if m.Sweep == nil {
		return false, nil
	}
	claims, err := m.claims(ctx)
	if err != nil {
		return false, err
	}
	for _, claim := range claims {
		delete(m.described, claim.InstanceUUID) // the claim has put its request's description in place of ours
	}
	return m.Sweep(ctx, view, claims), nil
}

func (m *Mirror) claims(ctx context.Context) (claims []messages.ClaimRow, err error) {
	for claim, err := range m.Client.Claims(ctx, messages.Query{}) {
		if err != nil {
			return nil, fmt.Errorf("NATS: %w", err)
		}
		claims = append(claims, claim)
	}
	return claims, nil
}

func (m *Mirror) hasNewNode(cloud *database.Cloud) bool {
	return slices.ContainsFunc(cloud.Cells, func(c database.Cell) bool {
		return slices.ContainsFunc(c.Nodes, func(n database.Node) bool {
			_, asked := m.supplies[n.UUID]
			return !asked
		})
	})
}

func (m *Mirror) readPlacement(ctx context.Context, cloud *database.Cloud) error {
	if m.supplies != nil {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, placementPatience)
		defer cancel()
	}
	began := time.Now()
	defer func() { m.placementDue = time.Now().Add(max(placementEvery, restFactor*time.Since(began))) }()
	trees, err := m.trees(ctx, cloud)
	if err != nil {
		return err
	}
	var claims []messages.ClaimRow
	if m.Sweep != nil {
		claims, err = m.claims(ctx)
		if err != nil {
			return err
		}
	}
	m.supplies = suppliesOf(cloud, trees, claims, m.Sweep != nil)
	return nil
}

func (c Cloud) trees(ctx context.Context, cloud *database.Cloud) (map[string]placement.Tree, error) {
	var roots []string
	for _, cell := range cloud.Cells {
		for _, node := range cell.Nodes {
			roots = append(roots, node.UUID)
		}
	}
	return c.Placement.Trees(ctx, roots)
}

// Fleet reads the cloud once, with the instances' descriptions. Every cell must answer.
func (c Cloud) Fleet(ctx context.Context) (*publisher.Fleet, error) {
	cloud, err := c.Databases.Read(ctx)
	if err != nil {
		return nil, err
	}
	for _, cell := range cloud.Cells {
		if cell.Away != nil {
			return nil, cell.Away
		}
	}
	trees, err := c.trees(ctx, cloud)
	if err != nil {
		return nil, err
	}
	fleet, view := c.join(cloud, suppliesOf(cloud, trees, nil, false))
	for _, cell := range cloud.Cells {
		placed := slices.DeleteFunc(slices.Clone(cell.Instances), func(i database.Instance) bool {
			_, known := view.Nodes[messages.NodeName{Host: i.Host, Node: i.Node}]
			return !known
		})
		for some := range slices.Chunk(placed, describedAtOnce) {
			descriptions, err := c.descriptions(ctx, cloud, view, cell, some)
			if err != nil {
				return nil, err
			}
			fleet.Instances = append(fleet.Instances, descriptions...)
		}
	}
	// From this release on, Nova demands traits that the scheduler demands only if its settings name the release.
	if cloud.Release >= 30 {
		fleet.Notes = append(fleet.Notes, fmt.Sprintf("the cloud runs Nova %[1]d, and a fleet's file cannot say so; use it with --set nova_release=%[1]d", cloud.Release))
	}
	slices.SortFunc(fleet.Instances, func(a, b messages.InstanceDescription) int { return cmp.Compare(a.InstanceUUID, b.InstanceUUID) })
	return fleet, nil
}
