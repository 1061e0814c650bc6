package state

import (
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// Reservation is room that is held on nodes, in slots, and that only some requests may take. A project's
// reservation has one slot for each instance that it is still to get. A failover reservation has slots of any
// size, which only a move off a host that is down or disabled may use. Workers choose where slots go, and the fold judges that.
type Reservation struct {
	Name  string
	Terms *Terms
	// needs are the limits under which a slot must have room.
	needs []Need
	// slots is ordered by node, and then by age.
	slots []*Slot
	// users are the instances that took a slot. Each gives it back when it goes.
	users map[*instance]struct{}
	// short is what the last HoldRoom found, and changedSeq its record.
	short      int64
	changedSeq uint64
}

// Terms are what a reservation was made for. They never change.
type Terms struct {
	// Request is the messages.Reserve in JSON. The fold only compares it.
	Request string `json:"request"`
	// Until is the journal's time, in Unix nanoseconds, at which the reservation ends, or 0.
	Until int64 `json:"until,omitempty,string"`

	// A project's reservation is for Count instances with this Demand and Guest.
	ProjectID string          `json:"project_id,omitempty"`
	Count     int64           `json:"count,omitempty"`
	Demand    []Amount        `json:"demand,omitempty"`
	Guest     *hardware.Guest `json:"guest,omitempty"`

	// A failover reservation is for the hosts of Zone, or for those of each zone if that is "".
	// A host that no aggregate gives a zone is in DefaultZone.
	Failover    bool   `json:"failover,omitempty"`
	Zone        string `json:"zone,omitempty"`
	DefaultZone string `json:"default_zone,omitempty"`
}

// HoldRoom makes a reservation, or changes its slots. The fold takes it whole or not at all.
type HoldRoom struct {
	Name string `json:"name"`
	// New is nil for a reservation that exists.
	New *Terms `json:"new,omitempty"`
	// Basis is the last record that the worker had folded.
	Basis uint64 `json:"basis"`
	// Drop names a node once for each slot that is given up there.
	Drop []messages.NodeName `json:"drop,omitempty"`
	Add  []NewSlot           `json:"add,omitempty"`
	// Spares serve any slot of a project whose own node no longer has the room.
	Spares []messages.NodeName `json:"spares,omitempty"`
	// Needs are the limits under which each new slot must have room.
	Needs []Need `json:"needs,omitempty"`
	// Short is how short the reservation is afterwards, as in a messages.ReservationRow.
	Short int64 `json:"short,omitempty"`
}

// NewSlot proposes a slot.
type NewSlot struct {
	On messages.NodeName `json:"on"`
	// Amounts is the size of a failover reservation's slot.
	Amounts []Amount `json:"amounts,omitempty"`
	// Seats are as in a Placement.
	Seats []int64 `json:"seats,omitempty"`
}

// reservations holds all of a map's.
type reservations struct {
	byName map[string]*Reservation
	// byProject and failovers are ordered by name.
	byProject map[string][]*Reservation
	failovers []*Reservation
	// nextEnd is no later than the first Until, or 0 if there is none.
	nextEnd int64
	// failoverOpen says that the failover reservations' slots are vacated for now.
	failoverOpen bool
	// slotSerial orders the slots that one reservation has on one node.
	slotSerial uint64
	// stirs counts the changes after which a reservation may need other slots.
	stirs uint64
}

func compareReservations(a, b *Reservation) int { return strings.Compare(a.Name, b.Name) }

// Reservations lists the reservations by name, in a new slice.
func (m *HostStateMap) Reservations() []*Reservation {
	return slices.SortedFunc(maps.Values(m.reservations.byName), compareReservations)
}

// Reservation returns one reservation, or nil.
func (m *HostStateMap) Reservation(name string) *Reservation { return m.reservations.byName[name] }

// HasReservations says whether there is any.
func (m *HostStateMap) HasReservations() bool { return len(m.reservations.byName) > 0 }

// ReservationsOf lists a project's reservations by name. The caller must not change the slice.
func (m *HostStateMap) ReservationsOf(project string) []*Reservation {
	return m.reservations.byProject[project]
}

// ReservationStirs grows with each change after which a reservation may need other slots, except the mere passing of time.
func (m *HostStateMap) ReservationStirs() uint64 { return m.reservations.stirs }

// Slots lists the reservation's slots by node. The caller must not change the slice, and it holds only until a slot is vacated.
func (r *Reservation) Slots() []*Slot { return r.slots }

// Used counts the instances that took a slot.
func (r *Reservation) Used() int64 { return int64(len(r.users)) }

// Short is how short a worker last found the reservation.
func (r *Reservation) Short() int64 { return r.short }

// Needs are the limits under which its slots were last placed.
func (r *Reservation) Needs() []Need { return r.needs }

// Serves says whether the slots are of just the size that an instance with this demand and hardware takes.
func (t *Terms) Serves(demand []Amount, guest *hardware.Guest) bool {
	if !slices.Equal(t.Demand, demand) {
		return false
	}
	if t.Guest == nil || guest == nil {
		return t.Guest == guest
	}
	sameDevices := func(a, b hardware.DeviceRequest) bool { return a.Count == b.Count && slices.Equal(a.Specs, b.Specs) }
	return slices.Equal(t.Guest.Cells, guest.Cells) && t.Guest.PageSizeKB == guest.PageSizeKB && t.Guest.ThreadPolicy == guest.ThreadPolicy &&
		t.Guest.IsolateEmulator == guest.IsolateEmulator && slices.EqualFunc(t.Guest.Devices, guest.Devices, sameDevices)
}

func (m *HostStateMap) holdRoom(op *HoldRoom) Outcome {
	r := m.Reservation(op.Name)
	switch {
	case op.New != nil && r != nil && r.Terms.Request == op.New.Request:
		return Outcome{Status: Repeated}
	case op.New != nil && (r != nil || m.Overlapping(op.New) != nil || int64(len(op.Add)) < op.New.Count):
		return Outcome{Status: Lost}
	case op.New != nil:
		if limit := m.exceeded(allReservations, int64(len(m.reservations.byName)), 1); limit != nil {
			return m.overLimit(limit)
		}
		r = &Reservation{Name: op.Name, Terms: op.New}
		m.addReservation(r)
	case r == nil || r.changedSeq > op.Basis:
		return Outcome{Status: Lost}
	}
	if !m.changeSlots(r, op) {
		m.DiscardDrafts()
		if op.New != nil {
			m.removeReservation(r)
		}
		return Outcome{Status: Lost}
	}
	m.keepDrafts()
	outcome := Outcome{Status: Done, WasShort: r.short}
	r.needs = op.Needs
	r.short = op.Short
	r.changedSeq = m.seq
	if r.short != outcome.WasShort {
		m.reservations.stirs++
	}
	return outcome
}

// changeSlots drafts a HoldRoom, and says whether it still holds.
func (m *HostStateMap) changeSlots(r *Reservation, op *HoldRoom) bool {
	draft := m.Draft(nil, nil)
	for _, name := range op.Drop {
		slot := r.slotOn(m.Node(name.Host, name.Node))
		if slot != nil {
			draft.Vacate(slot)
		} else if r.Terms.Failover {
			return false // a claim has moved the slots meanwhile
		}
	}
	spares := op.Spares
	for _, proposed := range op.Add {
		if !r.Terms.Failover && r.Used()+int64(len(r.slots)) >= r.Terms.Count {
			break // an instance has given a slot back meanwhile
		}
		for !draft.tryHold(r, proposed, op) {
			if len(spares) == 0 {
				return false
			}
			proposed = NewSlot{On: spares[0]}
			spares = spares[1:]
		}
	}
	return !r.Terms.Failover || int64(len(m.UncoveredHosts(r))) <= op.Short
}

func (d Draft) tryHold(r *Reservation, proposed NewSlot, op *HoldRoom) bool {
	h := d.fleet.Node(proposed.On.Host, proposed.On.Node)
	if h == nil || h.changedSeq > op.Basis {
		return false
	}
	var slot *Slot
	if r.Terms.Failover {
		slot = r.failoverSlot(h, proposed.Amounts, op.Needs)
	} else if h.Covered(r.Terms.Demand, "") {
		slot = r.projectSlot(h, op.Needs, proposed.Seats)
	}
	if slot != nil {
		d.occupy(slot)
	}
	return slot != nil
}

func (m *HostStateMap) addReservation(r *Reservation) {
	all := &m.reservations
	r.users = map[*instance]struct{}{}
	all.byName[r.Name] = r
	inserted := func(list []*Reservation) []*Reservation {
		at, _ := slices.BinarySearchFunc(list, r, compareReservations)
		return slices.Insert(list, at, r)
	}
	if r.Terms.Failover {
		all.failovers = inserted(all.failovers)
	} else {
		all.byProject[r.Terms.ProjectID] = inserted(all.byProject[r.Terms.ProjectID])
	}
	all.noteEnd(r.Terms.Until)
	all.stirs++
}

func (all *reservations) noteEnd(until int64) {
	if until != 0 && (all.nextEnd == 0 || until < all.nextEnd) {
		all.nextEnd = until
	}
}

func (m *HostStateMap) removeReservation(r *Reservation) {
	for len(r.slots) > 0 {
		m.removeSlot(r.slots[len(r.slots)-1])
	}
	for inst := range r.users {
		inst.setReservation(nil)
	}
	all := &m.reservations
	same := func(other *Reservation) bool { return other == r }
	delete(all.byName, r.Name)
	all.failovers = slices.DeleteFunc(all.failovers, same)
	all.byProject[r.Terms.ProjectID] = slices.DeleteFunc(all.byProject[r.Terms.ProjectID], same)
	if len(all.byProject[r.Terms.ProjectID]) == 0 {
		delete(all.byProject, r.Terms.ProjectID)
	}
	all.stirs++
}

func (m *HostStateMap) unreserve(op *messages.Unreserve) Outcome {
	r := m.Reservation(op.Name)
	if r != nil {
		m.removeReservation(r)
		return done
	}
	return Outcome{Status: Done, Unknown: []string{op.Name}}
}

// endReservations removes those whose time is over.
func (m *HostStateMap) endReservations() {
	if m.reservations.nextEnd == 0 || m.stamp < m.reservations.nextEnd {
		return
	}
	m.reservations.nextEnd = 0
	for _, r := range m.Reservations() {
		if until := r.Terms.Until; until != 0 && until <= m.stamp {
			m.removeReservation(r)
		} else {
			m.reservations.noteEnd(until)
		}
	}
}
