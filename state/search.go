package state

import (
	"iter"
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
)

// FindInstances yields, by id, the rows of each of the first limit instances that match a query, with a rough count
// of their bytes. It does not read the query's own Limit. A row is only decoded when its turn comes, so a caller that
// stops early pays for no more than it took.
func (m *HostStateMap) FindInstances(q messages.InstancesQuery, limit int) iter.Seq2[[]messages.InstanceRow, int] {
	inProject := map[description]bool{{}: false}
	matches := func(inst *instance) bool {
		if q.Name != "" && q.Name != inst.name || q.Group != "" && q.Group != inst.groupUUID() {
			return false
		}
		if q.Host != "" && !inst.presentOn(m.hosts[q.Host]) && !slices.ContainsFunc(inst.leftovers(), onHost(q.Host)) {
			return false
		}
		if q.ProjectID == "" {
			return true
		}
		d := inst.latestDescription()
		if _, known := inProject[d]; !known {
			inProject[d] = m.inProject(d, q.ProjectID)
		}
		return inProject[d]
	}
	return func(yield func([]messages.InstanceRow, int) bool) {
		for _, inst := range firstInstances(m.instancesToSearch(q, limit), q.After, limit, matches) {
			if !yield(inst.rows(q.Host)) {
				return
			}
		}
	}
}

// Instances is all the rows that FindInstances yields.
func (m *HostStateMap) Instances(q messages.InstancesQuery, limit int) []messages.InstanceRow {
	all := []messages.InstanceRow{}
	for rows := range m.FindInstances(q, limit) {
		all = append(all, rows...)
	}
	return all
}

func onHost(name string) func(*HostState) bool {
	return func(h *HostState) bool { return h.Host() == name }
}

// rows returns the instance's rows by node; with a host, only that host's. If there are too many, leftovers are left out first.
func (inst *instance) rows(host string) (rows []messages.InstanceRow, bytes int) {
	nodes := inst.listers()
	if c := inst.claim; c != nil && !inst.listedBy(c.node) && !inst.leftOn(c.node) {
		nodes = append(nodes, c.node)
		slices.SortFunc(nodes, Compare)
	}
	nodes = append(nodes, inst.leftovers()...)
	nodes = slices.DeleteFunc(nodes, func(h *HostState) bool { return host != "" && host != h.Host() })
	nodes = nodes[:min(len(nodes), maxPlaces)]
	slices.SortFunc(nodes, Compare)
	for _, h := range nodes {
		view := inst.at(h, inst.claimedOn(h))
		rows = append(rows, view.Row())
		bytes += len(view.ID) + len(view.Shape)
	}
	return rows, bytes
}

// instancesToSearch yields few instances if the query allows that, and perhaps some of them twice.
func (m *HostStateMap) instancesToSearch(q messages.InstancesQuery, limit int) iter.Seq[*instance] {
	var found []*instance
	switch {
	case q.Host != "" && m.hosts[q.Host] == nil:
	case q.InstanceUUID != "":
		if inst := m.instances.get(q.InstanceUUID); inst != nil {
			found = append(found, inst)
		}
	case q.Host != "":
		for _, h := range m.NodesOf(q.Host) {
			found = slices.AppendSeq(found, h.instances)
		}
	case q.Group != "":
		if g := m.groups[q.Group]; g != nil {
			return maps.Keys(g.members)
		}
	case q.After != "" && q.Name == "" && q.ProjectID == "" && limit > 0:
		found = m.instancesAfter(q.After, limit)
	default:
		return m.instances.all
	}
	return slices.Values(found)
}

// firstInstances picks, by id, the first limit matching instances whose id sorts after the
// given one. Its memory follows the limit, however many instances there are.
func firstInstances(all iter.Seq[*instance], after string, limit int, matches func(*instance) bool) []*instance {
	var page []*instance
	trim := func() {
		slices.SortFunc(page, compareInstances)
		page = slices.Compact(page)
		page = page[:min(len(page), limit)]
	}
	beyond := ""
	for inst := range all {
		if inst.id <= after || beyond != "" && inst.id > beyond || !matches(inst) {
			continue
		}
		page = append(page, inst)
		if limit > 0 && len(page)/2 > limit {
			trim()
			if len(page) == limit {
				beyond = page[limit-1].id
			}
		}
	}
	trim()
	return page
}
