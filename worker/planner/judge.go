package planner

import (
	"math"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// objection is why a filter or a rule keeps an instance off a node.
type objection struct {
	filter, why string
	// room says that the filter counts something that instances use up.
	room bool
}

// inspectEffort is what it costs to prepare the filters.
const inspectEffort = 4

// inspect prepares the scheduler's filters for moving a resident now. use must not move anything, nor inspect again.
func (s *search) inspect(r *resident, origin *node, use func(*rules.Prepared)) {
	s.effort -= inspectEffort
	// The request was valid when the resident got its shape, and no move changes that.
	_ = s.scheduler.InspectMove(r.request(origin), func(plan *rules.Prepared, _ state.Draft) { use(plan) })
}

// passes says whether a node passes every step.
func passes(plan *rules.Prepared, n *node) bool {
	for step := range plan.Checks {
		if !step.Accepts(n.HostState) {
			return false
		}
	}
	return true
}

// objectionsOf puts into words each step that a node fails.
func objectionsOf(plan *rules.Prepared, n *node) (found []objection) {
	for step := range plan.Checks {
		if !step.Accepts(n.HostState) {
			found = append(found, objection{filter: step.Name, why: step.Why(n.HostState), room: len(step.Needs) > 0})
		}
	}
	return found
}

// judge gives use the test of a destination for moving an instance now. use must not move anything.
func (s *search) judge(inst *instance, use func(accepts func(*node) bool)) {
	with := func(filtersPass func(*node) bool) {
		use(func(n *node) bool {
			sh := inst.shape
			return sh.class.members.Has(n.index) && n.free.covers(&sh.needs) && filtersPass(n) && s.ruleObjection(inst, n) == objection{}
		})
	}
	switch {
	case len(inst.residents) > 1:
		with(func(n *node) bool { return s.bundleObjections(inst, n) == nil })
	case s.quick && inst.shape.plain:
		with(s.plainTest(inst))
	default:
		s.inspect(inst.resident, inst.origin, func(plan *rules.Prepared) {
			with(func(n *node) bool { return passes(plan, n) })
		})
	}
}

// plainTest judges what the class and the numbers leave open for a plain shape, by the functions that the filters call.
func (s *search) plainTest(inst *instance) func(*node) bool {
	var census *state.Census
	if inst.policy() == messages.Affinity || inst.policy() == messages.AntiAffinity {
		census = s.censusOf(inst.resident)
	}
	guests := inst.shape.guests
	return func(n *node) bool {
		return (census == nil || census.Allows(n.HostState, inst.id)) && (guests == nil || n.Hardware().Fits(guests[0]))
	}
}

// bundleObjections takes the residents to the node one after another, until the filters refuse one, and then takes them back.
func (s *search) bundleObjections(inst *instance, n *node) (found []objection) {
	for i, r := range inst.residents {
		s.inspect(r, inst.origin, func(plan *rules.Prepared) { found = objectionsOf(plan, n) })
		if inst.withGroup {
			// The group is whole again once the last member has followed.
			found = slices.DeleteFunc(found, func(o objection) bool { return o.filter == "ServerGroupAffinityFilter" })
		}
		if len(found) > 0 {
			return found
		}
		gets := r.fit(n)
		s.rehearse(r, inst.at, inst.held.of(i), n, gets)
		defer s.rehearse(r, n, gets, inst.at, inst.held.of(i))
	}
	return nil
}

// objections lists all that keeps an instance off a node now.
func (s *search) objections(inst *instance, n *node) (found []objection) {
	if n.Host() != inst.origin.Host() {
		found = s.bundleObjections(inst, n)
	}
	for _, v := range inst.shape.verdicts {
		if v.why != nil && !v.passes.Has(n.index) {
			found = append(found, objection{filter: v.filter, why: v.why(n)})
		}
	}
	if o := s.ruleObjection(inst, n); o != (objection{}) {
		found = append(found, o)
	}
	return found
}

// accepts says whether an instance may move to a node now.
func (s *search) accepts(inst *instance, n *node) (ok bool) {
	s.judge(inst, func(accepts func(*node) bool) { ok = accepts(n) })
	return ok
}

// picker lists some open nodes of a class that accepts takes.
type picker func(c *class, accepts func(*node) bool) []*node

// candidates lets pick choose among the best nodes that accept an instance. Those of its bestClass come first.
// After that, a node that is done is better than one that is not, and then one that suits the instance's soft group.
func (s *search) candidates(inst *instance, pick picker) (found []*node) {
	if s.domainsFull(inst) {
		return nil
	}
	soft := s.softGroupOf(inst)
	s.judge(inst, func(accepts func(*node) bool) {
		for _, c := range [...]*class{inst.shape.bestClass, inst.shape.class} {
			for _, onlyDone := range [...]bool{true, false} {
				if c == nil || len(found) > 0 || onlyDone && !s.prefersDone {
					continue
				}
				s.onlyDone = onlyDone
				found = s.pickForGroup(soft, c, accepts, pick)
			}
		}
	})
	s.onlyDone = false
	return found
}

// pickForGroup narrows the choice to the nodes that suit a soft group best. The group may be nil.
func (s *search) pickForGroup(soft *softGroup, c *class, accepts func(*node) bool, pick picker) []*node {
	if soft == nil {
		return pick(c, accepts)
	}
	var best *node
	least := int64(math.MaxInt64)
	consider := func(n *node) bool {
		if harm := soft.harm(n); harm < least && accepts(n) {
			best, least = n, harm
		}
		return least <= 0
	}
	if soft.census.Policy() == messages.SoftAntiAffinity {
		s.find(c, &soft.inst.shape.needs, roomiest, 1, consider)
		return pick(c, func(n *node) bool { return soft.harm(n) <= least && accepts(n) })
	}
	for _, host := range slices.Sorted(slices.Values(soft.census.Hosts())) {
		for _, n := range s.nodesOf(host) {
			if s.open.Has(n.index) && c.members.Has(n.index) && (n.done || !s.onlyDone) {
				consider(n)
			}
		}
	}
	if best != nil {
		return []*node{best}
	}
	return pick(c, accepts)
}

// bestFit returns the open node with the least room that accepts the instance, or nil.
func (s *search) bestFit(inst *instance) *node {
	found := s.candidates(inst, func(c *class, accepts func(*node) bool) []*node {
		return s.find(c, &inst.shape.needs, tightest, 1, accepts)
	})
	if len(found) == 0 {
		return nil
	}
	return found[0]
}

// shortlist is how many nodes of each sort the weighers choose among.
const shortlist = 8

// preferred returns the node that the scheduler's weighers like best, or nil.
// To stay quick on a large fleet, they see only the roomiest and the tightest nodes.
func (s *search) preferred(inst *instance) (best *node) {
	wasQuick := s.quick
	s.quick = true
	nodes := s.candidates(inst, func(c *class, accepts func(*node) bool) []*node {
		found := s.find(c, &inst.shape.needs, roomiest, shortlist, accepts)
		if len(found) == shortlist {
			found = append(found, s.find(c, &inst.shape.needs, tightest, shortlist, accepts)...)
		}
		return found
	})
	s.quick = wasQuick
	sortNodes(nodes)
	s.inspect(inst.resident, inst.origin, func(plan *rules.Prepared) {
		scan := rules.Scan{Prepared: plan}
		for _, n := range slices.Compact(nodes) {
			// The filters have judged every shape but a plain one already.
			if !inst.shape.plain || passes(plan, n) {
				scan.Alive = append(scan.Alive, n.HostState)
			}
		}
		if len(scan.Alive) > 0 {
			scan.Weigh()
			best = s.nodeOf[scan.Best(1, nil)[0].Node]
		}
	})
	return best
}
