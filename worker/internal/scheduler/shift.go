package scheduler

import (
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// decideAfterShift places a request that only the present layout of a failover reservation keeps out: its slots may fill
// the only host with some trait, or be too small for the instance. The claim then moves the slots first.
// The decision is nil if there is no layout that both lets the request in and keeps the reservation's promise.
func (s *Scheduler) decideAfterShift(c course) (*state.Decision, messages.Reply) {
	op := s.shiftFor(c.job)
	if op == nil {
		return nil, messages.Reply{}
	}
	draft := s.fleet.Draft(nil, nil)
	defer draft.Discard()
	if !draft.Shift(op) {
		return nil, messages.Reply{}
	}
	decision, reply, err := s.decideInOpenRoom(c)
	if err != nil || decision.Claim == nil {
		return nil, messages.Reply{}
	}
	decision.Claim.Shift = op
	return decision, reply
}

// shiftFor puts the instances where they would go if no room were held for failover, and lays the slots of that zone out around them.
func (s *Scheduler) shiftFor(j *Job) *state.HoldRoom {
	draft := s.fleet.Draft(nil, nil)
	defer draft.Discard()
	draft.OpenFailover()
	free, _, err := s.decideInOpenRoom(course{job: j, candidates: 1, handover: noHandover})
	if err != nil || free.Claim == nil {
		return nil
	}
	r := s.fleet.FailoverOf(s.attempt.chosen[0])
	if r == nil {
		return nil
	}
	zoneName := r.Terms.ZoneOf(s.attempt.chosen[0])
	draft.Discard()
	inZone := func(h *state.HostState) bool { return r.Terms.ZoneOf(h) == zoneName }
	// A zone that has no open room of this size anywhere is simply full. That is the usual refusal, and must stay cheap.
	if !slices.ContainsFunc(s.fleet.Nodes(), func(h *state.HostState) bool { return hasRoom(h, free.Claim.Needs) && inZone(h) && s.inService(h) }) {
		return nil
	}
	z := &zone{Scheduler: s, nodes: slices.DeleteFunc(slices.Clone(s.fleet.Nodes()), func(h *state.HostState) bool { return !inZone(h) })}

	op := &state.HoldRoom{Name: r.Name, Basis: s.fleet.Seq(), Needs: s.failoverNeeds(), Short: r.Short()}
	for _, slot := range z.slotsOf(r) {
		op.Drop = append(op.Drop, nameOf(slot.Node()))
		draft.Vacate(slot)
	}
	draft.AssumeUncovered(free)
	z.measure()
	if z.freeWorth() < leastKept*z.goal() {
		return nil
	}
	z.holdFor(r, draft)
	if slices.ContainsFunc(z.nodes, func(h *state.HostState) bool { return !r.Covers(h) }) {
		return nil
	}
	op.Add = proposed(z.slotsOf(r))
	return op
}

// hasRoom judges only the classes that a failover reservation holds.
func hasRoom(h *state.HostState, needs []state.Need) bool {
	return !slices.ContainsFunc(needs, func(need state.Need) bool {
		return slices.Contains(state.FailoverClasses[:], need.Limit.Class) && h.Room(need.Limit) < need.Amount
	})
}

// freeWorth is the most that the zone's slots could be worth.
func (z *zone) freeWorth() (worth float64) {
	for _, o := range z.offers() {
		worth += o.worth
	}
	return worth
}
