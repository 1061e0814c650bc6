package state

// failoverSlot returns a slot that is not added yet, or nil if the node has no room for it.
func (r *Reservation) failoverSlot(h *HostState, amounts []Amount, needs []Need) *Slot {
	for _, need := range needs {
		capacity, used := h.Usage(need.Limit)
		if amount := amountOf(amounts, need.Limit.Class); amount > 0 && amount > capacity-used {
			return nil
		}
	}
	return r.newSlot(h, amounts, nil)
}

// HoldForFailover gives a failover reservation a slot until the draft is discarded. It judges nothing.
func (d Draft) HoldForFailover(r *Reservation, h *HostState, amounts []Amount) {
	d.occupy(r.newSlot(h, amounts, nil))
}

// OpenFailover frees the room of all failover reservations until the draft is discarded, and lifts their promise. It returns the slots.
func (d Draft) OpenFailover() (vacated []*Slot) {
	all := &d.fleet.reservations
	for _, r := range all.failovers {
		vacated = append(vacated, r.slots...)
	}
	for _, s := range vacated {
		d.Vacate(s)
	}
	d.setFailoverOpen(true)
	return vacated
}

func (d Draft) setFailoverOpen(open bool) {
	all := &d.fleet.reservations
	before := all.failoverOpen
	all.failoverOpen = open
	d.onDiscard(func() { all.failoverOpen = before })
}

// closeFailover holds the vacated slots again, less what the draft's instances have taken on their nodes.
func (d Draft) closeFailover(vacated []*Slot) {
	taken := map[*HostState]bulk{}
	for c := range d.claims {
		taken[c.node] = taken[c.node].plus(bulkOf(c.demand), +1)
	}
	for _, s := range vacated {
		if left := bulkOf(s.amounts).plus(taken[s.node], -1); left[bulkMemory] > 0 {
			d.HoldForFailover(s.reservation, s.node, FailoverAmounts(left))
		}
	}
	d.setFailoverOpen(false)
	d.fleet.reservations.stirs++
}

// Shift gives a failover reservation other slots until the draft is discarded, and says whether its promise holds with those.
func (d Draft) Shift(op *HoldRoom) bool {
	r := d.fleet.Reservation(op.Name)
	return r != nil && r.Terms.Failover && d.fleet.changeSlots(r, op)
}

// AssumeUncovered drafts a decision's claim without asking whether the loss of its hosts would be survived.
func (d Draft) AssumeUncovered(decision *Decision) {
	d.setFailoverOpen(true)
	d.fleet.place(decision)
	d.setFailoverOpen(false)
}
