package mirror

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/importer"
	"github.com/novasched/novasched/worker/publisher"
)

// Publisher makes a deployment hold a fleet and nothing else. It compares with
// what the deployment says that it holds, so it mends a lost store, and several
// publishers of one cloud agree. Only one goroutine may call its methods.
type Publisher struct {
	client *client.Client
	// Reporter sends reports and heartbeats during Publish. Run it to keep the heartbeats going in between.
	Reporter *publisher.Publisher
	// Losses counts the times that the deployment lacked a node that had been published.
	Losses int

	readAt  atomic.Pointer[messages.Time]
	changed atomic.Bool
	// sent holds the nodes of the last fleet.
	sent map[messages.NodeName]bool
}

// NewPublisher sends heartbeats often enough for the deployment's service_down_time.
func NewPublisher(c *client.Client, downTime time.Duration) *Publisher {
	p := &Publisher{client: c}
	p.Reporter = publisher.New(c, publisher.Options{
		Events:      stamper{c, p},
		ReportEvery: 10 * time.Minute, HeartbeatEvery: max(time.Second, min(10*time.Second, downTime/4)),
		Stored: func(_ *messages.NodeReport, changed bool) { p.changed.CompareAndSwap(false, changed) },
	})
	return p
}

// stamper gives each report the time of its reading, so that a slower publisher cannot undo a faster one's.
type stamper struct {
	*client.Client
	publisher *Publisher
}

func (s stamper) Report(ctx context.Context, report messages.NodeReport) error {
	report.UpdatedAt = s.publisher.readAt.Load()
	return s.Client.Report(ctx, report)
}

// Held is what a deployment holds.
type Held struct {
	nodes      map[messages.NodeName]messages.HostRow
	aggregates map[string]messages.Aggregate
}

// List must be called before the cloud is read. Whatever another publisher has
// stored by then is in the reading too, so Publish never takes it back.
func (p *Publisher) List(ctx context.Context) (Held, error) {
	held := Held{nodes: map[messages.NodeName]messages.HostRow{}, aggregates: map[string]messages.Aggregate{}}
	for row, err := range p.client.Hosts(ctx, messages.Query{Limit: 10000}) {
		if err != nil {
			return held, fmt.Errorf("NATS: %w", err)
		}
		held.nodes[messages.NodeName{Host: row.Host, Node: row.Node}] = row
	}
	for aggregate, err := range p.client.Aggregates(ctx, messages.AggregatesQuery{}) {
		if err != nil {
			return held, fmt.Errorf("NATS: %w", err)
		}
		held.aggregates[aggregate.Name] = aggregate
	}
	return held, nil
}

// Publish sends what differs, without the instances' descriptions, and says whether anything did.
// It deletes nodes only if the fleet is whole. readAt may be zero.
func (p *Publisher) Publish(ctx context.Context, held Held, fleet *importer.Fleet, whole bool, readAt time.Time) (changed bool, err error) {
	// What confines a host goes before what lets it take instances.
	if err := cmp.Or(p.sendAggregates(ctx, held, fleet), p.sendServices(ctx, held, fleet)); err != nil {
		return false, fmt.Errorf("NATS: %w", err)
	}
	up, present := map[string]bool{}, map[messages.NodeName]bool{}
	for _, host := range fleet.Up {
		up[host] = true
	}
	lost := false
	for _, report := range fleet.Reports {
		name := messages.NodeName{Host: report.Host, Node: report.Node}
		_, kept := held.nodes[name]
		present[name], lost = true, lost || p.sent[name] && !kept
		p.Reporter.Set(report)
		p.Reporter.SetUp(report.Host, up[report.Host])
	}
	if lost {
		p.Losses++
		p.Reporter.Resend()
	}
	for name := range p.sent {
		if !present[name] {
			p.Reporter.Forget(name.Host, name.Node)
		}
	}
	p.sent = present
	if !readAt.IsZero() {
		p.readAt.Store(&messages.Time{Time: readAt})
	}
	err = p.Reporter.Send(ctx, time.Now())
	for name := range held.nodes {
		if whole && !present[name] && err == nil {
			p.changed.Store(true)
			err = p.client.DeleteNode(ctx, messages.DeleteNode(name))
		}
	}
	if err != nil {
		return false, fmt.Errorf("NATS: %w", err)
	}
	return p.changed.Swap(false), nil
}

// Silence ends all heartbeats until the next Publish, for a cloud that cannot be read.
func (p *Publisher) Silence() {
	for name := range p.sent {
		p.Reporter.SetUp(name.Host, false)
	}
}

func (p *Publisher) sendAggregates(ctx context.Context, held Held, fleet *importer.Fleet) error {
	gone := maps.Clone(held.aggregates)
	for _, aggregate := range fleet.Aggregates {
		old, known := gone[aggregate.Name]
		delete(gone, aggregate.Name)
		if known && slices.Equal(slices.Sorted(slices.Values(old.Hosts)), aggregate.Hosts) && maps.Equal(old.Metadata, aggregate.Metadata) {
			continue
		}
		p.changed.Store(true)
		if err := p.client.UpdateAggregates(ctx, aggregate); err != nil {
			return fmt.Errorf("aggregate %q: %w", aggregate.Name, err)
		}
	}
	for name := range gone {
		p.changed.Store(true)
		if err := p.client.DeleteAggregate(ctx, name); err != nil {
			return fmt.Errorf("aggregate %q: %w", name, err)
		}
	}
	return nil
}

func (p *Publisher) sendServices(ctx context.Context, held Held, fleet *importer.Fleet) error {
	rows := map[string]messages.HostRow{}
	for name, row := range held.nodes {
		rows[name.Host] = row
	}
	updates := slices.DeleteFunc(slices.Clone(fleet.Services), func(s messages.UpdateService) bool {
		row, known := rows[s.Host]
		return known && agrees(s.Disabled, row.Disabled) && agrees(s.ForcedDown, row.ForcedDown) && agrees(s.DisabledReason, row.DisabledReason)
	})
	p.changed.CompareAndSwap(false, len(updates) > 0)
	return publisher.Each(ctx, updates, p.client.UpdateService)
}

func agrees[T comparable](wanted *T, held T) bool { return wanted == nil || *wanted == held }
