package state

import (
	"iter"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// instance exists while it has a claim or a node lists it. There may be millions, so
// what few of them have is kept apart, in uncommon.
type instance struct {
	id, name string
	node     *HostState // a node whose report lists it
	claim    *claim
	group    *group
	request  *request // the one that placed it, while that still stands
	// description is what it runs as. A pending claim holds what it is to become.
	description description
	uncommon    *uncommon
}

type uncommon struct {
	// others are the further nodes that list the instance, as they do during a move.
	others map[*HostState]struct{}
	facts
}

// facts is what a snapshot holds of what is uncommon in an instance.
type facts struct {
	immovable bool
	// holding is the hardware that the instance has on the node where it last arrived, if that is known.
	holding *hardware.Allocation
	arrival arrival
	// state is what a description has said, unless a report has given a state since.
	state messages.InstanceState
	// leftovers is nil, or the nodes that have only a stopped definition of the instance, by name. It is replaced, never changed.
	leftovers *[]*HostState
	// reservation is the one whose slot the instance took, or nil.
	reservation *Reservation
}

// arrival is a move that its target has confirmed, while the source still lists the instance.
type arrival struct {
	to messages.NodeName
	at int64
	// before and groupBefore are the description and the group that the instance has on the source.
	before      description
	groupBefore string
}

func (a arrival) happened() bool { return a.to.Host != "" }

func (inst *instance) key() string { return inst.id }

func (inst *instance) others() map[*HostState]struct{} {
	if inst.uncommon == nil {
		return nil
	}
	return inst.uncommon.others
}

func (inst *instance) facts() facts {
	if inst.uncommon == nil {
		return facts{}
	}
	return inst.uncommon.facts
}

func (inst *instance) changeFacts(change func(*facts)) {
	f := inst.facts()
	change(&f)
	inst.index(-1)
	inst.setUncommon(inst.others(), f)
	inst.index(+1)
}

func (inst *instance) setUncommon(others map[*HostState]struct{}, f facts) {
	switch {
	case len(others) == 0 && f == facts{}:
		inst.uncommon = nil
	case inst.uncommon == nil:
		inst.uncommon = &uncommon{others, f}
	default:
		*inst.uncommon = uncommon{others, f}
	}
}

func (m *HostStateMap) instance(id string) *instance {
	inst := m.instances.get(id)
	if inst == nil {
		inst = m.addInstance(id)
	}
	return inst
}

func (m *HostStateMap) forgetIfGone(inst *instance) {
	if inst.node == nil && inst.claim == nil {
		m.supersede(inst)
		m.setGroup(inst, "")
		m.instances.delete(inst.id)
	}
}

// departIfGone deals with an instance that has just lost its claim or its listing on a node. If that
// was all it had, it is remembered as absent, and gives back the slot that it took.
func (m *HostStateMap) departIfGone(inst *instance, h *HostState, cause absenceCause, left *leftHardware) {
	if inst.node != nil || inst.claim != nil {
		return
	}
	m.noteAbsence(inst, cause, left)
	m.Draft(nil, nil).giveBackSlot(inst, h)
	m.keepDrafts()
	m.forgetIfGone(inst)
}

func (inst *instance) listedBy(h *HostState) bool {
	_, found := inst.others()[h]
	return found || inst.node == h
}

// listings yields, in no order, the nodes that list the instance. Leftovers are not among them.
func (inst *instance) listings(yield func(*HostState) bool) {
	if inst.node == nil || !yield(inst.node) {
		return
	}
	for h := range inst.others() {
		if !yield(h) {
			return
		}
	}
}

func (inst *instance) runsOn(owner *host) bool {
	return inst.node != nil && (inst.node.host == owner || len(inst.others()) > 0 && slices.ContainsFunc(owner.nodes, inst.listedBy))
}

func (inst *instance) presentOn(owner *host) bool {
	return inst.claim != nil && inst.claim.node.host == owner || inst.runsOn(owner)
}

// hosts yields, once each and in no order, the hosts where it is running or pending.
func (inst *instance) hosts() iter.Seq[*host] {
	return func(yield func(*host) bool) {
		if c := inst.claim; c != nil && !inst.runsOn(c.node.host) && !yield(c.node.host) {
			return
		}
		if inst.node == nil || !yield(inst.node.host) || len(inst.others()) == 0 {
			return
		}
		seen := map[*host]bool{inst.node.host: true}
		for h := range inst.others() {
			if !seen[h.host] && !yield(h.host) {
				return
			}
			seen[h.host] = true
		}
	}
}

// HostsOf lists, by name, the hosts where an instance is running or pending.
func (m *HostStateMap) HostsOf(id string) []string {
	var names []string
	if inst := m.instances.get(id); inst != nil {
		for h := range inst.hosts() {
			names = append(names, h.name)
		}
	}
	slices.Sort(names)
	return names
}
