package weighers

import "github.com/novasched/novasched/state"

var ramWeigher = Weigher{
	Name:       "RAMWeigher",
	Multiplier: multiplier("ram_weight_multiplier", "1.0", "Above 0 prefers hosts with more free memory; below 0 packs."),
	FromZero:   true,
	New:        byNode(func(h *state.HostState) float64 { return float64(h.FreeRAMMB()) }),
}
