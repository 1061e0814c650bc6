package state

import (
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// undoStep restores an instance to what it was before a draft touched it.
type undoStep struct {
	instance *instance
	claim    *claim
	group    string
	// undo is set, and nothing else, in a step that is about a reservation.
	undo func()
}

// Draft places one request's instances tentatively: the nodes show their
// usage until the draft is discarded. Drafts stack, and are discarded last first.
type Draft struct {
	fleet  *HostStateMap
	base   int
	group  string
	census *Census
}

// Draft begins to place instances, as if their pending claims were gone.
func (m *HostStateMap) Draft(instances []string, group *messages.InstanceGroup) Draft {
	d := Draft{fleet: m, base: len(m.undo)}
	for _, id := range instances {
		if inst := m.instances.get(id); inst != nil && inst.claim != nil {
			h := inst.claim.node
			m.undo = append(m.undo, undoStep{instance: inst, claim: inst.claim, group: inst.groupUUID()})
			m.setGroup(inst, inst.claim.groupBefore)
			m.setClaim(inst, nil)
			if inst.node == nil {
				d.giveBackSlot(inst, h)
			}
		}
	}
	if group != nil {
		d.group, d.census = group.UUID, m.census(group, instances)
	}
	return d
}

// Census is nil for a request without a server group.
func (d Draft) Census() *Census { return d.census }

// Consume puts an instance on a node. It judges nothing but whether the guest,
// if there is one, fits; it returns what that got.
func (d Draft) Consume(id string, h *HostState, demand []Amount, guest *hardware.Guest) (hardware.Allocation, bool) {
	if guest == nil {
		d.Hold(id, h, demand, nil)
		return hardware.Allocation{}, true
	}
	allocation, fits := h.Hardware().Fit(guest)
	if fits {
		d.Hold(id, h, demand, new(allocation))
	}
	return allocation, fits
}

// Hold is Consume for hardware that is chosen already, or nil. It judges nothing.
func (d Draft) Hold(id string, h *HostState, demand []Amount, allocation *hardware.Allocation) {
	m := d.fleet
	c := &claim{node: h, demand: demand, allocation: allocation, serial: m.serial + 1 + uint64(len(m.undo))}
	if h.credit != nil {
		c.demand = h.credit.growth(demand)
		c.resize = true
	} else if h.pool != nil {
		c.pooledGB = min(amountOf(demand, DiskGB), m.heldInPool(h.pool, id))
	}
	m.setCredit(nil)
	inst := m.instance(id)
	c.instance = inst
	c.inPlace = inst.listedBy(h)
	c.groupBefore = inst.groupUUID()
	if m.format < 2 {
		// In format 1 a claim's group replaces the instance's for good.
		c.groupBefore = d.group
	}
	m.undo = append(m.undo, undoStep{instance: inst, group: inst.groupUUID()})
	if d.census != nil {
		d.census.add(inst, h)
	}
	m.setClaim(inst, c)
	if d.census != nil || m.format < 2 {
		m.setGroup(inst, d.group)
	}
}

// claims yields the claims that this draft and later ones have made, in order.
func (d Draft) claims(yield func(*claim) bool) {
	for _, step := range d.fleet.undo[d.base:] {
		if step.instance != nil && step.claim == nil && !yield(step.instance.claim) {
			return
		}
	}
}

func (d Draft) onDiscard(undo func()) { d.fleet.undo = append(d.fleet.undo, undoStep{undo: undo}) }

// keepDrafts makes what the drafts have done part of the folded state.
func (m *HostStateMap) keepDrafts() {
	clear(m.undo)
	m.undo = m.undo[:0]
}

// Discard undoes the draft and all later ones.
func (d Draft) Discard() { d.fleet.rollBack(d.base) }

func (m *HostStateMap) rollBack(base int) {
	m.setCredit(nil)
	steps := m.undo[base:]
	for i := len(steps) - 1; i >= 0; i-- {
		if steps[i].undo != nil {
			steps[i].undo()
			continue
		}
		m.setClaim(steps[i].instance, steps[i].claim)
		m.setGroup(steps[i].instance, steps[i].group)
	}
	for _, step := range steps {
		if step.instance != nil {
			m.forgetIfGone(step.instance)
		}
	}
	clear(steps)
	m.undo = m.undo[:base]
}

// Assume drafts a decision's claim as the fold would judge it now. A worker
// decides on top of its claims in flight in this way.
func (m *HostStateMap) Assume(d *Decision) {
	if d.Claim != nil && m.requests.get(d.RequestID) == nil && !m.overtaken(d) {
		m.place(d)
	}
}

// DiscardDrafts returns to the folded state. Apply and Snapshot do so first.
func (m *HostStateMap) DiscardDrafts() { m.rollBack(0) }
