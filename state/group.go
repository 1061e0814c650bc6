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

// tally takes the instance out of its group's counts and the map's indexes, or puts it back. Whatever
// changes where an instance is, or its group, stands between those two calls.
func (inst *instance) tally(sign int64) {
	if g := inst.group; g != nil && g.counts != nil {
		g.counts.tally(inst, sign)
	}
	inst.index(sign)
}

func (m *HostStateMap) setGroup(inst *instance, uuid string) {
	if inst.groupUUID() == uuid {
		return
	}
	m.notifyPlaces(inst)
	inst.tally(-1)
	if g := inst.group; g != nil {
		delete(g.members, inst)
		if len(g.members) == 0 {
			delete(m.groups, g.uuid)
		}
	}
	inst.group = m.groups[uuid]
	if uuid != "" {
		if inst.group == nil {
			inst.group = &group{uuid: uuid, members: map[*instance]struct{}{}}
			m.groups[uuid] = inst.group
		}
		inst.group.members[inst] = struct{}{}
	}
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
// the one that it names, or else the one that its instances are in. If that has no rule
// for failure domains, the flavor may give one, or else the instance that moves.
func (m *HostStateMap) GroupFor(r *messages.Request) (*messages.InstanceGroup, error) {
	g := r.InstanceGroup
	if m.format < 2 {
		return g, nil
	}
	if g == nil {
		var err error
		g, err = m.inheritedGroup(r.InstanceUUIDs)
		if g == nil {
			return nil, err
		}
	}
	g, err := withFlavorRule(g, r.Flavor.ExtraSpecs)
	if err != nil || !lacksDomainRule(g) || g.UUID == "" || len(r.InstanceUUIDs) == 0 {
		return g, err
	}
	if inst := m.instances.get(r.InstanceUUIDs[0]); inst != nil && inst.groupUUID() == g.UUID {
		if had := inst.groupOf(); had != nil && had.Rules != nil && had.Rules.SpreadBy != "" {
			g = withDomainRule(g, had.Rules.SpreadBy, had.Rules.MaxServerPerDomain)
		}
	}
	return g, nil
}

func lacksDomainRule(g *messages.InstanceGroup) bool {
	return (g.Policy == messages.AntiAffinity || g.Policy == messages.SoftAntiAffinity) && (g.Rules == nil || g.Rules.SpreadBy == "")
}

// withDomainRule returns a copy of the group.
func withDomainRule(g *messages.InstanceGroup, key string, most int64) *messages.InstanceGroup {
	amended, rules := *g, *cmp.Or(g.Rules, new(messages.GroupRules))
	amended.Rules = &rules
	rules.SpreadBy = key
	rules.MaxServerPerDomain = most
	return &amended
}

// withFlavorRule returns the group itself if the flavor adds nothing. With an error, it returns as much of the rule as makes sense.
func withFlavorRule(g *messages.InstanceGroup, extraSpecs map[string]string) (*messages.InstanceGroup, error) {
	key := strings.TrimSpace(extraSpecs[SpreadBySpec])
	if key == "" || !lacksDomainRule(g) {
		return g, nil
	}
	text, set := extraSpecs[MaxPerDomainSpec]
	most, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	switch {
	case len(key) > messages.MaxNameBytes:
		return g, fmt.Errorf("flavor.extra_specs.%s: must be at most %d bytes long, not %d", SpreadBySpec, messages.MaxNameBytes, len(key))
	case set && (err != nil || most < 1 || most > messages.MaxCount):
		return withDomainRule(g, key, 0), fmt.Errorf("flavor.extra_specs.%s: must be a whole number above 0, not %.64q", MaxPerDomainSpec, text)
	}
	return withDomainRule(g, key, most), nil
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
