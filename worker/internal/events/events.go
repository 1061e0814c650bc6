// Package events works out the events that each record of the journal causes.
// Like the fold it reads no clock, so every reader of a journal finds the same events at the same entries.
package events

import (
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// Tracker follows one map. After every record that the map folds, it must be given to Append or to AppendHosts.
type Tracker struct {
	fleet *state.HostStateMap
	// ends are the claims that ended in the record that was just folded.
	ends  []state.ClaimEnd
	hosts liveness
}

// Track begins to follow a map, in which a host is down once it has been silent for downTime.
func Track(fleet *state.HostStateMap, downTime time.Duration) *Tracker {
	t := &Tracker{fleet: fleet, hosts: newLiveness(fleet, downTime)}
	fleet.OnClaimEnd(func(end state.ClaimEnd) { t.ends = append(t.ends, end) })
	return t
}

// SetDownTime changes the limit from the next record on.
func (t *Tracker) SetDownTime(downTime time.Duration) {
	if downTime != t.hosts.downTime {
		t.hosts.downTime, t.hosts.scanAt = downTime, 0
	}
}

// Quiet is how far the fold's clock can move before the passing of time alone may cause an event.
func (t *Tracker) Quiet() time.Duration {
	return time.Duration(min(t.hosts.nextDeadline(), t.fleet.NextExpiry()) - t.fleet.Clock())
}

// Append appends a record's events. Those of one instance come in the order in which they happened.
func (t *Tracker) Append(events []messages.Event, r *state.Record, outcomes []state.Outcome) []messages.Event {
	first := len(events)
	// A claim that ends here is older than the record's own, unless the same record placed it.
	var placedHere map[string]bool
	for i, op := range r.Ops {
		if d, ok := op.(*state.Decision); ok && len(t.ends) > 0 && outcomes[i].Status == state.Placed {
			if placedHere == nil {
				placedHere = make(map[string]bool, len(r.Ops))
			}
			placedHere[d.RequestID] = true
		}
	}
	events = t.appendEnds(slices.Grow(events, len(t.ends)), placedHere, false)
	for i, op := range r.Ops {
		if d, ok := op.(*state.Decision); ok {
			events = appendDecision(events, d, &outcomes[i])
		} else {
			events = appendShortage(events, op, &outcomes[i])
		}
	}
	events = t.appendEnds(events, placedHere, true)
	stamp(events[first:], r)
	return t.AppendHosts(events, r)
}

// AppendHosts is a cheaper Append that leaves out all but the hosts that went down or came back.
func (t *Tracker) AppendHosts(events []messages.Event, r *state.Record) []messages.Event {
	t.ends = t.ends[:0]
	first := len(events)
	events = t.hosts.appendChanges(events, r.Ops)
	stamp(events[first:], r)
	return events
}

func stamp(events []messages.Event, r *state.Record) {
	for i := range events {
		events[i].Seq, events[i].Time = r.Seq, r.Time.UTC()
	}
}

func (t *Tracker) appendEnds(events []messages.Event, placedHere map[string]bool, ofThose bool) []messages.Event {
	for _, end := range t.ends {
		if placedHere[end.RequestID] != ofThose {
			continue
		}
		e := messages.Event{RequestID: end.RequestID, InstanceUUID: end.Instance, Host: end.Node.Host, Node: end.Node.Node}
		switch end.Cause {
		case state.Confirmed:
			e.Kind = messages.EventConfirmed
		case state.Expired:
			e.Kind = messages.EventExpired
		case state.Released:
			e.Kind = messages.EventReleased
		default:
			e.Kind, e.Reason = messages.EventReleased, string(end.Cause)
		}
		events = append(events, e)
	}
	return events
}

// appendShortage tells of a reservation that has become shorter, or whole again.
func appendShortage(events []messages.Event, op state.Op, outcome *state.Outcome) []messages.Event {
	if once, ok := op.(*state.Once); ok {
		op = once.Op
	}
	held, ok := op.(*state.HoldRoom)
	switch {
	case !ok || outcome.Status != state.Done:
	case held.Short > outcome.WasShort:
		events = append(events, messages.Event{Kind: messages.EventReservationShort, Reservation: held.Name, Short: held.Short})
	case held.Short == 0 && outcome.WasShort > 0:
		events = append(events, messages.Event{Kind: messages.EventReservationWhole, Reservation: held.Name})
	}
	return events
}

func appendDecision(events []messages.Event, d *state.Decision, outcome *state.Outcome) []messages.Event {
	reply := messages.Reply{RequestID: d.RequestID}
	switch outcome.Status {
	case state.Placed:
		reply.Selections = outcome.Selections
	case state.Refused:
		reply.Error = d.Refusal
	default:
		return events
	}
	if d.Claim != nil && d.Claim.Description != nil {
		described := d.Claim.Description
		return AppendAnswer(events, &messages.Request{Flavor: described.Flavor, ProjectID: described.ProjectID}, &reply)
	}
	request := new(messages.Request)
	_ = messages.Unmarshal(d.Request, request) // a worker has read it before; at worst the event lacks its size and project
	return AppendAnswer(events, request, &reply)
}

// AppendAnswer appends an event for each instance that a reply placed, or one for its refusal. They have no Seq and Time yet.
func AppendAnswer(events []messages.Event, request *messages.Request, reply *messages.Reply) []messages.Event {
	e := messages.Event{
		Kind: messages.EventPlaced, RequestID: reply.RequestID, ProjectID: request.ProjectID,
		Flavor: request.Flavor.Name, VCPUs: request.Flavor.VCPUs, MemoryMB: request.Flavor.MemoryMB,
	}
	for _, s := range reply.Selections {
		e.InstanceUUID = s.InstanceUUID
		e.Host = s.Host
		e.Node = s.Node
		events = append(events, e)
	}
	if refusal := reply.Error; refusal != nil && refusal.Code == messages.NoValidHost {
		e.Kind, e.Reason = messages.EventRefused, refusal.Message
		e.Filter = refusal.Blamed()
		if len(request.InstanceUUIDs) == 1 {
			e.InstanceUUID = request.InstanceUUIDs[0]
		}
		events = append(events, e)
	}
	return events
}
