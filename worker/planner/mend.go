package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/violation"
	"github.com/novasched/novasched/worker/view"
)

func (s *search) finder() violation.Finder {
	return violation.Finder{Fleet: s.fleet, Scheduler: s.scheduler}
}

// brokenGroups warns of the server groups that are broken already on the chosen nodes. Nothing may have been moved.
func (s *search) brokenGroups() []string {
	var first *messages.Violation
	groups := map[string]bool{}
	for _, n := range s.chosen {
		instances := s.readInstances(n)
		for i := range instances {
			if v := s.finder().OfGroup(&instances[i]); v != nil {
				first, groups[v.Group] = cmp.Or(first, v), true
			}
		}
	}
	if first == nil {
		return nil
	}
	return []string{fmt.Sprintf("%s %s; 'novasched plan mend' finds the moves for %s",
		cmp.Or(first.Name, first.InstanceUUID), first.Reason, view.Count(len(groups), "broken group"))}
}

// mend moves the instances that are misplaced, and of a broken group only as many as it must.
func (s *search) mend() (*Plan, error) {
	plan := new(Plan)
	var culprits []*instance
	for i, n := range s.chosen {
		s.stage = [2]float64{0, 0.5}
		s.report(i, len(s.chosen))
		if s.cancelled() {
			return plan, nil
		}
		found := s.finder().On(n.HostState)
		plan.Violations = append(plan.Violations, found...)
		for _, v := range found {
			if inst := s.lookUp(v.InstanceUUID); !slices.Contains(culprits[max(0, len(culprits)-len(found)):], inst) {
				culprits = append(culprits, inst)
			}
		}
	}
	s.stage = [2]float64{}
	s.mendAll(culprits)
	for _, inst := range culprits {
		plan.Stuck = append(plan.Stuck, s.whyNotMended(inst)...)
	}
	plan.Reached = len(plan.Stuck) == 0
	misplaced := view.Count(len(plan.Violations), "misplaced instance")
	switch {
	case len(plan.Violations) == 0:
		plan.Summary = "No server group is broken, and no instance is on a host that its filters rule out."
	case plan.Reached:
		plan.Summary = fmt.Sprintf("With %s, none is left of %s.", view.Count(s.away, "move"), misplaced)
	default:
		plan.Summary = fmt.Sprintf("With %s, %d stay of %s.", view.Count(s.away, "move"), len(plan.Stuck), misplaced)
	}
	plan.Summary += waySummary(s.trail) + stuckSummary(plan.Stuck)
	s.conclude(plan, nil)
	return plan, nil
}

// violationOf returns the first violation of an instance where the search has put it, or nil.
func (s *search) violationOf(inst *instance) *messages.Violation {
	for _, r := range inst.residents {
		if running, found := s.fleet.Running(r.id); found {
			if v := s.finder().Of(&running); v != nil {
				return v
			}
		}
	}
	return nil
}

// mayMend says whether an instance can be moved for the sake of mending. That never restarts one.
func (s *search) mayMend(inst *instance) bool { return inst.origin.up && s.movable(inst) }

// mendAll tries every culprit with a single move before it lets any have others make way.
func (s *search) mendAll(culprits []*instance) {
	culprits, _ = divide(culprits, s.mayMend)
	// An instance that must go in any case may mend its group on the way, and so may one that shares a host.
	urgency := map[*instance]int{}
	for _, inst := range culprits {
		if s.violationOf(inst).Filter != "" {
			urgency[inst] = 2
		} else if census := s.censusOf(inst.resident); inst.policy() == messages.AntiAffinity && census.Members(inst.at.HostState) > census.MaxPerHost() {
			urgency[inst] = 1
		}
	}
	slices.SortFunc(culprits, func(a, b *instance) int { return cmp.Or(urgency[b]-urgency[a], harder(b, a)) })
	s.effort = effortFor(len(culprits))
	for _, insisting := range []bool{false, true} {
		gathered := map[string]bool{}
		for _, inst := range culprits {
			v := s.violationOf(inst)
			switch {
			case v == nil || inst.at != inst.origin || s.cancelled():
			case inst.policy() != messages.Affinity || inst.withGroup:
				s.cure(inst, s.leavesDomain(inst), insisting)
			case !gathered[cmp.Or(inst.group(), inst.id)]:
				gathered[cmp.Or(inst.group(), inst.id)] = true
				s.gather(inst, insisting)
			}
		}
	}
	s.arrange(s.outcome())
}

// leavesDomain returns the test of a target for an instance whose failure domain has too many of its group, or else nil.
// The filter would let it stay in the domain, since that adds no member there.
func (s *search) leavesDomain(inst *instance) func(*node) bool {
	if inst.policy() != messages.AntiAffinity {
		return nil
	}
	census := s.censusOf(inst.resident)
	if census.SpreadBy() == "" || census.InDomain(inst.origin.HostState) <= census.MaxPerDomain() {
		return nil
	}
	return func(n *node) bool { return !sameDomain(census, inst.origin, n) }
}

// cure moves an instance to a node that is allowed. If it insists, others may make way.
func (s *search) cure(inst *instance, allowed func(*node) bool, insisting bool) bool {
	inst.allowed, inst.leaving = allowed, true
	if !insisting {
		effort := s.effort
		if n := s.preferred(inst); n != nil {
			s.move(inst, n)
		}
		s.effort = effort
	} else if len(s.insistOnAll([]*instance{inst}, 1)) > 0 {
		s.makeWayForAll([]*instance{inst})
	}
	inst.leaving = inst.at != inst.origin
	return inst.leaving
}

// gather brings the members of an affinity group to one of their hosts. That with the most of them needs the fewest moves.
func (s *search) gather(inst *instance, insisting bool) {
	members := s.membersOf(inst)
	count := map[string]int{}
	for _, member := range members {
		count[member.at.Host()] += len(member.residents)
	}
	hosts := slices.SortedFunc(maps.Keys(count), func(a, b string) int { return cmp.Or(count[b]-count[a], cmp.Compare(a, b)) })
	for _, host := range hosts {
		mark := len(s.trail)
		onHost := func(n *node) bool { return n.Host() == host }
		left := slices.ContainsFunc(members, func(member *instance) bool {
			if onHost(member.at) {
				return false
			}
			return !s.mayMend(member) || !s.cure(member, onHost, insisting)
		})
		// A member that a filter rules out on its own host would stay misplaced, and one may have made way for another.
		if !left && !slices.ContainsFunc(members, func(member *instance) bool { return s.violationOf(member) != nil }) {
			return
		}
		s.rollBack(mark)
		for _, member := range members {
			member.allowed, member.leaving = nil, false
		}
	}
}

// whyNotMended is empty if the instance is no longer misplaced.
func (s *search) whyNotMended(inst *instance) []Stuck {
	switch v := s.violationOf(inst); {
	case v == nil:
		return nil
	case !s.movable(inst):
		return inst.whyFixed()
	case !inst.origin.up:
		return []Stuck{inst.stuck(inst.origin, WrongState, "is on a host that is down; restart it with 'novasched plan failures'")}
	case inst.policy() == messages.Affinity && !inst.withGroup:
		entry := inst.stuck(inst.origin, NoFit, "is in an affinity group whose members do not all fit on any one of their hosts")
		entry.verdict("")
		return []Stuck{entry}
	case !s.qualifiesElsewhere(inst):
		return s.explain(inst, "no move changes that")
	default:
		return s.explain(inst, "")
	}
}
