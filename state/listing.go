package state

import (
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
)

// idleListing is what a report says of an instance that it lists in another state than running.
type idleListing struct {
	state  messages.InstanceState
	diskGB int64
}

// idleListings collects a report's, by the instance's canonical id.
func idleListings(sizes []messages.InstanceSize) (idle map[string]idleListing) {
	for i := range sizes {
		size := &sizes[i]
		if size.State == "" || size.State == messages.StateRunning {
			continue
		}
		if idle == nil {
			idle = map[string]idleListing{}
		}
		idle[messages.CanonicalID(size.InstanceUUID)] = idleListing{state: size.State, diskGB: size.DiskGB}
	}
	return idle
}

// idleListing is zero unless the node's report lists the instance in another state than running.
func (h *HostState) idleListing(inst *instance) idleListing {
	if len(h.idle) == 0 {
		return idleListing{}
	}
	return h.idle[messages.CanonicalID(inst.id)]
}

func (h *HostState) hasStopped(inst *instance) bool {
	return h.idleListing(inst).state == messages.StateStopped
}

// stateOn is the instance's state on a node that lists it. A description speaks of the instance
// as a whole, so where several nodes list it, each node's own word comes first.
func (inst *instance) stateOn(h *HostState) messages.InstanceState {
	described := inst.facts().state
	reported := h.idleListing(inst).state
	alone := inst.node == h && len(inst.others()) == 0
	switch {
	case described != "" && (alone || reported == ""):
		return described
	case reported != "":
		return reported
	default:
		return messages.StateRunning
	}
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
		inst := m.instances.get(id)
		if inst == nil {
			inst = m.welcome(id, h)
		}
		after[i] = inst.id
		switch {
		case inst.listedBy(h) || inst.leftOn(h):
			stayed[inst] = true
		case h.hasStopped(inst) && inst.awake():
			inst.addLeftover(h)
		default:
			m.addListing(inst, h)
		}
	}
	for _, id := range before {
		if inst := m.instances.get(id); inst != nil && !stayed[inst] {
			m.removeListing(inst, h)
		}
	}
}

// followStates deals with the instances that a node has stopped or started since its last report.
// That matters only where another node lists the instance too.
func (m *HostStateMap) followStates(h *HostState, before map[string]idleListing) {
	if maps.Equal(before, h.idle) {
		return
	}
	for _, id := range h.report.Instances {
		if key := messages.CanonicalID(id); before[key].state == h.idle[key].state {
			continue
		}
		inst := m.instances.get(id)
		if inst.leftOn(h) && !h.hasStopped(inst) {
			m.addListing(inst, h)
		} else {
			inst.setStoppedCopiesAside()
		}
	}
}

// addListing takes a node that does not list the instance yet, or has only a leftover of it.
func (m *HostStateMap) addListing(inst *instance, h *HostState) {
	unlisted := inst.node == nil
	inst.removeLeftover(h)
	inst.list(h)
	switch c := inst.claim; {
	case c == nil:
	case c.node == h && !c.inPlace || c.standIns.include(h):
		m.confirmClaim(inst, h)
	case m.format >= 3 && unlisted && !inst.description.known():
		// The claim stays, since its own node may yet build the instance. However it ends, the instance keeps its group.
		inst.description = c.description
		m.changeClaim(inst, func(c *claim) { c.groupBefore = inst.groupUUID() })
	}
	if len(inst.others()) > 0 && !h.hasStopped(inst) {
		inst.setStoppedCopiesAside()
	}
}

// removeListing does nothing if the node does not list the instance.
func (m *HostStateMap) removeListing(inst *instance, h *HostState) {
	if !inst.listedBy(h) {
		inst.removeLeftover(h)
		return
	}
	holding := inst.facts().holding
	inst.unlist(h)
	if inst.node == nil {
		// What was left over elsewhere is now all that there is of the instance.
		for _, other := range inst.leftovers() {
			m.addListing(inst, other)
		}
	}
	cause := dropped
	if h.removed {
		cause = lostWithNode
	}
	m.departIfGone(inst, h, cause, newLeftHardware(h, holding))
}

// list takes a node that does not list the instance yet.
func (inst *instance) list(h *HostState) {
	inst.tally(-1)
	switch others := inst.others(); {
	case inst.node == nil:
		inst.node = h
	case others == nil:
		inst.setUncommon(map[*HostState]struct{}{h: {}}, inst.facts())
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
	inst.setUncommon(others, f)
	inst.tally(+1)
	h.fleet.setGroup(inst, group)
}
