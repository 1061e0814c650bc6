package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
)

// mergeSpellings is part of the step to format 3, from which on a UUID names the same instance in capitals as in
// lower case. Older formats took such ids for different instances, so those that the map holds are made one here.
func (m *HostStateMap) mergeSpellings() {
	spellings := map[string][]*instance{}
	for inst := range m.instances.all {
		if canonical := messages.CanonicalID(inst.id); canonical != inst.id {
			spellings[canonical] = append(spellings[canonical], inst)
		}
	}
	var kept []*instance
	for _, canonical := range slices.Sorted(maps.Keys(spellings)) {
		same := spellings[canonical]
		if lower := m.instances.get(canonical); lower != nil {
			same = append(same, lower)
		}
		kept = append(kept, m.mergeInstances(same))
	}
	for _, inst := range kept {
		m.instances.delete(inst.id)
	}
	m.instances.anyCase = true
	m.absentees.byID.anyCase = true
	for _, inst := range kept {
		m.instances.put(inst)
	}
}

// mergeInstances keeps the one with the latest claim, and gives it the others' listings, and what only they know.
func (m *HostStateMap) mergeInstances(same []*instance) *instance {
	serial := func(inst *instance) uint64 {
		if inst.claim == nil {
			return 0
		}
		return inst.claim.serial
	}
	slices.SortFunc(same, func(a, b *instance) int {
		return cmp.Or(cmp.Compare(serial(b), serial(a)), compareInstances(b, a))
	})
	kept := same[0]
	for _, other := range same[1:] {
		if other.claim != nil {
			m.cancelClaim(other, Replaced)
		}
		kept.name = cmp.Or(kept.name, other.name)
		if !kept.description.known() || kept.description.sizeOnly() && other.description.known() {
			kept.description = other.description
		}
		if kept.group == nil {
			m.setGroup(kept, other.groupUUID())
		}
		if other.facts().immovable {
			kept.changeFacts(func(f *facts) { f.immovable = true })
		}
		for _, h := range other.listers() {
			other.unlist(h)
			h.respell(other.id, kept.id)
			if !kept.listedBy(h) {
				m.addListing(kept, h)
			}
		}
		m.forgetIfGone(other)
	}
	return kept
}

// respell changes an id in a copy of the node's report, since a snapshot may be reading the report itself.
func (h *HostState) respell(from, to string) {
	report := *h.report
	report.Instances = slices.Clone(report.Instances)
	for i, id := range report.Instances {
		if id == from {
			report.Instances[i] = to
		}
	}
	h.report = &report
	h.fleet.notify(h, ChangedUsage)
}
