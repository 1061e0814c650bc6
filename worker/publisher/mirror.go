package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/config"
)

// MirrorOptions configure a Mirror.
type MirrorOptions struct {
	Log *slog.Logger
	// DownTime is the deployment's service_down_time.
	DownTime time.Duration
	// Replace is the operator's word that the first whole reading is right. The mirror then deletes
	// whatever else the deployment holds, however much that is and whoever published it.
	Replace bool
}

// Mirror keeps a deployment equal to a cloud. It compares with what the deployment says that it holds,
// so it mends a lost store, and several mirrors of one cloud agree. Only one goroutine may call its own methods.
//
// It marks each node and aggregate with its cloud's name, under messages.MirrorKey. The marks
// are all that it needs to know its own after a restart, and it deletes nothing that lacks one.
type Mirror struct {
	// Publisher sends reports and heartbeats during Update. Run it to keep the heartbeats going in between.
	*Publisher
	options MirrorOptions

	readAt atomic.Pointer[messages.Time]
	// reported says that a report was news to the deployment since the last Update.
	reported atomic.Bool
	// sent holds, by host, the nodes that were last read, and described the descriptions that the deployment has got.
	sent      map[string]nodeSet
	described map[string]messages.InstanceDescription
}

type nodeSet map[messages.NodeName]bool

// Reading is one answer of a cloud.
type Reading struct {
	// Cloud names the cloud, and tells it from all others.
	Cloud string
	Fleet *Fleet
	// Partial says that a part of the cloud is known not to have answered. No node is deleted then.
	Partial bool
	// At is when the reading began, by a clock that all mirrors of the cloud share. It may be zero.
	At time.Time
}

// Outcome is what an Update did.
type Outcome struct {
	// Changed says that a node, a service or an aggregate was changed.
	Changed bool
	// Lost says that the deployment lacked a node that had been published, so it may have lost its descriptions too.
	Lost     bool
	Warnings []string
}

// NewMirror returns a mirror that has published nothing yet.
func NewMirror(c *client.Client, options MirrorOptions) *Mirror {
	c = c.With(client.AsMirror())
	m := &Mirror{options: options, sent: map[string]nodeSet{}}
	m.Publisher = New(c, Options{
		Events:         stamper{c, &m.readAt},
		ReportEvery:    10 * time.Minute,
		HeartbeatEvery: max(time.Second, min(10*time.Second, options.DownTime/4)),
		Stored:         func(_ *messages.NodeReport, changed bool) { m.reported.CompareAndSwap(false, changed) },
	})
	return m
}

// stamper gives each report the time of its reading, so that a slower mirror cannot undo a faster one's.
type stamper struct {
	*client.Client
	readAt *atomic.Pointer[messages.Time]
}

func (s stamper) Report(ctx context.Context, report messages.NodeReport) error {
	report.UpdatedAt = s.readAt.Load()
	return s.Client.Report(ctx, report)
}

// ErrNeedsAll is Update's answer to a reading of some hosts that shows a node to be lost or gone.
// Only a reading of the whole cloud can tell how much is lost, and whether a deletion can be trusted.
var ErrNeedsAll = errors.New("the whole cloud must be read")

// Update sends what differs between a reading and what the deployment holds. After ListHosts, the reading is of those hosts.
// If that is another's fleet, it sends nothing, and its error is a config.Mistakef.
func (m *Mirror) Update(ctx context.Context, held Held, reading Reading) (Outcome, error) {
	if other := held.otherFleet(reading); other != "" && !m.options.Replace {
		return Outcome{}, config.Mistakef("nothing was published, since the deployment holds %s. "+
			"Name another deployment, or delete that fleet with --replace-fleet", other)
	}
	present := nodesByHost(reading.Fleet)
	lost, left := m.compareNodes(held, present, reading.Cloud)
	if held.only != nil && (lost || len(left) > 0) {
		return Outcome{}, ErrNeedsAll
	}
	m.followNodes(present, left, lost)
	outcome := Outcome{Lost: lost}
	if !reading.At.IsZero() {
		m.readAt.Store(&messages.Time{Time: reading.At})
	}
	gone, doubt := m.findGone(held, reading)
	news, described := m.findNews(held, reading)
	warnings, err := m.publish(ctx, news, held.only)
	if err != nil {
		return outcome, fmt.Errorf("NATS: %w", err)
	}
	m.described = described
	if err := m.delete(ctx, gone); err != nil {
		return outcome, fmt.Errorf("NATS: %w", err)
	}
	m.options.Replace = m.options.Replace && (reading.Partial || held.only != nil)
	changes := len(news.Aggregates) + len(news.Services) + len(gone.nodes) + len(gone.aggregates)
	outcome.Changed = m.reported.Swap(false) || changes > 0
	outcome.Warnings = warnings
	if doubt != "" {
		outcome.Warnings = append(outcome.Warnings, doubt)
	}
	return outcome, nil
}

// Silence ends all heartbeats until the next Update, for a cloud that cannot be read.
func (m *Mirror) Silence() {
	for host := range m.sent {
		m.SetUp(host, false)
	}
}

