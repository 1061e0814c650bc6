package hardware

import "slices"

// fewRequests is the most requests of which mayGain checks every group.
const fewRequests = 5

// mayGain is false only if no choice of more cells among the open ones brings
// near the devices that the fixed ones lack. By Hall's theorem, each group of
// requests must have as many devices near as it wants in all.
func (s *supply) mayGain(fixed, open cellSet, more int) bool {
	at, all := s.placeOf(fixed), s.allRequests()
	hopeless := func(group requestSet) bool {
		short := -s.near(group, at)
		for r := range group.all() {
			short += s.guest.Devices[r].Count
		}
		return short > 0 && short > s.bestGain(group, at, open, more)
	}
	if len(s.guest.Devices) <= fewRequests {
		for group := range all {
			if hopeless(group) {
				return false
			}
		}
	} else {
		for r := range all.all() {
			if hopeless(1 << r) {
				return false
			}
		}
	}
	return !hopeless(all)
}

func (s *supply) allRequests() requestSet { return 1<<len(s.guest.Devices) - 1 }

// near counts the devices that some request of the group may have in this place.
func (s *supply) near(group requestSet, at place) (count int64) {
	for i := range s.offers {
		if o := &s.offers[i]; s.takers(o, at)&group != 0 {
			count += o.free
		}
	}
	s.steps += len(s.offers)
	return count
}

// bestGain is the most by which more of the open cells can raise near.
func (s *supply) bestGain(group requestSet, at place, open cellSet, more int) (total int64) {
	cells := s.node.cells
	var byCell, bySocket [MaxCells]int64
	for i := range s.offers {
		switch o := &s.offers[i]; {
		case o.cell < 0 || o.suits&group == 0 || s.takers(o, at)&group != 0:
		case o.suits&group&s.within[ownSocket] != 0 && cells[o.cell].socket.has(o.cell):
			bySocket[cells[o.cell].socket.first()] += o.free
		case open.has(o.cell):
			byCell[o.cell] += o.free
		}
	}
	// What a whole socket brings counts once, with the best of its cells.
	for i := range cells {
		best := -1
		for j := i; j < len(cells) && bySocket[i] > 0; j++ {
			if open.has(j) && cells[i].socket.has(j) && (best < 0 || byCell[j] > byCell[best]) {
				best = j
			}
		}
		if best >= 0 {
			byCell[best] += bySocket[i]
		}
	}
	gains := byCell[:len(cells)]
	slices.Sort(gains)
	for _, gain := range gains[max(0, len(gains)-more):] {
		total += gain
	}
	s.steps += len(s.offers) + len(cells)
	return total
}
