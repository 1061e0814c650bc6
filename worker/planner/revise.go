package planner

import (
	"slices"

	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// revisions is how often each move is taken back and chosen again.
const revisions = 3

// revise chooses each move again, now that all others are known. An early move is
// the steepest for the fleet as it was, and often overshoots for the fleet as it ends up.
func (b *balancer) revise() {
	first := slices.Clone(b.trail)
	reached := b.measures().Imbalance
	for pass := range revisions {
		b.stage = [2]float64{float64(pass+1) / (1 + revisions), float64(pass+2) / (1 + revisions)}
		moves := slices.DeleteFunc(b.netMoves(), func(m step) bool { return m.instance.moveCount() != 1 })
		for i := 0; i < len(moves) && !b.cancelled(); i++ {
			for _, other := range moves[i+1 : min(len(moves), i+1+tradeWindow)] {
				b.trade(moves[i].instance, other.instance)
			}
		}
		for i := 0; i < len(moves) && !b.cancelled(); i++ {
			b.report(i, len(moves))
			b.reconsider(moves[i].instance)
		}
	}
	// The revised moves may have no order that works. The first ones always have.
	b.replay(b.netMoves())
	if b.measures().Imbalance > reached {
		b.replay(first)
	}
}

// reconsider takes an instance's move back if its origin would still hold it, and makes the best move in its place.
func (b *balancer) reconsider(inst *instance) {
	to := inst.at
	held := inst.held
	fits := false
	// Its own CPUs and devices may have gone to others, which the filters would not see.
	if inst.shape.guests != nil && len(inst.origin.newcomers) > 0 {
		return
	}
	b.inspect(inst.resident, inst.origin, func(plan *rules.Prepared) { fits = passes(plan, inst.origin) })
	if !fits && len(inst.origin.newcomers) > 0 {
		return
	}
	with := b.imbalance(b.spreads)
	b.sendHome(inst)
	b.rerank(to)
	b.rerank(inst.origin)
	best := candidate{gain: max(b.leastGain(), b.imbalance(b.spreads)-with+1e-12)}
	b.steepest(&best, narrowest)
	if best.instance != nil {
		b.move(best.instance, best.to)
	} else if best.gain > b.leastGain() {
		b.put(inst, to, held)
		best.instance, best.to = inst, to
	} else {
		return // the later moves have made this one needless
	}
	b.rerank(best.instance.origin)
	b.rerank(best.to)
}

// tradeWindow is how many of the later moves each move may trade its destination with.
const tradeWindow = 256

// trade gives each of two moved instances the other's destination, if that helps and the filters agree.
func (b *balancer) trade(x, y *instance) {
	p, q := x.at, y.at
	if p == q || !x.shape.class.members.Has(q.index) || !y.shape.class.members.Has(p.index) {
		return
	}
	difference := shape{takes: y.shape.takes}
	difference.takes.add(&x.shape.takes, -1)
	if b.imbalance(b.spreads)-b.imbalance(b.shifted(b.shifted(b.spreads, p, &difference, +1), q, &difference, -1)) < 1e-9 {
		return
	}
	mark := len(b.trail)
	b.sendHome(x)
	b.sendHome(y)
	if b.accepts(x, q) {
		b.move(x, q)
		if b.accepts(y, p) {
			b.move(y, p)
			b.rerank(p)
			b.rerank(q)
			return
		}
	}
	b.rollBack(mark)
}
