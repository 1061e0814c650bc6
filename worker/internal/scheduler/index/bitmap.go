package index

import "math/bits"

// A leaf is 16 neighbouring positions: a quarter of a bitmap's word.
const leafSize = 16

// bitmap is a set of positions.
type bitmap []uint64

func (b bitmap) has(pos int) bool { return b[pos>>6]&(1<<(pos&63)) != 0 }

func (b bitmap) set(pos int, member bool) {
	if member {
		b[pos>>6] |= 1 << (pos & 63)
	} else {
		b[pos>>6] &^= 1 << (pos & 63)
	}
}

func (b bitmap) leaf(leaf int) uint16 { return uint16(b[leaf>>2] >> (leaf & 3 * leafSize)) }

func (b bitmap) and(other bitmap) {
	for i := range b {
		b[i] &= other[i]
	}
}

func (b bitmap) count() (n int) {
	for _, word := range b {
		n += bits.OnesCount64(word)
	}
	return n
}

// all yields the members in order. The loop may remove the one that it is given.
func (b bitmap) all(yield func(int) bool) {
	for i, word := range b {
		for ; word != 0; word &= word - 1 {
			if !yield(i<<6 + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}

// changeLog lists the positions that changed, for readers that each remember how far they got.
type changeLog struct {
	dropped   int
	positions []int32
}

func (l *changeLog) end() int { return l.dropped + len(l.positions) }

// since fails for a reader that is so far behind that it should start afresh.
func (l *changeLog) since(mark int) ([]int32, bool) {
	if mark < l.dropped {
		return nil, false
	}
	return l.positions[mark-l.dropped:], true
}

// add logs a position. The log always reaches back at least keep entries, and at most twice as far.
func (l *changeLog) add(pos, keep int) {
	if len(l.positions) >= 2*keep {
		l.positions = l.positions[:copy(l.positions, l.positions[keep:])]
		l.dropped += keep
	}
	l.positions = append(l.positions, int32(pos))
}

// forget makes every reader start afresh.
func (l *changeLog) forget() { l.dropped, l.positions = l.end()+1, l.positions[:0] }
