package state

import (
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

func (c *codec) terms(t *Terms) {
	c.str(&t.Request)
	c.ints(&t.Until, &t.Count)
	c.str(&t.ProjectID)
	list(c, &t.Demand, (*codec).amount)
	optional(c, &t.Guest, (*codec).guest)
	c.bool(&t.Failover)
	c.str(&t.Zone)
	c.str(&t.DefaultZone)
	c.endTags()
}

func (c *codec) holdRoom(op *HoldRoom) {
	c.str(&op.Name)
	if c.hashing && op.New != nil {
		// The tries of one change ask for the same, but each worker may find other nodes for it.
		c.str(&op.New.Request)
		return
	}
	optional(c, &op.New, (*codec).terms)
	c.uint(&op.Basis)
	list(c, &op.Drop, (*codec).alternate)
	list(c, &op.Add, func(c *codec, slot *NewSlot) {
		c.alternate(&slot.On)
		list(c, &slot.Amounts, (*codec).amount)
		c.intList(&slot.Seats)
	})
	list(c, &op.Spares, (*codec).alternate)
	list(c, &op.Needs, (*codec).need)
	c.int(&op.Short)
	c.endTags()
}

func (c *codec) unreserve(op *messages.Unreserve) { c.str(&op.Name) }

// storedReservation is a Reservation in a snapshot. Its users name it in their facts.
type storedReservation struct {
	name       string
	terms      Terms
	needs      []Need
	short      int64
	changedSeq uint64
	slots      []storedSlot
}

type storedSlot struct {
	on messages.NodeName
	// amounts is empty for a project's slot, whose size is in the terms.
	amounts    []Amount
	allocation *hardware.Allocation
}

func (c *codec) storedReservation(s *storedReservation) {
	c.str(&s.name)
	c.terms(&s.terms)
	list(c, &s.needs, (*codec).need)
	c.int(&s.short)
	c.uint(&s.changedSeq)
	list(c, &s.slots, func(c *codec, slot *storedSlot) {
		c.alternate(&slot.on)
		list(c, &slot.amounts, (*codec).amount)
		optional(c, &slot.allocation, (*codec).allocation)
	})
	c.endTags()
}

func (m *HostStateMap) storedReservations() (all []storedReservation) {
	for _, r := range m.Reservations() {
		s := storedReservation{name: r.Name, terms: *r.Terms, needs: r.needs, short: r.short, changedSeq: r.changedSeq}
		for _, slot := range r.slots {
			stored := storedSlot{on: slot.node.name, allocation: slot.allocation}
			if r.Terms.Failover {
				stored.amounts = slot.amounts
			}
			s.slots = append(s.slots, stored)
		}
		all = append(all, s)
	}
	return all
}

// restoreReservation says whether the entry makes sense.
func (m *HostStateMap) restoreReservation(s *storedReservation) bool {
	r := &Reservation{Name: s.name, Terms: new(s.terms), needs: s.needs, short: s.short, changedSeq: s.changedSeq}
	m.addReservation(r)
	for _, slot := range s.slots {
		h := m.Node(slot.on.Host, slot.on.Node)
		if h == nil {
			return false
		}
		if !r.Terms.Failover {
			slot.amounts = r.Terms.Demand
		}
		m.addSlot(r.newSlot(h, slot.amounts, slot.allocation))
	}
	return true
}
