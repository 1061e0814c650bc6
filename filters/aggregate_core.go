package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var aggregateCoreFilter = Filter{
	Name:      "AggregateCoreFilter",
	Forced:    true,
	StandsFor: coreFilter.Name,
	New: func(s plugin.Settings) (Prepare, error) {
		return roomFor(state.Limit{Class: state.VCPU, Default: s.Ratios().CPU, ByAggregate: true}), nil
	},
}
