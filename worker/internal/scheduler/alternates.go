package scheduler

import (
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

func nameOf(h *state.HostState) messages.NodeName {
	return messages.NodeName{Host: h.Host(), Node: h.Node()}
}

// alternatesFrom finds a single instance's alternates. complete says that the
// ranking holds every survivor.
func (a *attempt) alternatesFrom(ranking []rules.Ranked, complete bool) []messages.NodeName {
	chosen := ranking[0].Node
	eligible := func(h *state.HostState) bool { return h != chosen && h.Report().Cell == chosen.Report().Cell }
	alternates := make([]messages.NodeName, 0, min(a.maxAlternates, len(ranking)))
	for _, r := range ranking {
		if len(alternates) < a.maxAlternates && eligible(r.Node) {
			alternates = append(alternates, nameOf(r.Node))
		}
	}
	if complete || len(alternates) == a.maxAlternates {
		return alternates
	}
	// All that were found rank above any that were not, so they come first again.
	further := a.tiers.best(a.finder, a.maxAlternates, eligible)
	for _, r := range further[min(len(alternates), len(further)):] {
		alternates = append(alternates, nameOf(r.Node))
	}
	return alternates
}

// leastSpares is how many spares a claim for a few instances carries. A larger one has one for each instance.
const leastSpares = 32

// addFallbacks filters and weighs once more, after several instances were consumed, to find their
// alternates and the claim's spares. Without spares, a large claim would be lost as soon as
// another worker filled any one of its nodes, and on a busy fleet it would never hold.
func (a *attempt) addFallbacks() {
	group := a.prepared.Spec.Group
	// Instances that must share a host have nowhere else to go.
	wantsSpares := !a.job.Request.DryRun && (group == nil || group.Policy() != messages.Affinity)
	anyLeft := (a.maxAlternates > 0 || wantsSpares) && a.finder.Filter(false)
	if anyLeft {
		a.finder.Weigh()
	}
	a.addSharedAlternates(anyLeft && a.maxAlternates > 0)
	most := max(leastSpares, len(a.chosen))
	switch {
	case a.byDomain != nil:
		a.addDomainFallbacks(most)
	case wantsSpares && anyLeft:
		a.spares = candidatesOf(a.tiers.best(a.finder, most, nil))
	}
}

// addSharedAlternates gives each instance the best nodes of its cell that no instance of the request took.
func (a *attempt) addSharedAlternates(anyLeft bool) {
	selected := make(map[*state.HostState]bool, len(a.chosen))
	for _, h := range a.chosen {
		selected[h] = true
	}
	// The last instance's filtering lets through the hosts that hold it, and their failure domains. Those may be full for the others.
	_, enforced := a.prepared.Conditions()
	group := a.prepared.Spec.Group
	apart := enforced && group != nil && group.Policy() == messages.AntiAffinity
	extra := 0
	for _, host := range a.fleet.HostsOf(a.prepared.Spec.Instance) {
		extra += len(a.fleet.NodesOf(host))
	}
	byCell := map[string][]rules.Ranked{}
	for i, chosen := range a.chosen {
		cell := chosen.Report().Cell
		if _, found := byCell[cell]; !found && anyLeft {
			byCell[cell] = a.tiers.best(a.finder, a.maxAlternates+extra, func(h *state.HostState) bool {
				return h.Report().Cell == cell && !selected[h] && (a.byDomain == nil || group.InDomain(h) < group.MaxPerDomain())
			})
		}
		alternates := []messages.NodeName{}
		for _, r := range byCell[cell] {
			if len(alternates) < a.maxAlternates && (!apart || group.Allows(r.Node, a.placements[i].Instance)) {
				alternates = append(alternates, nameOf(r.Node))
			}
		}
		a.placements[i].Alternates, a.reply.Selections[i].Alternates = slices.Clip(alternates), alternates
	}
}
