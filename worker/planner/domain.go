package planner

import (
	"fmt"
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/view"
)

// domain is the nodes of one host, of one zone, or of one value of an aggregate key.
type domain struct {
	name  string
	nodes []*node
}

// domainsBy groups the nodes by "host", by "zone" or by an aggregate key. It returns, by name,
// the domains that have a chosen node, and then the chosen nodes that are in none.
func (s *search) domainsBy(each string) (domains []domain, outside []*node, err error) {
	byName := map[string][]*node{}
	for _, n := range s.nodes {
		var names []string
		switch each {
		case "host":
			names = []string{n.Host()}
		case "zone", "availability_zone":
			names = n.zones
		default:
			names = slices.DeleteFunc(slices.Clone(n.AggregateValuesOf(each)), func(value string) bool { return value == "" })
		}
		for _, name := range names {
			byName[name] = append(byName[name], n)
		}
		if len(names) == 0 && n.chosen {
			outside = append(outside, n)
		}
	}
	if len(byName) == 0 && len(s.nodes) > 0 {
		return nil, nil, s.noSuchKey(each)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if slices.ContainsFunc(byName[name], func(n *node) bool { return n.chosen }) {
			domains = append(domains, domain{name: name, nodes: byName[name]})
		}
	}
	return domains, outside, nil
}

func (s *search) noSuchKey(key string) error {
	known := []string{"host", "zone"}
	for _, aggregate := range s.fleet.Aggregates() {
		known = append(known, slices.Sorted(maps.Keys(aggregate.Metadata))...)
	}
	known = slices.DeleteFunc(known, func(other string) bool { return other == key })
	return fmt.Errorf("no host is in an aggregate with the metadata key %q; did you mean %q?", key, messages.Nearest(key, known))
}

func noValueWarning(key string, outside []*node) string {
	hosts := hostsWithout(outside, nil)
	return fmt.Sprintf("no aggregate gives a value of %q to %s (%s)", key, view.Count(len(hosts), "host"), some(hosts))
}
