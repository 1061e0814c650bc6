package scheduler

import (
	"fmt"
	"strings"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// The ids of the steps that are no filter: the one rule of narrowing that has a key, that for one failure domain, and any other.
const (
	cellStep   = -1
	domainStep = -2
	ownStep    = -3
)

// appendNarrowing adds the rules that a request applies before any filter.
func appendNarrowing(steps []rules.Step, r *messages.Request) []rules.Step {
	add := func(name, reason string, passes func(*state.HostState) bool) *rules.Step {
		check := filters.Check{Passes: passes, Reads: filters.ReadsUsage, Reason: func(*state.HostState) string { return reason }}
		steps = append(steps, rules.Step{Check: check, Name: name, Once: true})
		return &steps[len(steps)-1]
	}
	if to := r.RequestedDestination; to != nil {
		const name = "requested_destination"
		if to.Host != "" {
			add(name, fmt.Sprintf("is not the host %q", to.Host), func(h *state.HostState) bool { return h.Host() == to.Host }).Only = []string{to.Host}
		}
		if to.Node != "" {
			add(name, fmt.Sprintf("is not the node %q", to.Node), func(h *state.HostState) bool { return h.Node() == to.Node })
		}
		if to.Cell != "" && !to.AllowCrossCellMove {
			s := add(name, fmt.Sprintf("is not in the cell %q", to.Cell), func(h *state.HostState) bool { return h.Report().Cell == to.Cell })
			s.ID = cellStep
			s.Reads = filters.ReadsIdentity
			s.Key = to.Cell
		}
	}
	if len(r.IgnoreHosts) > 0 {
		ignored := setOf(r.IgnoreHosts, strings.ToLower)
		add("ignore_hosts", "is in ignore_hosts", func(h *state.HostState) bool { return !ignored[strings.ToLower(h.Host())] })
	}
	if len(r.ForceHosts) > 0 {
		forced := setOf(r.ForceHosts, strings.ToLower)
		add("force_hosts", "is not in force_hosts", func(h *state.HostState) bool { return forced[strings.ToLower(h.Host())] })
	}
	if len(r.ForceNodes) > 0 {
		forced := setOf(r.ForceNodes, func(name string) string { return name })
		add("force_nodes", "is not in force_nodes", func(h *state.HostState) bool { return forced[h.Node()] })
	}
	return steps
}

func setOf(names []string, canonical func(string) string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[canonical(name)] = true
	}
	return set
}
