package planner

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// MakeRoom plans the fewest moves that it can find after which the scheduler places a request. If it finds
// none that do, the plan has no moves. The request must have a RequestID. An invalid one gets a *messages.Error.
func (s *search) makeRoom() (*Plan, error) {
	request := *s.task.Request
	request.DryRun, request.Explain = true, false
	job := scheduler.NewJob(&request)
	plan := &Plan{Goal: "make-room"}
	_, reply := s.scheduler.Decide(job, 1)
	if reply.Error != nil && reply.Error.Code != messages.NoValidHost {
		return nil, reply.Error
	}
	if reply.Error != nil {
		g, err := s.newGuests(job.Request)
		if err != nil {
			return nil, err
		}
		plan.Stuck = g.seatAll()
		if plan.Stuck == nil {
			s.sequence(s.netMoves())
			_, reply = s.scheduler.Decide(job, 1)
			if reply.Error != nil {
				plan.Stuck = []Stuck{{InstanceUUID: job.Request.InstanceUUIDs[0], Count: 1, Cause: NoFit, Reason: "does not fit after the moves that were found"}}
				plan.Stuck[0].verdict("")
			}
		}
	}
	if s.cancelled() {
		return nil, s.ctx.Err()
	}
	plan.Reached = reply.Error == nil
	plan.Selections = reply.Selections
	plan.Warnings = reply.Warnings
	var nodes []*node
	for i, selection := range plan.Selections {
		plan.Selections[i].Alternates, nodes = nil, append(nodes, s.nodeOf[s.fleet.Node(selection.Host, selection.Node)])
	}
	switch {
	case !plan.Reached:
		s.rollBack(0)
		plan.Stuck = append(plan.Stuck, s.unknownInService()...)
		plan.Warnings = append(plan.Warnings, s.unheldInService()...)
		plan.Summary = "No moves were found that make room. " + stuckSummary(plan.Stuck)
	case len(s.trail) == 0:
		plan.Summary = "The request fits already, on " + labels(nodes) + "."
	default:
		plan.Summary = fmt.Sprintf("After %s, the request fits on %s.", plural(len(s.trail), "move"), labels(nodes))
	}
	s.conclude(plan, nodes)
	return plan, nil
}

// unheldInService warns of the instances that the search looked at, and whose moves it could not count on to free hardware.
func (s *search) unheldInService() []string {
	var unheld []string
	for _, n := range s.nodes {
		for _, inst := range n.natives {
			if inst.shape != nil && inst.shape.guest != nil && inst.originHeld == nil {
				unheld = append(unheld, inst.id)
			}
		}
	}
	return unheldWarning(unheld)
}

func labels(nodes []*node) string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.label())
	}
	slices.Sort(names)
	return some(slices.Compact(names))
}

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
	shared, err := s.shapeOf(r)
	if err != nil {
		return nil, err
	}
	g.shape = new(*shared)
	g.shape.verdicts = slices.Clone(shared.verdicts)
	err = s.scheduler.Inspect(r, func(plan *rules.Plan, _ state.Draft) {
		g.group = plan.Spec.InstanceGroup
		// The hosts that the request names, and those of the instances that it must be near, are settled as well.
		for i, step := range slices.Concat(plan.Narrowing, plan.Steps) {
			if step.Passes != nil && (i < len(plan.Narrowing) || step.Only != nil) {
				g.shape.verdicts = append(g.shape.verdicts, s.verdict(fmt.Sprint("request:", i), verdict{filter: step.Name}, step.Passes))
			}
		}
	})
	g.shape.class = s.classOf(g.shape.verdicts)
	near := r.SchedulerHints["same_host"]
	if g.group != nil && g.group.Policy == messages.Affinity {
		g.together, near = len(r.InstanceUUIDs), slices.Concat(near, g.group.Members)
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
	// The whole request was valid, and so is a part of it.
	_ = g.scheduler.Inspect(r, func(plan *rules.Plan, draft state.Draft) {
		ok = !slices.ContainsFunc(r.InstanceUUIDs, func(id string) bool {
			plan.Spec.Instance = id
			if objection(plan, n) != nil {
				return true
			}
			_, consumed := draft.Consume(id, n.HostState, plan.Spec.Demand, plan.Spec.Guest)
			return !consumed
		})
	})
	return ok
}

// roomBreadth is how many nodes are compared in all, shared among the instances of a request.
const roomBreadth = 20_000

// seatAll moves bystanders until every instance has room, or else returns the one that has none.
func (g *guests) seatAll() []Stuck {
	ids, proofs := g.request.InstanceUUIDs, g.newProver(nil)
	proofs.wanted[g.shape] = int64(len(ids))
	// A resize gives room back, which the counting knows nothing of.
	var impossible proof
	if g.home == nil || g.shape.class.members.shared(g.open) == 0 {
		impossible = proofs.of(g.shape)
	}
	w := &wish{class: g.shape.class, home: g.home, fits: g.fits, cost: perMove}
	w.needs.add(&g.shape.needs, int64(g.together))
	drafts, taken := g.fleet.Draft(nil, nil), []*node(nil)
	defer func() {
		drafts.Discard()
		for _, n := range taken {
			g.refresh(n)
		}
	}()
	for g.effort = effortFor(len(ids)); g.seated < len(ids) && !g.cancelled(); g.seated += g.together {
		g.report(g.seated, len(ids))
		var n *node
		if found := g.find(w.class, &w.needs, tightest, 1, g.fits); found != nil {
			n = found[0]
		} else if impossible.text == "" {
			n = g.makeWay(w, max(drainBreadth, roomBreadth*g.together/len(ids)))
		}
		if n == nil {
			return []Stuck{g.refusal(impossible.text)}
		}
		r := g.next()
		draft := g.fleet.Draft(r.InstanceUUIDs, r.InstanceGroup)
		for _, id := range r.InstanceUUIDs {
			draft.Consume(id, n.HostState, g.shape.demand, g.shape.guest)
		}
		g.refresh(n)
		taken = append(taken, n)
	}
	return nil
}

// refusal explains why the next instance has no room.
func (g *guests) refusal(proof string) Stuck {
	r, ids := g.next(), g.request.InstanceUUIDs
	stuck := Stuck{InstanceUUID: r.InstanceUUIDs[0], Count: 1, Cause: NoFit}
	_ = g.scheduler.Inspect(r, func(plan *rules.Plan, _ state.Draft) { g.whyNowhere(&stuck, g.shape, plan) })
	if g.together > 1 {
		stuck.Reason = fmt.Sprintf("is one of %d that must share a host, and %s", len(ids), stuck.Reason)
	} else if len(ids) > 1 {
		stuck.Reason = fmt.Sprintf("is number %d of %d, and %s", g.seated+1, len(ids), stuck.Reason)
	}
	stuck.verdict(proof)
	return stuck
}
