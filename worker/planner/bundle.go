package planner

import (
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// bundle joins those of one node's instances that must stay on one host: the members
// of an affinity group, and an instance with those that its same_host hint names.
func (s *search) bundle(natives []*instance) []*instance {
	bundleOf := map[*instance][]*instance{}
	for _, inst := range natives {
		for _, companion := range s.companions(inst, natives) {
			joined := slices.Concat(orAlone(bundleOf[inst], inst), orAlone(bundleOf[companion], companion))
			if !slices.Contains(bundleOf[inst], companion) {
				for _, member := range joined {
					bundleOf[member] = joined
				}
			}
		}
	}
	if len(bundleOf) == 0 {
		return natives
	}
	var bundled []*instance
	for _, inst := range natives {
		if members := bundleOf[inst]; members == nil {
			bundled = append(bundled, inst)
		} else if members[0] == inst {
			bundled = append(bundled, merge(members))
		}
	}
	return bundled
}

func orAlone(bundle []*instance, inst *instance) []*instance {
	if bundle == nil {
		return []*instance{inst}
	}
	return bundle
}

// companions lists the other natives that an instance must stay with. It gives the
// instance a cause to stay if that is because of its affinity group, and groups may not move.
func (s *search) companions(inst *instance, natives []*instance) (companions []*instance) {
	if inst.description == nil || inst.cause == stale {
		return nil
	}
	near := inst.description.SchedulerHints["same_host"]
	// A lone member is free to go, and one of a group that is split already may join the others.
	inst.withGroup = inst.policy() == messages.Affinity && slices.Equal(s.censusOf(inst.resident).Anchors(), []string{inst.origin.Host()})
	if !inst.withGroup && near == nil {
		return nil
	}
	if inst.withGroup {
		near = slices.Concat(near, inst.description.InstanceGroup.Members)
	}
	for _, other := range natives {
		sameGroup := inst.withGroup && inst.group() != "" && other.group() == inst.group()
		if other != inst && other.cause != stale && (sameGroup || names(near, other.id)) {
			companions = append(companions, other)
		}
	}
	group := strings.TrimSpace("the affinity group " + inst.group())
	switch {
	case !inst.withGroup || inst.cause != "":
	case !s.task.MoveGroups:
		inst.cause, inst.reason = Fixed, "is a member of "+group+", which can only move as a whole; give --move-groups"
	case int64(len(companions))+1 < s.censusOf(inst.resident).Members(inst.origin.HostState):
		inst.cause, inst.reason = Fixed, "is a member of "+group+", of which not all members on this host are described"
	}
	return companions
}

// names says whether a list of ids has an instance's.
func names(ids []string, id string) bool {
	return slices.ContainsFunc(ids, func(other string) bool { return messages.CanonicalID(other) == messages.CanonicalID(id) })
}

// merge makes one instance of several. A resident that must be near another comes after it, since its filter looks for that one.
func merge(members []*instance) *instance {
	merged := &instance{origin: members[0].origin, at: members[0].origin}
	left := slices.SortedFunc(slices.Values(members), func(a, b *instance) int { return strings.Compare(a.id, b.id) })
	leads := func(inst *instance) bool {
		return inst.description == nil || !slices.ContainsFunc(left, func(other *instance) bool {
			return other != inst && names(inst.description.SchedulerHints["same_host"], other.id)
		})
	}
	for len(left) > 0 {
		at := max(0, slices.IndexFunc(left, leads))
		merged.residents = append(merged.residents, left[at].resident)
		merged.originHeld = append(merged.originHeld, left[at].originHeld.of(0))
		merged.withGroup = merged.withGroup || left[at].withGroup
		left = slices.Delete(left, at, at+1)
	}
	merged.resident, merged.held = merged.residents[0], merged.originHeld
	return merged
}

// censusOf says where the members of a resident's server group are now.
func (s *search) censusOf(r *resident) *state.Census {
	draft := s.fleet.Draft([]string{r.id}, r.description.InstanceGroup)
	defer draft.Discard()
	return draft.Census()
}

// membersOf lists the running members of an instance's group, each once.
func (s *search) membersOf(inst *instance) (members []*instance) {
	ids := append([]string{inst.id}, inst.description.InstanceGroup.Members...)
	if inst.group() != "" {
		for _, row := range s.fleet.Instances(messages.InstancesQuery{Group: inst.group()}, messages.MaxCount) {
			ids = append(ids, row.InstanceUUID)
		}
	}
	seen := map[*instance]bool{}
	for _, id := range ids {
		if member := s.lookUp(id); member != nil && !seen[member] {
			seen[member] = true
			members = append(members, member)
		}
	}
	return members
}
