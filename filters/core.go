package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var coreFilter = Filter{
	Name:   "CoreFilter",
	Forced: true,
	New: func(s plugin.Settings) (Prepare, error) {
		return roomFor(state.Limit{Class: state.VCPU, Default: s.Ratios().CPU}), nil
	},
}
