package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var diskFilter = Filter{
	Name:   "DiskFilter",
	Forced: true,
	New: func(s plugin.Settings) (Prepare, error) {
		return roomFor(state.Limit{Class: state.DiskGB, Default: s.Ratios().Disk}), nil
	},
}
