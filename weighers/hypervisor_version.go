package weighers

import "github.com/novasched/novasched/state"

var hypervisorVersionWeigher = Weigher{
	Name:       "HypervisorVersionWeigher",
	Multiplier: multiplier("hypervisor_version_weight_multiplier", "1.0", "Above 0 prefers newer hypervisors."),
	New:        byNode(func(h *state.HostState) float64 { return float64(h.Report().HypervisorVersion) }),
}
