package scheduler

import (
	"math"
	"slices"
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

type mixedDrift struct {
	varying                    int
	slope, offset, least, most float64
}

// line is a scale as slope and offset.
func (s scale) line() (slope, offset float64) {
	if s.span == 0 {
		return 0, 0
	}
	return 1 / s.span, -s.low / s.span
}

func (b *bounder) set(q *search, exact bool) {
	b.constant, b.uniform, b.mixed = 0, b.uniform[:0], b.mixed[:0]
	if exact {
		return
	}
	const rounding = 1e-13 // hundreds of times what the sums and quotients can lose
	root := q.tree.figures(q.tree.top(), 0)
	for i, now := range q.scales {
		then, c := q.tree.scales[i], &q.ix.columns[i]
		if now.span == 0 && then.span == 0 {
			continue
		}
		slope, offset := now.line()
		oldSlope, oldOffset := then.line()
		v, size := slices.Index(q.ix.varying, i), math.Abs(c.constant)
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
			b.mixed = append(b.mixed, mixedDrift{v, slope, offset, c.least, c.most})
		case c.least*slope > 0:
			b.constant += c.least * offset
			b.uniform = append(b.uniform, uniformDrift{mostField(v), c.least * slope})
		default:
			b.constant += c.least * offset
			b.uniform = append(b.uniform, uniformDrift{leastField(v), -c.least * slope})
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
