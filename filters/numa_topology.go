package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
)

// numaTopologyFilter passes a node with a host cell for each of the guest's
// cells, and with the guest's PCI devices as near to those as their policy asks.
var numaTopologyFilter = Filter{
	Name: "NUMATopologyFilter",
	Options: []plugin.Option{{
		Section: "compute", Name: "packing_host_numa_cells_allocation_strategy", Kind: plugin.Bool, Default: "false",
		Help: "Put guests in a node's fullest NUMA cells, not its emptiest.",
	}},
	Forced: true,
	Needed: func(spec *plugin.RequestSpec) string {
		if wantsCells(spec) {
			return "a guest with NUMA cells, pinned CPUs or a page size"
		}
		return ""
	},
	New: func(plugin.Settings) (Prepare, error) {
		return func(spec *plugin.RequestSpec) (Check, error) {
			if !wantsCells(spec) {
				return Check{}, nil
			}
			return guestFits(spec.Guest, spec.Budget), nil
		}, nil
	},
}

func wantsCells(spec *plugin.RequestSpec) bool { return spec.Guest != nil && len(spec.Guest.Cells) > 0 }

func guestFits(guest *hardware.Guest, budget *plugin.Budget) Check {
	return Check{
		Passes: func(h *state.HostState) bool { return h.Hardware().FitsMetered(guest, budget) },
		Reason: func(h *state.HostState) string { return h.Hardware().WhyMetered(guest, budget) },
		Reads:  ReadsUsage,
	}
}
