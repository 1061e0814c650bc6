package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var aggregateRAMFilter = Filter{
	Name:      "AggregateRamFilter",
	Forced:    true,
	StandsFor: ramFilter.Name,
	New: func(s plugin.Settings) (Prepare, error) {
		return roomFor(state.Limit{Class: state.MemoryMB, Default: s.Ratios().RAM, ByAggregate: true}), nil
	},
}
