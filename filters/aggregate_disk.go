package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var aggregateDiskFilter = Filter{
	Name:      "AggregateDiskFilter",
	Forced:    true,
	StandsFor: diskFilter.Name,
	New: func(s plugin.Settings) (Prepare, error) {
		return roomFor(state.Limit{Class: state.DiskGB, Default: s.Ratios().Disk, ByAggregate: true}), nil
	},
}
