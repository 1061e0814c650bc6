package state

import (
	"iter"
	"slices"
)

// instance exists while it is pending or running.
type instance struct {
	id       string
	node     *HostState              // a node whose report lists it
	others   map[*HostState]struct{} // the rest of those, during a move
	claim    *claim
	group    *group
	request  *request // the one that placed it, while that still stands
	listMark uint64
}

func (inst *instance) key() string { return inst.id }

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
	_, found := inst.others[h]
	return found || inst.node == h
}

func (inst *instance) runsOn(owner *host) bool {
	return inst.node != nil && (inst.node.host == owner || len(inst.others) > 0 && slices.ContainsFunc(owner.nodes, inst.listedBy))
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
		if inst.node == nil || !yield(inst.node.host) || len(inst.others) == 0 {
			return
		}
		seen := map[*host]bool{inst.node.host: true}
		for h := range inst.others {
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
	m.listMark++
	for i, id := range after {
		inst := m.instance(id)
		after[i], inst.listMark = inst.id, m.listMark
		inst.list(h)
		if c := inst.claim; c != nil && c.node == h && !c.inPlace {
			m.endClaim(inst)
		}
	}
	for _, id := range before {
		if inst := m.instances.get(id); inst != nil && inst.listMark != m.listMark {
			inst.unlist(h)
			m.forgetIfGone(inst)
		}
	}
}

func (inst *instance) list(h *HostState) {
	switch {
	case inst.node == nil || inst.node == h:
		inst.node = h
	case inst.others == nil:
		inst.others = map[*HostState]struct{}{h: {}}
	default:
		inst.others[h] = struct{}{}
	}
}

func (inst *instance) unlist(h *HostState) {
	if inst.node == h {
		inst.node = nil
		for other := range inst.others {
			inst.node, h = other, other
			break
		}
	}
	if delete(inst.others, h); len(inst.others) == 0 {
		inst.others = nil
	}
}
