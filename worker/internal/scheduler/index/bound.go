package index

import (
	"math"
	"slices"

	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// bounder gives the most that a node under a branch can weigh now.
//
// The branch knows its best weight under the tree's remembered scales. From
// those to the present ones, a weigher's share of a node moves by
// multiplier * (slope*value + offset), which is greatest at an end of the
// branch's range of values and of the fleet's range of multipliers.
type bounder struct {
	constant float64 // what moves all nodes alike, and a margin for rounding
	uniform  []uniformDrift
	mixed    []mixedDrift
}

// uniformDrift is that of a weigher with one multiplier for all.
type uniformDrift struct {
	field  int
	factor float64
}

// mixedDrift is that of a weigher whose multipliers lie from least to most.
type mixedDrift struct {
	varying                    int
	slope, offset, least, most float64
}

// line is a scale as slope and offset.
func line(s rules.Scale) (slope, offset float64) {
	if s.Span == 0 {
		return 0, 0
	}
	return 1 / s.Span, -s.Low / s.Span
}

// set prepares for one search. If it is exact, the tree remembers the present scales, and nothing drifts.
func (b *bounder) set(q *Search, exact bool) {
	b.constant = 0
	b.uniform = b.uniform[:0]
	b.mixed = b.mixed[:0]
	if exact {
		return
	}
	const rounding = 1e-13 // hundreds of times what the sums and quotients can lose
	root := q.tree.figures(q.tree.top(), 0)
	for i, now := range q.scales {
		then, c := q.tree.scales[i], &q.ix.columns[i]
		if now.Span == 0 && then.Span == 0 {
			continue
		}
		slope, offset := line(now)
		oldSlope, oldOffset := line(then)
		v, size := slices.Index(q.view.varying, i), math.Abs(c.constant)
		if v >= 0 {
			size = max(root[mostField(v)], root[leastField(v)])
		}
		b.constant += rounding * max(c.most, -c.least) * ((slope+oldSlope)*size + math.Abs(offset) + math.Abs(oldOffset))
		slope, offset = slope-oldSlope, offset-oldOffset
		switch {
		case now == then:
		case v < 0:
			moved := slope*c.constant + offset
			b.constant += max(c.least*moved, c.most*moved)
		case c.multipliers != nil:
			b.mixed = append(b.mixed, mixedDrift{varying: v, slope: slope, offset: offset, least: c.least, most: c.most})
		case c.least*slope > 0:
			b.constant += c.least * offset
			b.uniform = append(b.uniform, uniformDrift{field: mostField(v), factor: c.least * slope})
		default:
			b.constant += c.least * offset
			b.uniform = append(b.uniform, uniformDrift{field: leastField(v), factor: -c.least * slope})
		}
	}
}

// bound must be given a branch that has members.
func (b *bounder) bound(figures []float64) float64 {
	bound := figures[bestField] + b.constant
	for _, d := range b.uniform {
		bound += d.factor * figures[d.field]
	}
	for _, d := range b.mixed {
		high, low := d.offset+d.slope*figures[mostField(d.varying)], d.offset-d.slope*figures[leastField(d.varying)]
		bound += max(d.least*high, d.most*high, d.least*low, d.most*low)
	}
	return bound
}
