package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var ramFilter = Filter{
	Name:   "RamFilter",
	Forced: true,
	New: func(s plugin.Settings) (Prepare, error) {
		return roomFor(state.Limit{Class: state.MemoryMB, Default: s.Ratios().RAM}), nil
	},
}
