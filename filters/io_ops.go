package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

var maxIOOps = plugin.Option{
	Section: "filter_scheduler", Name: "max_io_ops_per_host", Kind: plugin.Int, Default: "8", Check: plugin.Between(0, messages.MaxCount),
	Help: "A node with this many builds, resizes and the like under way takes no more.",
}

var ioOpsFilter = Filter{
	Name:    "IoOpsFilter",
	Options: []plugin.Option{maxIOOps},
	New:     oneMore(state.Limit{Kind: state.LimitIOOps}, maxIOOps),
}
