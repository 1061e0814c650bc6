package weighers

import "github.com/novasched/novasched/state"

var numInstancesWeigher = Weigher{
	Name:       "NumInstancesWeigher",
	Multiplier: multiplier("num_instances_weight_multiplier", "0.0", "Above 0 prefers hosts with more instances; below 0 spreads."),
	New:        byNode(func(h *state.HostState) float64 { return float64(h.NumInstances()) }),
}
