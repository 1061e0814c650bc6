package scheduler

import (
	"math"
	"math/bits"
	"slices"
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
	scales []scale // by weigher
	scaled bool

	mark   int // in the log of changes
	dirty  []int32
	marked bitmap // the leaves in dirty
	// drift counts the leaves that searches have visited because the scales had moved.
	drift   int
	usedAt  uint64
	dropped bool
}

func (ix *index) newTree(c *class, needs []need) *tree {
	leaves := ix.size / leafSize
	t := &tree{
		class: c, needs: slices.Clone(needs), members: make([]uint16, leaves), marked: make(bitmap, (leaves+63)/64),
		stride: 1 + 2*len(ix.varying), scales: make([]scale, len(ix.weighers)), mark: -1,
	}
	for width := leaves; ; width = (width + fanout - 1) / fanout {
		level := make([]float64, (width+fanout-1)/fanout*fanout*t.stride)
		for i := range level {
			level[i] = nothing
		}
		if t.levels = append(t.levels, level); width == 1 {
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
func (t *tree) repair(ix *index) {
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
	// The list is reused for each level's parents, which are never more than their children.
	for level, dirty := 0, t.dirty; len(dirty) > 0; level++ {
		for _, at := range dirty {
			t.marked.set(int(at), false)
		}
		t.dirty = dirty[:0]
		for _, at := range dirty {
			moved := level == 0 && t.fillLeaf(ix, int(at)) || level > 0 && t.fillBranch(level, int(at))
			if moved && level < t.top() {
				t.markDirty(int(at) / fanout)
			}
		}
		dirty = t.dirty
	}
}

// fillLeaf says whether the leaf's figures changed.
func (t *tree) fillLeaf(ix *index, leaf int) (changed bool) {
	members := fitting(t.needs, leaf, t.class.members.leaf(leaf))
	t.members[leaf] = members
	figures := t.figures(0, leaf)
	set := func(field int, value float64) {
		if figures[field] != value {
			figures[field], changed = value, true
		}
	}
	for v, i := range ix.varying {
		values := (*[leafSize]float64)(ix.columns[i].values[leaf*leafSize:])
		most, least := nothing, -nothing
		for rest := members; rest != 0; rest &= rest - 1 {
			value := values[bits.TrailingZeros16(rest)%leafSize]
			most, least = max(most, value), min(least, value)
		}
		set(mostField(v), most)
		set(leastField(v), -least)
	}
	set(bestField, ix.bestInLeaf(leaf, members, t.scales))
	return changed
}

func (t *tree) fillBranch(level, at int) (changed bool) {
	figures, children := t.figures(level, at), t.levels[level-1][at*fanout*t.stride:][:fanout*t.stride]
	for field := range figures {
		most := nothing
		for i := field; i < len(children); i += t.stride {
			if children[i] > most {
				most = children[i]
			}
		}
		if figures[field] != most {
			figures[field], changed = most, true
		}
	}
	return changed
}

// rescale makes the best weights exact again.
func (t *tree) rescale(ix *index, scales []scale) {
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

func (ix *index) bestInLeaf(leaf int, members uint16, scales []scale) float64 {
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
func (ix *index) weighLeaf(leaf int, members uint16, scales []scale, weights *[leafSize]float64) {
	for i, s := range scales {
		if s.span == 0 {
			continue
		}
		switch c := &ix.columns[i]; {
		case c.multipliers == nil && c.values != nil:
			values, multiplier := (*[leafSize]float64)(c.values[leaf*leafSize:]), c.least
			for rest := members; rest != 0; rest &= rest - 1 {
				at := bits.TrailingZeros16(rest) % leafSize
				weights[at] += s.share(multiplier, values[at])
			}
		case c.multipliers == nil:
			share := s.share(c.least, c.constant)
			for at := range weights {
				weights[at] += share
			}
		default:
			for rest := members; rest != 0; rest &= rest - 1 {
				at, value := bits.TrailingZeros16(rest), c.constant
				if c.values != nil {
					value = c.values[leaf*leafSize+at]
				}
				weights[at] += s.share(c.multipliers[leaf*leafSize+at], value)
			}
		}
	}
}
