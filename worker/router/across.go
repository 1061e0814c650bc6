package router

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

// placeAcrossCells answers a request of which other cells may know something: its id, its instances, or its group.
func (r *router) placeAcrossCells(p *placement) {
	ctx, cancel := context.WithTimeout(context.Background(), r.Timeout)
	defer cancel()
	if id := p.request.RequestID; id != "" {
		defer r.turns.take(id)()
	}
	found, refusal := r.prepare(ctx, p)
	if refusal != nil {
		r.refuse(p, refusal)
		return
	}
	var answer outcome
	if found.placedBy(p) {
		answer = r.repeat(p, found)
	} else {
		answer = r.placeAnew(ctx, p, found)
	}
	if answer.placed() && !p.request.DryRun {
		if failure := r.finishMove(p, found, answer.requestID); failure != nil {
			answer = outcome{failure: failure}
		}
	}
	if answer.reply == nil {
		r.fail(p.msg, p.request.RequestID, answer.failure)
		return
	}
	r.relay(p, answer.reply)
}

// prepare finds the request's instances, settles its cell, and makes sure that no other cell has its id.
func (r *router) prepare(ctx context.Context, p *placement) (sightings, *messages.Error) {
	// Waiting for its turn may have taken so long that the caller has moved on.
	if ctx.Err() != nil {
		return nil, messages.Errorf(messages.Unavailable, "another try of this request is still under way; retry with the same request_id")
	}
	cells := r.cells
	if p.newID && len(p.request.InstanceUUIDs) == 0 {
		// The instances are named after the new id, so only an earlier try can have placed them, and in this cell.
		cells = slices.DeleteFunc(slices.Clone(cells), func(c *cell) bool { return c != p.to && c.unknown() })
	}
	found, failure := r.locate(ctx, cells, p.instances, concernsRunningInstance(&p.request))
	if failure != nil {
		if len(p.request.InstanceUUIDs) == 0 {
			failure.Message += fmt.Sprintf(", which is named after the request_id %q", p.request.RequestID)
		}
		return nil, failure
	}
	if p.to == nil {
		p.to = found.home(p)
	}
	if p.to == nil {
		if refusal := r.routeByContent(p); refusal != nil {
			return nil, refusal
		}
	}
	r.directory.noteRequest(&p.request, p.instances, p.to)
	return found, r.checkRequestID(ctx, p)
}

// checkRequestID refuses an id under which another cell has placed a request.
//
// It asks by a request under that id which no host can take. That waits behind a first try
// that is still on its way, as a listing would not, and it claims nothing.
func (r *router) checkRequestID(ctx context.Context, p *placement) *messages.Error {
	id := p.request.RequestID
	if id == "" || p.request.DryRun {
		return nil
	}
	hopeless := messages.Request{RequestID: id, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1}, ForceHosts: []string{"(the router checks a request id)"}}
	for _, c := range r.cells {
		if c == p.to || p.newID && c.unknown() || !r.directory.mayKnow(c, requestKey(id)) {
			continue
		}
		_, err := c.client.Schedule(ctx, hopeless)
		switch {
		case errors.Is(err, client.ErrNoValidHost):
		case errors.Is(err, client.ErrInvalidRequest):
			return messages.Errorf(messages.InvalidRequest, "request_id: %q was used for another request, in the cell %s; give each request its own id", id, c)
		default:
			return messages.Errorf(messages.Unavailable, "the request_id %q may be in use in the cell %s, which does not answer: %v", id, c, err)
		}
	}
	return nil
}

// placeAnew sends a request that is no repeat, if its group's rule allows that.
func (r *router) placeAnew(ctx context.Context, p *placement, found sightings) outcome {
	group, refusal := p.bringAlong(found.sources(p.to))
	if refusal != nil {
		r.refused.Add(1)
		return outcome{failure: refusal}
	}
	release, refusal := r.admitMember(ctx, p, group)
	if refusal != nil {
		r.refused.Add(1)
		return outcome{failure: refusal}
	}
	r.directory.noteGroup(group, p.to)
	answer := r.send(p)
	if !answer.mayYetPlace {
		release()
	}
	return answer
}

// repeat sends a request that its cell has placed already. The cell knows it only in the form
// that its first try had, which depends on where the instances were then. So each form is tried.
func (r *router) repeat(p *placement, found sightings) outcome {
	asSent := *p
	answer := r.send(p)
	for _, sources := range []sightings{found.outside(p.to), found.within(p.to)} {
		if answer.failure == nil || answer.failure.Code != messages.InvalidRequest {
			break
		}
		other := asSent
		if len(sources) > 0 && other.fillFrom(sources.sources(nil)) == nil {
			*p = other
			answer = r.send(p)
		}
	}
	return answer
}

// outcome is what came of sending a request to its cell.
type outcome struct {
	// reply is nil unless the cell answered.
	reply *nats.Msg
	// requestID is the reply's. A cell makes one up for a request that has none.
	requestID string
	// failure is nil if the request was placed.
	failure *messages.Error
	// mayYetPlace says that a worker may have the request, and has not given its last word.
	mayYetPlace bool
}

func (o outcome) placed() bool { return o.failure == nil }

func (r *router) send(p *placement) outcome {
	p.to.routed.Add(1)
	answer, err := r.conn.RequestMsg(p.message(), r.Timeout)
	if err != nil {
		return outcome{failure: unanswered(p.to, err), mayYetPlace: !errors.Is(err, nats.ErrNoResponders)}
	}
	var reply messages.Reply
	if messages.Unmarshal(answer.Data, &reply) != nil {
		return outcome{failure: foreignReply(p.to, answer), mayYetPlace: true}
	}
	undecided := reply.Error != nil && reply.Error.Code == messages.Unavailable
	return outcome{reply: answer, requestID: reply.RequestID, failure: reply.Error, mayYetPlace: undecided}
}

// turns lets one try of each request id go at a time. The zero value is ready for use.
type turns struct {
	mu sync.Mutex
	// taken has, for each id, a channel that is closed when the last turn that was asked for has ended.
	taken map[string]chan struct{}
}

// take waits until no other try of the id is under way.
func (t *turns) take(id string) (end func()) {
	own := make(chan struct{})
	t.mu.Lock()
	if t.taken == nil {
		t.taken = map[string]chan struct{}{}
	}
	before := t.taken[id]
	t.taken[id] = own
	t.mu.Unlock()
	if before != nil {
		<-before
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.taken[id] == own {
			delete(t.taken, id)
		}
		close(own)
	}
}
