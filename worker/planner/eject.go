package planner

import (
	"cmp"
	"slices"
)

// ejection is a way to get something onto a node: the instances that must leave first.
type ejection struct {
	node    *node
	pool    []*instance // those that could leave
	victims []*instance
	cost    float64
}

// wish is something that wants a place: an instance, or a request that has none yet.
type wish struct {
	class *class
	needs vector
	// home is the node of an instance that is to be resized. It needs less room there than the numbers say.
	home *node
	// fits asks the filters about a node as it is now.
	fits func(*node) bool
	// cost is the price of ejecting an instance for it.
	cost func(*instance) float64
}

func (s *search) wishOf(inst *instance, cost func(*instance) float64) *wish {
	return &wish{class: inst.shape.class, needs: inst.shape.needs, cost: cost, fits: func(n *node) bool { return s.accepts(inst, n) }}
}

// guess chooses victims by the numbers alone. It returns false if even the whole pool frees too little.
func (e *ejection) guess(w *wish) bool {
	e.victims, e.cost = nil, 0
	if e.node == w.home {
		return true
	}
	for room := e.node.free; !room.covers(&w.needs); {
		var best *instance
		var bestValue float64
		for _, inst := range e.pool {
			// An instance is worth the part that it frees of what is still lacking.
			var worth float64
			for d, need := range w.needs {
				if lacking := need - room[d]; need > 0 && lacking > 0 {
					worth += share(min(inst.shape.takes[d], lacking), lacking)
				}
			}
			if value := worth / w.cost(inst); value > bestValue && !slices.Contains(e.victims, inst) {
				best, bestValue = inst, value
			}
		}
		if best == nil {
			return false
		}
		e.victims = append(e.victims, best)
		room.add(&best.shape.takes, 1)
	}
	e.spare(w)
	return true
}

// spare drops the victims that later ones have made needless, the dearest first, and adds up the cost of the rest.
func (e *ejection) spare(w *wish) {
	room := e.node.free
	for _, inst := range e.victims {
		room.add(&inst.shape.takes, 1)
	}
	dearestFirst(e.victims, w)
	e.victims = slices.DeleteFunc(e.victims, func(inst *instance) bool {
		room.add(&inst.shape.takes, -1)
		if room.covers(&w.needs) {
			return true
		}
		room.add(&inst.shape.takes, 1)
		e.cost += w.cost(inst)
		return false
	})
}

func dearestFirst(instances []*instance, w *wish) {
	slices.SortStableFunc(instances, func(a, b *instance) int { return cmp.Compare(w.cost(b), w.cost(a)) })
}

// confirm asks the filters about the guessed victims. The numbers know nothing of groups, cells
// or hints, so if the filters refuse, it takes the whole pool away and puts back all that it can.
// It leaves everything in place, and returns false if no choice of victims will do.
func (s *search) confirm(e *ejection, w *wish) bool {
	s.effort--
	mark := len(s.trail)
	defer s.rollBack(mark)
	for _, inst := range e.victims {
		s.put(inst, nil, nil)
	}
	if w.fits(e.node) {
		return true
	}
	if len(e.victims) == len(e.pool) {
		return false
	}
	s.rollBack(mark)
	dearestFirst(e.pool, w)
	for _, inst := range e.pool {
		s.put(inst, nil, nil)
	}
	if !w.fits(e.node) {
		return false
	}
	e.victims, e.cost = nil, 0
	for i, inst := range e.pool {
		before := len(s.trail)
		s.put(inst, e.node, s.trail[mark+i].held)
		if !w.fits(e.node) {
			s.rollBack(before)
			e.victims, e.cost = append(e.victims, inst), e.cost+w.cost(inst)
		}
	}
	return true
}

func cheapestFirst(options []*ejection) {
	slices.SortStableFunc(options, func(a, b *ejection) int { return cmp.Compare(a.cost, b.cost) })
}

// ejectionSample is how many nodes a stranded instance compares before it ejects newcomers from one.
const ejectionSample = 32

// cheapestEjection finds the newcomers that are easiest to place again, of those whose room would take the instance.
func (s *search) cheapestEjection(inst *instance) (best *ejection) {
	// Small instances are much easier to place than large ones. The penalty on
	// those that were ejected before keeps the search from going in circles.
	w := s.wishOf(inst, func(v *instance) float64 { return v.shape.size * v.shape.size * float64(1+v.ejections) })
	var options []*ejection
	for range s.hosting {
		s.cursor = (s.cursor + 1) % len(s.hosting)
		n := s.hosting[s.cursor]
		if len(n.newcomers) == 0 || !w.class.members.has(n.index) || !s.open.has(n.index) {
			continue
		}
		room := n.free
		room.add(&n.brought, 1)
		if !room.covers(&w.needs) {
			continue
		}
		e := &ejection{node: n, pool: slices.DeleteFunc(slices.Clone(n.newcomers), func(v *instance) bool { return !v.leaving })}
		if e.guess(w) {
			options = append(options, e)
			if len(options) == ejectionSample {
				break
			}
		}
	}
	cheapestFirst(options)
	for _, e := range options {
		if best != nil && e.cost >= best.cost {
			break
		}
		if s.confirm(e, w) && (best == nil || e.cost < best.cost) {
			best = e
		}
	}
	return best
}

// insist places a stranded instance by ejecting newcomers, which may eject others in
// turn. Unless all of them find a place within so many ejections, it undoes everything.
func (s *search) insist(first *instance, ejections int) bool {
	mark, waiting := len(s.trail), []*instance{first}
	for len(waiting) > 0 {
		hardestFirst(waiting)
		inst := waiting[0]
		if n := s.bestFit(inst); n != nil {
			s.move(inst, n)
			waiting = waiting[1:]
			continue
		}
		var e *ejection
		ejections--
		if ejections >= 0 && s.effort > 0 && !s.cancelled() {
			e = s.cheapestEjection(inst)
		}
		if e == nil {
			s.rollBack(mark)
			return false
		}
		for _, victim := range e.victims {
			victim.ejections++
			s.sendHome(victim)
		}
		// A victim that is at home again may fill a failure domain, so the filters have the last word.
		if s.accepts(inst, e.node) {
			s.move(inst, e.node)
			waiting = waiting[1:]
		}
		waiting = append(waiting, e.victims...)
	}
	return true
}

// patienceFor is how many ejections in a row are worth trying among so many instances. A few have few arrangements.
func patienceFor(instances int) int { return min(50+4*instances*instances, 1<<15) }

// insistOnAll returns the instances that stay stranded. Its patience grows from
// round to round, so that a hopeless instance cannot use up the effort that the others need.
func (s *search) insistOnAll(stranded []*instance, movers int) []*instance {
	for patience := 8; len(stranded) > 0 && s.effort > 0 && patience < 8*patienceFor(movers); patience *= 8 {
		hopeless := map[*shape]bool{}
		stranded = slices.DeleteFunc(stranded, func(inst *instance) bool {
			if inst.typical() && hopeless[inst.shape] {
				return false
			}
			placed := s.insist(inst, patience)
			hopeless[inst.shape] = hopeless[inst.shape] || !placed && inst.typical()
			return placed
		})
	}
	return stranded
}
