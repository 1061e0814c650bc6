package weighers

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
)

var softAntiAffinityWeigher = Weigher{
	Name:       "ServerGroupSoftAntiAffinityWeigher",
	Multiplier: multiplier("soft_anti_affinity_weight_multiplier", "1.0", "How much a soft-anti-affinity group prefers hosts with fewer of its members."),
	New:        byRequest(func(spec *plugin.RequestSpec) Score { return members(spec.Group, messages.SoftAntiAffinity, -1) }),
}
