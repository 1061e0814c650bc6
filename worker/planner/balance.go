package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/view"
)

// balance makes moves that each lower the imbalance most of those that it compares, and then exchanges. It stops once neither helps.
func (s *search) balance() (*Plan, error) {
	plan := &Plan{Warnings: s.brokenGroups()}
	plan.Warnings = append(plan.Warnings, s.keepRoom(everyNode).warnings()...)
	s.confine()
	b := newBalancer(s)
	s.stage = [2]float64{0, 1 / float64(1+revisions)}
	for b.improve() {
		s.report(s.away, s.task.MaxMoves)
	}
	b.revise()
	b = newBalancer(s)
	b.exchangeAll()
	// Each move must bring a gain that is worth it.
	price := swapWorth * b.leastGain() / 2
	s.explore(func() float64 { return -s.measures().Imbalance - price*float64(s.away) }, 0, s.task.MaxMoves, exploreEffort/4)
	whyStuck := ""
	if s.away == 0 && s.task.MaxMoves > 0 {
		whyStuck = b.whyStuck()
	}
	s.dropWaiting()
	plan.Stuck = s.unknownInService()
	s.conclude(plan, nil)
	// Balancing has no end to fall short of, unless the instances that might help are not known.
	plan.Reached = len(plan.Moves) > 0 || len(plan.Stuck) == 0 || plan.Before.Imbalance == 0
	switch {
	case s.task.MaxMoves == 0:
		plan.Summary = fmt.Sprintf("The imbalance is %.4f, and no move was allowed.", plan.Before.Imbalance)
	case len(plan.Moves) == 0:
		plan.Summary = fmt.Sprintf("No move lowers the imbalance of %.4f.%s", plan.Before.Imbalance, whyStuck)
	default:
		plan.Summary = fmt.Sprintf("With %s, the imbalance falls from %.4f to %.4f.", view.Count(len(plan.Moves), "move"), plan.Before.Imbalance, plan.After.Imbalance)
	}
	plan.Summary += stuckSummary(plan.Stuck)
	return plan, nil
}

// balancer descends by the steepest move between the fullest and the emptiest nodes.
type balancer struct {
	*search
	// shares holds each node's use of memory and of vCPUs, and then their sum. There is a ranking by each, emptiest first.
	shares   [][3]float64
	rankings [3][]*node
	spreads  [2]spread
	// lastGain is what the last move brought.
	lastGain float64
	// detours counts the moves beyond the one that takes each instance from its origin to its last place.
	detours int
}

// movesLeft is how many more moves the plan may have.
func (b *balancer) movesLeft() int { return b.task.MaxMoves - b.away - b.detours }

func newBalancer(s *search) *balancer {
	b := &balancer{search: s, shares: make([][3]float64, len(s.nodes))}
	nodes := slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool { return !s.counts(n) })
	for _, n := range nodes {
		b.readShares(n)
		for d := range b.spreads {
			if n.capacity[d] > 0 {
				b.spreads[d].add(b.shares[n.index][d])
			}
		}
	}
	for r := range b.rankings {
		b.rankings[r] = slices.SortedFunc(slices.Values(nodes), b.emptier(r))
	}
	return b
}

func (b *balancer) readShares(n *node) {
	ram, cpu := share(b.used(n, memory), n.capacity[memory]), share(b.used(n, vcpus), n.capacity[vcpus])
	b.shares[n.index] = [3]float64{ram, cpu, ram + cpu}
}

func (b *balancer) emptier(ranking int) func(x, y *node) int {
	return func(x, y *node) int {
		return cmp.Or(cmp.Compare(b.shares[x.index][ranking], b.shares[y.index][ranking]), x.index-y.index)
	}
}

// rerank follows a change of a node's usage.
func (b *balancer) rerank(n *node) {
	before := b.shares[n.index]
	for r, ranking := range b.rankings {
		at, _ := slices.BinarySearchFunc(ranking, n, b.emptier(r))
		b.rankings[r] = slices.Delete(ranking, at, at+1)
	}
	b.readShares(n)
	for r, ranking := range b.rankings {
		at, _ := slices.BinarySearchFunc(ranking, n, b.emptier(r))
		b.rankings[r] = slices.Insert(ranking, at, n)
	}
	for d := range b.spreads {
		b.spreads[d] = b.spreads[d].shifted(before[d], b.shares[n.index][d])
	}
}

