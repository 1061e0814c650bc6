package index

import (
	"math/bits"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// Search filters and weighs for one request. The class's tree stands for the
// static steps and columns for the needs. The other steps run only on nodes
// that could change the result, and their verdicts are kept for the request.
type Search struct {
	ix    *Index
	plan  *rules.Plan
	class *class
	tree  *tree
	needs []need
	// unsettled are the needs that the tree's members may still fail.
	unsettled []need

	// lazy are the steps that neither the class nor the columns stand for.
	lazy []*rules.Step
	// judged holds the nodes that the lazy steps have seen, and rejected those of them that failed.
	judged, rejected bitmap
	// consumed is the node that took the last instance.
	consumed *state.HostState

	scales []rules.Scale
	// special are the survivors to which a weigher that reads the request may give other than 0.
	special   []*state.HostState
	isSpecial bitmap

	frontier frontier
	bounder  bounder
}

// Search begins a request. The result holds until the next call.
func (ix *Index) Search(p *rules.Plan) *Search {
	ix.refresh()
	ix.makeRoom()
	q := &ix.query
	q.ix, q.plan, q.class, q.consumed = ix, p, ix.classOf(p), nil
	q.needs, q.lazy = q.needs[:0], q.lazy[:0]
	for s := range p.Checks {
		needs, whole := ix.appendNeeds(q.needs, s)
		q.needs = needs
		if !whole || s.Passes != nil && !s.Static() {
			q.lazy = append(q.lazy, s)
		}
	}
	if len(q.lazy) > 0 {
		q.judged, q.rejected = ix.emptied(q.judged), ix.emptied(q.rejected)
	}
	return q
}

func (ix *Index) emptied(b bitmap) bitmap { return append(b[:0], make(bitmap, len(ix.present))...) }

// passesLazy judges a node as for the first instance. That is right for later
// ones too, since Consuming judges a host before it changes.
func (q *Search) passesLazy(pos int) bool {
	if len(q.lazy) == 0 {
		return true
	}
	if !q.judged.has(pos) {
		q.judged.set(pos, true)
		q.judge(pos, true)
	}
	return !q.rejected.has(pos)
}

func (q *Search) judge(pos int, first bool) {
	for _, s := range q.lazy {
		if (first || !s.Once) && !s.Accepts(q.ix.nodes[pos]) {
			q.rejected.set(pos, true)
			return
		}
	}
}

// passes judges a member of the tree.
func (q *Search) passes(pos int) bool {
	for i := range q.unsettled {
		if q.unsettled[i].room[pos] < q.unsettled[i].amount {
			return false
		}
	}
	return q.passesLazy(pos)
}

// Consuming must be called before a node takes an instance, so that its host is judged as it was.
func (q *Search) Consuming(h *state.HostState) {
	q.consumed = h
	for _, sibling := range q.ix.fleet.NodesOf(h.Host()) {
		q.passesLazy(q.ix.position(sibling))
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
	q.tree, q.unsettled = q.ix.treeFor(q.class, q.needs), q.needs
	if len(q.tree.needs) > 0 {
		q.unsettled = nil
	}
	return q.anySurvivor(q.tree.top(), 0, nil)
}

// anySurvivor looks under one branch for a survivor that is not in except.
func (q *Search) anySurvivor(level, at int, except bitmap) bool {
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
	members := q.tree.members[at]
	if except != nil {
		members &^= except.leaf(at)
	}
	for members = fitting(q.unsettled, at, members); members != 0; members &= members - 1 {
		if q.passesLazy(at*leafSize + bits.TrailingZeros16(members)) {
			return true
		}
	}
	return false
}

func (q *Search) survives(pos int) bool {
	return q.tree.members[pos/leafSize]&(1<<(pos%leafSize)) != 0 && q.passes(pos)
}

// Survivors lists, in a new slice, the nodes that passed the last filtering.
func (q *Search) Survivors() (list []*state.HostState) {
	for pos := range q.class.members.all {
		if q.survives(pos) {
			list = append(list, q.ix.nodes[pos])
		}
	}
	return list
}

// Weigh sets the scales over the survivors.
func (q *Search) Weigh() {
	q.scales = append(q.scales[:0], make([]rules.Scale, len(q.ix.weighers))...)
	for i, w := range q.ix.weighers {
		if c := &q.ix.columns[i]; w.Raw != nil && c.values == nil && c.counts() {
			q.scales[i] = w.ScaleOver(c.constant, c.constant)
		}
	}
	t := q.tree
	root := t.figures(t.top(), 0)
	for v, i := range q.ix.varying {
		w, values := q.ix.weighers[i], q.ix.columns[i].values
		least, most := -root[leastField(v)], root[mostField(v)]
		if least < most {
			most = q.extreme(t.top(), 0, mostField(v), values, 1, least)
			if !w.FromZero {
				least = -q.extreme(t.top(), 0, leastField(v), values, -1, -most)
			}
		}
		q.scales[i] = w.ScaleOver(least, most)
	}
	q.weighSpecial()
}

// extreme raises found to the greatest of sign * value among the survivors under one branch.
func (q *Search) extreme(level, at, field int, values []float64, sign, found float64) float64 {
	t := q.tree
	if level == 0 {
		for members := t.members[at]; members != 0; members &= members - 1 {
			pos := at*leafSize + bits.TrailingZeros16(members)
			if value := sign * values[pos]; value > found && q.passes(pos) {
				found = value
			}
		}
		return found
	}
	var bounds [fanout]float64
	for child := range bounds {
		bounds[child] = t.levels[level-1][(at*fanout+child)*t.stride+field]
	}
	for {
		next, most := -1, found
		for child, bound := range bounds {
			if bound > most {
				next, most = child, bound
			}
		}
		if next < 0 {
			return found
		}
		bounds[next] = nothing
		found = q.extreme(level-1, at*fanout+next, field, values, sign, found)
	}
}

// weighSpecial sets the scales of the weighers that read the request.
func (q *Search) weighSpecial() {
	q.special = q.special[:0]
	marking := false
	for _, score := range q.plan.Scores {
		if score.Only == nil || score.Raw == nil {
			continue
		}
		if !marking {
			q.isSpecial, marking = q.ix.emptied(q.isSpecial), true
		}
		for _, host := range score.Only() {
			for _, h := range q.ix.fleet.NodesOf(host) {
				if pos := q.ix.position(h); !q.isSpecial.has(pos) && q.survives(pos) {
					q.isSpecial.set(pos, true)
					q.special = append(q.special, h)
				}
			}
		}
	}
	if len(q.special) == 0 {
		return
	}
	others := q.anySurvivor(q.tree.top(), 0, q.isSpecial)
	for i, score := range q.plan.Scores {
		if score.Only == nil || score.Raw == nil {
			continue
		}
		w, least, most := q.ix.weighers[i], -nothing, nothing
		if others {
			least, most = 0, 0
		}
		for _, h := range q.special {
			value := w.Value(score.Raw(h))
			least, most = min(least, value), max(most, value)
		}
		q.scales[i] = w.ScaleOver(least, most)
	}
}
