package scheduler

import (
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// names is what warnings look up among the fleet's names. Each half is worked out when a warning
// first needs it, and holds for as long as the map hands out the same list of nodes or aggregates.
type names struct {
	nodes []*state.HostState
	// hosts holds each host's name by that name in lower case, and nodeNames the same for nodes.
	hosts, nodeNames map[string]string

	aggregates []*messages.Aggregate
	// values holds, for each metadata key, the texts that aggregates have for it.
	values map[string][]string
	// capitals says whether any member's name has a capital letter. members is nil until it is needed.
	capitals bool
	members  map[string][]member
}

// member is a host's name as one aggregate spells it.
type member struct{ aggregate, host string }

func sameList[T any](a, b []T) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

func (n *names) ofNodes(fleet *state.HostStateMap) *names {
	if nodes := fleet.Nodes(); !sameList(n.nodes, nodes) {
		n.nodes = nodes
		n.hosts = map[string]string{}
		n.nodeNames = map[string]string{}
		for _, h := range nodes {
			n.hosts[strings.ToLower(h.Host())], n.nodeNames[strings.ToLower(h.Node())] = h.Host(), h.Node()
		}
	}
	return n
}

func (n *names) ofAggregates(fleet *state.HostStateMap) *names {
	if aggregates := fleet.Aggregates(); !sameList(n.aggregates, aggregates) {
		n.aggregates = aggregates
		n.values = map[string][]string{}
		n.capitals = false
		n.members = nil
		for _, a := range aggregates {
			for key, text := range a.Metadata {
				n.values[key] = append(n.values[key], text)
			}
			n.capitals = n.capitals || slices.ContainsFunc(a.Hosts, func(host string) bool { return strings.ToLower(host) != host })
		}
	}
	return n
}

// keys lists the aggregates' metadata keys in order.
func (n *names) keys() []string { return slices.Sorted(maps.Keys(n.values)) }

// spellings lists the members of aggregates that name a host in another case.
func (n *names) spellings(host string) (others []member) {
	lower := strings.ToLower(host)
	if !n.capitals && lower == host {
		return nil
	}
	if n.members == nil {
		n.members = map[string][]member{}
		for _, a := range n.aggregates {
			for _, name := range a.Hosts {
				key := strings.ToLower(name)
				n.members[key] = append(n.members[key], member{aggregate: a.Name, host: name})
			}
		}
	}
	for _, m := range n.members[lower] {
		if m.host != host {
			others = append(others, m)
		}
	}
	return others
}