func nameOf(report messages.NodeReport) messages.NodeName {
	return messages.NodeName{Host: report.Host, Node: cmp.Or(report.Node, report.Host)}
}

func nodesByHost(fleet *Fleet) map[string]nodeSet {
	nodes := map[string]nodeSet{}
	for _, report := range fleet.Reports {
		if nodes[report.Host] == nil {
			nodes[report.Host] = nodeSet{}
		}
		nodes[report.Host][nameOf(report)] = true
	}
	return nodes
}

// compareNodes says whether the deployment has lost a node that the cloud still has, and which nodes have left the cloud.
func (m *Mirror) compareNodes(held Held, present map[string]nodeSet, cloud string) (lost bool, left []messages.NodeName) {
	hosts := maps.Keys(m.sent)
	if held.only != nil {
		hosts = maps.Keys(held.only)
	}
	for host := range hosts {
		for name := range m.sent[host] {
			if !present[host][name] {
				left = append(left, name)
			} else if held.Nodes[name].Mirror != cloud {
				lost = true
			}
		}
	}
	return lost, left
}

// followNodes stops speaking for the nodes that have left the cloud. If the deployment has lost one that has not, all is sent again.
func (m *Mirror) followNodes(present map[string]nodeSet, left []messages.NodeName, lost bool) {
	for _, name := range left {
		m.Forget(name.Host, name.Node)
		delete(m.sent, name.Host)
	}
	maps.Copy(m.sent, present)
	if lost {
		m.described = nil
		m.Resend()
	}
}

// findNews marks the reading's fleet, and leaves out what the deployment has already. Reports stay
// in, since the Publisher compares those. It also returns all the reading's descriptions, by id.
func (m *Mirror) findNews(held Held, reading Reading) (*Fleet, map[string]messages.InstanceDescription) {
	fleet := reading.Fleet
	news := &Fleet{Reports: slices.Clone(fleet.Reports), Up: fleet.Up, Services: held.differingServices(fleet.Services)}
	for i := range news.Reports {
		news.Reports[i].Stats = withMark(news.Reports[i].Stats, reading.Cloud)
	}
	for _, aggregate := range fleet.Aggregates {
		aggregate.Metadata = withMark(aggregate.Metadata, reading.Cloud)
		if !held.hasAggregate(aggregate) {
			news.Aggregates = append(news.Aggregates, aggregate)
		}
	}
	described := map[string]messages.InstanceDescription{}
	for _, d := range fleet.Instances {
		d.LeaveGroup = d.InstanceGroup == nil
		described[d.InstanceUUID] = d
		if !reflect.DeepEqual(d, m.described[d.InstanceUUID]) {
			news.Instances = append(news.Instances, d)
		}
	}
	return news, described
}

func withMark(pairs map[string]string, cloud string) map[string]string {
	marked := make(map[string]string, len(pairs)+1)
	maps.Copy(marked, pairs)
	marked[messages.MirrorKey] = cloud
	return marked
}

// deletions lists what a mirror has published and its cloud no longer has.
type deletions struct {
	nodes      []messages.NodeName
	aggregates []string
}

// findGone says what to delete. An answer that lacks most of the cloud is more often wrong than right, as
// when an account has lost its rights or a database is being restored. Then it returns only a doubt.
func (m *Mirror) findGone(held Held, reading Reading) (gone deletions, doubt string) {
	own := 0
	for name, row := range held.Nodes {
		if row.Mirror != reading.Cloud && !m.options.Replace {
			continue
		}
		own++
		if !m.sent[name.Host][name] && !reading.Partial && held.only == nil {
			gone.nodes = append(gone.nodes, name)
		}
	}
	if 2*len(gone.nodes) > own && !m.options.Replace {
		return deletions{}, fmt.Sprintf("the cloud's answer lacks %d of its %d nodes, so they go down and nothing is deleted. "+
			"If they are really gone, confirm it with novasched node delete, or start once with --replace-fleet", len(gone.nodes), own)
	}
	left := maps.Clone(held.aggregates)
	for _, aggregate := range reading.Fleet.Aggregates {
		delete(left, aggregate.Name)
	}
	for name, aggregate := range left {
		if aggregate.Metadata[messages.MirrorKey] == reading.Cloud || m.options.Replace {
			gone.aggregates = append(gone.aggregates, name)
		}
	}
	return gone, ""
}

func (m *Mirror) delete(ctx context.Context, gone deletions) error {
	for _, name := range gone.nodes {
		if err := m.client.DeleteNode(ctx, messages.DeleteNode(name)); err != nil {
			return fmt.Errorf("node %q: %w", name.Node, err)
		}
		m.options.Log.Info("deleted a node that the cloud does not have", "host", name.Host, "node", name.Node)
	}
	for _, name := range gone.aggregates {
		if err := m.client.DeleteAggregate(ctx, name); err != nil {
			return fmt.Errorf("aggregate %q: %w", name, err)
		}
		m.options.Log.Info("deleted an aggregate that the cloud does not have", "aggregate", name)
	}
	return nil
}
