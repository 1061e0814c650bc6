// Package weighers holds Nova's host weighers, one a file, and their registry.
// A weigher gives one raw number for a node; the scheduler scales and sums them.
package weighers

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

// Weigher declares a weigher.
type Weigher struct {
	// Name is the short name, as in weight_classes.
	Name string
	// Multiplier is a Float option. Options lists the others that it reads.
	Multiplier plugin.Option
	Options    []plugin.Option
	// Hints are the scheduler hints that it reads.
	Hints []string
	// OverrideKey is the aggregate key that overrides the multiplier. It defaults to the option's name.
	OverrideKey string
	// Negated makes a positive multiplier count against a node.
	Negated bool
	// FromZero raises negative values to 0, and scales from 0 instead of from the least value.
	FromZero bool
	// New reads the settings, once for each scheduler.
	New func(plugin.Settings) (Scale, error)
}

// Scale has either Raw or Prepare. With neither, the weigher gives every node 0.
type Scale struct {
	// Raw weighs a node by its report, usage, service and aggregates alone.
	// The scheduler keeps its values until the node changes.
	Raw func(*state.HostState) float64
	// Prepare reads one request, for a weigher whose values depend on it.
	Prepare func(*plugin.RequestSpec) Score
	// Requires names a filter that must run, to drop the nodes that cannot be weighed.
	Requires string
}

// Score is a weigher's measure for one request. The zero Score gives every node 0.
type Score struct {
	Raw func(*state.HostState) float64
	// Only, if set, promises that Raw is 0 on all hosts but those that it lists when called.
	Only func() []string
	// Key, unless empty, promises that Raw reads of a node only what Scale.Raw may, and that it gives
	// the same values for all requests with this key. The scheduler then keeps them until the node changes.
	Key string
	// CountsMembers, with Only, promises that Raw follows from the group's policy and its Members on the node's
	// host alone. The scheduler then keeps the values of a large group. The soft affinity weighers set it.
	CountsMembers bool
	// Cost is how many steps of the request's plugin.Budget one call of Raw takes, if that is more than a few.
	Cost int64
}
