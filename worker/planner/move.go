package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
)

// step records where an instance was before a change of place, what it held there, and where that put it.
type step struct {
	instance *instance
	from, to *node
	held     holding
	// got is what it holds after the change.
	got holding
}

// move puts an instance on a node that accepts it.
func (s *search) move(inst *instance, to *node) {
	s.trail = append(s.trail, step{instance: inst, from: inst.at, to: to, held: inst.held})
	s.shift(inst, to, func(i int) *hardware.Allocation { return inst.residents[i].fit(to) })
	s.trail[len(s.trail)-1].got = inst.held
}

// fit returns the hardware that the node would give the resident now, or nil if it needs none.
func (r *resident) fit(n *node) *hardware.Allocation {
	if len(r.own.guests) == 0 {
		return nil
	}
	allocation, _ := n.Hardware().Fit(r.own.guests[0]) // the caller has seen that it fits
	return &allocation
}

// sendHome puts an instance back where it really runs.
func (s *search) sendHome(inst *instance) { s.put(inst, inst.origin, inst.originHeld) }

// lift takes an instance off its node, and leaves it nowhere.
func (s *search) lift(inst *instance) { s.put(inst, nil, nil) }

// put changes an instance's place and judges nothing.
func (s *search) put(inst *instance, to *node, held holding) {
	s.trail = append(s.trail, step{instance: inst, from: inst.at, to: to, held: inst.held, got: held})
	s.shift(inst, to, held.of)
}

// redo makes changes of place again that were rolled back.
func (s *search) redo(steps []step) {
	for _, st := range steps {
		s.put(st.instance, st.to, st.got)
	}
}

// rollBack undoes all changes of place since the trail had that length.
func (s *search) rollBack(mark int) {
	for _, undo := range slices.Backward(s.trail[mark:]) {
		s.shift(undo.instance, undo.from, undo.held.of)
	}
	s.trail = s.trail[:mark]
}

// hardwareEffort is what a change of place costs more if cells and devices must be counted again.
const hardwareEffort = 4

// shift moves the residents one after another. hardwareOf gives what each holds at its new place.
func (s *search) shift(inst *instance, to *node, hardwareOf func(resident int) *hardware.Allocation) {
	from := inst.at
	var held holding
	for i, r := range inst.residents {
		allocation := hardwareOf(i)
		s.rehearse(r, from, inst.held.of(i), to, allocation)
		if allocation != nil && held == nil {
			held = make(holding, len(inst.residents))
		}
		if allocation != nil {
			held[i] = allocation
		}
	}
	inst.at, inst.held = to, held
	s.effort -= 1 + hardwareEffort*len(inst.shape.guests)
	if from != nil {
		s.noteDeparture(inst, from)
		s.refresh(from)
	}
	if to != nil {
		s.noteArrival(inst, to)
		s.refresh(to)
	}
}

// rehearse shows a resident's change of place on the map, and not in the search's own numbers. A nil node is nowhere.
func (s *search) rehearse(r *resident, from *node, had *hardware.Allocation, to *node, gets *hardware.Allocation) {
	rehearsal := s.rehearsals[len(s.rehearsals)-1]
	if from != nil {
		rehearsal.Lift(r.id, state.Footprint{Demand: r.own.demand, Hardware: had})
	}
	if to != nil {
		rehearsal.Land(r.id, to.HostState, state.Footprint{Demand: r.own.demand, Hardware: gets})
	}
}

func (s *search) noteDeparture(inst *instance, from *node) {
	if from != inst.origin {
		at := slices.Index(from.newcomers, inst)
		from.newcomers = slices.Delete(from.newcomers, at, at+1)
		return
	}
	if from.departed == 0 {
		s.lastRank++
		from.rank = s.lastRank
	}
	from.departed++
	s.away += inst.moveCount()
}

func (s *search) noteArrival(inst *instance, to *node) {
	if to == inst.origin {
		to.departed--
		s.away -= inst.moveCount()
		return
	}
	to.newcomers = append(to.newcomers, inst)
	if !to.isHosting {
		to.isHosting = true
		s.hosting = append(s.hosting, to)
	}
}

// moveCount is how many of the plan's moves it takes to move the instance.
func (inst *instance) moveCount() int {
	if inst.waiting {
		return 0
	}
	return len(inst.residents)
}

