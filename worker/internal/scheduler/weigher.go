package scheduler

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/weighers"
	"github.com/novasched/novasched/worker/internal/options"
)

// weigher is a configured weigher.
type weigher struct {
	weighers.Weigher
	weighers.Scale
	configured float64
}

// newWeighers also returns the filters that the weighers require.
func newWeighers(settings plugin.Settings) (list []*weigher, required []string, err error) {
	var declared []weighers.Weigher
	for _, name := range settings.List(options.WeightClasses) {
		if name == options.AllWeighers {
			declared = weighers.All()
			break
		}
		w, found := weighers.Lookup(shortName(name))
		if !found {
			return nil, nil, fmt.Errorf("weight_classes: %q is no weigher", name)
		}
		declared = append(declared, w)
	}
	for _, w := range declared {
		scale, err := w.New(settings)
		if err != nil {
			return nil, nil, fmt.Errorf("weight_classes: %s: %w", w.Name, err)
		}
		w.OverrideKey = cmp.Or(w.OverrideKey, w.Multiplier.Name)
		configured := 1.0
		if w.Multiplier.Name != "" {
			configured = settings.Float(w.Multiplier)
		}
		list = append(list, &weigher{w, scale, configured})
		if scale.Requires != "" && !slices.Contains(required, scale.Requires) {
			required = append(required, scale.Requires)
		}
	}
	return list, required, nil
}

// multiplier is that of a node, or of one without an override if h is nil.
func (w *weigher) multiplier(h *state.HostState) float64 {
	m := w.configured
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

func (w *weigher) value(raw float64) float64 {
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

// scale maps one weigher's values over the surviving nodes to the range from 0 to 1.
type scale struct {
	low, span float64 // both 0 when all get 0
}

func (w *weigher) scale(least, most float64) scale {
	if w.FromZero {
		least = 0
	}
	if most <= least {
		return scale{}
	}
	return scale{least, most - least}
}

// share is one weigher's part of a weight. The conversion forbids a fused multiply-add.
func (s scale) share(multiplier, value float64) float64 {
	return float64(multiplier * ((value - s.low) / s.span))
}
