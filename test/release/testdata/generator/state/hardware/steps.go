package hardware

import "slices"

// MaxSteps is where the search gives up.
const MaxSteps = maxSteps

// StepsToFit runs the search with twice the usual allowance, so that the corpus
// can pick guests that need just under and just over it.
func (n *Node) StepsToFit(g *Guest) (steps int, fits bool) {
	s := newSearch(n, g)
	defer s.close()
	if !s.seatAll() {
		return 0, false
	}
	s.order = s.order[:0]
	for host := range n.cells {
		s.order = append(s.order, host)
	}
	slices.SortStableFunc(s.order, func(a, b int) int { return s.compareCells(&n.cells[a], &n.cells[b]) })
	s.supply.reset(n, g)
	s.supply.steps = -maxSteps
	clear(s.deadEnds)
	fits = s.fix(0, s.seats, cellSet{}, false)
	return s.supply.steps + maxSteps, fits
}
