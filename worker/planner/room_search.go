package planner

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// guests are the instances of a request that room is made for. Each that has found its room holds it as a draft.
type guests struct {
	*search
	request *messages.Request
	group   *messages.InstanceGroup
	shape   *shape
	// seated counts those that have room. Members of an affinity group are seated together, and others one by one.
	seated, together int
	// home is the node where the instance of a resize runs.
	home *node
}

func (s *search) newGuests(r *messages.Request) (*guests, error) {
	s.bystanders = true
	g := &guests{search: s, request: r, together: 1}
	var shared *shape
	err := s.scheduler.Inspect(r, func(plan *rules.Prepared, _ state.Draft) { shared = s.shapeOf(plan) })
	if err != nil {
		return nil, err
	}
	g.shape = new(*shared)
	chosen := s.verdict(verdictKey{name: "the chosen hosts"}, verdict{filter: "the choice of hosts"}, func(n *node) bool { return n.chosen })
	g.shape.verdicts = append([]*verdict{chosen}, shared.verdicts...)
	err = s.scheduler.Inspect(r, func(plan *rules.Prepared, _ state.Draft) {
		g.group = plan.Spec.InstanceGroup
		// The hosts that the request names, and those of the instances that it must be near, are settled as well.
		for i, step := range slices.Concat(plan.Narrowing, plan.Steps) {
			if step.Passes != nil && (i < len(plan.Narrowing) || step.Only != nil) {
				passes := func(n *node) bool { return step.Passes(n.HostState) }
				g.shape.verdicts = append(g.shape.verdicts, s.verdict(verdictKey{name: "the request", number: int64(i)}, verdict{filter: step.Name}, passes))
			}
		}
	})
	g.shape.class = s.classOf(g.shape.verdicts)
	near := r.SchedulerHints["same_host"]
	if g.group != nil && g.group.Policy == messages.Affinity {
		g.together, near = len(r.InstanceUUIDs), slices.Concat(near, g.group.Members)
		for _, host := range g.anchors() {
			s.pinMembers(host, g.group.UUID)
		}
	}
	for _, id := range slices.Concat(r.InstanceUUIDs, near) {
		if inst := s.lookUp(id); inst != nil {
			inst.cause, inst.reason = Fixed, "is named by the request"
		}
	}
	if inst := s.lookUp(r.InstanceUUIDs[0]); inst != nil && r.Resize {
		g.home = inst.origin
		s.refresh(g.home) // it may have been measured while it counted the instance as room
	}
	return g, err
}

// anchors lists the hosts to which the request's affinity group binds it.
func (g *guests) anchors() []string {
	draft := g.fleet.Draft(g.request.InstanceUUIDs, g.group)
	defer draft.Discard()
	return draft.Census().Anchors()
}

// pinMembers keeps the members of a group on their host, since the request must join them there.
func (s *search) pinMembers(host, group string) {
	for _, n := range s.nodesOf(host) {
		for _, inst := range s.nativesOf(n) {
			if group != "" && inst.group() == group {
				inst.cause, inst.reason = Fixed, "is in the request's affinity group"
			}
		}
	}
}

// findRoom tries chains of bystanders first, which need the fewest moves, and then lets them eject one another.
// It leaves the moves on the trail and returns the scheduler's reply after them, or else the refusal that it was given.
func (g *guests) findRoom(refusal messages.Reply) (messages.Reply, []Stuck) {
	proofs := g.newProver(nil)
	proofs.wanted[g.shape] = int64(len(g.request.InstanceUUIDs))
	// A resize gives room back, which the counting knows nothing of.
	impossible := ""
	if g.home == nil || g.shape.class.members.Shared(g.open) == 0 {
		impossible = proofs.of(g.shape).text
	}
	ways := []func(*wish) *node{g.seatByChains, g.seatByEjecting}
	if impossible != "" {
		ways = []func(*wish) *node{func(*wish) *node { return nil }}
	}
	var stuck *Stuck
	for _, makeRoom := range ways {
		stuck = g.seatAll(makeRoom)
		if stuck == nil {
			g.arrange(g.outcome())
			if reply := g.decideOnChosen(g.request); reply.Error == nil {
				return reply, nil
			}
			stuck = &Stuck{InstanceUUID: g.request.InstanceUUIDs[0], Count: 1, Cause: NoFit, Reason: "does not fit after the moves that were found"}
		}
		g.rollBack(0)
	}
	if impossible == "" && g.explore(g.roomScore, 1, NoLimit, exploreEffort) {
		return g.decideOnChosen(g.request), nil
	}
	stuck.verdict(impossible)
	return refusal, []Stuck{*stuck}
}

// roomScore is 1 if the scheduler would place the request now, and else 0. The numbers spare most of the asking.
func (g *guests) roomScore() float64 {
	var places int64
	for _, n := range g.find(g.shape.class, &g.shape.needs, roomiest, fewNodes, nil) {
		here := int64(messages.MaxCount)
		for d, need := range g.shape.needs {
			if need > 0 {
				here = min(here, n.free[d]/need)
			}
		}
		places += here
	}
	if g.home == nil && places < int64(len(g.request.InstanceUUIDs)) {
		return 0
	}
	g.effort -= 4 * inspectEffort
	if g.decideOnChosen(g.request).Error != nil {
		return 0
	}
	return 1
}

