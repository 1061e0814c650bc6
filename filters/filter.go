// Package filters holds Nova's host filters, one a file, and their registry.
// A filter prepares once for each request, and then judges one node at a time.
package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

// Filter declares a filter.
type Filter struct {
	// Name is the short name, as in enabled_filters. Aliases are older ones.
	Name    string
	Aliases []string
	Options []plugin.Option
	// Hints are the scheduler hints that it reads. A request with one of them needs the filter.
	Hints []string
	// Needed, if set, names what else in a request cannot be honoured without
	// the filter ("the anti-affinity policy"), or returns "".
	Needed func(*plugin.RequestSpec) string
	// Once judges a node for a request's first instance only.
	Once bool
	// Forced keeps it running for a request with force_hosts or force_nodes.
	Forced bool
	// StandsFor names the always-on filter that need not run when this one is listed.
	StandsFor string
	// New reads the settings, once for each scheduler.
	New func(plugin.Settings) (Prepare, error)
}

// Prepare reads one request. An error makes the request invalid, and must name the field.
type Prepare func(*plugin.RequestSpec) (Check, error)

// Check is a filter's test for one request. The zero Check passes every node.
type Check struct {
	// Passes judges one node. It must change nothing, and may be called for
	// only some of the nodes, in any order.
	Passes func(*state.HostState) bool
	// Reason says why a node failed, in figures. It is called only on demand.
	Reason func(*state.HostState) string

	// Reads promises what Passes reads, so that its verdicts can be kept.
	Reads Reads
	// Key, with ReadsIdentity or ReadsKind, must differ between any two
	// requests for which Passes could differ on the same node.
	Key string
	// Only, unless nil, promises that no other host passes.
	Only []string
	// Cost is how many steps of the request's plugin.Budget one call of Passes takes. Set it if the
	// work grows with the request; a few comparisons need none.
	Cost int64

	// Needs are limits that a node must have room under, besides Passes. The
	// claim carries them, so they also hold against simultaneous requests.
	Needs []state.Need
	// EnforcesGroup makes the claim carry the server group's policy in the same way.
	EnforcesGroup bool
}

// Reads is a promise about what a check reads.
type Reads int

// The promises, from the weakest.
const (
	// ReadsAnything promises nothing.
	ReadsAnything Reads = iota
	// ReadsUsage: anything of this node and its host, but not RequestSpec.Instance or other hosts.
	ReadsUsage
	// ReadsIdentity: what ReadsKind may, and the node's names, host_ip, cell,
	// totals, ratios, service, and whether it is Up by Settings.DownTime.
	ReadsIdentity
	// ReadsKind: traits, cpu_info, supported_instances, hypervisor type and version, and aggregates.
	ReadsKind
)
