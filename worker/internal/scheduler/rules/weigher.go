package rules

import (
	"math"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/weighers"
)

// Weigher is a configured weigher.
type Weigher struct {
	weighers.Weigher
	weighers.Scale
	// Configured is the multiplier of the nodes whose aggregates do not override it.
	Configured float64
}

// MultiplierOf returns the multiplier of a node, or of one without an override if h is nil.
func (w *Weigher) MultiplierOf(h *state.HostState) float64 {
	m := w.Configured
	if h != nil && len(h.Aggregates()) > 0 {
		if override, found := h.AggregateOverride(w.OverrideKey); found {
			m = override
		}
	}
	if w.Negated {
		m = -m
	}
	return tame(m)
}

// Value is the figure that is scaled, for what a plug-in gave.
func (w *Weigher) Value(raw float64) float64 {
	if w.FromZero && raw < 0 {
		return 0
	}
	return tame(raw)
}

// tame keeps every sum and quotient of weighing finite, whatever nodes and plug-ins give.
func tame(f float64) float64 {
	const huge, tiny = 1e60, 1e-60
	switch size := math.Abs(f); {
	case size > huge:
		return math.Copysign(huge, f)
	case size >= tiny:
		return f
	default:
		return 0
	}
}

// Scale maps one weigher's values over the surviving nodes to the range from 0 to 1.
type Scale struct {
	Low, Span float64 // both 0 when all get 0
}

// ScaleOver returns the scale for survivors whose values lie from least to most.
func (w *Weigher) ScaleOver(least, most float64) Scale {
	if w.FromZero {
		least = 0
	}
	if most <= least {
		return Scale{}
	}
	return Scale{Low: least, Span: most - least}
}

// Share is one weigher's part of a weight. The conversion forbids a fused multiply-add.
func (s Scale) Share(multiplier, value float64) float64 {
	return float64(multiplier * ((value - s.Low) / s.Span))
}
