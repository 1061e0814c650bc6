package filters

import (
	"fmt"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// serverGroupAntiAffinityFilter enforces the anti-affinity policy, on hosts and on failure domains.
// For a soft-anti-affinity group with spread_by, it only refuses the hosts that are in no one domain.
var serverGroupAntiAffinityFilter = Filter{
	Name:    "ServerGroupAntiAffinityFilter",
	Aliases: []string{"GroupAntiAffinityFilter"},
	Needed:  neededFor(messages.AntiAffinity),
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		switch group := spec.Group; {
		case group != nil && group.Policy() == messages.AntiAffinity:
			return Check{
				EnforcesGroup: true,
				Passes:        func(h *state.HostState) bool { return group.Allows(h, spec.Instance) },
				Reason:        func(h *state.HostState) string { return whyNotApart(group, h, spec.Instance) },
			}, nil
		case group != nil && group.Policy() == messages.SoftAntiAffinity && group.SpreadBy() != "":
			return Check{
				Reads:  ReadsKind,
				Key:    group.SpreadBy(),
				Passes: func(h *state.HostState) bool { return group.Allows(h, "") },
				Reason: func(h *state.HostState) string { return whyInNoDomain(group.SpreadBy(), h) },
			}, nil
		default:
			return Check{}, nil
		}
	}),
}

func whyNotApart(group *state.Census, h *state.HostState, instance string) string {
	key := group.SpreadBy()
	if key == "" || group.Members(h) >= group.MaxPerHost() && !h.HasInstance(instance) {
		return fmt.Sprintf("has %d of the group's members, and max_server_per_host is %d", group.Members(h), group.MaxPerHost())
	}
	domain, found := group.Domain(h)
	if !found {
		return whyInNoDomain(key, h)
	}
	return fmt.Sprintf("is in the %s %.80q, which has %d of the group's members, and max_server_per_domain is %d",
		key, domain, group.InDomain(h), group.MaxPerDomain())
}

func whyInNoDomain(key string, h *state.HostState) string {
	if values := h.AggregateValuesOf(key); len(values) > 1 {
		return fmt.Sprintf("has several values for the aggregate key %s (%s), by which the group is spread", key, listed(values))
	}
	return fmt.Sprintf("has no value for the aggregate key %s, by which the group is spread", key)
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
