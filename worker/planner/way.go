package planner

import "slices"

// maxDepth is how long a chain of instances may be that each make way for the one before.
const maxDepth = 3

// perMove prices a bystander as one move. An instance that leaves its host anyway only goes to another
// place, which adds no move. Of two ways with as many moves, the one with smaller instances is cheaper.
func perMove(inst *instance) float64 {
	tieBreak := (1 + inst.shape.size/(1+inst.shape.size)) / (1 << 16)
	// A member of a soft group is the last of its size to go, since its new host may suit the group less.
	if inst.policy() != "" {
		tieBreak += 1.0 / (1 << 24)
	}
	if inst.leaving {
		return tieBreak
	}
	return float64(len(inst.residents)) + tieBreak
}

// extraMoves counts the steps of bystanders.
func extraMoves(steps []step) (count int) {
	for _, st := range steps {
		if !st.instance.leaving {
			count += len(st.instance.residents)
		}
	}
	return count
}

// makeWay moves as few bystanders as it can find, so that the wish fits on the node that it returns.
// It compares so many of the roomiest nodes. If it returns nil, it has moved nothing.
func (s *search) makeWay(w *wish, breadth int) *node {
	options := s.ways(w, breadth)
	for depth := 1; depth <= maxDepth; depth++ {
		if n := s.takeShortest(w, options, depth); n != nil {
			return n
		}
	}
	return nil
}

// nodesFor lists so many of the roomiest nodes that qualify for a wish, and its home.
func (s *search) nodesFor(w *wish, breadth int) []*node {
	nodes := s.find(w.class, &vector{}, roomiest, breadth, nil)
	if w.home != nil && w.class.members.Has(w.home.index) && !slices.Contains(nodes, w.home) {
		nodes = append(nodes, w.home)
	}
	return nodes
}

// ways lists the nodes whose instances could free enough, with those first that seem to need the fewest moves.
func (s *search) ways(w *wish, breadth int) (options []*ejection) {
	for _, n := range s.nodesFor(w, breadth) {
		e := &ejection{node: n}
		for _, inst := range slices.Concat(s.nativesOf(n), n.newcomers) {
			// A bystander moves once at most.
			if inst.at == n && (inst.origin == n || inst.leaving) && s.movable(inst) {
				e.pool = append(e.pool, inst)
			}
		}
		if e.guess(w) {
			options = append(options, e)
		}
	}
	cheapestFirst(options)
	return options
}

// takeShortest tries the options in turn, and makes the moves of the one that needed the fewest.
func (s *search) takeShortest(w *wish, options []*ejection, depth int) (best *node) {
	var shortest []step
	mark := len(s.trail)
	for _, e := range options {
		if best != nil && max(1, int(e.cost)) >= extraMoves(shortest) || s.effort <= 0 || s.cancelled() {
			break
		}
		if s.clear(w, &ejection{node: e.node, pool: slices.Clone(e.pool)}, depth) && (best == nil || extraMoves(s.trail[mark:]) < extraMoves(shortest)) {
			best, shortest = e.node, slices.Clone(s.trail[mark:])
		}
		s.rollBack(mark)
	}
	s.redo(shortest)
	return best
}

// clear moves instances off a node until the wish fits there. A victim that has nowhere to go
// is left out of the next choice. If it returns false, the caller must roll back.
func (s *search) clear(w *wish, e *ejection, depth int) bool {
	mark := len(s.trail)
	for s.effort > 0 && e.guess(w) && s.confirm(e, w) {
		hardestFirst(e.victims)
		reopenAt := s.close(e.node)
		at := slices.IndexFunc(e.victims, func(victim *instance) bool { return !s.relocate(victim, depth) })
		s.reopen(reopenAt)
		if at < 0 {
			return w.fits(e.node)
		}
		s.rollBack(mark)
		stays := e.victims[at]
		e.pool = slices.DeleteFunc(e.pool, func(inst *instance) bool {
			return inst == stays || inst.shape == stays.shape && s.typical(inst) && s.typical(stays) && at == 0
		})
	}
	return false
}

// chainBreadth is how many nodes are compared for a victim that needs others to make way in turn.
const chainBreadth = 8

func (s *search) relocate(victim *instance, depth int) bool {
	n := s.bestFit(victim)
	if n == nil && depth > 1 {
		w := s.wishOf(victim, perMove)
		n = s.takeShortest(w, s.ways(w, chainBreadth), depth-1)
	}
	if n != nil {
		s.move(victim, n)
	}
	return n != nil
}

// recallBystanders drops the moves of bystanders whose own node has room for them after all. The trail must be arranged.
func (s *search) recallBystanders() {
	arranged := slices.Clone(s.trail)
	for _, st := range arranged {
		inst := st.instance
		byNumbers := inst.shape.plain && inst.shape.guests == nil && s.typical(inst)
		if byNumbers && !inst.leaving && s.open.Has(st.from.index) && st.from.free.covers(&inst.shape.takes) {
			s.sendHome(inst)
		}
	}
	if len(s.trail) > len(arranged) && len(s.replay(s.netMoves())) > 0 {
		s.rollBack(0)
		s.redo(arranged)
	}
}
