package index

import (
	"math"
	"math/bits"
	"slices"

	"github.com/novasched/novasched/worker/internal/bitmap"

	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

const fanout = 8

// Each branch of a tree has a row of figures: the best weight of its nodes under the tree's scales,
// and then, for each varying column, the greatest value and the least value negated. So every figure
// is the maximum of the same figure of the branch's children.
const bestField = 0

func mostField(varying int) int  { return 1 + 2*varying }
func leastField(varying int) int { return 2 + 2*varying }

// nothing is the figure of a branch that has no members.
var nothing = math.Inf(-1)

// tree bounds the values and weights of a class's nodes, leaf by leaf.
//
// After repair, a leaf's best weight is exact. Its other figures may be too great: repair only
// raises them, and a search that is misled by one lowers it. Most never mislead any search.
type tree struct {
	class *class
	view  *view
	// needs, if any, leave out the nodes that have no room for one demand.
	needs  []need
	leaves []leaf
	// levels[0] holds the leaves' figures, and the last level the root's. A row has stride figures.
	levels [][]float64
	stride int
	// scales, by weigher, are those under which the best weights were worked out. There are none until scaled is set.
	scales []rules.Scale
	scaled bool
	// witnesses holds, for each field, the position that had the extreme value in the last search.
	witnesses []int32

	// mark is how far the tree has followed the index's log of changes, and keyedMarks the same for the view's keyed columns.
	mark       int
	keyedMarks []int
	// regrouped lists the leaves in which nodes have joined or left the class since the last repair.
	regrouped   []int32
	isRegrouped bitmap.Set
	// drift counts the leaves that searches have visited only because the scales had moved.
	drift   int
	usedAt  uint64
	dropped bool
}

// leaf has a bit for each of its positions that is in the tree, and knows which of them weighs most.
type leaf struct {
	members uint16
	best    uint8
}

func (ix *Index) newTree(c *class, v *view, needs []need) *tree {
	leaves, stride := ix.size/leafSize, 1+2*len(v.varying)
	t := &tree{
		class: c, view: v, needs: slices.Clone(needs), leaves: make([]leaf, leaves), stride: stride,
		scales: make([]rules.Scale, len(ix.weighers)), witnesses: make([]int32, stride),
		mark: -1, keyedMarks: make([]int, len(v.keyed)), isRegrouped: make(bitmap.Set, (leaves+63)/64),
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

func (t *tree) has(pos int) bool { return t.leaves[pos/leafSize].members&(1<<(pos%leafSize)) != 0 }

// membersChanging is called before the class takes new members.
func (t *tree) membersChanging(members bitmap.Set) {
	for at := range t.leaves {
		if membersInLeaf(members, at) != membersInLeaf(t.class.members, at) && !t.isRegrouped.Has(at) {
			t.isRegrouped.Put(at, true)
			t.regrouped = append(t.regrouped, int32(at))
		}
	}
}

// repair brings the tree up to date with the columns and its class.
func (t *tree) repair(ix *Index) {
	for _, at := range t.regrouped {
		t.isRegrouped.Put(int(at), false)
		t.fillLeaf(ix, int(at))
	}
	t.regrouped = t.regrouped[:0]
	whole := t.follow(ix, &ix.changed, &t.mark)
	for i, c := range t.view.keyed {
		whole = t.follow(ix, &c.changed, &t.keyedMarks[i]) && whole
	}
	for at := 0; !whole && at < len(t.leaves); at++ {
		t.fillLeaf(ix, at)
	}
}

// follow takes in the nodes that a log lists after the mark. It returns false if the log no longer reaches back so far.
func (t *tree) follow(ix *Index, log *changeLog, mark *int) bool {
	changed, recent := log.since(*mark)
	*mark = log.end()
	for _, pos := range changed {
		if t.class.members.Has(int(pos)) {
			t.update(ix, int(pos))
		}
	}
	return recent
}

// update takes in the present values of one node of the class.
func (t *tree) update(ix *Index, pos int) {
	at, place := pos/leafSize, uint8(pos%leafSize)
	l, weight := &t.leaves[at], nothing
	l.members &^= 1 << place
	figures := t.figures(0, at)
	if hasRoom(t.needs, pos) && t.view.admits(pos) {
		l.members |= 1 << place
		weight = ix.weigh(t.view, pos, t.scales)
		for v, i := range t.view.varying {
			value := t.view.values[i][pos]
			if value > figures[mostField(v)] {
				t.set(at, mostField(v), value)
			}
			if -value > figures[leastField(v)] {
				t.set(at, leastField(v), -value)
			}
		}
	}
	switch {
	case weight > figures[bestField]:
		l.best = place
		t.set(at, bestField, weight)
	case weight < figures[bestField] && l.best == place:
		t.set(at, bestField, t.weighBest(ix, at))
	}
}

// fillLeaf works out a leaf's members and figures from the columns.
func (t *tree) fillLeaf(ix *Index, at int) {
	members := t.view.admitted(at, fitting(t.needs, at, membersInLeaf(t.class.members, at)))
	if members == 0 && t.figures(0, at)[bestField] == nothing {
		t.leaves[at].members = 0
		return
	}
	t.leaves[at].members = members
	for v, i := range t.view.varying {
		values := (*[leafSize]float64)(t.view.values[i][at*leafSize:])
		// Integers in the floats' order have a maximum that needs no branch.
		most, least := ordered(nothing), ordered(-nothing)
		for rest := members; rest != 0; rest &= rest - 1 {
			value := ordered(values[bits.TrailingZeros16(rest)%leafSize])
			most, least = max(most, value), min(least, value)
		}
		t.set(at, mostField(v), unordered(most))
		t.set(at, leastField(v), -unordered(least))
	}
	t.set(at, bestField, t.weighBest(ix, at))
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
		// This figure was the greatest under its parent and has shrunk, so a sibling's may now be greater.
		first := at / fanout * fanout
		for sibling := first; sibling < first+fanout && value < parent; sibling++ {
			if other := figures[sibling*t.stride+field]; other > value {
				value = other
			}
		}
	}
}

// rescale works out the best weights again, under new scales.
func (t *tree) rescale(ix *Index, scales []rules.Scale) {
	copy(t.scales, scales)
	t.drift, t.scaled = 0, true
	for at := range t.leaves {
		t.levels[0][at*t.stride] = t.weighBest(ix, at)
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

// weighBest notes which member of a leaf weighs most under the tree's scales, and returns its weight.
func (t *tree) weighBest(ix *Index, at int) float64 {
	l := &t.leaves[at]
	if l.members == 0 {
		return nothing
	}
	var weights [leafSize]float64
	ix.weighLeaf(t.view, at, l.members, t.scales, &weights)
	l.best = uint8(heaviest(l.members, &weights))
	return weights[l.best%leafSize]
}

// A leaf is 16 neighbouring positions: a quarter of a bitmap's word.
const leafSize = 16

// membersInLeaf returns a set's bits for the positions of one leaf.
func membersInLeaf(s bitmap.Set, leaf int) uint16 { return uint16(s[leaf>>2] >> (leaf & 3 * leafSize)) }
