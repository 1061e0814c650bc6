package index

import (
	"math/bits"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// Weigh sets the scales over the survivors.
func (q *Search) Weigh() {
	q.scales = append(q.scales[:0], make([]rules.Scale, len(q.ix.weighers))...)
	for i, w := range q.ix.weighers {
		if c := &q.ix.columns[i]; w.FromZero && c.values == nil && w.Raw != nil && c.counts() {
			q.scales[i] = w.ScaleOver(c.constant, c.constant)
		}
	}
	root := q.tree.figures(q.tree.top(), 0)
	for v, i := range q.view.varying {
		w, values := q.ix.weighers[i], q.view.values[i]
		least, most := -root[leastField(v)], root[mostField(v)]
		if least < most {
			most = q.extreme(figure{mostField(v), values, 1}, least)
			if !w.FromZero {
				least = -q.extreme(figure{leastField(v), values, -1}, -most)
			}
		}
		q.scales[i] = w.ScaleOver(least, most)
	}
	q.weighSpecial()
}

// Weight is a survivor's weight under the scales that Weigh set.
func (q *Search) Weight(h *state.HostState) float64 { return q.prepared.Weight(q.scales, h) }

// figure is a field of the tree, which bounds sign * value.
type figure struct {
	field  int
	values []float64
	sign   float64
}

// extreme returns the greatest of a figure among the survivors. None of them may have less than floor.
func (q *Search) extreme(f figure, floor float64) float64 {
	// The node that had the extreme last time often still has it, and then no branch needs opening.
	if pos := int(q.tree.witnesses[f.field]); f.sign*f.values[pos] > floor && q.survives(pos) {
		floor = f.sign * f.values[pos]
	}
	if top := q.tree.top(); floor < q.tree.figures(top, 0)[f.field] {
		return q.raise(&f, top, 0, floor)
	}
	return floor
}

// raise returns the greatest of found and the figures of the survivors under one branch.
func (q *Search) raise(f *figure, level, at int, found float64) float64 {
	t := q.tree
	if level == 0 {
		return q.raiseInLeaf(f, at, found)
	}
	var bounds [fanout]float64
	for child := range bounds {
		bounds[child] = t.levels[level-1][(at*fanout+child)*t.stride+f.field]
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
		found = q.raise(f, level-1, at*fanout+next, found)
	}
}

// raiseInLeaf also makes the leaf's figure exact, which repairs may have left too great.
func (q *Search) raiseInLeaf(f *figure, leaf int, found float64) float64 {
	t, exact := q.tree, nothing
	for members := t.leaves[leaf].members; members != 0; members &= members - 1 {
		pos := leaf*leafSize + bits.TrailingZeros16(members)
		value := f.sign * f.values[pos]
		if value > exact {
			exact = value
		}
		if value > found && q.passes(pos) {
			found, t.witnesses[f.field] = value, int32(pos)
		}
	}
	t.set(leaf, f.field, exact)
	return found
}

// isSparse says whether a weigher lists the hosts to which it gives other than 0, and has no column.
func (q *Search) isSparse(i int) bool {
	score := &q.prepared.Scores[i]
	return score.Only != nil && score.Raw != nil && q.view.values[i] == nil
}

// weighSpecial finds the special survivors, and sets the scales of the weighers that list them.
func (q *Search) weighSpecial() {
	q.special = q.special[:0]
	marking := false
	for i := range q.prepared.Scores {
		if !q.isSparse(i) {
			continue
		}
		if !marking {
			q.isSpecial, marking = q.ix.emptied(q.isSpecial), true
		}
		hosts := q.prepared.Scores[i].Only()
		if q.prepared.Scores[i].CountsMembers {
			q.ix.wade(q.prepared, i, len(hosts))
		}
		for _, host := range hosts {
			for _, h := range q.ix.fleet.NodesOf(host) {
				if pos := q.ix.position(h); !q.isSpecial.Has(pos) && q.survives(pos) {
					q.isSpecial.Put(pos, true)
					q.special = append(q.special, h)
				}
			}
		}
	}
	if len(q.special) == 0 {
		return
	}
	others := q.anySurvivor(q.tree.top(), 0, q.isSpecial)
	for i, w := range q.ix.weighers {
		if !q.isSparse(i) {
			continue
		}
		least, most := -nothing, nothing
		if others {
			least, most = 0, 0
		}
		for _, h := range q.special {
			value := q.prepared.Value(i, h)
			least, most = min(least, value), max(most, value)
		}
		q.scales[i] = w.ScaleOver(least, most)
	}
}
