package filters

import (
	"fmt"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var aggregateTypeAffinityFilter = Filter{
	Name: "AggregateTypeAffinityFilter",
	Once: true,
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		const key = "instance_type"
		flavor := spec.Flavor.Name
		return Check{
			Reads: ReadsKind,
			Key:   flavor,
			Passes: func(h *state.HostState) bool {
				flavors := h.AggregateValuesOf(key)
				return len(flavors) == 0 || among(flavors, flavor)
			},
			Reason: func(h *state.HostState) string {
				return fmt.Sprintf("is kept for the flavor %s, not %q", listed(h.AggregateValuesOf(key)), flavor)
			},
		}, nil
	}),
}
