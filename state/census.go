package state

import (
	"iter"
	"slices"

	"github.com/novasched/novasched/messages"
)

// largeGroup is the size from which keeping a group's counts is cheaper than counting for each request.
const largeGroup = 32

// counts says how many members are on each host and, if there is a key, in each of its failure domains.
type counts struct {
	hosts   map[*host]int64
	domains map[string]int64
	key     string
	// aggregateChanges is the map's at the time of counting. After another change the domains must be counted anew.
	aggregateChanges uint64
}

func newCounts(key string) counts {
	c := counts{hosts: map[*host]int64{}, key: key}
	if key != "" {
		c.domains = map[string]int64{}
	}
	return c
}

func (c *counts) tally(inst *instance, sign int64) {
	for h := range inst.hosts() {
		c.hosts[h] += sign
		if c.hosts[h] == 0 {
			delete(c.hosts, h)
		}
	}
	for _, domain := range inst.domains(c.key) {
		c.domains[domain] += sign
		if c.domains[domain] == 0 {
			delete(c.domains, domain)
		}
	}
}

// domains lists, once each, the values that the instance's hosts have for an aggregate key. The caller must not change the slice.
func (inst *instance) domains(key string) (all []string) {
	if key == "" {
		return nil
	}
	for h := range inst.hosts() {
		all = union(all, h.aggregates.valuesOf(key))
	}
	return all
}

// Census says where the members of a request's server group are, as its
// instances are placed one by one.
type Census struct {
	fleet *HostStateMap
	group *messages.InstanceGroup
	// kept holds a large group's own counts, and is empty for a small one. Where
	// own has an entry, that is the whole count, and kept is not read. So a census
	// costs only what the request lists and places.
	kept, own counts
	// anchors are the hosts that hold a member which this request is not moving.
	anchors map[*host]struct{}
	// moving is a member of an affinity group whose move is under way, or "".
	moving string
}

func (m *HostStateMap) census(g *messages.InstanceGroup, placing []string) *Census {
	c := &Census{fleet: m, group: g}
	c.own = newCounts(c.SpreadBy())
	remembered := m.groups[g.UUID]
	large := remembered != nil && len(remembered.members) >= largeGroup
	if large {
		c.kept = *m.countsOf(remembered, c.own.key)
	} else if remembered != nil {
		for inst := range remembered.members {
			c.count(inst)
		}
	}
	counted := map[*instance]bool{}
	for _, ids := range [...][]string{placing, g.Members} {
		for _, id := range ids {
			if inst := m.instances.get(id); inst != nil && (remembered == nil || inst.group != remembered) && !counted[inst] {
				counted[inst] = true
				c.count(inst)
			}
		}
	}
	var leftBehind []*host
	if m.format >= 3 {
		for inst := range m.leavers[g.UUID] {
			if !counted[inst] {
				leftBehind = append(leftBehind, c.countLeaver(inst)...)
			}
		}
	}
	if g.Policy == messages.Affinity {
		c.findAnchors(placing)
	}
	if len(c.anchors) > 1 && m.format >= 3 {
		if remembered != nil {
			for inst := range remembered.members {
				counted[inst] = true
			}
		}
		c.dropUnsureAnchors(counted, leftBehind, placing)
	}
	return c
}

func (m *HostStateMap) countsOf(g *group, key string) *counts {
	if g.counts == nil || key != "" && (g.counts.key != key || g.counts.aggregateChanges != m.aggregateChanges) {
		g.counts = new(newCounts(key))
		g.counts.aggregateChanges = m.aggregateChanges
		for inst := range g.members {
			g.counts.tally(inst, +1)
		}
	}
	return g.counts
}

func (c *Census) count(inst *instance) {
	for h := range inst.hosts() {
		c.own.hosts[h] = c.onHost(h) + 1
	}
	for _, domain := range inst.domains(c.own.key) {
		c.own.domains[domain] = c.inDomain(domain) + 1
	}
}

