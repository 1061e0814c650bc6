package state

import (
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// maxPlaces bounds the rows of an instance that very many nodes list.
const maxPlaces = 16

// Instance is an instance on one node.
type Instance struct {
	ID, Name string
	Node     *HostState
	// These are as in messages.InstanceRow.
	State                                                 messages.InstanceState
	Pending, Resize, Moving, Duplicate, Leftover, Movable bool
	// RequestID is that of the request that placed it, while that still stands.
	RequestID string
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

// Instance finds an instance where its claim is or, if it has none, where it runs.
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
// several nodes that list it, that is the target of its move, or else the first by name.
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
// there. One that does both is listed as pending. Leftovers are not listed.
func (h *HostState) Instances() []Instance {
	all := slices.Compact(slices.SortedFunc(h.instances, compareInstances))
	all = slices.DeleteFunc(all, func(inst *instance) bool { return !inst.listedBy(h) && !inst.claimedOn(h) })
	list := make([]Instance, len(all))
	for i, inst := range all {
		list[i] = inst.at(h, inst.claimedOn(h))
	}
	return list
}

func compareInstances(a, b *instance) int { return strings.Compare(a.id, b.id) }

func (inst *instance) claimedOn(h *HostState) bool { return inst.claim != nil && inst.claim.node == h }

// instances may yield one twice, and yields those too of which the node has only a leftover.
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
	return slices.SortedFunc(inst.listings, Compare)
}

// at describes the instance on a node, by its claim if pending is set.
func (inst *instance) at(h *HostState, pending bool) Instance {
	f := inst.facts()
	c := inst.claim
	d := inst.description
	view := Instance{ID: inst.id, Name: inst.name, Node: h, Pending: pending, Movable: !f.immovable, Group: inst.groupUUID()}
	view.Leftover = !inst.listedBy(h) && inst.leftOn(h)
	if inst.listedBy(h) || view.Leftover {
		view.State = inst.stateOn(h)
	}
	if inst.request != nil {
		view.RequestID = inst.request.key()
	}
	switch {
	case pending:
		d = inst.latestDescription()
		view.Holding = c.allocation
		view.Resize = c.resize
	case view.Leftover:
	case f.arrival.happened() && f.arrival.to != h.name:
		d = f.arrival.before
	case f.arrival.happened() || len(inst.others()) == 0:
		view.Holding = f.holding
	}
	view.Moving = c != nil && inst.node != nil && !inst.listedBy(c.node) || f.arrival.happened() && h.fleet.clock-f.arrival.at <= moveLife
	if !view.Leftover && inst.onSeveralHosts() {
		view.Moving = view.Moving || inst.busy()
		view.Duplicate = !view.Moving
	}
	view.Shape, view.Description = d.encoded(), d.decode()
	if view.Description != nil {
		view.SizeOnly = d.sizeOnly()
		view.fillDescription()
	}
	return view
}

func (inst *instance) onSeveralHosts() bool {
	for other := range inst.others() {
		if other.host != inst.node.host {
			return true
		}
	}
	return false
}

// busy says whether any node that lists the instance is at work on it, as both ends of a migration are.
func (inst *instance) busy() bool {
	for h := range inst.listings {
		if inst.stateOn(h) == messages.StateBusy {
			return true
		}
	}
	return false
}

func (view *Instance) fillDescription() {
	d := view.Description
	d.InstanceUUID = view.ID
	d.Name = view.Name
	d.State = view.State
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
		State: view.State, Leftover: view.Leftover, RequestID: view.RequestID,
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
		row.PCIRequests = d.PCIRequests
		row.RequestedResources = d.RequestedResources
	}
	if row.InstanceGroup == nil && view.Group != "" {
		row.InstanceGroup = &messages.InstanceGroup{UUID: view.Group}
	}
	if view.Holding != nil {
		row.NUMA, row.PCI = view.Holding.NUMA, view.Holding.PCI
	}
	return row
}

// OnlyHere yields each instance that runs on this node and no other. Unlike Instances, it decodes nothing.
func (h *HostState) OnlyHere(yield func(InstanceBrief) bool) {
	for _, id := range h.report.Instances {
		inst := h.fleet.instances.get(id)
		if inst.node != h || len(inst.others()) > 0 {
			continue
		}
		brief := InstanceBrief{ID: inst.id, Shape: inst.description.encoded(), Grouped: inst.group != nil, MemoryMB: inst.description.size().MemoryMB}
		if !yield(brief) {
			return
		}
	}
}

// InstanceBrief is the little of an Instance that costs no decoding.
type InstanceBrief struct {
	ID, Shape string
	Grouped   bool
	// MemoryMB is 0 for an instance without a description.
	MemoryMB int64
}
