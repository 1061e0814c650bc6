package planner

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/worker/view"
)

// explain says in figures why no node takes an instance now, in an entry for each of its residents. The proof may be empty.
func (s *search) explain(inst *instance, proof string) (stuck []Stuck) {
	entry := Stuck{Count: 1, Cause: NoFit, Host: inst.origin.Host(), Node: inst.origin.Node()}
	s.whyNowhere(&entry, inst.shape, func(n *node) []objection { return s.objections(inst, n) })
	if len(inst.residents) > 1 {
		entry.Reason = fmt.Sprintf("is one of %d that must share a host, and %s", len(inst.residents), entry.Reason)
	}
	if inst.waiting {
		entry.Reason = "waits on a host that is down, and " + entry.Reason
	}
	entry.verdict(proof)
	entry.Reason += s.advice(inst.shape)
	for _, r := range inst.residents {
		entry.InstanceUUID, entry.Name = r.id, r.name
		if entry.Resource != "" {
			entry.Amount = r.own.wants(entry.Resource)
		}
		stuck = append(stuck, entry)
	}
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

// advice names the flags that would open a node with room to a shape. Each of its sentences begins with a full stop.
func (s *search) advice(sh *shape) (text string) {
	for i, v := range sh.verdicts {
		if v.advice == "" || slices.Index(sh.verdicts, v) < i {
			continue
		}
		wider := s.classOf(slices.DeleteFunc(slices.Clone(sh.verdicts), func(other *verdict) bool { return other == v }))
		if wider != sh.class && s.find(wider, &sh.needs, roomiest, 1, func(n *node) bool { return !v.passes.Has(n.index) }) != nil {
			text += ". " + v.advice
		}
	}
	return text
}

// missSample is how many of the roomiest nodes are compared to find the nearest miss.
const missSample = 32

// whyNowhere fills in the reason, and what is short.
func (s *search) whyNowhere(stuck *Stuck, sh *shape, objections func(*node) []objection) {
	qualified := sh.class.members.Shared(s.open)
	if qualified == 0 {
		s.whyNoneQualifies(stuck, sh, objections)
		return
	}
	// A node with room that something else rules out is the nearest of all.
	nodes := s.find(sh.class, &sh.needs, roomiest, 2, nil)
	if nodes == nil {
		nodes = s.find(sh.class, &vector{}, roomiest, missSample, nil)
	}
	nearest := nodes[0]
	for _, n := range nodes {
		if nearest.Host() == stuck.Host || n.Host() != stuck.Host && shortfall(n, sh) < shortfall(nearest, sh) {
			nearest = n
		}
	}
	why := "it has room for this instance alone"
	if found := objections(nearest); len(found) > 0 {
		// If no node has room, that says more than another filter's objection to this one.
		first := found[max(0, slices.IndexFunc(found, func(o objection) bool { return o.room }))]
		why, stuck.Filter = first.filter+": "+first.why, first.filter
		if shortfall(nearest, sh) > 0 {
			s.nameScarcest(stuck, sh)
		}
	} else if s.task.Headroom > 0 {
		why = "its headroom would not be kept"
	}
	if qualified == 1 {
		stuck.Reason = fmt.Sprintf("does not fit on %s, the only node that qualifies (%s)", nearest.label(), why)
	} else {
		stuck.Reason = fmt.Sprintf("does not fit on any of the %d nodes that qualify; the nearest is %s (%s)", qualified, nearest.label(), why)
	}
}

// nameScarcest blames the resource that the fewest nodes have enough of. The nearest node may be an odd one that lacks another.
func (s *search) nameScarcest(stuck *Stuck, sh *shape) {
	scarcest, fewest := 0, missSample+1
	for d, need := range sh.needs {
		if need <= 0 {
			continue
		}
		var alone vector
		alone[d] = need
		if count := len(s.find(sh.class, &alone, roomiest, missSample, nil)); count < fewest || count == fewest && d == s.primary {
			scarcest, fewest = d, count
		}
	}
	if filter := sh.neededBy[scarcest]; filter != "" {
		stuck.Filter = filter
		stuck.Resource = s.dimensions[scarcest].limit.Class
		stuck.Amount = sh.wants(stuck.Resource)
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
func (s *search) whyNoneQualifies(stuck *Stuck, sh *shape, objections func(*node) []objection) {
	left := slices.Clone(s.open)
	if left.Shared(left) == 0 {
		stuck.Reason = "does not fit: no other node is up and enabled"
		return
	}
	for _, v := range sh.verdicts {
		if left.Shared(v.passes) > 0 {
			left.Intersect(v.passes)
			continue
		}
		example := s.nodes[left.First()]
		stuck.Filter, stuck.Resource = v.filter, v.resource
		stuck.Amount = sh.wants(v.resource)
		stuck.Reason = fmt.Sprintf("does not fit: %s leaves none of %s", v.filter, view.Count(left.Shared(left), "node"))
		found := objections(example)
		if at := slices.IndexFunc(found, func(o objection) bool { return o.filter == v.filter }); at >= 0 {
			stuck.Reason += fmt.Sprintf(" (%s %s)", example.label(), found[at].why)
		}
		return
	}
}
