package state

import (
	"cmp"
	"slices"

	"github.com/novasched/novasched/state/hardware"
)

// Slot is room that a reservation holds on one node. It lowers the node's room for everybody, as a
// claim does, but is no instance. It never changes, so the goroutine that writes a snapshot may read it.
type Slot struct {
	reservation *Reservation
	node        *HostState
	amounts     []Amount
	allocation  *hardware.Allocation
	serial      uint64
}

// Node is where the room is held.
func (s *Slot) Node() *HostState { return s.node }

// Amounts is the slot's size. The caller must not change it.
func (s *Slot) Amounts() []Amount { return s.amounts }

// Reservation is the one that holds the slot.
func (s *Slot) Reservation() *Reservation { return s.reservation }

func compareSlots(a, b *Slot) int {
	if a.node != b.node {
		return Compare(a.node, b.node)
	}
	return cmp.Compare(a.serial, b.serial)
}

func (r *Reservation) newSlot(h *HostState, amounts []Amount, allocation *hardware.Allocation) *Slot {
	h.fleet.reservations.slotSerial++
	return &Slot{reservation: r, node: h, amounts: amounts, allocation: allocation, serial: h.fleet.reservations.slotSerial}
}

// projectSlot returns a slot that is not added yet, or nil if the node has no room for one.
func (r *Reservation) projectSlot(h *HostState, needs []Need, seats []int64) *Slot {
	if !h.meets(needs, "") {
		return nil
	}
	if r.Terms.Guest == nil {
		return r.newSlot(h, r.Terms.Demand, nil)
	}
	if allocation, fits := h.Hardware().Refit(r.Terms.Guest, seats); fits {
		return r.newSlot(h, r.Terms.Demand, &allocation)
	}
	return nil
}

// slotOn returns the reservation's oldest slot on a node, or nil. The node may be nil too.
func (r *Reservation) slotOn(h *HostState) *Slot {
	if h == nil {
		return nil
	}
	at, _ := slices.BinarySearchFunc(r.slots, &Slot{node: h}, compareSlots)
	if at < len(r.slots) && r.slots[at].node == h {
		return r.slots[at]
	}
	return nil
}

func (m *HostStateMap) addSlot(s *Slot) {
	for _, list := range [...]*[]*Slot{&s.reservation.slots, &s.node.slots} {
		at, _ := slices.BinarySearchFunc(*list, s, compareSlots)
		*list = slices.Insert(*list, at, s)
	}
	m.accountSlot(s, +1)
}

func (m *HostStateMap) removeSlot(s *Slot) {
	for _, list := range [...]*[]*Slot{&s.reservation.slots, &s.node.slots} {
		at, _ := slices.BinarySearchFunc(*list, s, compareSlots)
		*list = slices.Delete(*list, at, at+1)
	}
	m.accountSlot(s, -1)
}

func (m *HostStateMap) accountSlot(s *Slot, sign int64) {
	h := s.node
	h.use(s.amounts, sign)
	if !s.reservation.Terms.Failover {
		h.heldPlaces += sign
	}
	if h.pool != nil {
		h.pool.heldGB += sign * amountOf(s.amounts, DiskGB)
	}
	if s.allocation != nil {
		h.hardwareKnown = false
	}
	m.notify(h, ChangedUsage)
}

// Vacate frees a slot's room until the draft is discarded.
func (d Draft) Vacate(s *Slot) {
	d.fleet.removeSlot(s)
	d.onDiscard(func() { d.fleet.addSlot(s) })
}

func (d Draft) occupy(s *Slot) {
	d.fleet.addSlot(s)
	d.onDiscard(func() { d.fleet.removeSlot(s) })
}

// Held is how much of a class reservations hold on the node. Inventory and Usage count it as used.
func (h *HostState) Held(class string) (amount int64) {
	for _, s := range h.slots {
		amount += amountOf(s.amounts, class)
	}
	return amount
}

// HoldsRoom says whether any reservation has a slot on the node.
func (h *HostState) HoldsRoom() bool { return len(h.slots) > 0 }

// HoldsHardware says whether a slot on the node has NUMA cells or devices.
func (h *HostState) HoldsHardware() bool {
	return slices.ContainsFunc(h.slots, func(s *Slot) bool { return s.allocation != nil })
}

// heldByClass is nil for a node without slots.
func (h *HostState) heldByClass() (held map[string]int64) {
	for _, s := range h.slots {
		if held == nil {
			held = map[string]int64{}
		}
		for _, amount := range s.amounts {
			held[amount.Class] += amount.N
		}
	}
	return held
}

// setReservation makes the instance a user of a reservation, or of none.
func (inst *instance) setReservation(r *Reservation) {
	if old := inst.facts().reservation; old != nil {
		delete(old.users, inst)
	}
	inst.changeFacts(func(f *facts) { f.reservation = r })
	if r != nil {
		r.users[inst] = struct{}{}
	}
}

// Use makes an instance that the draft has just placed the user of a slot that it has vacated for it.
func (d Draft) Use(id string, r *Reservation) {
	inst := d.fleet.instances.get(id)
	inst.setReservation(r)
	d.onDiscard(func() { inst.setReservation(nil) })
}

// giveBackSlot ends an instance's use of a reservation, if it has one. The slot returns to the node that the instance
// has just left, before anything else can take that room. If it no longer fits there, a worker finds it another node.
func (d Draft) giveBackSlot(inst *instance, h *HostState) {
	r := inst.facts().reservation
	if r == nil {
		return
	}
	inst.setReservation(nil)
	d.onDiscard(func() { inst.setReservation(r) })
	var slot *Slot
	if !h.removed {
		slot = r.projectSlot(h, r.needs, nil)
	}
	if slot != nil {
		d.occupy(slot)
	}
	if slot == nil || h.host.service.Disabled || h.host.service.ForcedDown {
		d.fleet.reservations.stirs++
	}
}

// retakeSlot has an instance that returns from an absence use its reservation again, if that still has a slot for it.
func (m *HostStateMap) retakeSlot(inst *instance, name string, h *HostState) {
	r := m.Reservation(name)
	if r == nil || r.Used() >= r.Terms.Count || !m.inProject(inst.description, r.Terms.ProjectID) {
		return
	}
	inst.setReservation(r)
	if r.Used()+int64(len(r.slots)) > r.Terms.Count {
		m.removeSlot(cmp.Or(r.slotOn(h), r.slots[len(r.slots)-1]))
	}
}
