package state

import (
	"fmt"
	"time"
)

// moveLife is how long after a move's confirmation its source may still list the instance, before that counts as a duplicate.
const moveLife = int64(10 * time.Minute)

// index takes an instance out of the map's scattered and leavers, or puts it where it now belongs.
// Whatever changes the instance's claim, listings, group or facts stands between those two calls.
func (inst *instance) index(sign int64) {
	if inst.node == nil || inst.claim == nil && len(inst.others()) == 0 && inst.leftovers() == nil {
		return
	}
	m := inst.node.fleet
	m.copiesCounted = false
	include(m.scattered, inst, sign)
	for _, uuid := range inst.formerGroups() {
		if uuid == "" || uuid == inst.groupUUID() {
			continue
		}
		if m.leavers[uuid] == nil {
			m.leavers[uuid] = map[*instance]struct{}{}
		}
		include(m.leavers[uuid], inst, sign)
		if len(m.leavers[uuid]) == 0 {
			delete(m.leavers, uuid)
		}
	}
}

func include(members map[*instance]struct{}, inst *instance, sign int64) {
	if sign > 0 {
		members[inst] = struct{}{}
	} else {
		delete(members, inst)
	}
}

// formerGroups are those that the instance goes back to if its claim is cancelled, or its arrival undone. Either may be "".
func (inst *instance) formerGroups() (uuids [2]string) {
	if inst.claim != nil {
		uuids[0] = inst.claim.groupBefore
	}
	uuids[1] = inst.facts().arrival.groupBefore
	return uuids
}

// formerHosts are those where a leaver would be a member of the group again.
func (inst *instance) formerHosts(uuid string) (hosts []*host) {
	claimed := inst.claim != nil && inst.claim.groupBefore == uuid
	seen := map[*host]bool{}
	for h := range inst.listings {
		if !seen[h.host] && (claimed || h.name != inst.facts().arrival.to) {
			seen[h.host] = true
			hosts = append(hosts, h.host)
		}
	}
	return hosts
}

// arrivedOn returns the node that has confirmed the instance's move while the source still lists it, or nil.
func (m *HostStateMap) arrivedOn(inst *instance) *HostState {
	to := inst.facts().arrival.to
	return m.Node(to.Host, to.Node)
}

// target returns the host that a listed instance is on its way to, or nil. A move that its
// target has confirmed may still be undone for a while, unless its source is known to be off.
func (m *HostStateMap) target(inst *instance) *host {
	if c := inst.claim; c != nil && inst.node != nil && !inst.runsOn(c.node.host) {
		return c.node.host
	}
	arrived := m.arrivedOn(inst)
	if arrived == nil || m.clock-inst.facts().arrival.at > moveLife {
		return nil
	}
	for h := range inst.listings {
		if h.host != arrived.host && !h.host.service.ForcedDown {
			return arrived.host
		}
	}
	return nil
}

// CheckMove says why these instances cannot begin a move off a host now, if they cannot.
func (m *HostStateMap) CheckMove(ids []string, from string) error {
	for _, id := range ids {
		inst := m.instances.get(id)
		running, found := m.Running(id)
		switch {
		case !found:
			return fmt.Errorf("no node lists the instance %q", id)
		case inst.claim != nil:
			return fmt.Errorf("the instance %q has a claim on %s already", id, inst.claim.node.Host())
		case running.Node.Host() != from:
			return fmt.Errorf("the instance %q is on %s, not on %s", id, running.Node.Host(), from)
		case m.target(inst) != nil:
			return fmt.Errorf("the instance %q is still arriving on %s", id, from)
		}
	}
	return nil
}
