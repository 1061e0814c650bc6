package planner

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// explain says in figures why no node takes an instance now.
func (s *search) explain(inst *instance, proofs *prover) Stuck {
	stuck := inst.stuck(NoFit, "")
	s.judge(inst, func(plan *rules.Plan, _ func(*node) bool) { s.whyNowhere(&stuck, inst.shape, plan) })
	stuck.verdict(proofs.known(inst))
	return stuck
}

// verdict ends the reason with a proof or, if that is empty, with the lack of one.
func (stuck *Stuck) verdict(proof string) {
	stuck.Proven = proof != ""
	if stuck.Proven {
		stuck.Reason += ". Proven: " + proof
	} else {
		stuck.Reason += ". Not proven: the search gave up"
	}
}

// missSample is how many of the roomiest nodes are compared to find the nearest miss.
const missSample = 32

// whyNowhere fills in the reason, and what is short.
func (s *search) whyNowhere(stuck *Stuck, sh *shape, plan *rules.Plan) {
	qualified := sh.class.members.shared(s.open)
	if qualified == 0 {
		s.whyNoneQualifies(stuck, sh, plan)
		return
	}
	// A node with room that something else rules out is the nearest of all.
	nodes := s.find(sh.class, &sh.needs, roomiest, 1, nil)
	if nodes == nil {
		nodes = s.find(sh.class, &vector{}, roomiest, missSample, nil)
	}
	nearest := nodes[0]
	for _, n := range nodes {
		if shortfall(n, sh) < shortfall(nearest, sh) {
			nearest = n
		}
	}
	why := "its headroom would not be kept"
	step := objection(plan, nearest)
	// If no node has room, that says more than another filter's objection to this one.
	if at := slices.IndexFunc(plan.Steps, func(st rules.Step) bool { return len(st.Needs) > 0 && !st.Accepts(nearest.HostState) }); at >= 0 {
		step = &plan.Steps[at]
	}
	if step != nil {
		why, stuck.Filter = step.Name+": "+step.Why(nearest.HostState), step.Name
		if shortfall(nearest, sh) > 0 {
			s.nameScarcest(stuck, sh, plan)
		}
	} else if s.headroom == 0 {
		why = "it has room for this instance alone"
	}
	if qualified == 1 {
		stuck.Reason = fmt.Sprintf("does not fit on %s, the only node that qualifies (%s)", nearest.label(), why)
	} else {
		stuck.Reason = fmt.Sprintf("does not fit on any of the %d nodes that qualify; the nearest is %s (%s)", qualified, nearest.label(), why)
	}
}

// nameScarcest blames the resource that the fewest nodes have enough of. The nearest node may be an odd one that lacks another.
func (s *search) nameScarcest(stuck *Stuck, sh *shape, plan *rules.Plan) {
	scarcest, fewest := 0, missSample+1
	for d, need := range sh.needs {
		var alone vector
		alone[d] = need
		if need > 0 {
			if count := len(s.find(sh.class, &alone, roomiest, missSample, nil)); count < fewest || count == fewest && d == s.primary {
				scarcest, fewest = d, count
			}
		}
	}
	for step := range plan.Checks {
		for _, need := range step.Needs {
			if need.Limit == s.dimensions[scarcest].limit {
				stuck.Filter = step.Name
				stuck.Resource = need.Limit.Class
				stuck.Amount = sh.wants(need.Limit.Class)
			}
		}
	}
}

// shortfall is the largest part of a need that the node lacks.
func shortfall(n *node, sh *shape) (part float64) {
	for d, need := range sh.needs {
		part = max(part, share(need-n.free[d], need))
	}
	return part
}

// whyNoneQualifies names the filter that rules out the last nodes.
func (s *search) whyNoneQualifies(stuck *Stuck, sh *shape, plan *rules.Plan) {
	left := slices.Clone(s.open)
	if left.shared(left) == 0 {
		stuck.Reason = "does not fit: no other node is up and enabled"
		return
	}
	for _, v := range sh.verdicts {
		if left.shared(v.passes) > 0 {
			left.intersect(v.passes)
			continue
		}
		example := s.nodes[left.first()]
		stuck.Filter = v.filter
		stuck.Resource = v.resource
		stuck.Amount = sh.wants(v.resource)
		stuck.Reason = fmt.Sprintf("does not fit: %s leaves none of %s", v.filter, plural(left.shared(left), "node"))
		for step := range plan.Checks {
			if step.Name == v.filter && !step.Accepts(example.HostState) {
				stuck.Reason += fmt.Sprintf(" (%s %s)", example.label(), step.Why(example.HostState))
				break
			}
		}
		return
	}
}
