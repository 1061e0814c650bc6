package state

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
)

// The extra specs through which a flavor gives its server group's rule for failure domains.
const (
	SpreadBySpec     = "novasched:spread_by"
	MaxPerDomainSpec = "novasched:max_server_per_domain"
)

// group is the pending and running instances that were placed under one uuid.
type group struct {
	uuid    string
	members map[*instance]struct{}
	// counts is nil until a census finds the group large. From then on it follows the members.
	counts *counts
}

func (inst *instance) groupUUID() string {
	if inst.group == nil {
		return ""
	}
	return inst.group.uuid
}

// tally takes the instance out of its group's counts, or puts it back. Whatever
// changes where an instance is, or its group, stands between those two calls.
func (inst *instance) tally(sign int64) {
	if g := inst.group; g != nil && g.counts != nil {
		g.counts.tally(inst, sign)
	}
}

func (m *HostStateMap) setGroup(inst *instance, uuid string) {
	if inst.groupUUID() == uuid {
		return
	}
	m.notifyPlaces(inst)
	inst.tally(-1)
	if g := inst.group; g != nil {
		if delete(g.members, inst); len(g.members) == 0 {
			delete(m.groups, g.uuid)
		}
	}
	if inst.group = m.groups[uuid]; uuid == "" {
		return
	}
	if inst.group == nil {
		inst.group = &group{uuid: uuid, members: map[*instance]struct{}{}}
		m.groups[uuid] = inst.group
	}
	inst.group.members[inst] = struct{}{}
	inst.tally(+1)
}

// policyOfPeers serves a member that was placed in format 1, which kept no
// policy. It takes that of the first member, by id, whose description has one.
func (g *group) policyOfPeers() (found *messages.InstanceGroup) {
	first := ""
	for peer := range g.members {
		if found != nil && peer.id > first {
			continue
		}
		if d := peer.latestDescription().decode(); d != nil && d.InstanceGroup != nil {
			found, first = d.InstanceGroup, peer.id
		}
	}
	return found
}

// GroupFor returns the server group that a request is decided under, or nil:
// the one that it names, or else the one that its instances are in. The flavor
// may add a rule for failure domains. It serves only the engine.
func (m *HostStateMap) GroupFor(r *messages.Request) (*messages.InstanceGroup, error) {
	g := r.InstanceGroup
	if m.format < 2 {
		return g, nil
	}
	if g == nil {
		var err error
		if g, err = m.inheritedGroup(r.InstanceUUIDs); g == nil {
			return nil, err
		}
	}
	key := strings.TrimSpace(r.Flavor.ExtraSpecs[SpreadBySpec])
	spreads := g.Policy == messages.AntiAffinity || g.Policy == messages.SoftAntiAffinity
	if key == "" || !spreads || g.Rules != nil && g.Rules.SpreadBy != "" {
		return g, nil
	}
	amended, rules := *g, *cmp.Or(g.Rules, new(messages.GroupRules))
	amended.Rules, rules.SpreadBy = &rules, key
	if text, set := r.Flavor.ExtraSpecs[MaxPerDomainSpec]; set {
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		if err != nil || n < 1 {
			return nil, fmt.Errorf("flavor.extra_specs.%s: must be a whole number above 0, not %.64q", MaxPerDomainSpec, text)
		}
		rules.MaxServerPerDomain = n
	}
	return &amended, nil
}

var errMixedGroups = errors.New("instance_uuids: these instances are not all in one server group; send a request for each, or name the instance_group")

// inheritedGroup returns the group that all these instances are in, or nil if none of them is in one.
func (m *HostStateMap) inheritedGroup(ids []string) (*messages.InstanceGroup, error) {
	if m.format < 2 {
		return nil, nil
	}
	var first *instance
	var g *messages.InstanceGroup
	for i, id := range ids {
		inst := m.instances.get(id)
		if i > 0 && inst != nil && first != nil && inst.group == first.group && inst.latestDescription() == first.latestDescription() {
			continue
		}
		var own *messages.InstanceGroup
		if inst != nil {
			own = inst.groupOf()
		}
		switch {
		case i == 0:
			first, g = inst, own
		case own == nil && g == nil:
		case own == nil || g == nil || own.UUID != g.UUID || own.Policy != g.Policy:
			return nil, errMixedGroups
		default:
			g.Members = append(g.Members, own.Members...)
		}
	}
	if g != nil {
		slices.Sort(g.Members)
		g.Members = slices.Compact(g.Members)
	}
	return g, nil
}