// next is the request for the instances that are seated next. Those before them count as members of its group.
func (g *guests) next() *messages.Request {
	r, ids := *g.request, g.request.InstanceUUIDs
	r.InstanceUUIDs = ids[g.seated : g.seated+g.together]
	if g.group != nil {
		r.InstanceGroup = new(*g.group)
		r.InstanceGroup.Members = slices.Concat(g.group.Members, ids[:g.seated])
	}
	return &r
}

// fits says whether the next instances may go to a node now.
func (g *guests) fits(n *node) (ok bool) {
	r := g.next()
	g.effort -= inspectEffort
	// The whole request was valid, and so is a part of it.
	_ = g.scheduler.Inspect(r, func(plan *rules.Prepared, draft state.Draft) {
		ok = !slices.ContainsFunc(r.InstanceUUIDs, func(id string) bool {
			plan.Spec.Instance = id
			if !passes(plan, n) {
				return true
			}
			_, consumed := draft.Consume(id, n.HostState, plan.Spec.Demand, plan.Spec.Guest)
			return !consumed
		})
	})
	return ok
}

// hold gives the next instances their room on a node, until the draft is discarded and the node refreshed.
func (g *guests) hold(n *node) state.Draft {
	var guest *hardware.Guest
	if g.shape.guests != nil {
		guest = g.shape.guests[0]
	}
	r := g.next()
	draft := g.fleet.Draft(r.InstanceUUIDs, r.InstanceGroup)
	for _, id := range r.InstanceUUIDs {
		draft.Consume(id, n.HostState, g.shape.demand, guest)
	}
	g.refresh(n)
	return draft
}

// seatAll finds room for every instance, or else returns the one that has none. Where
// no node has the room, makeRoom must make it and hold it, and return the node or else nil.
func (g *guests) seatAll(makeRoom func(*wish) *node) *Stuck {
	ids := g.request.InstanceUUIDs
	w := &wish{class: g.shape.class, home: g.home, fits: g.fits}
	w.needs.add(&g.shape.needs, int64(g.together))
	drafts := g.fleet.Draft(nil, nil)
	var taken []*node
	defer func() {
		drafts.Discard()
		for _, n := range taken {
			g.refresh(n)
		}
	}()
	g.effort = effortFor(10 * len(ids))
	for g.seated = 0; g.seated < len(ids) && !g.cancelled(); g.seated += g.together {
		g.report(g.seated, len(ids))
		var n *node
		if found := g.find(w.class, &w.needs, tightest, 1, g.fits); found != nil {
			n = found[0]
			g.hold(n)
		} else {
			n = makeRoom(w)
		}
		if n == nil {
			return g.refusal()
		}
		taken = append(taken, n)
	}
	return nil
}

// roomBreadth is how many nodes are compared in all, shared among the instances of a request.
const roomBreadth = 20_000

func (g *guests) breadth() int {
	return max(drainBreadth, roomBreadth*g.together/len(g.request.InstanceUUIDs))
}

func (g *guests) seatByChains(w *wish) *node {
	w.cost = perMove
	n := g.makeWay(w, g.breadth())
	if n != nil {
		g.hold(n)
	}
	return n
}

// seatByEjecting takes the node whose victims are easiest to place again. They may eject
// others in turn, also those that have made way before, as the instances of a drain do.
func (g *guests) seatByEjecting(w *wish) *node {
	w.cost = difficulty
	var options []*ejection
	for _, n := range g.nodesFor(w, g.breadth()) {
		if e := (&ejection{node: n, pool: g.moversOn(n)}); e.guess(w) {
			options = append(options, e)
		}
	}
	cheapestFirst(options)
	for _, e := range options {
		if g.effort <= 0 || g.cancelled() {
			break
		}
		if g.confirm(e, w) && g.holdInsteadOfVictims(e) {
			return e.node
		}
	}
	return nil
}

// holdInsteadOfVictims gives the victims' room to the next instances, and finds other places for them, or else changes nothing.
func (g *guests) holdInsteadOfVictims(e *ejection) bool {
	mark := len(g.trail)
	for _, victim := range e.victims {
		g.lift(victim)
	}
	draft := g.hold(e.node)
	// No node may use up more than a part of the budget.
	kept := g.effort - g.effort/8
	g.effort -= kept
	g.quick, g.ejectsNatives = true, true
	placed := g.insist(patienceFor(g.away), e.victims...)
	g.quick, g.ejectsNatives = false, false
	g.effort += kept
	if !placed {
		draft.Discard()
		g.rollBack(mark)
		g.refresh(e.node)
	}
	return placed
}

// refusal explains why the next instance has no room.
func (g *guests) refusal() *Stuck {
	r, ids := g.next(), g.request.InstanceUUIDs
	stuck := &Stuck{InstanceUUID: r.InstanceUUIDs[0], Count: 1, Cause: NoFit}
	g.whyNowhere(stuck, g.shape, func(n *node) (found []objection) {
		_ = g.scheduler.Inspect(r, func(plan *rules.Prepared, _ state.Draft) { found = objectionsOf(plan, n) })
		return found
	})
	if g.together > 1 {
		stuck.Reason = fmt.Sprintf("is one of %d that must share a host, and %s", len(ids), stuck.Reason)
	} else if len(ids) > 1 {
		stuck.Reason = fmt.Sprintf("is number %d of %d, and %s", g.seated+1, len(ids), stuck.Reason)
	}
	return stuck
}
