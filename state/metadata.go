package state

import (
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
)

// smallMetadata bounds what a set of aggregates keeps for itself. All that is
// larger is kept once for each aggregate, because every host may have a set of its own.
const smallMetadata = 32

// aggregate is a messages.Aggregate with its metadata taken apart, on first use.
type aggregate struct {
	messages.Aggregate
	keys   []string // sorted
	values map[string][]string
}

func (a *aggregate) parsed() *aggregate {
	if a.values == nil {
		a.keys, a.values = slices.Sorted(maps.Keys(a.Metadata)), make(map[string][]string, len(a.Metadata))
		for key, text := range a.Metadata {
			values := strings.Split(text, ",")
			for i := range values {
				values[i] = strings.TrimSpace(values[i])
			}
			slices.Sort(values)
			a.values[key] = slices.Clone(slices.Compact(values))
		}
	}
	return a
}

// aggregateSet is the aggregates of a host. Its members never change, and hosts share it.
type aggregateSet struct {
	members []*aggregate          // by name
	list    []*messages.Aggregate // the same ones

	// These remember answers, while they are small.
	merged    map[string][]string
	overrides map[string]override
}

type override struct {
	least           float64
	number, isWhole bool
}

// noAggregates is shared by all maps, so nothing may write to it.
var noAggregates = &aggregateSet{merged: map[string][]string{}}

// union merges two lists into a sorted one, and changes neither. A list that is alone must be sorted already.
// It allocates only if both hold something.
func union(a, b []string) []string {
	switch {
	case len(a) == 0:
		return b
	case len(b) == 0 || slices.Equal(a, b):
		return a
	}
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}

// valuesOf allocates only if the aggregates differ in the key, and then sorts once.
func (s *aggregateSet) valuesOf(key string) []string {
	var first, more []string
	for _, a := range s.members {
		if values := a.parsed().values[key]; first == nil {
			first = values
		} else if !slices.Equal(first, values) {
			more = append(more, values...)
		}
	}
	return union(first, more)
}

func (s *aggregateSet) override(key string) override {
	o, known := s.overrides[key]
	if known || len(s.members) == 0 {
		return o
	}
	found := false
	for _, a := range s.members {
		text, set := a.Metadata[key]
		if !set {
			continue
		}
		next := parseOverride(strings.TrimSpace(text))
		if found {
			next = override{min(o.least, next.least), o.number && next.number, o.isWhole && next.isWhole}
		}
		o, found = next, true
	}
	if s.overrides == nil {
		s.overrides = map[string]override{}
	}
	if len(s.overrides) < smallMetadata {
		s.overrides[key] = o
	}
	return o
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

// AggregateValuesOf holds all the comma-separated values that the host's
// aggregates give for a metadata key: trimmed, sorted and distinct.
func (h *HostState) AggregateValuesOf(key string) []string { return h.host.aggregates.valuesOf(key) }

// AggregateValuesUnder yields the metadata keys that begin with a prefix, with their values as
// AggregateValuesOf has them. It goes aggregate by aggregate, so a key comes once for each that has it.
func (h *HostState) AggregateValuesUnder(prefix string) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for _, a := range h.host.aggregates.members {
			keys := a.parsed().keys
			for i, _ := slices.BinarySearch(keys, prefix); i < len(keys) && strings.HasPrefix(keys[i], prefix); i++ {
				if !yield(keys[i], a.values[keys[i]]) {
					return
				}
			}
		}
	}
}

// AggregateValues holds AggregateValuesOf every key. Large metadata is merged
// anew at each call, so prefer AggregateValuesOf and AggregateValuesUnder.
func (h *HostState) AggregateValues() map[string][]string {
	s := h.host.aggregates
	if s.merged != nil {
		return s.merged
	}
	merged, size := map[string][]string{}, 0
	for key, values := range h.AggregateValuesUnder("") {
		merged[key] = union(merged[key], values)
		size += len(values)
	}
	if size <= smallMetadata {
		s.merged = merged
	}
	return merged
}

// AggregateOverride is the smallest number that the host's aggregates give for
// a key. There is none if any of them gives something else.
func (h *HostState) AggregateOverride(key string) (float64, bool) {
	o := h.host.aggregates.override(key)
	return o.least, o.number
}
