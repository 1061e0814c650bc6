package index

import (
	"slices"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// Best ranks the first k of the survivors that keep accepts. A nil keep accepts all.
func (q *Search) Best(k int, keep func(*state.HostState) bool) []rules.Ranked {
	return q.best(k, keep, keep == nil)
}

// BestAmong ranks the first k of the survivors that pass a further static step. The nodes that pass
// get a class and a tree of their own, so it pays only for a step that is used again and again.
func (q *Search) BestAmong(s *rules.Step, k int) []rules.Ranked {
	whole, c := q.class, &q.ix.classes
	c.scratch = append(c.scratch[:0], whole.members...)
	c.scratch.Intersect(q.ix.verdicts(q.prepared, s))
	if q.prepared.Exhausted() {
		return nil
	}
	q.use(q.ix.intern(c.scratch, nil))
	defer q.use(whole)
	// The special nodes are not found through the tree, so they must be asked.
	return q.best(k, func(h *state.HostState) bool { return q.class.members.Has(q.ix.position(h)) }, true)
}

// best is a branch-and-bound search: it opens branches in the order of their bounds, until no bound reaches the
// last of the best k. typical says that keep refuses little, so that the leaves visited show how well the tree serves.
func (q *Search) best(k int, keep func(*state.HostState) bool, typical bool) []rules.Ranked {
	top, t := rules.NewPodium(k), q.tree
	for _, h := range q.special {
		if r := (rules.Ranked{Node: h, Weight: q.Weight(h)}); (keep == nil || keep(h)) && top.Admits(r) {
			top.Add(r)
		}
	}
	exact := slices.Equal(t.scales, q.scales)
	if !exact && (t.drift >= len(t.leaves) || !t.scaled) {
		t.rescale(q.ix, q.scales)
		exact = true
	}
	q.bounder.set(q, exact)

	visited := 0
	q.frontier = append(q.frontier[:0], branch{bound: -nothing, level: int32(t.top())})
	for len(q.frontier) > 0 {
		b := q.frontier.pop()
		if top.Full() && b.bound < top.Last().Weight {
			break
		}
		switch {
		case exact && top.Full() && b.bound == top.Last().Weight && q.losesTies(b, top.Last().Node):
			// At best its nodes tie with the last, and their names come later.
		case b.level == 0:
			visited++
			q.offerLeaf(int(b.first), &top, keep)
		default:
			q.open(b, &top)
		}
	}
	if typical {
		excess := max(0, visited-k-len(q.special))
		if !exact {
			t.drift += 2 * excess
		}
		if len(t.needs) == 0 {
			q.ix.noteSearch(q.view.groveOf(q.class), q.needs, excess > len(t.leaves)/8)
		}
	}
	if q.view.gate == nil {
		q.ix.wade(q.prepared, gateOwner, q.waded)
	}
	return top.List
}

// losesTies says whether every node under a branch has a later name than h.
func (q *Search) losesTies(b branch, h *state.HostState) bool {
	first := int(b.first) * leafSize
	end := min(first+leafSize<<(3*b.level), len(q.ix.nodes))
	return q.ix.position(h) < first && end <= q.ix.sorted
}

// open puts on the frontier those children of a branch that could hold a node for the podium.
func (q *Search) open(b branch, top *rules.Podium) {
	t, level := q.tree, int(b.level)-1
	floor := nothing
	if top.Full() {
		floor = top.Last().Weight
	}
	first := int(b.first) >> (3 * level)
	for at := first; at < first+fanout; at++ {
		figures := t.figures(level, at)
		if figures[bestField] == nothing {
			continue
		}
		if bound := q.bounder.bound(figures); bound >= floor {
			q.frontier.push(branch{bound: bound, first: int32(at << (3 * level)), level: int32(level)})
		}
	}
}

// offerLeaf offers a leaf's survivors to the podium.
func (q *Search) offerLeaf(leaf int, top *rules.Podium, keep func(*state.HostState) bool) {
	members := q.tree.leaves[leaf].members
	if len(q.special) > 0 {
		members &^= membersInLeaf(q.isSpecial, leaf)
	}
	// When the weighers spread, the best nodes have room, and most leaves' room need not be read at all.
	sifted := q.crowded
	if sifted {
		members = q.candidates(leaf, members)
	}
	if members == 0 {
		return
	}
	var weights [leafSize]float64
	q.ix.weighLeaf(q.view, leaf, members, q.scales, &weights)
	for members != 0 {
		// The best goes first, so that the rest need not be judged or sorted in.
		at := heaviest(members, &weights)
		members &^= 1 << at
		pos := leaf*leafSize + at
		if top.Full() && weights[at] < top.Last().Weight {
			return
		}
		if !sifted && (!hasRoom(q.unsettled, pos) || q.hasLazy() && q.rejected.Has(pos)) {
			members = q.candidates(leaf, members)
			sifted = true
			q.crowded = true
			continue
		}
		if r := (rules.Ranked{Node: q.ix.nodes[pos], Weight: weights[at]}); top.Admits(r) && (keep == nil || keep(r.Node)) && q.passesLazy(pos) {
			top.Add(r)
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
