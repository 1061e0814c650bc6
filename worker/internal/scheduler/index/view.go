package index

import (
	"math/bits"

	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// view is the columns as one request sees them. Most requests have the index's plain view.
// In any other, keyed columns stand for weighers that read the request, or keep some nodes out.
type view struct {
	// values holds each weigher's column, or nil if all nodes have the same value.
	values [][]float64
	// varying lists the weighers whose values differ between nodes and count, which are those that trees bound.
	varying []int
	// gate, unless nil, is 0 for the nodes that the view's trees leave out.
	gate []float64
	// keyed lists the keyed columns among values and gate.
	keyed []*keyedColumn
	// groves holds the trees of each class. It is nil in the plain view, whose trees the classes hold.
	groves map[*class]*grove
}

// newView takes the keyed column of each weigher that has one, and a gate or nil.
func (ix *Index) newView(byWeigher []*keyedColumn, gate *keyedColumn) view {
	v := view{values: make([][]float64, len(ix.columns))}
	for i := range ix.columns {
		v.values[i] = ix.columns[i].values
		if i < len(byWeigher) && byWeigher[i] != nil {
			v.values[i], v.keyed = byWeigher[i].values, append(v.keyed, byWeigher[i])
		}
		if v.values[i] != nil && ix.columns[i].counts() {
			v.varying = append(v.varying, i)
		}
	}
	if gate != nil {
		v.gate, v.keyed = gate.values, append(v.keyed, gate)
	}
	if v.keyed != nil {
		v.groves = map[*class]*grove{}
	}
	return v
}

func (v *view) groveOf(c *class) *grove {
	if v.groves == nil {
		return &c.grove
	}
	if v.groves[c] == nil {
		v.groves[c] = new(grove)
	}
	return v.groves[c]
}

func (v *view) admits(pos int) bool { return v.gate == nil || v.gate[pos] != 0 }

// admitted keeps those of a leaf's members that the gate lets in.
func (v *view) admitted(leaf int, members uint16) uint16 {
	for rest := members; rest != 0 && v.gate != nil; rest &= rest - 1 {
		if at := bits.TrailingZeros16(rest); !v.admits(leaf*leafSize + at) {
			members &^= 1 << at
		}
	}
	return members
}

// weigh adds up one node's weight. It and weighLeaf add in the scan's order, so that all three agree to the last bit.
func (ix *Index) weigh(v *view, pos int, scales []rules.Scale) (weight float64) {
	for i, s := range scales {
		if s.Span == 0 {
			continue
		}
		c := &ix.columns[i]
		multiplier, value := c.least, c.constant
		if c.multipliers != nil {
			multiplier = c.multipliers[pos]
		}
		if v.values[i] != nil {
			value = v.values[i][pos]
		}
		weight += s.Share(multiplier, value)
	}
	return weight
}

// weighLeaf adds up the weights of a leaf's members.
func (ix *Index) weighLeaf(v *view, leaf int, members uint16, scales []rules.Scale, weights *[leafSize]float64) {
	for i, s := range scales {
		if s.Span == 0 {
			continue
		}
		switch c := &ix.columns[i]; {
		case c.multipliers == nil && v.values[i] != nil:
			values, multiplier := (*[leafSize]float64)(v.values[i][leaf*leafSize:]), c.least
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
				if v.values[i] != nil {
					value = v.values[i][leaf*leafSize+at]
				}
				weights[at] += s.Share(c.multipliers[leaf*leafSize+at], value)
			}
		}
	}
}

// heaviest returns the place in a leaf of the member that weighs most, and of equal ones the first. There must be a member.
func heaviest(members uint16, weights *[leafSize]float64) int {
	at := bits.TrailingZeros16(members) % leafSize
	for rest := members & (members - 1); rest != 0; rest &= rest - 1 {
		if other := bits.TrailingZeros16(rest) % leafSize; weights[other] > weights[at] {
			at = other
		}
	}
	return at
}
