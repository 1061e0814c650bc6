// Package simulated is the demo's fleet: nodes that report, heartbeat, and
// start the instances that are claimed on them.
package simulated

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/publisher"
)

// BootTime is how long a claim stays pending, which leaves time to look at it.
const BootTime = 20 * time.Second

// Fleet is not safe for concurrent use.
type Fleet struct {
	client   *client.Client
	reporter *publisher.Publisher
	nodes    []*node
	// booting holds when each pending claim was first seen.
	booting map[claimKey]time.Time
}

type claimKey struct{ request, instance string }

// Start publishes the fleet's aggregates, reports and heartbeats.
func Start(ctx context.Context, c *client.Client) (*Fleet, error) {
	nodes, aggregates := layout()
	if err := c.UpdateAggregates(ctx, aggregates...); err != nil {
		return nil, err
	}
	f := &Fleet{client: c, reporter: publisher.New(c, publisher.Options{}), nodes: nodes}
	for _, n := range nodes {
		f.reporter.Set(n.report())
		f.reporter.SetUp(n.facts.Host, !n.silent)
	}
	return f, f.reporter.Send(ctx, time.Now())
}

// Size counts the nodes.
func (f *Fleet) Size() int { return len(f.nodes) }

// Run keeps the fleet alive until the context ends.
func (f *Fleet) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case now := <-time.After(time.Second):
			if err := f.Step(ctx, now); err != nil && !errors.Is(err, client.ErrUnavailable) {
				return err
			}
		}
	}
}

// Step starts the instances that have booted by now, and publishes what is due.
func (f *Fleet) Step(ctx context.Context, now time.Time) error {
	booting := map[claimKey]time.Time{}
	for claim, err := range f.client.Claims(ctx, messages.Query{}) {
		if err != nil {
			return err
		}
		key := claimKey{claim.RequestID, claim.InstanceUUID}
		since, seen := f.booting[key]
		if !seen {
			since = now
		}
		booting[key] = since
		if now.Sub(since) >= BootTime {
			f.boot(claim)
		}
	}
	f.booting = booting
	return f.reporter.Send(ctx, now)
}

// boot starts an instance on its node and, if that is a move, stops it elsewhere.
func (f *Fleet) boot(claim messages.ClaimRow) {
	for _, n := range f.nodes {
		old, running := n.instances[claim.InstanceUUID]
		switch here := n.facts.Host == claim.Host; {
		case here && (!running || !maps.Equal(old, claim.Resources)):
			n.instances[claim.InstanceUUID] = claim.Resources
		case !here && running:
			delete(n.instances, claim.InstanceUUID)
		default:
			continue
		}
		f.reporter.Set(n.report())
	}
}
