package state

import (
	"iter"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// instance exists while it is pending or running. There may be millions, so
// what few of them have is kept apart, in rare.
type instance struct {
	id, name string
	node     *HostState // a node whose report lists it
	claim    *claim
	group    *group
	request  *request // the one that placed it, while that still stands
	// description is what it runs as. A pending claim holds what it is to become.
	description description
	rare        *rarities
}

type rarities struct {
	// others are the further nodes that list the instance, as they do during a move.
	others map[*HostState]struct{}
	facts
}

// facts is what a snapshot holds of an instance's rarities.
type facts struct {
	immovable bool
	// holding is the hardware that the instance has on the node where it last arrived, if that is known.
	holding *hardware.Allocation
	arrival arrival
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
	if inst.rare == nil {
		return nil
	}
	return inst.rare.others
}

func (inst *instance) facts() facts {
	if inst.rare == nil {
		return facts{}
	}
	return inst.rare.facts
}

func (inst *instance) changeFacts(change func(*facts)) {
	f := inst.facts()
	change(&f)
	inst.setRarities(inst.others(), f)
}

func (inst *instance) setRarities(others map[*HostState]struct{}, f facts) {
	switch {
	case len(others) == 0 && f == facts{}:
		inst.rare = nil
	case inst.rare == nil:
		inst.rare = &rarities{others, f}
	default:
		*inst.rare = rarities{others, f}
	}
}

func (m *HostStateMap) instance(id string) *instance {
	inst := m.instances.get(id)
	if inst == nil {
		inst = &instance{id: id}
		m.instances.put(inst)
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

func (inst *instance) listedBy(h *HostState) bool {
	_, found := inst.others()[h]
	return found || inst.node == h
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

// relist follows a node's list of instances, and confirms the claims that it
// now includes. It makes after share the ids' memory.
func (m *HostStateMap) relist(h *HostState, before, after []string) {
	if slices.Equal(before, after) {
		copy(after, before)
		return
	}
	stayed := map[*instance]bool{}
	for i, id := range after {
		inst := m.instance(id)
		after[i] = inst.id
		if inst.listedBy(h) {
			stayed[inst] = true
		} else {
			inst.list(h)
		}
		if c := inst.claim; c != nil && c.node == h && !c.inPlace {
			m.confirmClaim(inst)
		}
	}
	for _, id := range before {
		if inst := m.instances.get(id); inst != nil && !stayed[inst] && inst.listedBy(h) {
			inst.unlist(h)
			m.forgetIfGone(inst)
		}
	}
}

// list takes a node that does not list the instance yet.
func (inst *instance) list(h *HostState) {
	inst.tally(-1)
	switch others := inst.others(); {
	case inst.node == nil:
		inst.node = h
	case others == nil:
		inst.setRarities(map[*HostState]struct{}{h: {}}, inst.facts())
	default:
		others[h] = struct{}{}
	}
	inst.tally(+1)
}

// unlist takes a node that lists the instance. If that is the target of a move
// whose source still lists it, the move was undone, and the old description and group hold again.
func (inst *instance) unlist(h *HostState) {
	inst.tally(-1)
	others, f := inst.others(), inst.facts()
	delete(others, h)
	if inst.node == h {
		inst.node = nil
		for other := range others {
			inst.node = other
			delete(others, other)
			break
		}
	}
	group := inst.groupUUID()
	switch {
	case !f.arrival.happened():
		f.holding = nil
	case f.arrival.to == h.name:
		if inst.claim == nil {
			group = f.arrival.groupBefore
		}
		inst.description = f.arrival.before
		f.holding = nil
		f.arrival = arrival{}
		h.fleet.notifyPlaces(inst)
	case len(others) == 0:
		f.arrival = arrival{}
	}
	inst.setRarities(others, f)
	inst.tally(+1)
	h.fleet.setGroup(inst, group)
}
