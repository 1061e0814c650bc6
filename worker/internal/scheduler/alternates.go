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
	further := a.finder.Best(a.maxAlternates, eligible)
	for _, r := range further[len(alternates):] {
		alternates = append(alternates, nameOf(r.Node))
	}
	return alternates
}

// addSharedAlternates filters and weighs once more, after several instances were consumed.
func (a *attempt) addSharedAlternates() {
	anyLeft := a.maxAlternates > 0 && a.finder.Filter(false)
	if anyLeft {
		a.finder.Weigh()
	}
	selected := make(map[*state.HostState]bool, len(a.chosen))
	for _, h := range a.chosen {
		selected[h] = true
	}
	// The last instance's filtering lets through hosts that hold it. Those may be full for the others.
	_, enforced := a.plan.Conditions()
	group := a.plan.Spec.Group
	full := func(h *state.HostState) bool {
		return enforced && group != nil && group.Policy() == messages.AntiAffinity && group.Members(h) >= group.MaxPerHost()
	}
	spare := 0
	for _, host := range a.fleet.HostsOf(a.plan.Spec.Instance) {
		spare += len(a.fleet.NodesOf(host))
	}
	byCell := map[string][]rules.Ranked{}
	for i, chosen := range a.chosen {
		cell := chosen.Report().Cell
		if _, found := byCell[cell]; !found && anyLeft {
			byCell[cell] = a.finder.Best(a.maxAlternates+spare, func(h *state.HostState) bool { return h.Report().Cell == cell && !selected[h] })
		}
		alternates := []messages.NodeName{}
		for _, r := range byCell[cell] {
			if len(alternates) < a.maxAlternates && (!full(r.Node) || r.Node.HasInstance(a.placements[i].Instance)) {
				alternates = append(alternates, nameOf(r.Node))
			}
		}
		a.placements[i].Alternates, a.reply.Selections[i].Alternates = slices.Clip(alternates), alternates
	}
}
