package planner

import (
	"slices"
)

// effortFor is the budget of a search that has so many instances to place. It is a second or so on a small fleet.
func effortFor(instances int) int { return 400_000 + 200*instances }

// setLeaving marks instances as those that must leave, and sorts them. Those that only wait for room come last.
func setLeaving(movers []*instance) {
	hardestFirst(movers)
	slices.SortStableFunc(movers, func(a, b *instance) int { return min(1, b.moveCount()) - min(1, a.moveCount()) })
	for _, inst := range movers {
		inst.leaving, inst.ejections = true, 0
	}
}

// placeAsPreferred gives every instance the node that the weighers prefer, or else moves none.
func (s *search) placeAsPreferred(movers []*instance) bool {
	mark := len(s.trail)
	for i, inst := range movers {
		s.report(i, len(movers))
		n := s.preferred(inst)
		if n == nil || s.cancelled() {
			s.rollBack(mark)
			return false
		}
		s.move(inst, n)
	}
	return true
}

// placeTightly gives each instance its best fit in turn, and returns those that have none.
func (s *search) placeTightly(movers []*instance) (stranded []*instance) {
	for i, inst := range movers {
		s.report(i, len(movers))
		if s.cancelled() {
			break
		}
		if n := s.bestFit(inst); n != nil {
			s.move(inst, n)
		} else {
			stranded = append(stranded, inst)
		}
	}
	return stranded
}

// evacuate moves as many instances off their closed nodes as it can, and explains the rest.
// They must be as setLeaving leaves them, and the trail must be empty.
func (s *search) evacuate(movers []*instance, effort int) (stuck []Stuck) {
	stranded := s.placeTightly(movers)
	if len(stranded) == 0 {
		return nil
	}
	// Proofs come first, since a search for what cannot be found uses up its whole budget.
	proofs := s.newProver(movers)
	hopeless, hopeful := divide(stranded, func(inst *instance) bool { return proofs.ofGroup(inst) != "" })
	if len(hopeful) > 0 {
		hopeless = s.searchOn(movers, hopeless, hopeful, proofs, effort)
	}
	hardestFirst(hopeless)
	for _, inst := range hopeless {
		if !s.cancelled() {
			stuck = append(stuck, s.explain(inst, proofs.known(inst))...)
		}
	}
	return stuck
}

// divide returns the instances that pass a test, and the others.
func divide(instances []*instance, test func(*instance) bool) (yes, no []*instance) {
	for _, inst := range instances {
		if test(inst) {
			yes = append(yes, inst)
		} else {
			no = append(no, inst)
		}
	}
	return yes, no
}

// searchOn looks for places for the hopeful instances, which a first placement on the trail has stranded. It returns all that have none.
func (s *search) searchOn(movers, hopeless, hopeful []*instance, proofs *prover, effort int) []*instance {
	placed := slices.Clone(s.trail)
	s.rollBack(0)
	reachable := false
	tooLarge, hopeful := divide(hopeful, func(inst *instance) bool {
		found := proofs.of(inst.shape)
		reachable = reachable || found.text == ""
		return found.alone
	})
	hopeless = append(hopeless, tooLarge...)
	// If the goal is out of reach anyway, a better partial plan is worth only a little effort.
	if !reachable {
		effort /= 16
	}
	givenUp := map[*instance]bool{}
	for _, inst := range hopeless {
		givenUp[inst] = true
	}
	_, rest := divide(movers, func(inst *instance) bool { return givenUp[inst] })
	s.effort = effort / 16
	if reachable && len(rest) <= fewMovers && s.tryEveryWay(rest) {
		return hopeless
	}
	s.redo(placed)
	s.effort = effort
	hopeful = s.insistOnAll(hopeful, len(movers))
	if s.bystanders && len(hopeful) > 0 {
		proven, open := divide(hopeful, func(inst *instance) bool { return proofs.known(inst) != "" })
		hopeful = append(proven, s.moveBystanders(open)...)
	}
	if len(s.trail) > len(placed) {
		hopeful = append(hopeful, s.arrange(s.outcome())...)
		s.recallBystanders()
	}
	gone := func() float64 { return -float64(len(atHome(movers))) }
	if s.bystanders && reachable && len(hopeful) > 0 && s.explore(gone, -float64(len(hopeless)), NoLimit, exploreEffort) {
		return atHome(movers)
	}
	return append(hopeless, hopeful...)
}

// atHome lists those of some instances that have not moved.
func atHome(instances []*instance) []*instance {
	home, _ := divide(instances, func(inst *instance) bool { return inst.at == inst.origin })
	return home
}

// fewMovers is the most instances for which backtracking is tried. It finds arrangements that ejecting can miss.
const fewMovers = 12

// tryEveryWay places all of the instances by backtracking, or else moves none.
func (s *search) tryEveryWay(movers []*instance) bool {
	if len(movers) == 0 {
		return true
	}
	inst := movers[0]
	mark := len(s.trail)
	var nodes []*node
	s.judge(inst, func(accepts func(*node) bool) {
		for _, c := range [...]*class{inst.shape.bestClass, inst.shape.class} {
			if c != nil {
				nodes = append(nodes, s.find(c, &inst.shape.needs, tightest, fewMovers, func(n *node) bool { return !slices.Contains(nodes, n) && accepts(n) })...)
			}
		}
	})
	for _, n := range nodes {
		if s.effort <= 0 {
			return false
		}
		s.move(inst, n)
		if s.tryEveryWay(movers[1:]) {
			return true
		}
		s.rollBack(mark)
	}
	return false
}

// moveBystanders moves instances of open nodes for those that are stranded, and returns the ones that stay so.
// Short chains need the fewest moves. Only if they fail may instances eject one another freely.
func (s *search) moveBystanders(stranded []*instance) []*instance {
	mark := len(s.trail)
	s.effort = effortFor(len(stranded))
	left := s.makeWayForAll(slices.Clone(stranded))
	if len(left) == 0 {
		return nil
	}
	chains := slices.Clone(s.trail[mark:])
	s.rollBack(mark)
	s.effort = effortFor(len(stranded))
	s.ejectsNatives = true
	stillLeft := s.insistOnAll(stranded, min(len(s.nodes), 16))
	s.ejectsNatives = false
	if len(stillLeft) < len(left) {
		return stillLeft
	}
	s.rollBack(mark)
	s.redo(chains)
	return left
}

// drainBreadth is how many nodes are compared when bystanders make way for a stranded instance.
const drainBreadth = 64

// makeWayForAll moves chains of bystanders for each stranded instance, and returns those for which it finds none.
func (s *search) makeWayForAll(stranded []*instance) []*instance {
	hopeless := map[*shape]bool{}
	return slices.DeleteFunc(stranded, func(inst *instance) bool {
		if s.effort <= 0 || s.typical(inst) && hopeless[inst.shape] {
			return false
		}
		n := s.makeWay(s.wishOf(inst, perMove), drainBreadth)
		if n != nil {
			s.move(inst, n)
		}
		hopeless[inst.shape] = hopeless[inst.shape] || n == nil && s.typical(inst)
		return n != nil
	})
}