// order is the node's place among those that lose instances. One that loses none comes after all others.
func (n *node) order() int {
	if n.departed == 0 {
		return math.MaxInt
	}
	return n.rank
}

// wouldWaitInCircle keeps instances from swapping places, which no order of moves may be able to do. An instance
// of an open node may only go to a node that comes later, so filling the nodes from the last to the first always works.
func (s *search) wouldWaitInCircle(inst *instance, to *node) bool {
	return s.open.Has(inst.origin.index) && inst.origin.departed > 0 && to.order() < inst.origin.order()
}

// netMoves lists each instance that is away from its origin, once, in the order in which they reached their places.
func (s *search) netMoves() (moves []step) {
	seen := map[*instance]bool{}
	for _, st := range slices.Backward(s.trail) {
		if inst := st.instance; !seen[inst] && inst.at != inst.origin {
			seen[inst] = true
			moves = append(moves, step{instance: inst, from: inst.origin, to: inst.at})
		}
	}
	slices.Reverse(moves)
	return moves
}

// outcome is where the search has put the instances, as two orders of the same moves. The
// first is that in which they were found, and the second fills the nodes from the last to the first.
type outcome [2][]step

func (s *search) outcome() outcome {
	found := s.netMoves()
	// Instances that only wait for room come last, so that no real move depends on them.
	byWaiting := func(a, b step) int { return min(1, b.instance.moveCount()) - min(1, a.instance.moveCount()) }
	slices.SortStableFunc(found, byWaiting)
	backwards := slices.Clone(found)
	slices.SortStableFunc(backwards, func(a, b step) int { return cmp.Or(byWaiting(a, b), cmp.Compare(b.to.order(), a.to.order())) })
	return outcome{found, backwards}
}

// arrange turns an outcome into the plan's moves. The search may have put an instance in several places in turn, so it starts
// again from the real fleet and takes each straight to its last one. It returns the instances that had to leave and could not.
func (s *search) arrange(o outcome) (left []*instance) {
	refused := s.replay(o[0])
	if len(refused) > 0 {
		refused = s.replay(o[1])
	}
	for _, m := range refused {
		if !m.instance.leaving && s.open.Has(m.instance.origin.index) {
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

// replay undoes the trail, and makes the given moves by the judgement of the filters.
// A move that they refuse waits for the others. It returns those whose turn never came.
func (s *search) replay(moves []step) []step {
	moves = slices.Clone(moves)
	s.quick, s.ejectsNatives = false, false
	s.rollBack(0)
	for before := -1; len(moves) != before && !s.cancelled(); {
		before = len(moves)
		moves = slices.DeleteFunc(moves, func(m step) bool {
			ok := m.instance.at == m.from && s.accepts(m.instance, m.to)
			if ok {
				s.move(m.instance, m.to)
			}
			return ok
		})
	}
	return moves
}

// settle takes the moves of the trail as made: each instance now really runs where it is, and may move again.
// No instance may have two steps on the trail.
func (s *search) settle() {
	movedHardware := false
	for _, st := range s.trail {
		s.nativesOf(st.to)
	}
	for _, st := range s.trail {
		inst := st.instance
		movedHardware = movedHardware || st.held != nil || st.got != nil
		st.from.natives = slices.DeleteFunc(st.from.natives, func(other *instance) bool { return other == inst })
		st.from.departed = 0
		st.to.natives = append(st.to.natives, inst)
		st.to.newcomers = nil
		st.to.brought = vector{}
		// Its zone and its platform may be others now, so it needs a new shape.
		*inst = instance{
			resident: inst.resident, residents: inst.residents, withGroup: inst.withGroup,
			origin: st.to, at: st.to, originHeld: inst.held, held: inst.held,
		}
	}
	s.trail, s.away = nil, 0
	s.forgetHosting()
	// A rehearsal takes an instance that returns to its node to hold the hardware that it had there. A new one has no such past.
	if movedHardware {
		s.rehearsals = append(s.rehearsals, s.fleet.Rehearse())
	}
}

// forgetHosting may be called when no node has a newcomer.
func (s *search) forgetHosting() {
	for _, n := range s.hosting {
		n.isHosting = false
	}
	s.hosting, s.cursor = s.hosting[:0], 0
}
