package state

import (
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
)

// Aggregates lists all aggregates by name. The caller must not change them.
func (m *HostStateMap) Aggregates() []*messages.Aggregate {
	if m.sortedAggregates == nil && len(m.aggregates) > 0 {
		m.sortedAggregates = plainAggregates(slices.SortedFunc(maps.Values(m.aggregates), compareAggregates))
	}
	return m.sortedAggregates
}

func plainAggregates(list []*aggregate) (plain []*messages.Aggregate) {
	for _, a := range list {
		plain = append(plain, &a.Aggregate)
	}
	return plain
}

func compareAggregates(a, b *aggregate) int { return strings.Compare(a.Name, b.Name) }

func (m *HostStateMap) updateAggregates(op *messages.UpdateAggregates) Outcome {
	changes := map[string]*aggregate{}
	for _, a := range op.Aggregates {
		a.Hosts = slices.Compact(slices.Sorted(slices.Values(a.Hosts)))
		changes[a.Name] = &aggregate{Aggregate: a}
	}
	maps.DeleteFunc(changes, func(name string, a *aggregate) bool {
		old := m.aggregates[name]
		return old != nil && slices.Equal(old.Hosts, a.Hosts) && maps.Equal(old.Metadata, a.Metadata)
	})
	if limit := m.aggregatesLimit(changes); limit != nil {
		return m.overLimit(limit)
	}
	m.replaceAggregates(changes)
	return done
}

func (m *HostStateMap) deleteAggregate(op *messages.DeleteAggregate) Outcome {
	m.replaceAggregates(map[string]*aggregate{op.Name: nil})
	return done
}

// replaceAggregates deletes those that map to nil. It visits each host once,
// however many aggregates change.
func (m *HostStateMap) replaceAggregates(changes map[string]*aggregate) {
	if len(changes) == 0 {
		return
	}
	m.sortedAggregates = nil
	m.aggregateChanges++
	joined := map[*host][]*aggregate{}
	for name := range changes {
		if old := m.aggregates[name]; old != nil {
			m.aggregateBytes -= old.bytes()
			for _, member := range old.Hosts {
				joined[m.host(member)] = nil
			}
		}
		delete(m.aggregates, name)
	}
	for name, a := range changes {
		if a != nil {
			m.aggregates[name] = a
			m.aggregateBytes += a.bytes()
			for _, member := range a.Hosts {
				h := m.host(member)
				joined[h] = append(joined[h], a)
			}
		}
	}
	sets := map[string]*aggregateSet{"": noAggregates}
	for h, list := range joined {
		for _, a := range h.aggregates.members {
			if _, changed := changes[a.Name]; !changed {
				list = append(list, a)
			}
		}
		slices.SortFunc(list, compareAggregates)
		key := codec{buf: m.scratch[:0]}
		for _, a := range list {
			key.str(&a.Name)
		}
		h.aggregates = sets[string(key.buf)]
		if h.aggregates == nil {
			h.aggregates = &aggregateSet{members: list, list: plainAggregates(list)}
			sets[string(key.buf)] = h.aggregates
		}
		m.identityChanged(h.nodes...)
	}
}
