package hardware

import (
	"iter"
	"math/bits"
	"slices"
	"strings"
)

// distance is how far a pool is from a guest's host cells.
type distance int

const (
	ownCell distance = iota
	noCell
	ownSocket
	elsewhere
	distances
)

// requestSet is a set of indices into Guest.Devices.
type requestSet uint32

func (s requestSet) first() int { return bits.TrailingZeros32(uint32(s)) }

func (s requestSet) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := s; rest != 0 && yield(rest.first()); {
			rest &= rest - 1
		}
	}
}

// offer is a pool with free devices that suit some of a guest's requests.
type offer struct {
	*pool
	suits requestSet

	// These are of the last assignment.
	distance distance
	takers   requestSet
	left     int64
}

// supply assigns a node's devices to a guest's requests, as a maximum flow.
type supply struct {
	node   *Node
	guest  *Guest
	offers []offer
	// within holds the requests whose policy allows each distance.
	within [distances]requestSet
	steps  int

	// given[o*len(Devices)+r] is what request r has of offer o.
	given   []int64
	missing [MaxAliases]int64
	// wanting requests miss devices. Stuck ones hold none that could be passed on to those.
	wanting, stuck requestSet
}

func (s *supply) reset(n *Node, g *Guest) {
	s.node = n
	s.guest = g
	s.offers = s.offers[:0]
	s.within = [distances]requestSet{}
	s.steps = 0
	for r := range g.Devices {
		for d := range distances {
			if allows(g.Devices[r].Policy, d) {
				s.within[d] |= 1 << r
			}
		}
	}
	for i := range n.pools {
		o := offer{pool: &n.pools[i]}
		for r := range g.Devices {
			if o.free > 0 && g.Devices[r].accepts(o.pool) {
				o.suits |= 1 << r
			}
		}
		if o.suits != 0 {
			s.offers = append(s.offers, o)
		}
	}
	size := len(s.offers) * len(g.Devices)
	s.given = slices.Grow(s.given[:0], size)[:size]
}

func allows(policy string, d distance) bool {
	switch policy {
	case "required":
		return d == ownCell
	case "socket":
		return d == ownCell || d == ownSocket
	case "preferred":
		return true
	default:
		return d == ownCell || d == noCell
	}
}

// accepts takes physical functions and vDPA devices only for a spec that names their type.
func (r *DeviceRequest) accepts(p *pool) bool {
	matches := func(wanted, value string) bool { return wanted == "" || strings.EqualFold(wanted, value) }
	return slices.ContainsFunc(r.Specs, func(spec DeviceSpec) bool {
		return matches(spec.ProductID, p.productID) && matches(spec.VendorID, p.vendorID) && matches(spec.DevType, p.devType) &&
			matches(spec.PhysicalNetwork, p.physicalNetwork) && labelsSuit(spec.Labels, p.labels) &&
			(spec.DevType != "" || !matches(typePF, p.devType) && !matches(typeVDPA, p.devType))
	})
}

// place is a set of host cells, and the cells on their sockets.
type place struct {
	cells, sockets cellSet
	// anywhere is the place of a guest without cells, to which every pool is near.
	anywhere bool
}

func (s *supply) placeOf(cells cellSet) place {
	at := place{cells: cells, anywhere: len(s.guest.Cells) == 0}
	for i := range s.node.cells {
		if cells.has(i) {
			at.sockets = at.sockets.union(s.node.cells[i].socket)
		}
	}
	return at
}

func (at place) distanceTo(p *pool) distance {
	switch {
	case at.anywhere:
		return ownCell
	case p.numaNode < 0:
		return noCell
	case p.cell >= 0 && at.cells.has(p.cell):
		return ownCell
	case p.cell >= 0 && at.sockets.has(p.cell):
		return ownSocket
	default:
		return elsewhere
	}
}

// takers are the requests that may have an offer's devices for a guest in this place.
func (s *supply) takers(o *offer, at place) requestSet {
	return o.suits & s.within[at.distanceTo(o.pool)]
}

// assign says whether a guest in these host cells can have all its devices. It
// gives out all that it can of each pool before it turns to a farther one.
func (s *supply) assign(cells cellSet) bool {
	s.wanting, s.stuck = 0, 0
	for r := range s.guest.Devices {
		s.missing[r] = s.guest.Devices[r].Count
		if s.missing[r] > 0 {
			s.wanting |= 1 << r
		}
	}
	at := s.placeOf(cells)
	for i := range s.offers {
		o := &s.offers[i]
		o.distance = at.distanceTo(o.pool)
		o.takers = s.takers(o, at)
		o.left = o.free
	}
	clear(s.given)
	s.steps += len(s.node.cells) + len(s.given)
	for d := range distances {
		for i := range s.offers {
			for o := &s.offers[i]; o.distance == d && o.left > 0 && s.wanting != 0; {
				if !s.give(i) {
					break
				}
			}
		}
	}
	return s.wanting == 0
}

// handover says that a request can get devices of an offer: from another request, or from the pool if that is -1.
type handover struct{ offer, from int }

// give hands some of an offer's devices to a request that wants them, or to one
// that can pass others on, along the shortest chain, to one that does.
func (s *supply) give(offer int) bool {
	reached := s.offers[offer].takers &^ s.stuck
	if reached == 0 {
		return false
	}
	var via [MaxAliases]handover
	for r := range reached.all() {
		via[r] = handover{offer, -1}
	}
	for last := reached; reached&s.wanting == 0; {
		if last == 0 {
			s.stuck |= reached
			return false
		}
		before := reached
		for holder := range last.all() {
			for o := range s.offers {
				if *s.held(o, holder) > 0 {
					for r := range (s.offers[o].takers &^ reached &^ s.stuck).all() {
						via[r], reached = handover{o, holder}, reached|1<<r
					}
				}
			}
			s.steps += len(s.offers)
		}
		last = reached &^ before
	}
	s.pass(&via, (reached & s.wanting).first(), &s.offers[offer])
	return true
}

// pass moves as many devices as it can along the chain from an offer to a request.
func (s *supply) pass(via *[MaxAliases]handover, to int, source *offer) {
	count := min(source.left, s.missing[to])
	for step := via[to]; step.from >= 0; step = via[step.from] {
		count = min(count, *s.held(step.offer, step.from))
	}
	for r := to; r >= 0; r = via[r].from {
		*s.held(via[r].offer, r) += count
		if via[r].from >= 0 {
			*s.held(via[r].offer, via[r].from) -= count
		}
	}
	source.left -= count
	s.missing[to] -= count
	if s.missing[to] == 0 {
		s.wanting &^= 1 << to
	}
}

func (s *supply) held(offer, request int) *int64 {
	return &s.given[offer*len(s.guest.Devices)+request]
}
