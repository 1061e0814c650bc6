package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/view"
)

func (r *run) sendInputs() error {
	conn, err := r.nats.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx := r.command.Context()
	// Events, which are sent in parallel, get no warnings.
	warn := client.WithWarnings(func(text string) { r.warnOnce(text, "") })
	p := &republisher{run: r, client: client.New(conn, client.WithPrefix(r.nats.Prefix()), warn), busy: map[string]bool{}}
	if what, err := p.heldState(ctx); err != nil {
		return err
	} else if what != "" && !r.force {
		return fmt.Errorf("the deployment at %s already holds state (%s); publish to an empty one, or give --force", r.nats.Servers(), what)
	}
	err = r.player.Inputs(ctx, func(at time.Time, message any) error {
		if err := p.waitUntil(ctx, at); err != nil {
			return err
		}
		return p.send(ctx, message)
	})
	err = cmp.Or(err, p.settle())
	r.bar.Clear()
	if err != nil || r.format.JSON {
		return err
	}
	fmt.Fprintf(r.out, "Sent %s to %s. Of %s, %d placed and %d not.\n",
		view.Count(p.sent, "message"), r.nats.Servers(), view.Count(p.requests, "request"), p.placed, p.requests-p.placed)
	return nil
}

// republisher sends each message once those before it are acknowledged. Only the
// events of different hosts, whose order does not matter, are sent together.
type republisher struct {
	*run
	client *client.Client
	events errgroup.Group
	busy   map[string]bool

	began, origin          time.Time
	sent, requests, placed int
}

const maxEventsInFlight = 128

func (p *republisher) heldState(ctx context.Context) (string, error) {
	if held, err := holdsAny(p.client.Hosts(ctx, messages.Query{Limit: 1})); held || err != nil {
		return "nodes", err
	}
	if held, err := holdsAny(p.client.Aggregates(ctx, messages.AggregatesQuery{Limit: 1})); held || err != nil {
		return "aggregates", err
	}
	return "", nil
}

func holdsAny[T any](rows iter.Seq2[T, error]) (bool, error) {
	for _, err := range rows {
		return err == nil, err
	}
	return false, nil
}

func (p *republisher) waitUntil(ctx context.Context, at time.Time) error {
	if p.began.IsZero() {
		p.began, p.origin = time.Now(), at
	}
	if p.speed == 0 {
		return nil
	}
	const forEver = 1 << 62
	select {
	case <-time.After(time.Duration(min(float64(at.Sub(p.origin))/p.speed, forEver)) - time.Since(p.began)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *republisher) send(ctx context.Context, message any) error {
	p.sent++
	switch m := message.(type) {
	case *messages.NodeReport:
		return p.sendEvent("report "+m.Host, func() error { return p.client.Report(ctx, *m) })
	case *messages.Heartbeat:
		return p.sendEvent("heartbeat "+m.Host, func() error { return p.client.Heartbeat(ctx, m.Host) })
	}
	err := p.settle()
	if err != nil {
		return err
	}
	switch m := message.(type) {
	case *messages.Request:
		err = p.schedule(ctx, m)
	case *messages.Release:
		_, err = p.client.Release(ctx, *m)
	case *messages.UpdateAggregates:
		err = p.client.UpdateAggregates(ctx, m.Aggregates...)
	case *messages.DeleteAggregate:
		err = p.client.DeleteAggregate(ctx, m.Name)
	case *messages.UpdateService:
		err = p.client.UpdateService(ctx, *m)
	case *messages.DeleteNode:
		err = p.client.DeleteNode(ctx, *m)
	case *messages.DescribeInstances:
		_, err = p.client.DescribeInstances(ctx, m.Instances...)
	}
	return err
}

func (p *republisher) sendEvent(key string, send func() error) error {
	if p.busy[key] || len(p.busy) == maxEventsInFlight {
		if err := p.settle(); err != nil {
			return err
		}
	}
	p.busy[key] = true
	p.events.Go(send)
	return nil
}

func (p *republisher) settle() error {
	clear(p.busy)
	return p.events.Wait()
}

// schedule fails only if the deployment gave no answer.
func (p *republisher) schedule(ctx context.Context, r *messages.Request) error {
	reply, err := p.client.Schedule(ctx, *r)
	if answer, ok := errors.AsType[*messages.Error](err); ok && answer.Code != messages.Unavailable {
		reply.Error = answer
	} else if err != nil {
		return err
	} else {
		p.placed++
	}
	p.requests++
	if p.format.JSON {
		return cmp.Or(terminal.WriteJSON(p.out, reply), p.out.Flush())
	}
	return nil
}
