package weighers

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var crossCellWeigher = Weigher{
	Name:       "CrossCellWeigher",
	Multiplier: multiplier("cross_cell_move_weight_multiplier", "1000000.0", "Above 0 prefers the requested cell, for a move that may leave it."),
	New: byRequest(func(spec *plugin.RequestSpec) Score {
		d := spec.RequestedDestination
		if d == nil || d.Cell == "" || !d.AllowCrossCellMove {
			return Score{}
		}
		return Score{Key: d.Cell, Raw: func(h *state.HostState) float64 {
			if h.Report().Cell == d.Cell {
				return 1
			}
			return -1
		}}
	}),
}
