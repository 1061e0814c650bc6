package scheduler

import (
	"slices"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

const (
	// slotsAtOnce is among how many nodes with a slot the weighers choose. Any slot is as good as promised, so a few are enough.
	slotsAtOnce = 4
	// coverStep names the rule of failover reservations wherever filters are named.
	coverStep = "FailoverReservation"
	// coverSteps is what the budget is charged for packing one host's instances.
	coverSteps = 64
)

// decideWithReservations gives a project's new instances its held slots first, and lets a move off a failed host
// fall back on the room that is held for that. Any other request may have that room moved out of its way.
func (s *Scheduler) decideWithReservations(c course) (*state.Decision, messages.Reply, error) {
	r := c.job.Request
	if c.observe == nil && !c.job.forSlots && len(s.fleet.ReservationsOf(r.ProjectID)) > 0 {
		if decision, reply := s.decideOnSlots(c); decision != nil {
			return decision, reply, nil
		}
	}
	decision, reply, err := s.decideInOpenRoom(c)
	switch {
	case err != nil || decision.Claim != nil || !s.fleet.GuardsFailover() || c.job.forSlots:
		return decision, reply, err
	case !slices.ContainsFunc(r.InstanceUUIDs, s.needsNoRescue):
		return s.rescue(c)
	}
	if shifted, reply := s.decideAfterShift(c); shifted != nil {
		return shifted, reply, nil
	}
	return decision, reply, nil
}

// rescue decides with the room of failover reservations open.
func (s *Scheduler) rescue(c course) (*state.Decision, messages.Reply, error) {
	open := s.fleet.Draft(nil, nil)
	defer open.Discard()
	open.OpenFailover()
	decision, reply, err := s.decideInOpenRoom(c)
	if err == nil && decision.Claim != nil {
		decision.Claim.Rescue = true
	}
	return decision, reply, err
}

func (s *Scheduler) needsNoRescue(id string) bool {
	running, found := s.fleet.Running(id)
	return !found || s.inService(running.Node)
}

func (s *Scheduler) inService(h *state.HostState) bool {
	return h.Up(s.downTime) && !h.Service().Disabled
}

// decideOnSlots places the request's first instances on slots, for as long as there are some, and the others like any instance.
// The decision is nil if no slot serves, or if the others find no room. The request is then decided as if it had no slots.
func (s *Scheduler) decideOnSlots(c course) (*state.Decision, messages.Reply) {
	r := c.job.Request
	a := &s.attempt
	*a = attempt{Scheduler: s, course: c, budget: *plugin.NewBudget(s.budgetOf(c.job))}
	a.draft = s.fleet.Draft(r.InstanceUUIDs, r.InstanceGroup)
	defer a.draft.Discard()
	onSlots := *c.job
	onSlots.takesSlots = true
	var err error
	a.prepared, err = s.prepareWithin(&a.budget, &onSlots, a.draft)
	if err != nil {
		return nil, messages.Reply{}
	}
	a.reply = messages.Reply{RequestID: r.RequestID, Warnings: a.prepared.Spec.Warnings}
	for _, id := range r.InstanceUUIDs {
		if !a.takeSlot(id) {
			break
		}
	}
	taken := len(a.placements)
	if taken == 0 || a.prepared.Exhausted() {
		return nil, messages.Reply{}
	}
	a.warn()
	decision := a.newDecision()
	decision.Claim = a.claim()
	reply := a.reply
	if taken == len(r.InstanceUUIDs) {
		return decision, reply
	}
	rest, restReply, err := s.decideInOpenRoom(course{job: c.job.after(taken), candidates: 1, handover: noHandover})
	if err != nil || rest.Claim == nil {
		return nil, messages.Reply{}
	}
	decision.Claim.Placements = append(decision.Claim.Placements, rest.Claim.Placements...)
	decision.Claim.Spares = rest.Claim.Spares
	reply.Selections = append(reply.Selections, restReply.Selections...)
	return decision, reply
}

// after returns the job for the instances that follow the first few, which count as members of its group.
func (j *Job) after(first int) *Job {
	rest := *j
	rest.Request = new(*j.Request)
	rest.Request.InstanceUUIDs = j.Request.InstanceUUIDs[first:]
	rest.Request.Explain = false
	if g := j.Request.InstanceGroup; g != nil {
		rest.Request.InstanceGroup = new(*g)
		rest.Request.InstanceGroup.Members = slices.Concat(g.Members, j.Request.InstanceUUIDs[:first])
	}
	return &rest
}

// takeSlot drafts a new instance onto a slot of its project, and says whether there was one that the filters allow.
func (a *attempt) takeSlot(id string) bool {
	spec := a.prepared.Spec
	spec.Instance = id
	if _, runs := a.fleet.Running(id); runs {
		return false
	}
	for _, r := range a.fleet.ReservationsOf(spec.ProjectID) {
		if !r.Terms.Serves(spec.Demand, spec.Guest) {
			continue
		}
		for next := 0; next < len(r.Slots()) && !a.prepared.Exhausted(); {
			var slots []*state.Slot
			slots, next = a.nextSlots(r.Slots(), next)
			if ranking := a.rankSlots(slots); len(ranking) > 0 {
				at := slices.IndexFunc(slots, func(slot *state.Slot) bool { return slot.Node() == ranking[0].Node })
				return a.placeOnSlot(id, slots[at], ranking)
			}
		}
	}
	return false
}

// nextSlots picks, from a place in a reservation's slots on, the first slot of each of a few nodes that pass the static filters.
func (a *attempt) nextSlots(all []*state.Slot, from int) (picked []*state.Slot, next int) {
	for next = from; next < len(all) && len(picked) < slotsAtOnce; next++ {
		h := all[next].Node()
		if (next == 0 || all[next-1].Node() != h) && passesStatic(a.prepared, h) {
			picked = append(picked, all[next])
		}
	}
	return picked, next
}

func passesStatic(p *rules.Prepared, h *state.HostState) bool {
	for step := range p.Checks {
		if step.Static() && !p.Passes(step, h) {
			return false
		}
	}
	return true
}

// rankSlots filters and weighs the slots' nodes as if those slots were free.
func (a *attempt) rankSlots(slots []*state.Slot) []rules.Ranked {
	trial := a.fleet.Draft(nil, nil)
	defer trial.Discard()
	nodes := make([]*state.HostState, len(slots))
	for i, slot := range slots {
		trial.Vacate(slot)
		nodes[i] = slot.Node()
	}
	a.startScan(a.prepared.Narrow(nodes))
	if !a.scan.Filter(true) {
		return nil
	}
	if len(a.placements) == 0 && a.job.Request.Explain {
		a.reply.Explanation = a.explain(nodes)
		a.warnf("the instance takes a slot that is held for its project, so only nodes with such a slot were ranked")
	}
	a.scan.Weigh()
	ranking := newTiers(a.prepared).best(a.scan, len(slots), nil)
	if len(ranking) == 1 {
		ranking[0].Weight = 0 // a lone survivor is not weighed
	}
	return ranking
}

func (a *attempt) placeOnSlot(id string, slot *state.Slot, ranking []rules.Ranked) bool {
	h := slot.Node()
	exchange := a.fleet.Draft(nil, nil)
	exchange.Vacate(slot)
	allocation, err := a.consume(id, h)
	if err != nil {
		exchange.Discard()
		return false
	}
	exchange.Use(id, slot.Reservation())
	alternates := a.alternatesFrom(ranking, true)
	if len(a.job.Request.InstanceUUIDs) > 1 {
		// The request's other instances may take those nodes.
		alternates = []messages.NodeName{}
		ranking = ranking[:1]
	}
	a.chosen = append(a.chosen, h)
	a.placements = append(a.placements, state.Placement{
		Instance: id, Reservation: slot.Reservation().Name, Candidates: candidatesOf(ranking), Alternates: alternates, Seats: allocation.Seats(),
	})
	a.reply.Selections = append(a.reply.Selections, messages.Selection{
		InstanceUUID: id, Host: h.Host(), Node: h.Node(), Weight: ranking[0].Weight, Alternates: alternates, NUMA: allocation.NUMA, PCI: allocation.PCI,
	})
	return true
}

// coverCheck keeps an instance off a host whose loss would no longer be survived with it.
func coverCheck(spec *plugin.RequestSpec) rules.Step {
	// Only a lone instance may be one that changes its size in place.
	resized := ""
	if len(spec.InstanceUUIDs) == 1 {
		resized = spec.InstanceUUIDs[0]
	}
	return rules.Step{Name: coverStep, ID: ownStep, Check: filters.Check{
		Reads:  filters.ReadsUsage,
		Cost:   coverSteps,
		Passes: func(h *state.HostState) bool { return h.Covered(spec.Demand, resized) },
		Reason: func(*state.HostState) string {
			return "would run more than fits the room that is held for a reservation, in case it is lost"
		},
	}}
}
