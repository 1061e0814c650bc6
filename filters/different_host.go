package filters

import (
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var differentHostFilter = Filter{
	Name:  "DifferentHostFilter",
	Hints: []string{"different_host"},
	Once:  true,
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		instances := spec.SchedulerHints["different_host"]
		if len(instances) == 0 {
			return Check{}, nil
		}
		hosts := hostsOf(spec.Fleet, instances)
		return Check{
			Reads:  ReadsUsage,
			Passes: func(h *state.HostState) bool { return !among(hosts, h.Host()) },
			Reason: func(h *state.HostState) string {
				here := slices.DeleteFunc(slices.Clone(instances), func(id string) bool { return !h.HasInstance(id) })
				return "has the instance " + listed(here) + " of different_host"
			},
		}, nil
	}),
}
