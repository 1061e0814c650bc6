package state

import (
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// absenceLife is how long an instance that no node lists is remembered.
const absenceLife = int64(30 * 24 * time.Hour)

// absenceCause says how an instance came to be absent. Each cause has a memory of its own,
// so that the churn of one kind cannot push out the instances of another.
type absenceCause int64

const (
	// neverListed: its claim ended before any node had listed it.
	neverListed absenceCause = iota
	// dropped: its node's report left it out. It may be deleted, or only stopped.
	dropped
	// lostWithNode: its node was removed.
	lostWithNode
	absenceCauses
)

// An absent instance counts absenteeBytes and its text. Past absenceBounds, the oldest of a cause is forgotten.
const absenteeBytes = 200

var absenceBounds = [absenceCauses]int64{neverListed: 16 << 20, dropped: 128 << 20, lostWithNode: 512 << 20}

// absence is what is remembered of an absent instance, beside its description.
type absence struct {
	id, name, group string
	// reservation names the one whose slot it gave back.
	reservation string
	cause       absenceCause
	since       int64
	immovable   bool
	hardware    *leftHardware
}

// leftHardware is what an instance had of the node that listed it last. It has that again if it returns there.
type leftHardware struct {
	on      messages.NodeName
	holding *hardware.Allocation
}

func newLeftHardware(h *HostState, holding *hardware.Allocation) *leftHardware {
	if holding == nil {
		return nil
	}
	return &leftHardware{on: h.name, holding: holding}
}

// absentee is an instance that has neither a claim nor a listing. It holds no room, and keeps nobody out.
// Only its links ever change, so the goroutine that writes a snapshot may read the rest.
type absentee struct {
	absence
	description    description
	older, younger *absentee
}

func (a *absentee) key() string { return a.id }

func (a *absentee) bytes() int64 {
	return int64(absenteeBytes + len(a.id) + len(a.name) + len(a.group) + len(a.description.encoded()))
}

// absentees holds the absent instances by id, and in one queue for each cause.
type absentees struct {
	byID   set[*absentee]
	queues [absenceCauses]absenteeQueue
}

type absenteeQueue struct {
	oldest, youngest *absentee
	bytes            int64
}

// add takes an instance that is not absent yet.
func (all *absentees) add(a *absentee) {
	q := &all.queues[a.cause]
	all.byID.put(a)
	a.older = q.youngest
	if q.youngest == nil {
		q.oldest = a
	} else {
		q.youngest.younger = a
	}
	q.youngest = a
	q.bytes += a.bytes()
	for q.bytes > absenceBounds[a.cause] {
		all.remove(q.oldest)
	}
}

func (all *absentees) remove(a *absentee) {
	q := &all.queues[a.cause]
	all.byID.delete(a.id)
	q.bytes -= a.bytes()
	if a.older == nil {
		q.oldest = a.younger
	} else {
		a.older.younger = a.younger
	}
	if a.younger == nil {
		q.youngest = a.older
	} else {
		a.younger.older = a.older
	}
}

// take removes and returns an absentee. It returns nil if the id is not absent.
func (all *absentees) take(id string) *absentee {
	a := all.byID.get(id)
	if a != nil {
		all.remove(a)
	}
	return a
}

func (all *absentees) forget(clock int64) {
	for i := range all.queues {
		q := &all.queues[i]
		for q.oldest != nil && clock-q.oldest.since > absenceLife {
			all.remove(q.oldest)
		}
	}
}

// inOrder yields the absentees cause by cause, the oldest first.
func (all *absentees) inOrder(yield func(*absentee) bool) {
	for i := range all.queues {
		for a := all.queues[i].oldest; a != nil; a = a.younger {
			if !yield(a) {
				return
			}
		}
	}
}

// noteAbsence remembers an instance that is about to be forgotten. It does nothing if only the id is known.
func (m *HostStateMap) noteAbsence(inst *instance, cause absenceCause, left *leftHardware) {
	if m.format < 3 || !inst.description.known() && inst.group == nil {
		return
	}
	a := &absentee{description: inst.description, absence: absence{
		id: inst.id, name: inst.name, group: inst.groupUUID(),
		cause: cause, since: m.clock, immovable: inst.facts().immovable, hardware: left,
	}}
	if r := inst.facts().reservation; r != nil {
		a.reservation = r.Name
	}
	m.absentees.add(a)
}

// GroupOfAbsent returns the uuid of the group that an absent instance was in, or "".
func (m *HostStateMap) GroupOfAbsent(id string) string {
	if a := m.absentees.byID.get(id); a != nil {
		return a.group
	}
	return ""
}

// welcome makes the instance that a node is about to list. If it was absent, it is again what it was.
func (m *HostStateMap) welcome(id string, h *HostState) *instance {
	inst := m.addInstance(id)
	a := m.absentees.take(id)
	if a == nil {
		return inst
	}
	inst.name = a.name
	inst.description = a.description
	m.setGroup(inst, a.group)
	inst.changeFacts(func(f *facts) {
		f.immovable = a.immovable
		if a.hardware != nil && a.hardware.on == h.name {
			f.holding = a.hardware.holding
		}
	})
	m.retakeSlot(inst, a.reservation, h)
	return inst
}

// standIns are the nodes beside a claim's own on which its caller may build the instance.
type standIns struct {
	// any is set for an instance that is new to the fleet, since no listing of it can be a stale one.
	any   bool
	nodes []messages.NodeName
}

func (s standIns) include(h *HostState) bool { return s.any || slices.Contains(s.nodes, h.name) }

// startAfresh forgets the past of an absent instance that gets a new claim, and returns that claim's stand-ins.
// An instance with a past may still be listed where it once was, so only the alternates that do not list it now stand in.
func (m *HostStateMap) startAfresh(inst *instance, alternates []messages.NodeName) standIns {
	wasAbsent := m.absentees.take(inst.id) != nil
	if !wasAbsent && inst.node == nil && inst.request == nil {
		return standIns{any: true}
	}
	var s standIns
	for _, name := range alternates {
		if h := m.Node(name.Host, name.Node); h != nil && !inst.listedBy(h) && !inst.leftOn(h) {
			s.nodes = append(s.nodes, h.name)
		}
	}
	return s
}
