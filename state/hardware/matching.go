package hardware

import "math/bits"

// cellSet is a set of indices into Node.cells.
type cellSet struct{ low, high uint64 }

func (s cellSet) with(i int) cellSet {
	if i < 64 {
		s.low |= 1 << i
	} else {
		s.high |= 1 << (i - 64)
	}
	return s
}

func (s cellSet) has(i int) bool            { return s.with(i) == s }
func (s cellSet) union(t cellSet) cellSet   { return cellSet{s.low | t.low, s.high | t.high} }
func (s cellSet) without(t cellSet) cellSet { return cellSet{s.low &^ t.low, s.high &^ t.high} }

// first is MaxCells for the empty set.
func (s cellSet) first() int {
	if s.low != 0 {
		return bits.TrailingZeros64(s.low)
	}
	return 64 + bits.TrailingZeros64(s.high)
}

// matching gives guest cells host cells of their own.
type matching struct {
	occupied cellSet
	// guestOf holds the guest cell in each occupied host cell, and hostOf the reverse.
	guestOf, hostOf [MaxCells]uint8
}

func (m *matching) put(guest, host int) {
	m.occupied = m.occupied.with(host)
	m.guestOf[host] = uint8(guest)
	m.hostOf[guest] = uint8(host)
}

// add seats a guest cell, moving others if it must. rooms holds the host cells
// that each guest cell fits. It keeps out of closed, and adds to it what it tried.
func (m *matching) add(guest int, rooms []cellSet, closed *cellSet) bool {
	if host := rooms[guest].without(m.occupied).first(); host < MaxCells {
		m.put(guest, host)
		return true
	}
	for {
		host := rooms[guest].without(*closed).first()
		if host == MaxCells {
			return false
		}
		*closed = closed.with(host)
		if m.add(int(m.guestOf[host]), rooms, closed) {
			m.put(guest, host)
			return true
		}
	}
}

// move gives a seated guest cell this host cell, and seats again whichever had
// it. The guests of the fixed host cells stay. After false, m is of no use.
func (m *matching) move(guest, host int, rooms []cellSet, fixed cellSet) bool {
	m.occupied = m.occupied.without(cellSet{}.with(int(m.hostOf[guest])))
	displaced, wasOccupied := int(m.guestOf[host]), m.occupied.has(host)
	m.put(guest, host)
	closed := fixed.with(host)
	return !wasOccupied || m.add(displaced, rooms, &closed)
}
