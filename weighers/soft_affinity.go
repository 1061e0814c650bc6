package weighers

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

var softAffinityWeigher = Weigher{
	Name:       "ServerGroupSoftAffinityWeigher",
	Multiplier: multiplier("soft_affinity_weight_multiplier", "1.0", "How much a soft-affinity group prefers hosts with more of its members."),
	New:        byRequest(func(spec *plugin.RequestSpec) Score { return members(spec.Group, messages.SoftAffinity, 1) }),
}

// members scores each member on a host with sign, for a group of this policy.
func members(group *state.Census, policy messages.Policy, sign int64) Score {
	if group == nil || group.Policy() != policy {
		return Score{}
	}
	return Score{
		Raw:           func(h *state.HostState) float64 { return float64(sign * group.Members(h)) },
		Only:          group.Hosts,
		CountsMembers: true,
	}
}