// countLeaver counts an instance on the hosts where it is a member again if its move to another group fails, and returns those.
func (c *Census) countLeaver(inst *instance) []*host {
	hosts := inst.formerHosts(c.group.UUID)
	var domains []string
	for _, h := range hosts {
		c.own.hosts[h] = c.onHost(h) + 1
		if c.own.key != "" {
			domains = union(domains, h.aggregates.valuesOf(c.own.key))
		}
	}
	for _, domain := range domains {
		c.own.domains[domain] = c.inDomain(domain) + 1
	}
	return hosts
}

// add counts an instance that is about to get a claim on the node.
func (c *Census) add(inst *instance, h *HostState) {
	if !inst.runsOn(h.host) {
		c.own.hosts[h.host] = c.onHost(h.host) + 1
	}
	if key := c.own.key; key != "" {
		present := inst.domains(key)
		for _, domain := range h.host.aggregates.valuesOf(key) {
			if !slices.Contains(present, domain) {
				c.own.domains[domain] = c.inDomain(domain) + 1
			}
		}
	}
	if c.group.Policy == messages.Affinity {
		c.anchors[h.host] = struct{}{}
	}
}

func (c *Census) onHost(h *host) int64 {
	if n, found := c.own.hosts[h]; found {
		return n
	}
	return c.kept.hosts[h]
}

func (c *Census) inDomain(domain string) int64 {
	if n, found := c.own.domains[domain]; found {
		return n
	}
	return c.kept.domains[domain]
}

// hosts yields, once each and in no order, the hosts that hold a member.
func (c *Census) hosts(yield func(*host) bool) {
	for h := range c.own.hosts {
		if !yield(h) {
			return
		}
	}
	for h := range c.kept.hosts {
		if _, found := c.own.hosts[h]; !found && !yield(h) {
			return
		}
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

// SpreadBy is the aggregate key whose values are the group's failure domains, or "" if it has none.
func (c *Census) SpreadBy() string {
	if rules := c.group.Rules; rules != nil {
		return rules.SpreadBy
	}
	return ""
}

// MaxPerDomain is the group's max_server_per_domain.
func (c *Census) MaxPerDomain() int64 {
	if rules := c.group.Rules; rules != nil {
		return max(1, rules.MaxServerPerDomain)
	}
	return 1
}

// Members counts the members on the node's host.
func (c *Census) Members(h *HostState) int64 { return c.onHost(h.host) }

// Domain is the node's failure domain. It has none if its host has no value for the key, or several.
func (c *Census) Domain(h *HostState) (string, bool) {
	if values := h.AggregateValuesOf(c.own.key); len(values) == 1 && values[0] != "" {
		return values[0], true
	}
	return "", false
}

// InDomain counts the members in the node's failure domain. A member on a host with several values counts in each.
func (c *Census) InDomain(h *HostState) int64 {
	if domain, found := c.Domain(h); found {
		return c.inDomain(domain)
	}
	return 0
}

// Hosts lists, in no order, the hosts that hold a member.
func (c *Census) Hosts() []string { return hostNames(c.hosts, len(c.own.hosts)+len(c.kept.hosts)) }

func hostNames(hosts iter.Seq[*host], most int) []string {
	names := make([]string, 0, most)
	for h := range hosts {
		names = append(names, h.name)
	}
	return names
}

// Allows says whether the policy lets an instance onto the node's host. The
// filters and the fold both judge by it. An instance may always stay on its
// host, and move within its failure domain, since neither adds a member there.
func (c *Census) Allows(h *HostState, instance string) bool {
	switch c.group.Policy {
	case messages.AntiAffinity:
		return (c.Members(h) < c.MaxPerHost() || h.HasInstance(instance)) && (c.own.key == "" || c.domainAllows(h, instance))
	case messages.SoftAntiAffinity:
		if c.own.key == "" {
			return true
		}
		_, found := c.Domain(h)
		return found
	case messages.Affinity:
		_, anchored := c.anchors[h.host]
		return anchored || len(c.anchors) == 0 && c.moving == ""
	default:
		return true
	}
}

func (c *Census) domainAllows(h *HostState, instance string) bool {
	domain, found := c.Domain(h)
	if !found || c.inDomain(domain) < c.MaxPerDomain() {
		return found
	}
	inst := c.fleet.instances.get(instance)
	return inst != nil && slices.Contains(inst.domains(c.own.key), domain)
}
