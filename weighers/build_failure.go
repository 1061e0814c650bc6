package weighers

import "github.com/novasched/novasched/state"

var buildFailureWeigher = Weigher{
	Name:       "BuildFailureWeigher",
	Multiplier: multiplier("build_failure_weight_multiplier", "1000000.0", "Above 0 avoids hosts whose recent builds failed."),
	Negated:    true,
	New:        byNode(func(h *state.HostState) float64 { return float64(h.Report().FailedBuilds) }),
}
