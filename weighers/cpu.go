package weighers

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var cpuWeigher = Weigher{
	Name:       "CPUWeigher",
	Multiplier: multiplier("cpu_weight_multiplier", "1.0", "Above 0 prefers hosts with more free vCPUs; below 0 packs."),
	FromZero:   true,
	New: func(s plugin.Settings) (Scale, error) {
		defaults := s.Ratios()
		return Scale{Raw: func(h *state.HostState) float64 {
			// The outer conversion keeps the product from being fused with the subtraction.
			return float64(float64(h.Report().VCPUs)*h.Ratios(defaults).CPU) - float64(h.VCPUsUsed())
		}}, nil
	},
}
