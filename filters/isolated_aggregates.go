package filters

import (
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var isolateAggregates = schedulerSwitch("enable_isolated_aggregate_filtering",
	"Keep an aggregate with trait:X=required for the requests that require X (IsolatedAggregatesFilter).")

var isolatedAggregatesFilter = Filter{
	Name:    "IsolatedAggregatesFilter",
	Options: []plugin.Option{isolateAggregates},
	Once:    true,
	Forced:  true,
	New: func(plugin.Settings) (Prepare, error) {
		plain := requiring(nil)
		return func(spec *plugin.RequestSpec) (Check, error) {
			if len(spec.RequiredTraits) == 0 {
				return plain, nil
			}
			return requiring(spec.RequiredTraits), nil
		}, nil
	},
}

func requiring(traits []string) Check {
	return Check{
		Reads:  ReadsKind,
		Key:    keyOf(traits...),
		Passes: func(h *state.HostState) bool { return len(unaskedTraits(h, traits)) == 0 },
		Reason: func(h *state.HostState) string {
			return "is kept for requests that require the trait " + listed(unaskedTraits(h, traits))
		},
	}
}

// unaskedTraits lists the traits that the node's aggregates mark as required, but the request does not.
func unaskedTraits(h *state.HostState, required []string) (unasked []string) {
	for key, values := range h.AggregateValuesUnder("trait:") {
		if trait := strings.TrimPrefix(key, "trait:"); among(values, "required") && !among(required, trait) {
			unasked = append(unasked, trait)
		}
	}
	slices.Sort(unasked)
	return slices.Compact(unasked)
}
