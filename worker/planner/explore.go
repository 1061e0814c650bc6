package planner

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// A fleet is small enough to try every sequence of moves if it has at most so many instances that may move, and so many nodes.
const (
	fewInstances = 12
	fewNodes     = 16
	// exploreEffort ends the try early on such a fleet if it has much room, and so very many sequences.
	exploreEffort = 200_000
)

// explorer tries every sequence of moves in which no instance moves twice. It finds
// what the other searches cannot, such as two nodes that each take an instance of the other.
type explorer struct {
	*search
	movers []*instance
	seen   map[uint64]bool
	// score rates where the instances are now. Higher is better, and perfect cannot be bettered.
	score   func() float64
	perfect float64

	maxMoves  int
	bestScore float64
	bestMoves int
	// best is nil until something is found that is better than the plan so far.
	best []step
}

// explore replaces the trail by one with a higher score, if the fleet is small and there is
// one. Of equal ones it takes that with the fewest moves. It says whether it has replaced the trail.
func (s *search) explore(score func() float64, perfect float64, maxMoves, effort int) bool {
	// The score knows nothing of the room that is kept for waiting instances.
	if s.inService.Count() > fewNodes || slices.ContainsFunc(s.trail, func(st step) bool { return st.instance.waiting }) {
		return false
	}
	before := slices.Clone(s.trail)
	e := &explorer{search: s, seen: map[uint64]bool{}, score: score, perfect: perfect, maxMoves: maxMoves, bestScore: score() + scoreRounding}
	s.rollBack(0)
	for _, n := range s.nodes {
		if s.open.Has(n.index) || n.chosen && !s.confined && n.up {
			e.movers = append(e.movers, s.moversOn(n)...)
		}
	}
	if len(e.movers) <= fewInstances && e.bestScore < perfect {
		hardestFirst(e.movers)
		s.effort, s.quick = effort, true
		e.visit(0)
		s.quick = false
	}
	if e.best != nil && len(s.replay(e.best)) == 0 {
		return true
	}
	s.rollBack(0)
	s.redo(before)
	return false
}

// scoreRounding is the most by which two scores differ that are meant to be equal.
const scoreRounding = 1e-9

// visit goes on from the places that the instances have now, of which key is the hash.
func (e *explorer) visit(key uint64) {
	score := e.score()
	if score > e.bestScore+scoreRounding || e.best != nil && score > e.bestScore-scoreRounding && e.away < e.bestMoves {
		e.bestScore, e.bestMoves = score, e.away
		e.best = slices.Clone(e.trail)
		if score >= e.perfect {
			e.maxMoves = e.away - 1
		}
	}
	for i, inst := range e.movers {
		if inst.at != inst.origin || e.effort <= 0 || e.cancelled() {
			continue
		}
		for _, n := range e.targetsOf(inst) {
			next := key ^ e.placeKey(i, n)
			if e.seen[next] || e.away+inst.moveCount() > e.maxMoves {
				continue
			}
			e.seen[next] = true
			mark := len(e.trail)
			e.move(inst, n)
			e.visit(next)
			e.rollBack(mark)
		}
	}
}

// targetsOf lists the nodes that accept an instance now. The score knows no drawbacks, so
// an instance that may stay is offered no move that stops it or that suits its soft group less.
func (e *explorer) targetsOf(inst *instance) (nodes []*node) {
	e.effort--
	class := inst.shape.class
	if inst.shape.bestClass != nil && !inst.leaving {
		class = inst.shape.bestClass
	}
	soft := e.softGroupOf(inst)
	e.judge(inst, func(accepts func(*node) bool) {
		nodes = e.find(class, &inst.shape.needs, tightest, fewNodes, func(n *node) bool {
			return (soft == nil || inst.leaving || soft.harm(n) <= soft.harm(inst.at)) && accepts(n)
		})
	})
	return nodes
}

// placeKey is the hash of a mover's being on a node, in the cells that it would get there now.
func (e *explorer) placeKey(mover int, n *node) uint64 {
	key := append(make([]byte, 0, 16), byte(mover), byte(n.index), byte(n.index>>8))
	if inst := e.movers[mover]; len(inst.residents) == 1 && inst.shape.guests != nil {
		e.effort--
		for _, cell := range cellsOf(inst.fit(n)) {
			key = append(key, byte(cell.ID))
		}
	}
	return xxhash.Sum64(key)
}

func cellsOf(a *hardware.Allocation) []messages.CellClaim {
	if a.NUMA == nil {
		return nil
	}
	return a.NUMA.Cells
}
