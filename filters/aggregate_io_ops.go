package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var aggregateIoOpsFilter = Filter{
	Name:    "AggregateIoOpsFilter",
	Options: []plugin.Option{maxIOOps},
	New:     oneMore(state.Limit{Kind: state.LimitIOOps, ByAggregate: true}, maxIOOps),
}
