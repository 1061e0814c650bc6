package filters

import (
	"fmt"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

var serverGroupAntiAffinityFilter = Filter{
	Name:    "ServerGroupAntiAffinityFilter",
	Aliases: []string{"GroupAntiAffinityFilter"},
	Needed:  neededFor(messages.AntiAffinity),
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		group := spec.Group
		if group == nil || group.Policy() != messages.AntiAffinity {
			return Check{}, nil
		}
		return Check{
			EnforcesGroup: true,
			Passes:        func(h *state.HostState) bool { return group.Allows(h, spec.Instance) },
			Reason: func(h *state.HostState) string {
				return fmt.Sprintf("has %d of the group's members, and max_server_per_host is %d", group.Members(h), group.MaxPerHost())
			},
		}, nil
	}),
}

func neededFor(policy messages.Policy) func(*plugin.RequestSpec) string {
	what := "the " + string(policy) + " policy"
	return func(spec *plugin.RequestSpec) string {
		if group := spec.InstanceGroup; group != nil && group.Policy == policy {
			return what
		}
		return ""
	}
}
