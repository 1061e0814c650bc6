package state

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
)

// aggregateSet is the aggregates of a host. It never changes, and hosts share it.
type aggregateSet struct {
	list []*messages.Aggregate // by name

	// Derived on first use.
	values    map[string][]string
	overrides map[string]override
}

type override struct {
	least           float64
	number, isWhole bool
}

var noAggregates = &aggregateSet{values: map[string][]string{}}

func (s *aggregateSet) derive() *aggregateSet {
	if s.values != nil {
		return s
	}
	s.values, s.overrides = map[string][]string{}, map[string]override{}
	for _, a := range s.list {
		for key, text := range a.Metadata {
			for value := range strings.SplitSeq(text, ",") {
				s.values[key] = append(s.values[key], strings.TrimSpace(value))
			}
			o := parseOverride(strings.TrimSpace(text))
			if other, found := s.overrides[key]; found {
				o = override{min(o.least, other.least), o.number && other.number, o.isWhole && other.isWhole}
			}
			s.overrides[key] = o
		}
	}
	for key, values := range s.values {
		slices.Sort(values)
		s.values[key] = slices.Compact(values)
	}
	return s
}

func parseOverride(text string) override {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) || strings.ContainsAny(text, "xX") {
		return override{}
	}
	return override{f, true, !strings.ContainsAny(text, ".eE")}
}

// Aggregates lists the aggregates of the node's host, by name.
func (h *HostState) Aggregates() []*messages.Aggregate { return h.host.aggregates.list }

// AggregateValues holds, for each metadata key of the host's aggregates, all
// its comma-separated values: trimmed, sorted and distinct.
func (h *HostState) AggregateValues() map[string][]string { return h.host.aggregates.derive().values }

// AggregateOverride is the smallest number that the host's aggregates give for
// a key. There is none if any of them gives something else.
func (h *HostState) AggregateOverride(key string) (float64, bool) {
	o := h.host.aggregates.derive().overrides[key]
	return o.least, o.number
}

// Aggregates lists all aggregates by name. The caller must not change them.
func (m *HostStateMap) Aggregates() []*messages.Aggregate {
	if m.sortedAggregates == nil {
		m.sortedAggregates = slices.SortedFunc(maps.Values(m.aggregates), compareAggregates)
	}
	return m.sortedAggregates
}

func compareAggregates(a, b *messages.Aggregate) int { return strings.Compare(a.Name, b.Name) }

func (m *HostStateMap) updateAggregates(list []messages.Aggregate) {
	changes := map[string]*messages.Aggregate{}
	for _, a := range list {
		a.Hosts = slices.Compact(slices.Sorted(slices.Values(a.Hosts)))
		changes[a.Name] = &a
	}
	maps.DeleteFunc(changes, func(name string, a *messages.Aggregate) bool {
		old := m.aggregates[name]
		return old != nil && slices.Equal(old.Hosts, a.Hosts) && maps.Equal(old.Metadata, a.Metadata)
	})
	m.replaceAggregates(changes)
}

// replaceAggregates deletes those that map to nil. It visits each host once,
// however many aggregates change.
func (m *HostStateMap) replaceAggregates(changes map[string]*messages.Aggregate) {
	m.sortedAggregates = nil
	joined := map[*host][]*messages.Aggregate{}
	for name := range changes {
		if old := m.aggregates[name]; old != nil {
			for _, member := range old.Hosts {
				joined[m.host(member)] = nil
			}
		}
		delete(m.aggregates, name)
	}
	for name, a := range changes {
		if a != nil {
			m.aggregates[name] = a
			for _, member := range a.Hosts {
				h := m.host(member)
				joined[h] = append(joined[h], a)
			}
		}
	}
	sets := map[string]*aggregateSet{"": noAggregates}
	for h, list := range joined {
		for _, a := range h.aggregates.list {
			if _, changed := changes[a.Name]; !changed {
				list = append(list, a)
			}
		}
		slices.SortFunc(list, compareAggregates)
		key := codec{buf: m.scratch[:0]}
		for _, a := range list {
			key.str(&a.Name)
		}
		if h.aggregates = sets[string(key.buf)]; h.aggregates == nil {
			h.aggregates = &aggregateSet{list: list}
			sets[string(key.buf)] = h.aggregates
		}
		m.identityChanged(h.nodes...)
	}
}
