package state

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

const (
	// moveLife is how long after a move's confirmation its source may still list the instance, before that counts as a duplicate.
	moveLife = int64(10 * time.Minute)
	// maxPlaces bounds the rows of an instance that very many nodes list.
	maxPlaces = 16
)

// Instance is an instance on one node. It serves only the engine; programs use the instances RPC.
type Instance struct {
	ID, Name string
	Node     *HostState
	// These are as in messages.InstanceRow.
	State                                                 messages.InstanceState
	Pending, Resize, Moving, Duplicate, Leftover, Movable bool
	// Group is the uuid of its server group, which may be known though its description is not.
	Group string
	// Description is nil if it is not known. It is the caller's own, and has its id, name and group filled in.
	Description *messages.InstanceDescription
	// SizeOnly says that the Description may lack constraints: a node's report gave it, or it was too large to keep whole.
	SizeOnly bool
	// Shape is equal for instances whose descriptions differ at most in id, name, movability, hardware held and group uuid.
	Shape string
	// Holding is the hardware that it has on the node, or nil if that is not known.
	Holding *hardware.Allocation
}

// Instance finds an instance where its claim is or, if it has none, where it runs. It serves only the engine.
func (m *HostStateMap) Instance(id string) (Instance, bool) {
	inst := m.instances.get(id)
	switch {
	case inst == nil:
		return Instance{}, false
	case inst.claim != nil:
		return inst.at(inst.claim.node, true), true
	}
	return m.Running(id)
}

// Running finds an instance where it runs, and as it runs there, whatever claim it has. Of
// several nodes that list it, that is the target of its move, or else the first by name. It serves only the engine.
func (m *HostStateMap) Running(id string) (Instance, bool) {
	inst := m.instances.get(id)
	if inst == nil || inst.node == nil {
		return Instance{}, false
	}
	if a := inst.facts().arrival; a.happened() {
		return inst.at(m.Node(a.to.Host, a.to.Node), false), true
	}
	return inst.at(inst.listers()[0], false), true
}

// Instances lists, by id, the instances that run on the node or have a claim
// there. One that does both is listed as pending. It serves only the engine.
func (h *HostState) Instances() []Instance {
	all := slices.Compact(slices.SortedFunc(h.instances, compareInstances))
	list := make([]Instance, len(all))
	for i, inst := range all {
		list[i] = inst.at(h, inst.claim != nil && inst.claim.node == h)
	}
	return list
}

func compareInstances(a, b *instance) int { return strings.Compare(a.id, b.id) }

// instances may yield one twice.
func (h *HostState) instances(yield func(*instance) bool) {
	for _, id := range h.report.Instances {
		if inst := h.fleet.instances.get(id); inst != nil && !yield(inst) {
			return
		}
	}
	for _, c := range h.claims {
		if !yield(c.instance) {
			return
		}
	}
}

// listers are the nodes that list the instance, by name.
func (inst *instance) listers() []*HostState {
	if inst.node == nil {
		return nil
	}
	nodes := slices.AppendSeq([]*HostState{inst.node}, maps.Keys(inst.others()))
	slices.SortFunc(nodes, Compare)
	return nodes
}

// at describes the instance on a node, by its claim if pending is set.
func (inst *instance) at(h *HostState, pending bool) Instance {
	f := inst.facts()
	c := inst.claim
	d := inst.description
	view := Instance{ID: inst.id, Name: inst.name, Node: h, Pending: pending, Movable: !f.immovable, Group: inst.groupUUID()}
	switch {
	case pending:
		d = inst.latestDescription()
		view.Holding = c.allocation
		view.Resize = c.resize
	case f.arrival.happened() && f.arrival.to != h.name:
		d = f.arrival.before
	case f.arrival.happened() || len(inst.others()) == 0:
		view.Holding = f.holding
	}
	view.Moving = c != nil && inst.node != nil && !inst.listedBy(c.node) || f.arrival.happened() && h.fleet.clock-f.arrival.at <= moveLife
	for other := range inst.others() {
		if other.host != inst.node.host {
			view.Duplicate = !view.Moving
			break
		}
	}
	view.Shape, view.Description = d.encoded(), d.decode()
	if view.Description != nil {
		view.SizeOnly = d.sizeOnly()
		view.fillDescription()
	}
	return view
}

func (view *Instance) fillDescription() {
	d := view.Description
	d.InstanceUUID, d.Name = view.ID, view.Name
	if d.InstanceGroup != nil {
		d.InstanceGroup.UUID = view.Group
	}
	if !view.Movable {
		d.Movable = new(false)
	}
	if view.Holding != nil {
		d.NUMA, d.PCI = view.Holding.NUMA, view.Holding.PCI
	}
}

// Row describes the instance as the instances RPC does.
func (view *Instance) Row() messages.InstanceRow {
	row := messages.InstanceRow{
		InstanceUUID: view.ID, Name: view.Name, Host: view.Node.Host(), Node: view.Node.Node(),
		Pending: view.Pending, Resize: view.Resize, Moving: view.Moving, Duplicate: view.Duplicate, Movable: view.Movable,
	}
	if d := view.Description; d != nil {
		row.Flavor = &d.Flavor
		row.Image = d.Image
		row.ProjectID = d.ProjectID
		row.AvailabilityZone = d.AvailabilityZone
		row.IsBFV = d.IsBFV
		row.SchedulerHints = d.SchedulerHints
		row.InstanceGroup = d.InstanceGroup
	}
	if row.InstanceGroup == nil && view.Group != "" {
		row.InstanceGroup = &messages.InstanceGroup{UUID: view.Group}
	}
	if view.Holding != nil {
		row.NUMA, row.PCI = view.Holding.NUMA, view.Holding.PCI
	}
	return row
}

// Instances lists the rows of the first limit instances that match a query, by
// instance and then node. It does not read the query's own Limit. It serves only the engine.
func (m *HostStateMap) Instances(q messages.InstancesQuery, limit int) []messages.InstanceRow {
	projects := map[description]string{}
	projectOf := func(d description) string {
		if _, found := projects[d]; !found && d.known() {
			projects[d] = d.decode().ProjectID
		}
		return projects[d]
	}
	matches := func(inst *instance) bool {
		return (q.Name == "" || q.Name == inst.name) && (q.Group == "" || q.Group == inst.groupUUID()) &&
			(q.Host == "" || inst.presentOn(m.hosts[q.Host])) && (q.ProjectID == "" || q.ProjectID == projectOf(inst.latestDescription()))
	}
	rows := []messages.InstanceRow{}
	for _, inst := range firstInstances(m.instancesToSearch(q), q.After, limit, matches) {
		nodes := inst.listers()
		if c := inst.claim; c != nil && !inst.listedBy(c.node) {
			nodes = append(nodes, c.node)
			slices.SortFunc(nodes, Compare)
		}
		nodes = slices.DeleteFunc(nodes, func(h *HostState) bool { return q.Host != "" && q.Host != h.Host() })
		for _, h := range nodes[:min(len(nodes), maxPlaces)] {
			view := inst.at(h, inst.claim != nil && inst.claim.node == h)
			rows = append(rows, view.Row())
		}
	}
	return rows
}

// instancesToSearch yields few instances if the query allows that, and perhaps some of them twice.
func (m *HostStateMap) instancesToSearch(q messages.InstancesQuery) iter.Seq[*instance] {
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
