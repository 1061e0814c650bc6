package planner

import (
	"cmp"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// ejection is a way to get something onto a node: the instances that must leave first.
type ejection struct {
	node    *node
	pool    []*instance // those that could leave
	victims []*instance
	cost    float64
	// bare caches the node's report without the hardware of its newcomers.
	bare *messages.NodeReport
}

// wish is something that wants a place: an instance, or a request that has none yet.
type wish struct {
	class *class
	needs vector
	// instance is nil for a request.
	instance *instance
	// home is the node of an instance that is to be resized. It needs less room there than the numbers say.
	home *node
	// fits asks the filters about a node as it is now.
	fits func(*node) bool
	// cost is the price of ejecting an instance for it.
	cost func(*instance) float64
}

func (s *search) wishOf(inst *instance, cost func(*instance) float64) *wish {
	return &wish{class: inst.shape.class, needs: inst.shape.needs, instance: inst, cost: cost, fits: func(n *node) bool { return s.accepts(inst, n) }}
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
	e.spare(w, func(victims []*instance) bool { return e.hasRoomWithout(victims, w) })
	return true
}

func (e *ejection) hasRoomWithout(victims []*instance, w *wish) bool {
	room := e.node.free
	for _, inst := range victims {
		room.add(&inst.shape.takes, 1)
	}
	return e.node == w.home || room.covers(&w.needs)
}

// spare drops the victims without which the others are still enough, the dearest first, and adds up the cost of the rest.
func (e *ejection) spare(w *wish, enough func(victims []*instance) bool) {
	slices.SortStableFunc(e.victims, func(a, b *instance) int { return cmp.Compare(w.cost(b), w.cost(a)) })
	e.cost = 0
	for i := 0; i < len(e.victims); {
		inst := e.victims[i]
		e.victims = slices.Delete(e.victims, i, i+1)
		if !enough(e.victims) {
			e.victims = slices.Insert(e.victims, i, inst)
			e.cost += w.cost(inst)
			i++
		}
	}
}

// confirm checks the guessed victims. The numbers know nothing of groups, cells or hints, so if those
// stand in the way, it takes the whole pool and spares all that it can. It leaves
// everything in place, and returns false if no choice of victims will do.
func (s *search) confirm(e *ejection, w *wish) bool {
	s.effort--
	if inst := w.instance; s.quick && inst != nil && inst.shape.plain && s.typical(inst) {
		enough := func(victims []*instance) bool { return e.hasRoomWithout(victims, w) && s.seats(e, victims, inst) }
		return s.ruleObjection(inst, e.node) == objection{} && (enough(e.victims) || e.retry(w, enough))
	}
	// Successive tests differ in one victim, so only that one changes its place.
	mark := len(s.trail)
	defer s.rollBack(mark)
	lifted := map[*instance]holding{}
	enough := func(victims []*instance) bool {
		if !e.hasRoomWithout(slices.DeleteFunc(slices.Clone(victims), func(v *instance) bool { return v.at == nil }), w) {
			return false
		}
		for _, inst := range e.pool {
			if isVictim := slices.Contains(victims, inst); isVictim && inst.at != nil {
				lifted[inst] = inst.held
				s.lift(inst)
			} else if !isVictim && inst.at == nil {
				s.put(inst, e.node, lifted[inst])
			}
		}
		return w.fits(e.node)
	}
	return enough(e.victims) || e.retry(w, enough)
}

// retry chooses the victims from the whole pool.
func (e *ejection) retry(w *wish, enough func(victims []*instance) bool) bool {
	if len(e.victims) == len(e.pool) || !enough(e.pool) {
		return false
	}
	e.victims = slices.Clone(e.pool)
	e.spare(w, enough)
	return true
}

// seats says whether the node's cells and devices could hold an instance once the victims have left. A node chooses
// each guest's cells as it arrives, so this lets all newcomers arrive anew, the hardest first, as displace will.
func (s *search) seats(e *ejection, victims []*instance, inst *instance) bool {
	if inst.shape.guests == nil {
		return true
	}
	if e.bare == nil {
		e.bare = e.node.Report()
		for _, newcomer := range e.node.newcomers {
			e.bare = s.without(e.bare, newcomer.held)
		}
	}
	report := e.bare
	for _, victim := range victims {
		if victim.origin == e.node {
			report = s.without(report, victim.held)
		}
	}
	var taken []hardware.Allocation
	for _, arrival := range arrivalsWithHardware(e.node, victims, inst) {
		for _, guest := range arrival.shape.guests {
			s.effort--
			allocation, fits := hardware.NewNode(report, taken).Fit(guest)
			if !fits {
				return false
			}
			taken = append(taken, allocation)
		}
	}
	return true
}

func (s *search) without(report *messages.NodeReport, held holding) *messages.NodeReport {
	for _, allocation := range held {
		if allocation != nil {
			s.effort--
			report = hardware.Without(report, *allocation)
		}
	}
	return report
}

// arrivalsWithHardware lists, the hardest first, an instance and those of a node's newcomers that have cells or devices and are no victims.
func arrivalsWithHardware(n *node, victims []*instance, inst *instance) []*instance {
	arrivals := []*instance{inst}
	for _, newcomer := range n.newcomers {
		if newcomer.shape.guests != nil && !slices.Contains(victims, newcomer) {
			arrivals = append(arrivals, newcomer)
		}
	}
	hardestFirst(arrivals)
	return arrivals
}

func cheapestFirst(options []*ejection) {
	slices.SortStableFunc(options, func(a, b *ejection) int { return cmp.Compare(a.cost, b.cost) })
}

// difficulty prices a victim by how hard it will be to place again. Small instances are much easier than large ones.
// The penalty on those that were ejected before keeps the search from going in circles. A native costs a further move.
func difficulty(victim *instance) float64 {
	cost := victim.shape.size * victim.shape.size * float64(1+victim.ejections)
	if victim.at == victim.origin {
		return 2 * cost
	}
	return cost
}

const (
	// ejectionSample is how many nodes a stranded instance compares before it ejects others from one.
	ejectionSample = 32
	// mostMisses is how many guesses may turn out too cheap before the best that was confirmed is taken.
	mostMisses = 3
)

// cheapestEjection finds the instances that are easiest to place again, of those whose room would take this one.
func (s *search) cheapestEjection(inst *instance) (best *ejection) {
	w := s.wishOf(inst, difficulty)
	options := s.sampleEjections(w)
	cheapestFirst(options)
	for i, e := range options {
		if best != nil && (e.cost >= best.cost || i > mostMisses) {
			break
		}
		if s.confirm(e, w) && (best == nil || e.cost < best.cost) {
			best = e
		}
	}
	return best
}

// sampleEjections guesses the victims on the next few nodes that have enough of them.
func (s *search) sampleEjections(w *wish) (options []*ejection) {
	nodes := s.hosting
	if s.ejectsNatives {
		nodes = s.nodes
	}
	const looksPerEffort = 32
	for looks := 0; looks < len(nodes) && len(options) < ejectionSample; looks++ {
		if looks%looksPerEffort == 0 {
			s.effort--
		}
		s.cursor = (s.cursor + 1) % len(nodes)
		n := nodes[s.cursor]
		if !w.class.members.Has(n.index) || !s.open.Has(n.index) || n == w.instance.origin {
			continue
		}
		room := n.free
		room.add(&n.brought, 1)
		e := ejection{node: n, pool: n.newcomers}
		switch {
		case s.ejectsNatives && !s.wouldWaitInCircle(w.instance, n):
			e.pool = s.moversOn(n)
		case s.ejectsNatives || len(n.newcomers) == 0 || !room.covers(&w.needs):
			continue
		}
		s.effort--
		if e.guess(w) {
			e.pool = slices.Clone(e.pool)
			options = append(options, new(e))
		}
	}
	return options
}

// displace ejects the victims and puts the instance in their place. It returns all that have no place then.
func (s *search) displace(e *ejection, inst *instance) (homeless []*instance) {
	touchesHardware := inst.shape.guests != nil
	for _, victim := range e.victims {
		touchesHardware = touchesHardware || victim.shape.guests != nil
		victim.ejections++
		s.evict(victim)
	}
	arrivals := []*instance{inst}
	// The plan will bring only those that stay, so each must get the cells that it would get without the victims.
	if touchesHardware {
		arrivals = arrivalsWithHardware(e.node, nil, inst)
	}
	for _, arrival := range arrivals {
		if arrival != inst {
			s.evict(arrival)
		}
	}
	for _, arrival := range arrivals {
		// A victim that is at home again may fill a failure domain, so the judge has the last word.
		if s.accepts(arrival, e.node) {
			s.move(arrival, e.node)
		} else {
			homeless = append(homeless, arrival)
		}
	}
	return append(homeless, e.victims...)
}

// evict takes an instance off its node until it has another. It waits at its origin, unless others may need the room there.
func (s *search) evict(inst *instance) {
	if s.open.Has(inst.origin.index) {
		s.lift(inst)
	} else {
		s.sendHome(inst)
	}
}

// insist places stranded instances by ejecting others, which may eject others in
// turn. Unless all of them find a place within so many ejections, it undoes everything.
func (s *search) insist(ejections int, stranded ...*instance) bool {
	mark := len(s.trail)
	homeless := slices.Clone(stranded)
	for len(homeless) > 0 {
		hardestFirst(homeless)
		inst := homeless[0]
		homeless = homeless[1:]
		if n := s.bestFit(inst); n != nil {
			s.move(inst, n)
			continue
		}
		var e *ejection
		if ejections > 0 && s.effort > 0 && !s.cancelled() {
			e = s.cheapestEjection(inst)
		}
		if e == nil {
			s.rollBack(mark)
			return false
		}
		ejections--
		homeless = append(homeless, s.displace(e, inst)...)
	}
	return true
}

// patienceFor is how many ejections in a row are worth trying among so many instances. A few have few arrangements.
func patienceFor(instances int) int { return min(50+4*instances*instances, 1<<15) }

// insistOnAll returns the instances that stay stranded. Its patience grows from
// round to round, so that a hopeless instance cannot use up the effort that the others need.
func (s *search) insistOnAll(stranded []*instance, movers int) []*instance {
	s.quick = true
	for patience := 8; len(stranded) > 0 && s.effort > 0 && patience < 8*patienceFor(movers); patience *= 8 {
		hopeless := map[*shape]bool{}
		stranded = slices.DeleteFunc(stranded, func(inst *instance) bool {
			if s.typical(inst) && hopeless[inst.shape] {
				return false
			}
			placed := s.insist(patience, inst)
			hopeless[inst.shape] = hopeless[inst.shape] || !placed && s.typical(inst)
			return placed
		})
	}
	s.quick = false
	return stranded
}
