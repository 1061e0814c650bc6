package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

const maxEventsInFlight = 128

// Publication sends what a file's nodes, callers and operators sent to a test deployment. Each message goes
// once those before it are acknowledged. Only the events of different hosts, whose order does not matter, go together.
type Publication struct {
	Client *client.Client
	// Speed says how many times faster than the file's clock to go. With 0 there are no pauses.
	Speed float64
	// Replied is given the reply to each request.
	Replied func(messages.Reply) error
	// Warn is told of each reservation that is refused.
	Warn func(text string)

	// Sent counts the messages so far, Requests the requests among them, and Placed those that were placed.
	Sent, Requests, Placed int

	events errgroup.Group
	// inFlight holds the kind and the host of each event that is not acknowledged yet.
	inFlight map[string]bool
	// began is when the first message was sent, and origin its time in the file.
	began, origin time.Time
}

// HeldState returns "nodes" or "aggregates" if the deployment has any, and otherwise "".
func (p *Publication) HeldState(ctx context.Context) (string, error) {
	if held, err := holdsAny(p.Client.Hosts(ctx, messages.Query{Limit: 1})); held || err != nil {
		return "nodes", err
	}
	if held, err := holdsAny(p.Client.Aggregates(ctx, messages.AggregatesQuery{Limit: 1})); held || err != nil {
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

// Send sends the player's Inputs.
func (p *Publication) Send(ctx context.Context, player *Player) error {
	p.inFlight = map[string]bool{}
	err := player.Inputs(ctx, func(at time.Time, message any) error {
		if err := p.waitUntil(ctx, at); err != nil {
			return err
		}
		return p.send(ctx, message)
	})
	eventsErr := p.awaitEvents()
	return cmp.Or(err, eventsErr)
}

func (p *Publication) waitUntil(ctx context.Context, at time.Time) error {
	if p.began.IsZero() {
		p.began, p.origin = time.Now(), at
	}
	if p.Speed == 0 {
		return nil
	}
	const forEver = 1 << 62 // keeps a tiny speed from overflowing a Duration
	due := time.Duration(min(float64(at.Sub(p.origin))/p.Speed, forEver))
	select {
	case <-time.After(due - time.Since(p.began)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Publication) send(ctx context.Context, message any) error {
	p.Sent++
	switch m := message.(type) {
	case *messages.NodeReport:
		return p.sendEvent("report "+m.Host, func() error { return p.Client.Report(ctx, *m) })
	case *messages.Heartbeat:
		return p.sendEvent("heartbeat "+m.Host, func() error { return p.Client.Heartbeat(ctx, m.Host) })
	}
	err := p.awaitEvents()
	if err != nil {
		return err
	}
	switch m := message.(type) {
	case *messages.Request:
		err = p.schedule(ctx, m)
	case *messages.Release:
		_, err = p.Client.Release(ctx, *m)
	case *messages.UpdateAggregates:
		err = p.Client.UpdateAggregates(ctx, m.Aggregates...)
	case *messages.DeleteAggregate:
		err = p.Client.DeleteAggregate(ctx, m.Name)
	case *messages.UpdateService:
		err = p.Client.UpdateService(ctx, *m)
	case *messages.DeleteNode:
		err = p.Client.DeleteNode(ctx, *m)
	case *messages.DescribeInstances:
		_, err = p.Client.DescribeInstances(ctx, m.Instances...)
	case *messages.Reserve:
		err = p.reserve(ctx, m)
	case *messages.Unreserve:
		_, err = p.Client.Unreserve(ctx, m.Name)
	default:
		err = fmt.Errorf("a %T cannot be published", message)
	}
	return err
}

func (p *Publication) sendEvent(key string, send func() error) error {
	if p.inFlight[key] || len(p.inFlight) == maxEventsInFlight {
		if err := p.awaitEvents(); err != nil {
			return err
		}
	}
	p.inFlight[key] = true
	p.events.Go(send)
	return nil
}

func (p *Publication) awaitEvents() error {
	clear(p.inFlight)
	return p.events.Wait()
}

// reserve fails only if the deployment gave no answer.
func (p *Publication) reserve(ctx context.Context, r *messages.Reserve) error {
	_, err := p.Client.Reserve(ctx, *r)
	if answer, ok := errors.AsType[*messages.Error](err); ok && answer.Code != messages.Unavailable {
		p.Warn(fmt.Sprintf("the reservation %s was refused: %s", r.Name, answer.Message))
		return nil
	}
	return err
}

// schedule fails only if the deployment gave no answer.
func (p *Publication) schedule(ctx context.Context, r *messages.Request) error {
	reply, err := p.Client.Schedule(ctx, *r)
	if answer, ok := errors.AsType[*messages.Error](err); ok && answer.Code != messages.Unavailable {
		reply.Error = answer
	} else if err != nil {
		return err
	} else {
		p.Placed++
	}
	p.Requests++
	return p.Replied(reply)
}
