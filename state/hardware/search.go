package hardware

import (
	"slices"
	"sync"
)

// maxSteps bounds the search for host cells that have a guest's devices near,
// which is as hard as set cover. A step is one look at a pool or a cell. Past
// the bound the guest is refused, by every worker alike.
const maxSteps = 1 << 24

// refitSteps is the bound of Refit. Like maxSteps, it decides how stored claims fold, and must not change.
const refitSteps = 1 << 16

// search is the working memory for fitting one guest to one node.
type search struct {
	demand
	node *Node
	// rooms holds, for each guest cell, the host cells that it fits.
	rooms []cellSet
	seats matching
	// order lists the host cells by preference.
	order  []int
	supply supply
	// deadEnds holds the sets of host cells, for the first guest cells, that lead to no fit.
	deadEnds map[cellSet]bool
	maxSteps int
}

var (
	searches   = sync.Pool{New: func() any { return &search{deadEnds: map[cellSet]bool{}} }}
	noHardware Node
)

func newSearch(n *Node, g *Guest) *search {
	if n == nil {
		n = &noHardware
	}
	s := searches.Get().(*search)
	s.node, s.demand = n, n.demandOf(g)
	s.maxSteps, s.supply.steps = maxSteps, 0
	return s
}

// close ends the search, and tells the meter, if there is one, what it took.
func (s *search) close(meter Meter) {
	if meter != nil {
		specs := 0
		for i := range s.Devices {
			specs += len(s.Devices[i].Specs)
		}
		// Holding a guest cell against a host cell, or a spec against a pool, takes about four of the meter's steps.
		pairs := len(s.Cells)*len(s.node.cells) + specs*len(s.node.pools)
		meter.Spend(int64(4*pairs + s.supply.steps/2))
	}
	searches.Put(s)
}

// seatAt gives the guest cells the host cells with these ids, and says whether they and the devices fit there.
func (s *search) seatAt(ids []int64) bool {
	if len(ids) == 0 || len(ids) != len(s.Cells) {
		return false
	}
	s.seats.occupied = cellSet{}
	for guest, id := range ids {
		host := s.node.cellIndex(id)
		if host < 0 || s.seats.occupied.has(host) || s.node.cells[host].lacks(&s.demand, guest).of != nothing {
			return false
		}
		s.seats.put(guest, host)
	}
	s.supply.reset(s.node, s.Guest)
	return s.supply.assign(s.seats.occupied)
}

// seatAll gives each guest cell some host cell, with no thought of devices.
func (s *search) seatAll() bool {
	s.rooms, s.seats.occupied = s.rooms[:0], cellSet{}
	for range s.Cells {
		if !s.seatNext() {
			return false
		}
	}
	return true
}

func (s *search) seatNext() bool {
	guest := len(s.rooms)
	var room, closed cellSet
	for host := range s.node.cells {
		if s.node.cells[host].lacks(&s.demand, guest).of == nothing {
			room = room.with(host)
		}
	}
	s.rooms = append(s.rooms, room)
	return s.seats.add(guest, s.rooms, &closed)
}

// choose follows seatAll. It leaves in seats the most preferred seating for which there are devices.
func (s *search) choose() bool {
	s.order = s.order[:0]
	for host := range s.node.cells {
		s.order = append(s.order, host)
	}
	slices.SortStableFunc(s.order, func(a, b int) int { return s.compareCells(&s.node.cells[a], &s.node.cells[b]) })
	s.supply.reset(s.node, s.Guest)
	clear(s.deadEnds)
	return s.fix(0, s.seats, cellSet{}, len(s.Devices) == 0)
}

// fix settles the guest cells from this one on. The earlier ones have the fixed
// host cells; supplied says that those have all the devices near. From there on
// it never turns back, since seats always has a place for every guest cell.
func (s *search) fix(guest int, seats matching, fixed cellSet, supplied bool) bool {
	if !supplied {
		if s.gaveUp() || s.deadEnds[fixed] {
			return false
		}
		supplied = s.supply.assign(fixed)
		if !supplied && !s.hopeful(guest, fixed) {
			s.deadEnds[fixed] = true
			return false
		}
	}
	if guest == len(s.Cells) {
		s.seats = seats
		return true
	}
	for _, host := range s.order {
		if !s.rooms[guest].without(fixed).has(host) {
			continue
		}
		s.supply.steps += len(s.Cells)
		if next := seats; next.move(guest, host, s.rooms, fixed) && s.fix(guest+1, next, fixed.with(host), supplied) {
			return true
		}
	}
	s.deadEnds[fixed] = true
	return false
}

func (s *search) gaveUp() bool { return s.supply.steps > s.maxSteps }

// hopeful is false only if the guest cells from this one on cannot bring the missing devices near.
func (s *search) hopeful(guest int, fixed cellSet) bool {
	var open cellSet
	for _, room := range s.rooms[guest:] {
		open = open.union(room.without(fixed))
	}
	return guest < len(s.Cells) && s.supply.assign(fixed.union(open)) && s.supply.mayGain(fixed, open, len(s.Cells)-guest)
}
