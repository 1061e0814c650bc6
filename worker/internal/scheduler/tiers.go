package scheduler

import (
	"maps"
	"slices"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

const (
	softAntiAffinityWeigher = "ServerGroupSoftAntiAffinityWeigher"
	// memberWeight is what each member in a node's failure domain takes off its weight, so that the weights show the order.
	memberWeight = 1000
	// lastTier is that of a node in no failure domain. One is weighed only if the group's filter does not run.
	lastTier = 1 << 20
	// fewDomains is the most failure domains that are searched one by one.
	fewDomains = 16
	// domainSteps is what the budget is charged for looking up a node's failure domain.
	domainSteps = 4
)

// tiers ranks for a soft-anti-affinity group with spread_by. A tier is the failure domains that have the
// same number of members. All nodes of a lower tier come first, and the weighers order the nodes within one.
//
// A nil tiers leaves the order to the weighers.
type tiers struct {
	prepared *rules.Prepared
	// seen holds one node of each domain that may have survivors. Unless it is complete, there may be more.
	seen     map[string]*state.HostState
	complete bool
}

func newTiers(p *rules.Prepared) *tiers {
	group := p.Spec.Group
	if group == nil || group.SpreadBy() == "" || group.Policy() != messages.SoftAntiAffinity || !weighs(p, softAntiAffinityWeigher) {
		return nil
	}
	return &tiers{prepared: p, seen: map[string]*state.HostState{}}
}

// weighs says whether a weigher is configured with a multiplier above 0.
func weighs(p *rules.Prepared, name string) bool {
	return slices.ContainsFunc(p.Weighers, func(w *rules.Weigher) bool { return w.Name == name && w.Configured > 0 })
}

func (t *tiers) of(h *state.HostState) int64 {
	t.prepared.Spend(softAntiAffinityWeigher, domainSteps)
	group := t.prepared.Spec.Group
	if members := group.InDomain(h); members > 0 {
		return members
	}
	if _, found := group.Domain(h); !found {
		return lastTier
	}
	return 0
}

// share is what a node's tier adds to its weight.
func (t *tiers) share(h *state.HostState) float64 { return float64(-memberWeight * t.of(h)) }

// best is the finder's Best, tier by tier.
func (t *tiers) best(f finder, k int, keep func(*state.HostState) bool) []rules.Ranked {
	if t == nil {
		return f.Best(k, keep)
	}
	var list []rules.Ranked
	for tier, more := t.after(-1); more && len(list) < k && !t.prepared.Exhausted(); tier, more = t.after(tier) {
		found := t.bestOf(f, tier, k-len(list), keep)
		for _, r := range found {
			list = append(list, rules.Ranked{Node: r.Node, Weight: r.Weight + t.share(r.Node)})
		}
		t.complete = t.complete || len(list) < k
		if len(found) == 0 && keep == nil {
			// Survivors never come back within a request, so these domains need no further search.
			maps.DeleteFunc(t.seen, func(_ string, h *state.HostState) bool { return t.of(h) == tier })
		}
	}
	return list
}

// bestOf ranks within one tier.
func (t *tiers) bestOf(f finder, tier int64, k int, keep func(*state.HostState) bool) []rules.Ranked {
	group := t.prepared.Spec.Group
	if !t.complete || keep != nil || len(t.seen) > fewDomains || len(t.prepared.Spec.InstanceUUIDs) <= fewDomains {
		return f.Best(k, func(h *state.HostState) bool {
			if !t.complete {
				domain, _ := group.Domain(h)
				t.seen[domain] = h
			}
			return t.of(h) == tier && (keep == nil || keep(h))
		})
	}
	// Many instances go to a few large domains. A search of all nodes would wade through the other domains each time.
	var found []rules.Ranked
	for _, domain := range slices.Sorted(maps.Keys(t.seen)) {
		if t.of(t.seen[domain]) == tier {
			found = append(found, f.BestAmong(&rules.Step{Name: softAntiAffinityWeigher, ID: domainStep, Check: filters.Check{
				Reads: filters.ReadsKind,
				Key:   group.SpreadBy() + "\x00" + domain,
				Passes: func(h *state.HostState) bool {
					own, _ := group.Domain(h)
					return own == domain
				},
			}}, k)...)
		}
	}
	slices.SortFunc(found, rules.CompareRanked)
	return found[:min(k, len(found))]
}

// after returns the next tier that may have survivors.
func (t *tiers) after(tier int64) (next int64, found bool) {
	if !t.complete {
		return tier + 1, true
	}
	for _, h := range t.seen {
		if other := t.of(h); other > tier && (!found || other < next) {
			next, found = other, true
		}
	}
	return next, found
}

// leading counts the nodes of a ranking that are in the same tier as its first.
func (t *tiers) leading(ranking []rules.Ranked) int {
	if t != nil {
		if at := slices.IndexFunc(ranking, func(r rules.Ranked) bool { return t.of(r.Node) != t.of(ranking[0].Node) }); at >= 0 {
			return at
		}
	}
	return len(ranking)
}
