package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var resourceFilter = Filter{
	Name:   "ResourceFilter",
	Forced: true,
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		var needs []state.Need
		for _, a := range spec.Demand {
			if a.Class != state.VCPU && a.Class != state.MemoryMB && a.Class != state.DiskGB {
				needs = append(needs, state.Need{Limit: state.Limit{Class: a.Class}, Amount: a.N})
			}
		}
		if needs == nil {
			return Check{}, nil
		}
		return needing(needs), nil
	}),
}
