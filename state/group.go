package state

import (
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
)

// group is the pending and running instances that were placed under one uuid.
type group struct {
	uuid    string
	members map[*instance]struct{}
}

func (inst *instance) groupUUID() string {
	if inst.group == nil {
		return ""
	}
	return inst.group.uuid
}

func (m *HostStateMap) setGroup(inst *instance, uuid string) {
	if inst.groupUUID() == uuid {
		return
	}
	if g := inst.group; g != nil {
		if delete(g.members, inst); len(g.members) == 0 {
			delete(m.groups, g.uuid)
		}
	}
	if inst.group = m.groups[uuid]; uuid == "" {
		return
	}
	if inst.group == nil {
		inst.group = &group{uuid, map[*instance]struct{}{}}
		m.groups[uuid] = inst.group
	}
	inst.group.members[inst] = struct{}{}
}

// Census says where the members of a request's server group are, as its
// instances are placed one by one.
type Census struct {
	fleet   *HostStateMap
	group   *messages.InstanceGroup
	members map[*host]int64
	// anchors are the hosts that hold a member which this request is not moving.
	anchors map[*host]struct{}
}

func (m *HostStateMap) census(g *messages.InstanceGroup, placing []string) *Census {
	c := &Census{fleet: m, group: g, members: map[*host]int64{}, anchors: map[*host]struct{}{}}
	m.listMark++
	count := func(inst *instance, anchor bool) {
		if inst == nil || inst.listMark == m.listMark {
			return
		}
		inst.listMark = m.listMark
		for h := range inst.hosts() {
			c.members[h]++
			if anchor && g.Policy == messages.Affinity {
				c.anchors[h] = struct{}{}
			}
		}
	}
	for _, id := range placing {
		count(m.instances.get(id), false)
	}
	for _, id := range g.Members {
		count(m.instances.get(id), true)
	}
	if remembered := m.groups[g.UUID]; remembered != nil {
		for inst := range remembered.members {
			count(inst, true)
		}
	}
	return c
}

func (c *Census) add(inst *instance, h *HostState) {
	if !inst.runsOn(h.host) {
		c.members[h.host]++
	}
	if c.group.Policy == messages.Affinity {
		c.anchors[h.host] = struct{}{}
	}
}

// Policy is the group's policy.
func (c *Census) Policy() messages.Policy { return c.group.Policy }

// MaxPerHost is the group's max_server_per_host.
func (c *Census) MaxPerHost() int64 {
	if rules := c.group.Rules; rules != nil {
		return max(1, rules.MaxServerPerHost)
	}
	return 1
}

// Members counts the members on the node's host.
func (c *Census) Members(h *HostState) int64 { return c.members[h.host] }

// Hosts lists, in no order, the hosts that hold a member.
func (c *Census) Hosts() []string { return hostNames(c.members) }

// Anchors lists, by name, the hosts to which affinity binds the next instance.
// With none, any host will do.
func (c *Census) Anchors() []string {
	names := hostNames(c.anchors)
	slices.Sort(names)
	return names
}

func hostNames[V any](hosts map[*host]V) []string {
	names := make([]string, 0, len(hosts))
	for h := range maps.Keys(hosts) {
		names = append(names, h.name)
	}
	return names
}

// Allows says whether the policy lets an instance onto the node's host. The
// filters and the fold both judge by it.
func (c *Census) Allows(h *HostState, instance string) bool {
	switch c.group.Policy {
	case messages.AntiAffinity:
		return c.Members(h) < c.MaxPerHost() || h.HasInstance(instance)
	case messages.Affinity:
		_, anchored := c.anchors[h.host]
		return anchored || len(c.anchors) == 0
	default:
		return true
	}
}
