package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/weighers"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// newWeighers also returns the filters that the weighers require.
func newWeighers(settings plugin.Settings, known []weighers.Weigher) (list []*rules.Weigher, required []string, err error) {
	var declared []weighers.Weigher
	for _, name := range settings.List(options.WeightClasses) {
		if name == options.AllWeighers {
			declared = known
			break
		}
		at := slices.IndexFunc(known, func(w weighers.Weigher) bool { return w.Name == shortName(name) })
		if at < 0 {
			return nil, nil, fmt.Errorf("weight_classes: %q is no weigher", name)
		}
		declared = append(declared, known[at])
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
		list = append(list, &rules.Weigher{Weigher: w, Scale: scale, Configured: configured})
		if scale.Requires != "" && !slices.Contains(required, scale.Requires) {
			required = append(required, scale.Requires)
		}
	}
	return list, required, nil
}
