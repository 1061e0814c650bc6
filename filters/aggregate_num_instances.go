package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var aggregateNumInstancesFilter = Filter{
	Name:    "AggregateNumInstancesFilter",
	Options: []plugin.Option{maxInstances},
	New:     oneMore(state.Limit{Kind: state.LimitInstances, ByAggregate: true}, maxInstances),
}
