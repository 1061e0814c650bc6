package demo

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/publisher"
)

const (
	// BootTime is how long the claim of a new instance stays pending, which leaves time to look at it.
	BootTime = 20 * time.Second
	// moveTime is how long an instance takes to move to another node.
	moveTime = 300 * time.Millisecond
	stepTime = 100 * time.Millisecond
)

// Nodes is the simulated fleet. Its nodes report, send heartbeats, and start the
// instances that are claimed on them. It is not safe for concurrent use.
type Nodes struct {
	client    *client.Client
	publisher *publisher.Publisher
	nodes     []*node
	// booting holds when each pending claim was first seen.
	booting map[claimKey]time.Time
}

type claimKey struct{ request, instance string }

// StartNodes publishes the fleet's aggregates, reports, heartbeats and instances.
func StartNodes(ctx context.Context, c *client.Client) (*Nodes, error) {
	nodes, aggregates := layout()
	whole := &publisher.Fleet{Aggregates: aggregates}
	for _, n := range nodes {
		whole.Reports = append(whole.Reports, n.report())
		whole.Instances = append(whole.Instances, n.descriptions()...)
		if !n.silent {
			whole.Up = append(whole.Up, n.facts.Host)
		}
	}
	f := &Nodes{client: c, publisher: publisher.New(c, publisher.Options{}), nodes: nodes}
	_, err := f.publisher.Publish(ctx, whole)
	return f, err
}

// Run keeps the fleet alive until the context ends.
func (f *Nodes) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case now := <-time.After(stepTime):
			if err := f.Step(ctx, now); err != nil && !errors.Is(err, client.ErrUnavailable) {
				return err
			}
		}
	}
}

// Step starts the instances that have booted by now, and publishes what is due.
func (f *Nodes) Step(ctx context.Context, now time.Time) error {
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
		if waited := now.Sub(since); waited >= BootTime || waited >= moveTime && f.runs(claim.InstanceUUID) {
			f.boot(claim)
		}
	}
	f.booting = booting
	return f.publisher.Send(ctx, now)
}

func (f *Nodes) runs(instance string) bool {
	return slices.ContainsFunc(f.nodes, func(n *node) bool { return n.instances[instance] != nil })
}

// boot starts an instance on its node and, if that is a move, stops it elsewhere.
func (f *Nodes) boot(claim messages.ClaimRow) {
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
		f.publisher.Set(n.report())
	}
}
