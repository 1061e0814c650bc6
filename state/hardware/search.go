package hardware

import (
	"slices"
	"sync"
)

// maxSteps bounds the search for host cells that have a guest's devices near,
// which is as hard as set cover. A step is one look at a pool or a cell. Past
// the bound the guest is refused, by every worker alike.
const maxSteps = 1 << 24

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
	return s
}

func (s *search) close() { searches.Put(s) }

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
		if supplied = s.supply.assign(fixed); !supplied && !s.hopeful(guest, fixed) {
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

func (s *search) gaveUp() bool { return s.supply.steps > maxSteps }

// hopeful is false only if the guest cells from this one on cannot bring the missing devices near.
func (s *search) hopeful(guest int, fixed cellSet) bool {
	var open cellSet
	for _, room := range s.rooms[guest:] {
		open = open.union(room.without(fixed))
	}
	return guest < len(s.Cells) && s.supply.assign(fixed.union(open)) && s.supply.mayGain(fixed, open, len(s.Cells)-guest)
}
