package hardware

import "slices"

// mayGain is false only if no choice of more cells among the open ones brings
// near the devices that the fixed ones lack. It credits each cell with all that
// it would add alone, and asks whether the best few would then do: for each
// request, and for all of them together.
func (s *supply) mayGain(fixed, open cellSet, more int) bool {
	requests, at := len(s.guest.Devices), s.placeOf(fixed)
	near, _ := s.comeNear(nil, at)
	var short [MaxAliases + 1]int64
	for r := range requests {
		short[r] = max(0, s.guest.Devices[r].Count-near[r])
		short[requests] += short[r]
	}

	gains := s.gains[:requests+1]
	for r := range gains {
		gains[r] = gains[r][:0]
	}
	for host := range s.node.cells {
		if !open.has(host) {
			continue
		}
		added, total := s.comeNear(&at, place{fixed.with(host), at.sockets.union(s.node.cells[host].socket)})
		var useful int64
		for r := range requests {
			gains[r], useful = append(gains[r], added[r]), useful+min(added[r], short[r])
		}
		gains[requests] = append(gains[requests], min(useful, total))
	}

	for r, byCell := range gains {
		slices.Sort(byCell)
		for _, gain := range byCell[max(0, len(byCell)-more):] {
			short[r] -= gain
		}
		if short[r] > 0 {
			return false
		}
	}
	return true
}

// comeNear counts the devices that each request may have in one place but not
// in an earlier one, if there is one; and how many devices those are in all.
func (s *supply) comeNear(before *place, now place) (byRequest [MaxAliases]int64, total int64) {
	for i := range s.offers {
		o := &s.offers[i]
		takers := s.takers(o, now)
		if before != nil {
			takers &^= s.takers(o, *before)
		}
		if takers != 0 {
			total += o.free
		}
		for r := range takers.all() {
			byRequest[r] += o.free
		}
	}
	s.steps += len(s.offers) + len(s.guest.Devices)
	return byRequest, total
}
