package filters

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/internal/attribute"
	"github.com/novasched/novasched/filters/internal/extraspec"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

const aggregateScope = "aggregate_instance_extra_specs:"

var aggregateInstanceExtraSpecsFilter = Filter{
	Name: "AggregateInstanceExtraSpecsFilter",
	Once: true,
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		specs, key := pairsOf(spec.Flavor.ExtraSpecs, func(key, _ string) bool { return inScope(key, aggregateScope) })
		if specs == nil {
			return Check{}, nil
		}
		wanted, cost := make([]aggregateSpec, len(specs)), int64(0)
		for i, p := range specs {
			wanted[i] = aggregateSpec{pair{strings.TrimPrefix(p.key, aggregateScope), p.value}, extraspec.Parse(p.value)}
			cost += wanted[i].pattern.Steps()
		}
		unmet := func(h *state.HostState) int {
			return slices.IndexFunc(wanted, func(s aggregateSpec) bool { return !slices.ContainsFunc(h.AggregateValuesOf(s.key), s.matches) })
		}
		return Check{
			Reads:  ReadsKind,
			Key:    key,
			Cost:   cost,
			Passes: func(h *state.HostState) bool { return unmet(h) < 0 },
			Reason: func(h *state.HostState) string {
				s := wanted[max(0, unmet(h))]
				return fmt.Sprintf("needs %s %.80q, its aggregates have %s", s.key, s.value, listed(h.AggregateValuesOf(s.key)))
			},
		}, nil
	}),
}

type aggregateSpec struct {
	pair
	pattern extraspec.Pattern
}

func (s aggregateSpec) matches(value string) bool { return s.pattern.Matches(attribute.OfText(value)) }
