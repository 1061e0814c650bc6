package scheduler

import (
	"math/bits"
	"slices"

	"github.com/novasched/novasched/state"
)

// best is a branch-and-bound search: it opens branches in the order of their
// bounds, until no bound reaches the last of the best k.
func (q *search) best(k int, keep func(*state.HostState) bool) []ranked {
	top, t := newPodium(k), q.tree
	for _, h := range q.special {
		if r := (ranked{h, q.plan.weight(q.scales, h)}); (keep == nil || keep(h)) && top.admits(r) {
			top.add(r)
		}
	}
	exact := slices.Equal(t.scales, q.scales)
	if !exact && (t.drift >= len(t.members) || !t.scaled) {
		t.rescale(q.ix, q.scales)
		exact = true
	}
	q.bounder.set(q, exact)

	visited := 0
	q.frontier = append(q.frontier[:0], branch{bound: -nothing, level: int32(t.top())})
	for len(q.frontier) > 0 {
		b := q.frontier.pop()
		if top.full() && b.bound < top.list[k-1].weight {
			break
		}
		switch {
		case exact && top.full() && b.bound == top.list[k-1].weight && q.losesTies(b, top.list[k-1].node):
		case b.level == 0:
			visited++
			q.offerLeaf(int(b.first), &top, keep)
		default:
			q.open(b, &top)
		}
	}
	if keep == nil {
		excess := max(0, visited-k-len(q.special))
		if !exact {
			t.drift += 2 * excess
		}
		if len(t.needs) == 0 {
			q.ix.noteSearch(q.class, q.needs, excess > len(t.members)/8)
		}
	}
	return top.list
}

// losesTies says whether every node under a branch has a later name than h.
func (q *search) losesTies(b branch, h *state.HostState) bool {
	first := int(b.first) * leafSize
	end := min(first+leafSize<<(3*b.level), len(q.ix.nodes))
	return q.ix.position(h) < first && end <= q.ix.sorted
}

func (q *search) open(b branch, top *podium) {
	t, level := q.tree, int(b.level)-1
	floor := nothing
	if top.full() {
		floor = top.list[top.k-1].weight
	}
	first := int(b.first) >> (3 * level)
	for at := first; at < first+fanout; at++ {
		figures := t.figures(level, at)
		if figures[bestField] == nothing {
			continue
		}
		if bound := q.bounder.bound(figures); bound >= floor {
			q.frontier.push(branch{bound, int32(at << (3 * level)), int32(level)})
		}
	}
}

func (q *search) offerLeaf(leaf int, top *podium, keep func(*state.HostState) bool) {
	members := q.tree.members[leaf]
	if len(q.special) > 0 {
		members &^= q.isSpecial.leaf(leaf)
	}
	if members = fitting(q.unsettled, leaf, members); members == 0 {
		return
	}
	var weights [leafSize]float64
	q.ix.weighLeaf(leaf, members, q.scales, &weights)
	for members != 0 {
		// The best goes first, so that the rest need not be judged or sorted in.
		at := bits.TrailingZeros16(members)
		for rest := members & (members - 1); rest != 0; rest &= rest - 1 {
			if other := bits.TrailingZeros16(rest) % leafSize; weights[other] > weights[at%leafSize] {
				at = other
			}
		}
		members &^= 1 << at
		pos := leaf*leafSize + at
		if top.full() && weights[at] < top.list[top.k-1].weight {
			return
		}
		if r := (ranked{q.ix.nodes[pos], weights[at]}); top.admits(r) && (keep == nil || keep(r.node)) && q.passesLazy(pos) {
			top.add(r)
		}
	}
}

// branch is a subtree that waits to be opened.
type branch struct {
	bound float64
	first int32 // its first leaf
	level int32
}

func (b branch) before(other branch) bool {
	return b.bound > other.bound || b.bound == other.bound && b.first < other.first
}

// frontier is a heap of branches. container/heap would allocate for each.
type frontier []branch

func (f *frontier) push(b branch) {
	heap := append(*f, b)
	at := len(heap) - 1
	for ; at > 0 && b.before(heap[(at-1)/2]); at = (at - 1) / 2 {
		heap[at] = heap[(at-1)/2]
	}
	heap[at], *f = b, heap
}

func (f *frontier) pop() branch {
	heap := *f
	first, last := heap[0], heap[len(heap)-1]
	at := 0
	for child := 1; child < len(heap)-1; at, child = child, 2*child+1 {
		if child+1 < len(heap)-1 && heap[child+1].before(heap[child]) {
			child++
		}
		if !heap[child].before(last) {
			break
		}
		heap[at] = heap[child]
	}
	heap[at], *f = last, heap[:len(heap)-1]
	return first
}
