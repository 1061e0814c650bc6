package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/novasched/novasched/worker/view"
)

// swap is an exchange of two instances' places, and how much it would lower the imbalance.
type swap struct {
	x, y *instance
	gain float64
}

const (
	// mostSwaps is how many of the best exchanges are put to the filters.
	mostSwaps = 64
	// swapWorth is how many times the least gain of a single move an exchange must bring.
	swapWorth = 100
)

// exchangeAll goes on where no single move helps. An exchange may make single moves worth while again.
func (b *balancer) exchangeAll() {
	start := len(b.trail)
	for !b.cancelled() && (b.exchange(narrowest) || b.exchange(4*narrowest)) {
		for b.improve() {
			b.report(b.away, b.task.MaxMoves)
		}
	}
	if len(b.trail) == start || b.detours == 0 {
		return
	}
	// An instance that has moved twice may be able to go straight to its last place.
	found := slices.Clone(b.trail)
	if len(b.replay(b.netMoves())) > 0 {
		b.rollBack(0)
		b.redo(found)
	}
}

// exchange makes the best exchange between so many of the fullest and the emptiest nodes, if any helps.
func (b *balancer) exchange(width int) bool {
	if b.movesLeft() < 2 {
		return false
	}
	for _, option := range b.swaps(width) {
		p, q := option.x.at, option.y.at
		if b.trySwap(option.x, option.y, false) || b.trySwap(option.y, option.x, false) ||
			b.trySwap(option.x, option.y, true) || b.trySwap(option.y, option.x, true) {
			b.rerank(p)
			b.rerank(q)
			return true
		}
	}
	return false
}

// swaps lists the exchanges that help most and that the numbers allow, the best first.
func (b *balancer) swaps(width int) (best []swap) {
	trim := func() {
		slices.SortStableFunc(best, func(x, y swap) int { return cmp.Compare(y.gain, x.gain) })
		best = best[:min(len(best), mostSwaps)]
	}
	var partners []*instance
	for _, q := range b.emptiest(width) {
		partners = append(partners, b.unlikeMovers(q)...)
	}
	now := b.imbalance(b.spreads)
	for _, p := range b.fullest(width) {
		for _, x := range b.unlikeMovers(p) {
			for _, y := range partners {
				if y.at == p || !fitsInstead(x, y) || !fitsInstead(y, x) {
					continue
				}
				difference := shape{takes: y.shape.takes}
				difference.takes.add(&x.shape.takes, -1)
				gain := now - b.imbalance(b.shifted(b.shifted(b.spreads, p, &difference, +1), y.at, &difference, -1))
				if gain > swapWorth*b.leastGain() {
					best = append(best, swap{x: x, y: y, gain: gain - b.drawback(x, y.at) - b.drawback(y, p)})
				}
			}
			if len(best) > 16*mostSwaps {
				trim()
			}
		}
	}
	trim()
	return best
}

// emptiest lists so many nodes from the start of each ranking, and fullest so many from its end.
func (b *balancer) emptiest(width int) (nodes []*node) {
	for _, ranking := range b.rankings {
		nodes = append(nodes, ranking[:min(width, len(ranking))]...)
	}
	sortNodes(nodes)
	return slices.Compact(nodes)
}

func (b *balancer) fullest(width int) (nodes []*node) {
	for _, ranking := range b.rankings {
		nodes = append(nodes, ranking[max(0, len(ranking)-width):]...)
	}
	sortNodes(nodes)
	return slices.Compact(nodes)
}

// unlikeMovers lists the instances of a node that could be exchanged, with only one of those that are alike.
func (b *balancer) unlikeMovers(n *node) []*instance {
	seen := map[*shape]bool{}
	return slices.DeleteFunc(b.moversOn(n), func(inst *instance) bool {
		// Its shape says where it can go from its origin's platform, and not from another.
		if inst.waiting || inst.origin.platform != n.platform {
			return true
		}
		alike := inst.policy() == "" && b.typical(inst)
		repeated := alike && seen[inst.shape]
		seen[inst.shape] = seen[inst.shape] || alike
		return repeated
	})
}

// fitsInstead says whether, by the numbers, one instance could have the place of another.
func fitsInstead(inst, other *instance) bool {
	room := other.at.free
	room.add(&other.shape.takes, 1)
	return inst.shape.class.members.Has(other.at.index) && room.covers(&inst.shape.needs)
}

// trySwap moves first to the node of second, and then second to the node of first. With a detour, first
// waits on a third node until second has left. If a move is refused or is one too many, it moves nothing.
func (b *balancer) trySwap(first, second *instance, detour bool) bool {
	p, q := first.at, second.at
	steps := []step{{instance: first, to: q}, {instance: second, to: p}}
	if detour {
		var third []*node
		b.judge(first, func(accepts func(*node) bool) {
			third = b.find(first.shape.class, &first.shape.needs, roomiest, 1, func(n *node) bool {
				return n != p && n != q && n.platform == p.platform && accepts(n)
			})
		})
		if third == nil {
			return false
		}
		steps = []step{{instance: first, to: third[0]}, steps[1], steps[0]}
	}
	mark, detours := len(b.trail), b.detours
	for _, st := range steps {
		if st.instance.moveCount() > b.movesLeft() || !b.accepts(st.instance, st.to) {
			b.rollBack(mark)
			b.detours = detours
			return false
		}
		if st.instance.at != st.instance.origin {
			b.detours += st.instance.moveCount()
		}
		b.move(st.instance, st.to)
	}
	return true
}

// whyStuck says why no move was found, in sentences that each begin with a space.
func (b *balancer) whyStuck() string {
	now := b.imbalance(b.spreads)
	sources := b.sources(narrowest)
	switch {
	case now == 0:
		return ""
	case len(sources) == 0:
		return " No instance may move."
	}
	best := candidate{gain: b.leastGain()}
	for _, from := range sources {
		for _, inst := range b.unlikeMovers(from) {
			for _, to := range b.emptiest(narrowest) {
				gain := now - b.imbalance(b.shifted(b.shifted(b.spreads, from, inst.shape, -1), to, inst.shape, +1))
				if gain > best.gain && to != from {
					best = candidate{instance: inst, to: to, gain: gain}
				}
			}
		}
	}
	if best.instance == nil {
		return " The instances that may move are too large to even it further, and no exchange that helps can be made."
	}
	why := "it would take more moves than are allowed"
	if found := b.objections(best.instance, best.to); len(found) > 0 {
		why = found[0].filter + ": " + found[0].why
	}
	if best.to.kept != [2]int64{} {
		why += ", with the room that is kept for instances of hosts that are down"
	}
	name := cmp.Or(best.instance.name, best.instance.id)
	return fmt.Sprintf("%s It would help to move %s to %s, but that is refused (%s)%s.", b.whyNoRoom(), name, best.to.label(), why, b.advice(best.instance.shape))
}

// whyNoRoom is empty unless every node is at its limit of memory or of vCPUs.
func (b *balancer) whyNoRoom() string {
	nodes := b.rankings[0]
	if slices.ContainsFunc(nodes, func(n *node) bool { return n.free[memory] > 0 && (n.free[vcpus] > 0 || n.capacity[vcpus] == 0) }) {
		return ""
	}
	return fmt.Sprintf(" No node has room: each of the %s is at or over its allocation ratio.", view.Count(len(nodes), "node"))
}
