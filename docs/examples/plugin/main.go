// Command mysched is novasched with one more filter and one more weigher.
package main

import (
	"github.com/novasched/novasched/cmd"
	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/weighers"
)

func inRack(spec *plugin.RequestSpec) (filters.Check, error) {
	racks := spec.SchedulerHints["rack"]
	if len(racks) == 0 {
		return filters.Check{}, nil
	}
	return filters.Check{
		Passes: func(h *state.HostState) bool { return h.Report().Stats["rack"] == racks[0] },
		Reason: func(h *state.HostState) string { return "is in rack " + h.Report().Stats["rack"] + ", not " + racks[0] },
	}, nil
}

func watts(h *state.HostState) float64 { return h.Report().Metrics["watts"] }

func main() {
	filters.Register(filters.Filter{
		Name:  "RackFilter",
		Hints: []string{"rack"},
		New:   func(plugin.Settings) (filters.Prepare, error) { return inRack, nil },
	})
	weighers.Register(weighers.Weigher{
		Name:       "PowerWeigher",
		Multiplier: plugin.Option{Section: "filter_scheduler", Name: "power_weight_multiplier", Kind: plugin.Float, Default: "-1.0"},
		New:        func(plugin.Settings) (weighers.Scale, error) { return weighers.Scale{Raw: watts}, nil },
	})
	cmd.Main()
}
