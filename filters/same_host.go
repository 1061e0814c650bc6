package filters

import (
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var sameHostFilter = Filter{
	Name:  "SameHostFilter",
	Hints: []string{"same_host"},
	Once:  true,
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		instances := spec.SchedulerHints["same_host"]
		if len(instances) == 0 {
			return Check{}, nil
		}
		hosts := hostsOf(spec.Fleet, instances)
		return Check{
			Reads:  ReadsUsage,
			Only:   hosts,
			Passes: func(h *state.HostState) bool { return among(hosts, h.Host()) },
			Reason: func(*state.HostState) string {
				if len(hosts) == 0 {
					return "needs the host of " + listed(instances) + ", but no host has any of them"
				}
				return "needs the host of " + listed(instances) + ", which is " + listed(hosts)
			},
		}, nil
	}),
}

// hostsOf is sorted, distinct and never nil.
func hostsOf(fleet plugin.Fleet, instances []string) []string {
	hosts := []string{}
	for _, id := range instances {
		hosts = append(hosts, fleet.HostsOf(id)...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
