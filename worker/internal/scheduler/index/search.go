package index

import (
	"math/bits"

	"github.com/novasched/novasched/worker/internal/bitmap"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// Search filters and weighs for one request. A survivor is a node that passes every step.
//
// The class's tree stands for the static steps, and columns stand for the needs. The other steps
// are lazy: they run only on the nodes that could change the result.
type Search struct {
	ix       *Index
	prepared *rules.Prepared
	class    *class
	view     *view
	tree     *tree
	needs    []need
	// unsettled are the needs that the tree's members may still fail.
	unsettled []need

	// lazy are the steps whose verdict on a node holds until its host takes an instance.
	lazy []*rules.Step
	// apart is the step that keeps the group's members apart, or nil. An instance can change its
	// verdict on many hosts, so only its refusals are kept: it never takes one back.
	apart *rules.Step
	// judged holds the nodes that the lazy steps have seen, and rejected those that they or apart refused.
	// Both are in use only if there is such a step.
	judged, rejected bitmap.Set
	// waded counts the nodes that apart has refused in this request.
	waded int
	// crowded says that a search has met a node among the best that was no candidate, so others are likely.
	crowded bool
	// consumed is the node that took the last instance.
	consumed *state.HostState

	scales []rules.Scale // by weigher
	// special are the survivors that a weigher lists in its Score.Only. They are weighed one by one, and not through the tree.
	special   []*state.HostState
	isSpecial bitmap.Set

	frontier frontier
	bounder  bounder
}

// Search begins a request. The result holds until the next call.
func (ix *Index) Search(p *rules.Prepared) *Search {
	ix.refresh()
	ix.makeRoom()
	ix.trimKeyed()
	q := &ix.query
	q.ix = ix
	q.prepared = p
	q.class = ix.classOf(p)
	q.consumed = nil
	q.needs = q.needs[:0]
	q.lazy = q.lazy[:0]
	q.apart = nil
	q.waded = 0
	q.crowded = false
	for s := range p.Checks {
		needs, whole := ix.appendNeeds(q.needs, s)
		q.needs = needs
		switch {
		case q.apart == nil && p.KeepsApart(s):
			q.apart = s
		case !whole || s.Passes != nil && !s.Static():
			q.lazy = append(q.lazy, s)
		}
	}
	if q.hasLazy() {
		q.judged, q.rejected = ix.emptied(q.judged), ix.emptied(q.rejected)
	}
	if p.Spec.Group != nil && len(p.Spec.InstanceUUIDs) > 1 {
		p.GroupKey() // it must see the fleet before the first instance is placed
	}
	return q
}

func (ix *Index) emptied(b bitmap.Set) bitmap.Set {
	return append(b[:0], make(bitmap.Set, len(ix.present))...)
}

func (q *Search) hasLazy() bool { return len(q.lazy) > 0 || q.apart != nil }

// passesLazy runs the steps that neither the tree nor the columns stand for. The lazy ones judge the node as
// for the first instance. That is right for a later one too, since Consuming judges a host before it changes.
func (q *Search) passesLazy(pos int) bool {
	if !q.hasLazy() {
		return true
	}
	if q.apart != nil && !q.rejected.Has(pos) && !q.prepared.Accepts(q.apart, q.ix.nodes[pos]) {
		q.rejected.Put(pos, true)
		q.waded++
	}
	if !q.judged.Has(pos) {
		q.judged.Put(pos, true)
		q.judge(pos, true)
	}
	return !q.rejected.Has(pos)
}

func (q *Search) judge(pos int, first bool) {
	for _, s := range q.lazy {
		if !q.rejected.Has(pos) && (first || !s.Once) && !q.prepared.Accepts(s, q.ix.nodes[pos]) {
			q.rejected.Put(pos, true)
		}
	}
}

// passes says whether a member of the tree is a survivor.
func (q *Search) passes(pos int) bool { return hasRoom(q.unsettled, pos) && q.passesLazy(pos) }

func (q *Search) survives(pos int) bool { return q.tree.has(pos) && q.passes(pos) }

// candidates keeps those of a leaf's members that have room, and that no lazy step has refused yet.
func (q *Search) candidates(leaf int, members uint16) uint16 {
	if q.hasLazy() {
		members &^= membersInLeaf(q.rejected, leaf)
	}
	return fitting(q.unsettled, leaf, members)
}

// Consuming must be called before a node takes an instance, so that its host is judged as it was.
func (q *Search) Consuming(h *state.HostState) {
	q.consumed = h
	if len(q.lazy) > 0 {
		q.Settle(q.ix.fleet.NodesOf(h.Host()))
	}
}

// Settle judges these nodes now, for the present instance. It must be called for the nodes that the
// group's policy will open to the next instance because that runs there: a scan would have dropped them for good.
func (q *Search) Settle(nodes []*state.HostState) {
	for _, h := range nodes {
		q.passesLazy(q.ix.position(h))
	}
}

// Filter says whether any node is left for the next instance.
func (q *Search) Filter(first bool) bool {
	if !first {
		q.ix.refresh()
		for _, h := range q.ix.fleet.NodesOf(q.consumed.Host()) {
			q.judge(q.ix.position(h), false)
		}
	}
	// The filtering for alternates judges the last instance again. Its new host is open to it, which a gate does not know.
	gated := q.apart != nil && (first || !q.consumed.HasInstance(q.prepared.Spec.Instance))
	q.view = q.ix.viewFor(q.prepared, gated)
	if q.prepared.Exhausted() {
		return false
	}
	q.use(q.class)
	return q.anySurvivor(q.tree.top(), 0, nil)
}

// use makes the search go through a tree of this class.
func (q *Search) use(c *class) {
	q.class = c
	q.tree = q.ix.treeFor(c, q.view, q.needs)
	q.unsettled = q.needs
	if len(q.tree.needs) > 0 {
		q.unsettled = nil
	}
}

// anySurvivor looks under one branch for a survivor that is not in except.
func (q *Search) anySurvivor(level, at int, except bitmap.Set) bool {
	if q.tree.figures(level, at)[bestField] == nothing {
		return false
	}
	if level > 0 {
		for child := range fanout {
			if q.anySurvivor(level-1, at*fanout+child, except) {
				return true
			}
		}
		return false
	}
	members := q.tree.leaves[at].members
	if except != nil {
		members &^= membersInLeaf(except, at)
	}
	for members = q.candidates(at, members); members != 0; members &= members - 1 {
		if q.passesLazy(at*leafSize + bits.TrailingZeros16(members)) {
			return true
		}
	}
	return false
}

// Survivors lists, in a new slice, the nodes that passed the last filtering.
func (q *Search) Survivors() (list []*state.HostState) {
	for pos := range q.class.members.All {
		if q.survives(pos) {
			list = append(list, q.ix.nodes[pos])
		}
	}
	return list
}
