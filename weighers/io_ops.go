package weighers

import "github.com/novasched/novasched/state"

var ioOpsWeigher = Weigher{
	Name:       "IoOpsWeigher",
	Multiplier: multiplier("io_ops_weight_multiplier", "-1.0", "Below 0 prefers hosts with fewer builds, resizes and the like under way."),
	FromZero:   true,
	New:        byNode(func(h *state.HostState) float64 { return float64(h.NumIOOps()) }),
}
