package index

import (
	"math"
	"math/bits"
	"slices"

	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

const fanout = 8

// A branch's figures are its best weight under the tree's remembered scales,
// then for each varying column its greatest value and its least value negated.
// Each is thus the maximum of its children's; all are -Inf without members.
const bestField = 0

func mostField(varying int) int  { return 1 + 2*varying }
func leastField(varying int) int { return 2 + 2*varying }

var nothing = math.Inf(-1)

// tree bounds the values and weights of a class's nodes, leaf by leaf.
type tree struct {
	class *class
	// needs, if any, leave out the nodes that have no room for one demand.
	needs   []need
	members []uint16 // by leaf
	// levels[0] holds the leaves' figures, and the last level the root's.
	levels [][]float64
	stride int
	scales []rules.Scale // by weigher
	scaled bool

	mark   int // in the log of changes
	dirty  []int32
	marked bitmap // the leaves in dirty
	// drift counts the leaves that searches have visited because the scales had moved.
	drift   int
	usedAt  uint64
	dropped bool
}

func (ix *Index) newTree(c *class, needs []need) *tree {
	leaves := ix.size / leafSize
	t := &tree{
		class: c, needs: slices.Clone(needs), members: make([]uint16, leaves), marked: make(bitmap, (leaves+63)/64),
		stride: 1 + 2*len(ix.varying), scales: make([]rules.Scale, len(ix.weighers)), mark: -1,
	}
	for width := leaves; ; width = (width + fanout - 1) / fanout {
		level := make([]float64, (width+fanout-1)/fanout*fanout*t.stride)
		for i := range level {
			level[i] = nothing
		}
		t.levels = append(t.levels, level)
		if width == 1 {
			return t
		}
	}
}

func (t *tree) top() int { return len(t.levels) - 1 }

func (t *tree) figures(level, at int) []float64 {
	return t.levels[level][at*t.stride:][:t.stride]
}

func (t *tree) markDirty(leaf int) {
	if !t.marked.has(leaf) {
		t.marked.set(leaf, true)
		t.dirty = append(t.dirty, int32(leaf))
	}
}

// membersChanging is called before the class takes new members.
func (t *tree) membersChanging(members bitmap) {
	for leaf := range t.members {
		if members.leaf(leaf) != t.class.members.leaf(leaf) {
			t.markDirty(leaf)
		}
	}
}

// repair brings the tree up to date with the index.
func (t *tree) repair(ix *Index) {
	changed, recent := ix.changed.since(t.mark)
	t.mark = ix.changed.end()
	for _, pos := range changed {
		if t.class.members.has(int(pos)) {
			t.markDirty(int(pos) / leafSize)
		}
	}
	for leaf := 0; !recent && leaf < len(t.members); leaf++ {
		t.markDirty(leaf)
	}
	for _, leaf := range t.dirty {
		t.marked.set(int(leaf), false)
		t.fillLeaf(ix, int(leaf))
	}
	t.dirty = t.dirty[:0]
}

// fillLeaf works out a leaf's members and figures from the columns.
func (t *tree) fillLeaf(ix *Index, leaf int) {
	members := fitting(t.needs, leaf, t.class.members.leaf(leaf))
	if members == 0 && t.members[leaf] == 0 {
		return
	}
	t.members[leaf] = members
	for v, i := range ix.varying {
		values := (*[leafSize]float64)(ix.columns[i].values[leaf*leafSize:])
		// Integers in the floats' order have a maximum that needs no branch.
		most, least := ordered(nothing), ordered(-nothing)
		for rest := members; rest != 0; rest &= rest - 1 {
			value := ordered(values[bits.TrailingZeros16(rest)%leafSize])
			most, least = max(most, value), min(least, value)
		}
		t.set(leaf, mostField(v), unordered(most))
		t.set(leaf, leastField(v), -unordered(least))
	}
	t.set(leaf, bestField, ix.bestInLeaf(leaf, members, t.scales))
}

func ordered(f float64) int64 { return flipNegative(int64(math.Float64bits(f))) }

func unordered(n int64) float64 { return math.Float64frombits(uint64(flipNegative(n))) }

func flipNegative(n int64) int64 { return n ^ int64(uint64(n>>63)>>1) }

// set changes one figure of a leaf, and of the branches above it as far as it matters to them.
func (t *tree) set(leaf, field int, value float64) {
	for level, at := 0, leaf; ; level, at = level+1, at/fanout {
		figures := t.levels[level]
		old := figures[at*t.stride+field]
		figures[at*t.stride+field] = value
		if old == value || level == t.top() {
			return
		}
		parent := t.levels[level+1][at/fanout*t.stride+field]
		if value >= parent {
			continue
		}
		if old < parent {
			return
		}
		// It was its parent's greatest, and has shrunk.
		first := at / fanout * fanout
		for sibling := first; sibling < first+fanout && value < parent; sibling++ {
			value = max(value, figures[sibling*t.stride+field])
		}
	}
}

// rescale makes the best weights exact again.
func (t *tree) rescale(ix *Index, scales []rules.Scale) {
	copy(t.scales, scales)
	t.drift, t.scaled = 0, true
	for leaf, members := range t.members {
		t.levels[0][leaf*t.stride] = ix.bestInLeaf(leaf, members, scales)
	}
	for level := 1; level <= t.top(); level++ {
		below := t.levels[level-1]
		for at := range len(below) / t.stride / fanout {
			best := nothing
			for child := range fanout {
				best = max(best, below[(at*fanout+child)*t.stride])
			}
			t.levels[level][at*t.stride] = best
		}
	}
}

func (ix *Index) bestInLeaf(leaf int, members uint16, scales []rules.Scale) float64 {
	if members == 0 {
		return nothing
	}
	var weights [leafSize]float64
	ix.weighLeaf(leaf, members, scales, &weights)
	best := nothing
	for ; members != 0; members &= members - 1 {
		best = max(best, weights[bits.TrailingZeros16(members)%leafSize])
	}
	return best
}

// weighLeaf adds up the members' weights in the scan's order, so that they agree to the last bit.
func (ix *Index) weighLeaf(leaf int, members uint16, scales []rules.Scale, weights *[leafSize]float64) {
	for i, s := range scales {
		if s.Span == 0 {
			continue
		}
		switch c := &ix.columns[i]; {
		case c.multipliers == nil && c.values != nil:
			values, multiplier := (*[leafSize]float64)(c.values[leaf*leafSize:]), c.least
			for rest := members; rest != 0; rest &= rest - 1 {
				at := bits.TrailingZeros16(rest) % leafSize
				weights[at] += s.Share(multiplier, values[at])
			}
		case c.multipliers == nil:
			share := s.Share(c.least, c.constant)
			for at := range weights {
				weights[at] += share
			}
		default:
			for rest := members; rest != 0; rest &= rest - 1 {
				at, value := bits.TrailingZeros16(rest), c.constant
				if c.values != nil {
					value = c.values[leaf*leafSize+at]
				}
				weights[at] += s.Share(c.multipliers[leaf*leafSize+at], value)
			}
		}
	}
}
