package rules

import (
	"encoding/binary"
	"slices"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// KeepsApart says whether a step enforces the anti-affinity policy of the request's group.
//
// Such a step only grows stricter as the request's instances are placed. The one exception is an
// instance that runs already, for which its own host and failure domain stay open.
func (p *Prepared) KeepsApart(s *Step) bool {
	return s.EnforcesGroup && s.Passes != nil && s.Reads == filters.ReadsAnything &&
		p.Spec.Group != nil && p.Spec.Group.Policy() == messages.AntiAffinity
}

// GroupKey is the same for two requests only if their censuses count the same members on every
// host, and HostIsOpen gives them the same answers. It must first be called before any instance is placed.
func (p *Prepared) GroupKey() string {
	if p.groupKey != "" {
		return p.groupKey
	}
	group := p.Spec.InstanceGroup
	key := binary.AppendVarint(make([]byte, 0, 128), p.Spec.Group.MaxPerHost())
	add := func(texts ...string) {
		key = binary.AppendUvarint(key, uint64(len(texts)))
		for _, text := range texts {
			key = append(binary.AppendUvarint(key, uint64(len(text))), text...)
		}
	}
	add(group.UUID, string(group.Policy))
	add(group.Members...)
	for _, id := range p.Spec.InstanceUUIDs {
		if hosts := p.Spec.Fleet.HostsOf(id); len(hosts) > 0 {
			add(id)
			add(hosts...)
			p.ownHosts = append(p.ownHosts, hosts...)
		}
	}
	slices.Sort(p.ownHosts)
	p.groupKey = string(key)
	return p.groupKey
}

// HostIsOpen is false only for a node that a step which KeepsApart refuses for every instance that is yet to be placed.
// GroupKey must have been called.
func (p *Prepared) HostIsOpen(h *state.HostState) bool {
	if p.Spec.Group.Members(h) < p.Spec.Group.MaxPerHost() {
		return true
	}
	_, own := slices.BinarySearch(p.ownHosts, h.Host())
	return own
}
