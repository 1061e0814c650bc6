package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

var maxInstances = plugin.Option{
	Section: "filter_scheduler", Name: "max_instances_per_host", Kind: plugin.Int, Default: "50", Check: plugin.Between(1, messages.MaxCount),
	Help: "A node with this many instances takes no more.",
}

var numInstancesFilter = Filter{
	Name:    "NumInstancesFilter",
	Options: []plugin.Option{maxInstances},
	New:     oneMore(state.Limit{Kind: state.LimitInstances}, maxInstances),
}
