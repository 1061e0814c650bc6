package scheduler

import (
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// keepsDomainsApart says whether the fold will hold the claim to a limit of members in each failure domain.
func (a *attempt) keepsDomainsApart() bool {
	group := a.prepared.Spec.Group
	return group != nil && group.SpreadBy() != "" && slices.ContainsFunc(a.prepared.Steps, func(s rules.Step) bool { return a.prepared.KeepsApart(&s) })
}

// shortlist returns a single instance's candidates, the first of which is the first of the ranking.
//
// A member that another worker places closes a whole failure domain, and the best nodes are often all
// in one. So the best node of each other domain comes next, and only then the rest of the ranking. A
// shorter list is always the start of a longer one, since replay knows only how long the list was.
func (a *attempt) shortlist(ranking []rules.Ranked) []rules.Ranked {
	most := min(a.candidates, len(ranking))
	if most == 1 || !a.keepsDomainsApart() {
		return ranking[:most]
	}
	var list []rules.Ranked
	listed, domains := map[*state.HostState]bool{}, map[string]bool{}
	isNew := func(h *state.HostState) bool {
		domain, _ := a.prepared.Spec.Group.Domain(h)
		return a.prepared.Spend("spread_by", domainSteps) && !domains[domain]
	}
	for next := ranking[:1]; len(next) > 0; next = a.finder.Best(most, isNew) {
		for _, r := range next {
			if isNew(r.Node) {
				domain, _ := a.prepared.Spec.Group.Domain(r.Node)
				list = append(list, r)
				listed[r.Node] = true
				domains[domain] = true
			}
		}
		if len(list) >= most {
			break
		}
	}
	for _, r := range ranking {
		if !listed[r.Node] {
			list = append(list, r)
		}
	}
	return list[:most]
}

// rankDomainsOnce sets byDomain, before the first of several instances is consumed. Later on,
// the domains that the instances have filled are filtered out, though each may still move within its own.
func (a *attempt) rankDomainsOnce() {
	if a.byDomain != nil || !a.keepsDomainsApart() {
		return
	}
	group := a.prepared.Spec.Group
	places := a.maxAlternates + 1 + int(min(group.MaxPerDomain(), int64(len(a.job.Request.InstanceUUIDs))))
	podiums := map[string]*rules.Podium{}
	for _, h := range a.finder.Survivors() {
		domain, _ := group.Domain(h)
		if podiums[domain] == nil {
			podiums[domain] = new(rules.NewPodium(places))
		}
		if r := (rules.Ranked{Node: h, Weight: a.finder.Weight(h)}); podiums[domain].Admits(r) {
			podiums[domain].Add(r)
		}
	}
	a.byDomain = make(map[string][]rules.Ranked, len(podiums))
	for domain, podium := range podiums {
		a.byDomain[domain] = podium.List
	}
}

// addDomainFallbacks gives each instance the best other nodes of its own failure domain, as candidates and
// as its first alternates: moving there can never break the rule. The spares are the best node of each domain that is still open.
func (a *attempt) addDomainFallbacks(spares int) {
	group, taken := a.prepared.Spec.Group, map[string]bool{}
	for _, h := range a.chosen {
		taken[h.Host()] = true
	}
	for i, chosen := range a.chosen {
		domain, _ := group.Domain(chosen)
		placement, alternates := &a.placements[i], []messages.NodeName{}
		others := slices.DeleteFunc(slices.Clone(a.byDomain[domain]), func(r rules.Ranked) bool {
			return taken[r.Node.Host()] || !group.Allows(r.Node, placement.Instance)
		})
		others = others[:min(len(others), a.maxAlternates+1)]
		for _, r := range others {
			if r.Node.Report().Cell == chosen.Report().Cell {
				alternates = append(alternates, nameOf(r.Node))
			}
		}
		for _, shared := range placement.Alternates {
			if !slices.Contains(alternates, shared) {
				alternates = append(alternates, shared)
			}
		}
		alternates = slices.Clip(alternates[:min(len(alternates), a.maxAlternates)])
		placement.Candidates = append(placement.Candidates, candidatesOf(others)...)
		placement.Alternates, a.reply.Selections[i].Alternates = alternates, alternates
	}
	var open []rules.Ranked
	for _, ranking := range a.byDomain {
		at := slices.IndexFunc(ranking, func(r rules.Ranked) bool { return !taken[r.Node.Host()] })
		if at >= 0 && group.InDomain(ranking[at].Node) < group.MaxPerDomain() {
			open = append(open, ranking[at])
		}
	}
	slices.SortFunc(open, rules.CompareRanked)
	if len(open) > 0 {
		a.spares = candidatesOf(open[:min(len(open), spares)])
	}
}
