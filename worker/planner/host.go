package planner

import (
	"slices"
)

// host is a host that a goal may empty.
type host struct {
	nodes []*node
	// blockers are the instances on it that cannot move.
	blockers []Stuck
	// instances counts those that can. load is their size together, and lumpiness the sum of each size's square.
	instances       int
	load, lumpiness float64
}

func (h *host) name() string { return h.nodes[0].Host() }

// survey reads the instances of a host's nodes.
func (s *search) survey(nodes []*node) *host {
	movers, blockers := s.occupants(nodes)
	h := &host{nodes: nodes, blockers: blockers}
	for _, inst := range movers {
		h.instances += inst.moveCount()
		h.load += inst.shape.size
		h.lumpiness += inst.shape.size * inst.shape.size
	}
	return h
}

// nodesOfAll lists the nodes of some hosts, in the map's order.
func nodesOfAll(hosts []*host) (nodes []*node) {
	for _, h := range hosts {
		nodes = append(nodes, h.nodes...)
	}
	sortNodes(nodes)
	return nodes
}

// empty closes a host and moves everything off it. Each instance goes where place says, or else may eject so many
// others. It returns the function that undoes all that. If it returns nil, it has failed and changed nothing.
func (s *search) empty(h *host, place func(*instance) *node, patience int) (undo func()) {
	mark := len(s.trail)
	reopenAt := s.close(h.nodes...)
	undo = func() {
		s.rollBack(mark)
		s.reopen(reopenAt)
	}
	movers := s.moversOn(h.nodes...)
	hardestFirst(movers)
	for _, inst := range movers {
		inst.ejections = 0
		if n := place(inst); n != nil {
			s.move(inst, n)
		} else if !s.insist(patience, inst) {
			undo()
			return nil
		}
	}
	return undo
}

// arrangeEmptied arranges the moves that empty some hosts, which must be open, and closes those.
// If an instance finds no turn, its host is left out, with all of its moves. It returns the hosts that are empty.
func (s *search) arrangeEmptied(o outcome, hosts []*host) []*host {
	hosts = slices.Clone(hosts)
	for len(hosts) > 0 && !s.cancelled() {
		reopenAt := s.close(nodesOfAll(hosts)...)
		left := s.arrange(o)
		if len(left) == 0 {
			s.recallBystanders()
			return hosts
		}
		s.reopen(reopenAt)
		// A waiting instance is on none of the hosts, and then the last one stays for its sake.
		at := slices.IndexFunc(hosts, func(h *host) bool { return slices.Contains(h.nodes, left[0].origin) })
		if at < 0 {
			at = len(hosts) - 1
		}
		for i := range o {
			o[i] = slices.DeleteFunc(o[i], func(m step) bool { return slices.Contains(hosts[at].nodes, m.from) })
		}
		hosts = slices.Delete(hosts, at, at+1)
	}
	s.rollBack(0)
	return nil
}

// whyNotEmpty explains the instances of a host that find no place now. The proof, unless empty, holds for all of them.
func (s *search) whyNotEmpty(h *host, proof string) (stuck []Stuck) {
	defer s.rollBack(len(s.trail))
	defer s.reopen(s.close(h.nodes...))
	movers := s.moversOn(h.nodes...)
	hardestFirst(movers)
	for _, inst := range s.placeTightly(movers) {
		if proof == "" && !s.qualifiesElsewhere(inst) {
			stuck = append(stuck, s.explain(inst, "no move changes that")...)
		} else {
			stuck = append(stuck, s.explain(inst, proof)...)
		}
	}
	return stuck
}

// qualifiesElsewhere says whether any node of another host could take an instance, if it had the room.
func (s *search) qualifiesElsewhere(inst *instance) bool {
	members := inst.shape.class.members
	count := members.Shared(members)
	for _, n := range s.nodesOf(inst.origin.Host()) {
		if members.Has(n.index) {
			count--
		}
	}
	return count > 0
}
