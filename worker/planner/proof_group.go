package planner

import (
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// ofGroup looks for a proof about an instance's anti-affinity group. The other instances must have been placed.
func (p *prover) ofGroup(inst *instance) string {
	if inst.policy() != messages.AntiAffinity || inst.group() == "" || len(inst.residents) > 1 {
		return ""
	}
	// Where no node qualifies at all, the group is not what stands in the way.
	if inst.shape.class.members.Shared(p.open) == 0 {
		return ""
	}
	key := groupShape{inst.group(), inst.shape}
	if p.groups[key] == "" {
		p.groups[key] = p.byGroup(inst)
	}
	if p.groups[key] == "" {
		p.groups[key] = p.byGroupAndRoom(inst, p.censusOf(inst.resident))
	}
	return p.groups[key]
}

// byGroup proves that an instance's group fills all places that the instance qualifies for, with members that cannot go elsewhere.
func (p *prover) byGroup(inst *instance) string {
	census := p.censusOf(inst.resident)
	allows := func(n *node) bool { return census.Allows(n.HostState, inst.id) }
	if !p.domainsFull(inst) && p.find(inst.shape.class, &vector{}, roomiest, 1, allows) != nil {
		return ""
	}
	for _, member := range p.membersOf(inst) {
		if member.leaving || p.bystanders && p.movable(member) {
			if member.group() != inst.group() || !p.staysInside(member.shape.class, inst.shape.class) {
				return ""
			}
		}
	}
	return "its server group has more members than those nodes have places for under its policy"
}

// byGroupAndRoom proves that an instance's group rules out every node which had room for it. That holds
// for every plan if no other member moves and no bystander does, since room can then only shrink.
func (p *prover) byGroupAndRoom(inst *instance, census *state.Census) string {
	if p.bystanders {
		return ""
	}
	sh := inst.shape
	roomy := false
	allowed := func(n *node) bool {
		roomy = true
		return census.Allows(n.HostState, inst.id)
	}
	for _, n := range p.hosting {
		if sh.class.members.Has(n.index) && p.open.Has(n.index) && n.hadRoomFor(sh) && allowed(n) {
			return ""
		}
	}
	if p.find(sh.class, &sh.needs, roomiest, 1, allowed) != nil || !roomy {
		return ""
	}
	if slices.ContainsFunc(p.membersOf(inst), func(member *instance) bool { return member != inst && member.leaving }) {
		return ""
	}
	return "its server group rules out every node that has room for it"
}

// hadRoomFor says whether a shape's needs were free before any instance arrived.
func (n *node) hadRoomFor(sh *shape) bool {
	room := n.free
	room.add(&n.brought, 1)
	return room.covers(&sh.needs)
}
