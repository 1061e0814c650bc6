package planner

import (
	"slices"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// step records where an instance was before a change of place, and where that put it.
type step struct {
	instance *instance
	from, to *node
	held     *hardware.Allocation
}

// move puts an instance on a node that accepts it.
func (s *search) move(inst *instance, to *node) {
	var held *hardware.Allocation
	if guest := inst.shape.guest; guest != nil {
		allocation, _ := to.Hardware().Fit(guest) // the filters have seen that it fits
		held = &allocation
	}
	s.put(inst, to, held)
}

// sendHome puts an instance back where it really runs.
func (s *search) sendHome(inst *instance) { s.put(inst, inst.origin, inst.originHeld) }

// put changes an instance's place and judges nothing. With a nil node the instance is nowhere.
func (s *search) put(inst *instance, to *node, held *hardware.Allocation) {
	s.trail = append(s.trail, step{instance: inst, from: inst.at, to: to, held: inst.held})
	s.shift(inst, to, held)
}

// rollBack undoes all changes of place since the trail had that length.
func (s *search) rollBack(mark int) {
	for _, undo := range slices.Backward(s.trail[mark:]) {
		s.shift(undo.instance, undo.from, undo.held)
	}
	s.trail = s.trail[:mark]
}

func (s *search) shift(inst *instance, to *node, held *hardware.Allocation) {
	if from := inst.at; from != nil {
		s.rehearsal.Lift(inst.id, state.Footprint{Demand: inst.shape.demand, Hardware: inst.held})
		if at := slices.Index(from.newcomers, inst); at >= 0 {
			from.newcomers = slices.Delete(from.newcomers, at, at+1)
		}
		s.refresh(from)
	}
	inst.at, inst.held = to, held
	if to == nil {
		return
	}
	s.rehearsal.Land(inst.id, to.HostState, state.Footprint{Demand: inst.shape.demand, Hardware: held})
	if to != inst.origin {
		to.newcomers = append(to.newcomers, inst)
		if !to.isHosting {
			to.isHosting, s.hosting = true, append(s.hosting, to)
		}
	}
	s.refresh(to)
}

// judge prepares the scheduler's filters for moving an instance now. use gets
// the test of a destination, and must not move anything.
func (s *search) judge(inst *instance, use func(plan *rules.Plan, accepts func(*node) bool)) {
	// The request was valid when the instance got its shape, and no move changes that.
	_ = s.scheduler.Inspect(inst.request(), func(plan *rules.Plan, _ state.Draft) {
		use(plan, func(n *node) bool {
			return n.Host() != inst.origin.Host() && n.free.covers(&inst.shape.needs) && objection(plan, n) == nil
		})
	})
}

// objection returns the first step that a node fails, or nil.
func objection(plan *rules.Plan, n *node) *rules.Step {
	for step := range plan.Checks {
		if !step.Accepts(n.HostState) {
			return step
		}
	}
	return nil
}

// accepts says whether an instance may move to a node now.
func (s *search) accepts(inst *instance, n *node) (ok bool) {
	s.judge(inst, func(_ *rules.Plan, accepts func(*node) bool) { ok = accepts(n) })
	return ok
}

// bestFit returns the open node with the least room that accepts the instance, or nil.
func (s *search) bestFit(inst *instance) (best *node) {
	s.judge(inst, func(_ *rules.Plan, accepts func(*node) bool) {
		for _, n := range s.find(inst.shape.class, &inst.shape.needs, tightest, 1, accepts) {
			best = n
		}
	})
	return best
}

// shortlist is how many nodes of each sort the weighers choose among.
const shortlist = 8

// preferred returns the node that the scheduler's weighers like best, or nil. To stay quick on a
// large fleet, they see only the roomiest and the tightest nodes, and some that a weigher singles out.
func (s *search) preferred(inst *instance) (best *node) {
	s.judge(inst, func(plan *rules.Plan, accepts func(*node) bool) {
		sh := inst.shape
		nodes := s.find(sh.class, &sh.needs, roomiest, shortlist, accepts)
		if len(nodes) == shortlist {
			nodes = slices.Concat(nodes, s.find(sh.class, &sh.needs, tightest, shortlist, accepts), s.singledOut(plan, accepts))
		}
		sortNodes(nodes)
		scan := rules.Scan{Plan: plan}
		for _, n := range slices.Compact(nodes) {
			scan.Alive = append(scan.Alive, n.HostState)
		}
		if len(nodes) > 0 {
			scan.Weigh()
			best = s.nodeOf[scan.Best(1, nil)[0].Node]
		}
	})
	return best
}

// singledOut lists some nodes that a weigher scores apart from all others, such as those of a soft affinity group.
func (s *search) singledOut(plan *rules.Plan, accepts func(*node) bool) (nodes []*node) {
	for _, score := range plan.Scores {
		if score.Only == nil {
			continue
		}
		hosts := slices.Sorted(slices.Values(score.Only()))
		for _, host := range hosts[:min(len(hosts), 2*shortlist)] {
			for _, h := range s.fleet.NodesOf(host) {
				if n := s.nodeOf[h]; s.open.has(n.index) && accepts(n) {
					nodes = append(nodes, n)
				}
			}
		}
	}
	return nodes
}

// netMoves lists each instance that is away from its origin, once, in the order in which they reached their places.
func (s *search) netMoves() (moves []step) {
	seen := map[*instance]bool{}
	for _, st := range slices.Backward(s.trail) {
		if inst := st.instance; !seen[inst] && inst.at != inst.origin {
			seen[inst], moves = true, append(moves, step{instance: inst, from: inst.origin, to: inst.at})
		}
	}
	slices.Reverse(moves)
	return moves
}

// sequence turns the trail into the plan's moves. The search may have put an instance in several
// places in turn, so it starts again from the real fleet and takes each straight to its last one.
// A move that the filters refuse waits for the others. It returns the instances whose turn never came.
func (s *search) sequence(moves []step) (left []*instance) {
	s.rollBack(0)
	for before := -1; len(moves) != before && !s.cancelled(); {
		before = len(moves)
		moves = slices.DeleteFunc(moves, func(m step) bool {
			ok := s.accepts(m.instance, m.to)
			if ok {
				s.move(m.instance, m.to)
			}
			return ok
		})
	}
	for _, m := range moves {
		if !m.instance.leaving {
			continue
		}
		if n := s.bestFit(m.instance); n != nil {
			s.move(m.instance, n)
		} else {
			left = append(left, m.instance)
		}
	}
	return left
}