// candidate is a move and how much it would lower the imbalance.
type candidate struct {
	instance *instance
	to       *node
	gain     float64
}

// The balancer looks at so many nodes from each end of each ranking.
const (
	narrowest = 6
	widest    = 384
	// mostTargets bounds the destinations that are compared for one instance.
	mostTargets = 48
)

// leastGain is what a move must bring to be worth a migration.
func (b *balancer) leastGain() float64 {
	return max(1e-9, 1e-4*b.imbalance(b.spreads)/float64(max(1, len(b.rankings[0]))))
}

// improve makes one move, if any helps. It looks further into the rankings while
// the best move is much worse than the last, as it is when rules hold the extreme nodes back.
func (b *balancer) improve() bool {
	best := candidate{gain: b.leastGain()}
	for width := narrowest; width <= widest && b.movesLeft() > 0 && !b.cancelled(); width *= 4 {
		b.steepest(&best, width)
		if best.instance != nil && best.gain > 0.7*b.lastGain || width >= len(b.rankings[0]) {
			break
		}
	}
	if best.instance == nil {
		return false
	}
	b.move(best.instance, best.to)
	b.rerank(best.instance.origin)
	b.rerank(best.to)
	b.lastGain = best.gain
	return true
}

func (b *balancer) imbalance(spreads [2]spread) float64 {
	return spreads[memory].deviation() + spreads[vcpus].deviation()
}

// steepest replaces best by a better move that the filters accept, if there is one.
func (b *balancer) steepest(best *candidate, width int) {
	now, targets := b.imbalance(b.spreads), map[*shape][]*node{}
	for _, from := range b.sources(width) {
		for _, inst := range from.natives {
			if inst.at != from || !b.movable(inst) || len(inst.residents) > b.movesLeft() {
				continue
			}
			nodes, found := targets[inst.shape]
			if !found {
				nodes = b.targets(inst.shape, min(width, mostTargets))
				targets[inst.shape] = nodes
			}
			without := b.shifted(b.spreads, from, inst.shape, -1)
			for _, to := range nodes {
				gain := now - b.imbalance(b.shifted(without, to, inst.shape, +1))
				if gain <= best.gain || to == from {
					continue
				}
				gain -= b.drawback(inst, to)
				if gain > best.gain && b.accepts(inst, to) {
					*best = candidate{instance: inst, to: to, gain: gain}
				}
			}
		}
	}
}

// drawback is too small to outweigh a real gain. Of two equal moves it makes that one win which stops no instance and harms no soft group.
func (b *balancer) drawback(inst *instance, to *node) (price float64) {
	const unit = 1e-10
	if soft := b.softGroupOf(inst); soft != nil && soft.harm(to) > soft.harm(inst.at) {
		price += unit
	}
	if inst.state != messages.StateStopped && b.kindOf(inst.resident, inst.at, to) == Cold {
		price += 2 * unit
	}
	return price
}

// shifted returns the spreads as they would be if a node gained an instance, or lost one.
func (b *balancer) shifted(spreads [2]spread, n *node, sh *shape, sign int64) [2]spread {
	for d := range spreads {
		before := b.shares[n.index][d]
		spreads[d] = spreads[d].shifted(before, max(0, before+share(sign*sh.takes[d], n.capacity[d])))
	}
	return spreads
}

// sources lists the fullest nodes that have an instance which could move.
func (b *balancer) sources(width int) (nodes []*node) {
	for _, ranking := range b.rankings {
		found := 0
		for i := len(ranking) - 1; i >= 0 && found < width; i-- {
			n := ranking[i]
			if slices.ContainsFunc(b.nativesOf(n), func(inst *instance) bool { return inst.at == n && b.movable(inst) }) {
				nodes, found = append(nodes, n), found+1
			}
		}
	}
	sortNodes(nodes)
	return slices.Compact(nodes)
}

// targets lists the emptiest nodes that qualify for a shape and have room for it.
func (b *balancer) targets(sh *shape, width int) (nodes []*node) {
	for _, ranking := range b.rankings {
		found := 0
		for i := 0; i < len(ranking) && found < width; i++ {
			if n := ranking[i]; sh.class.members.Has(n.index) && n.free.covers(&sh.needs) {
				nodes, found = append(nodes, n), found+1
			}
		}
	}
	sortNodes(nodes)
	return slices.Compact(nodes)
}
