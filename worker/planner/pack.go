package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/novasched/novasched/worker/view"
)

// pack empties as many hosts in service as it can.
func (s *search) pack() (*Plan, error) {
	plan := &Plan{Warnings: s.brokenGroups()}
	waiting := s.keepRoom(everyNode)
	plan.Warnings = append(plan.Warnings, waiting.warnings()...)
	plan.Warnings = append(plan.Warnings, heldRoomWarning(s.chosen, "which therefore stay on")...)
	s.confine()
	k := newPacker(s)
	emptied := k.exploreFor(k.run())
	proven := len(emptied) >= k.most
	plan.Stuck = k.whyNoMore(emptied, proven)
	emptied = k.spareFor(waiting.homeless, emptied)
	s.dropWaiting()

	nodes := nodesOfAll(emptied)
	plan.Reached = len(emptied) > 0
	plan.Hosts = hostsWithout(nodes, nil)
	plan.Emptied = plan.Hosts
	plan.Summary = fmt.Sprintf("%d of %s in service can be switched off after %s.", len(emptied), view.Count(len(k.hosts), "host"), view.Count(s.away, "move"))
	var blockers []Stuck
	for _, h := range k.hosts {
		blockers = append(blockers, h.blockers...)
	}
	switch {
	case slices.ContainsFunc(blockers, func(entry Stuck) bool { return entry.Cause != Fixed }):
		// The bound takes such instances to stay, though they might well move later.
	case len(emptied) >= k.most:
		plan.Summary += " It is proven that no plan switches off more."
	default:
		plan.Summary += fmt.Sprintf(" By the instances' total size alone, at least %d must stay on.", len(k.hosts)-k.most)
	}
	plan.Summary += stuckSummary(blockers)
	plan.Stuck = append(plan.Stuck, blockers...)
	s.conclude(plan, nodes)
	return plan, nil
}

// packer searches for the largest set of hosts that can be emptied. It empties one host after another, and
// backtracks while its budget lasts. It may place an instance again and again on the way, but only its last place counts.
type packer struct {
	*search
	hosts []*host
	*volumes
	// most is how many hosts can be switched off at best, by the instances' volume.
	most int

	// These belong to one round. emptied holds the hosts that are empty now.
	emptied []*host
	budget  int
	// backtracks says that the round has come to its first dead end.
	backtracks bool
	// record is the largest number of hosts so far. recordHosts and recordMoves are set if this round has reached it.
	record      int
	recordHosts []*host
	recordMoves outcome
}

func newPacker(s *search) *packer {
	k := &packer{search: s}
	for _, nodes := range s.byHost(s.chosen) {
		if nodes[0].inService() && !s.cancelled() {
			k.hosts = append(k.hosts, s.survey(nodes))
		}
	}
	k.volumes = s.newVolumes(k.hosts)
	k.most = k.mostToSwitchOff(k.hosts)
	return k
}

// packRound is one way to search: an order of the hosts, and whether the instances of those that stay may move too.
type packRound struct {
	order      func(a, b *host) int
	bystanders bool
}

// rounds come with those first that tend to need the fewest moves, since a later one wins only with more hosts.
func (k *packer) rounds() []packRound {
	byLoad := func(a, b *host) int { return cmp.Or(cmp.Compare(a.load, b.load), cmp.Compare(k.size[a], k.size[b])) }
	// Switching a host off costs the others all of its capacity, however little it holds. So more of the small ones can go.
	bySize := func(a, b *host) int { return cmp.Or(cmp.Compare(k.size[a], k.size[b]), cmp.Compare(a.load, b.load)) }
	// Small instances fit into the gaps that others leave.
	byLumpiness := func(a, b *host) int {
		return cmp.Or(cmp.Compare(k.size[a], k.size[b]), cmp.Compare(a.lumpiness, b.lumpiness))
	}
	rounds := []packRound{{order: byLoad}, {order: bySize}, {order: byLumpiness}, {order: byLumpiness, bystanders: true}, {order: byLoad, bystanders: true}}
	if k.task.MaxMoves != NoLimit {
		byCount := func(a, b *host) int { return cmp.Or(a.instances-b.instances, bySize(a, b)) }
		rounds = slices.Insert(rounds, 0, packRound{order: byCount})
	}
	return rounds
}

// run returns the hosts that it has emptied and closed, and leaves their moves on the trail in an order that works.
func (k *packer) run() (best []*host) {
	start := slices.Clone(k.trail)
	bestMoves := start
	candidates := slices.DeleteFunc(slices.Clone(k.hosts), func(h *host) bool { return h.staysOn() })
	instances := 0
	for _, h := range candidates {
		instances += h.instances
	}
	var previous []*host
	rounds := k.rounds()
	for i, round := range rounds {
		ordered := slices.SortedStableFunc(slices.Values(candidates), round.order)
		if len(best) >= k.most || !round.bystanders && slices.Equal(ordered, previous) {
			continue
		}
		previous = ordered
		k.stage = [2]float64{float64(i) / float64(len(rounds)), float64(i+1) / float64(len(rounds))}
		k.record, k.recordHosts = len(best), nil
		k.budget, k.backtracks = packEffort+packEffortEach*instances, false
		k.quick, k.ejectsNatives = true, round.bystanders
		k.dive(ordered)
		k.quick, k.ejectsNatives = false, false
		if k.recordHosts == nil {
			continue
		}
		reopenAt := len(k.closed)
		if emptied := k.arrangeEmptied(k.recordMoves, k.recordHosts); len(emptied) > len(best) {
			best, bestMoves = emptied, slices.Clone(k.trail)
		}
		k.reopen(reopenAt)
		k.rollBack(0)
		k.redo(start)
	}
	k.stage = [2]float64{}
	k.rollBack(0)
	k.redo(bestMoves)
	k.close(nodesOfAll(best)...)
	return best
}

// exploreFor tries every sequence of moves on a small fleet, for more hosts than those that are emptied. It returns those that are then.
func (k *packer) exploreFor(emptied []*host) []*host {
	// Only the search by rounds keeps the headroom of the remaining hosts together.
	if len(emptied) >= k.most || k.task.Headroom > 0 {
		return emptied
	}
	emptyNow := func() []*host {
		return slices.DeleteFunc(slices.Clone(k.hosts), func(h *host) bool { return h.staysOn() || len(k.moversOn(h.nodes...)) > 0 })
	}
	k.reopen(len(k.closed) - len(nodesOfAll(emptied)))
	if k.explore(func() float64 { return float64(len(emptyNow())) }, float64(k.most), k.task.MaxMoves, exploreEffort) {
		emptied = emptyNow()
	}
	k.close(nodesOfAll(emptied)...)
	return emptied
}

// The budget of a round, and what each instance adds to it.
const (
	packEffort     = 100_000
	packEffortEach = 100
)

// dive empties each of the candidates that it can, and goes on from there with those after it.
func (k *packer) dive(candidates []*host) {
	for i, h := range candidates {
		hopeless := len(k.emptied)+min(len(candidates)-i, k.mostMore()) <= k.record
		if hopeless || k.record >= k.most || k.backtracks && k.budget <= 0 || k.cancelled() {
			break
		}
		if !k.backtracks {
			k.report(len(k.hosts)-len(candidates)+i, len(k.hosts))
		}
		if undo := k.tryToEmpty(h); undo != nil {
			k.emptied = append(k.emptied, h)
			k.withdraw(h, -1)
			k.dive(candidates[i+1:])
			k.withdraw(h, +1)
			k.emptied = k.emptied[:len(k.emptied)-1]
			undo()
		}
	}
	k.backtracks = true
	if len(k.emptied) > k.record {
		k.record = len(k.emptied)
		k.recordHosts, k.recordMoves = slices.Clone(k.emptied), k.outcome()
	}
}

// tryToEmpty is empty within the limits of a packing.
func (k *packer) tryToEmpty(h *host) (undo func()) {
	k.budget--
	if !k.canSpare(h) || !k.ejectsNatives && h.instances > k.task.MaxMoves-k.away {
		return nil
	}
	// No host may use up more than a part of the budget.
	allowed := max(0, k.budget/16)
	k.effort = allowed
	undo = k.empty(h, k.bestFit, patienceFor(k.away+h.instances))
	k.budget -= allowed - k.effort
	if undo != nil && k.away > k.task.MaxMoves {
		undo()
		return nil
	}
	return undo
}

// spareFor keeps those of the emptied hosts on that could take an instance which has no room elsewhere. It returns the others.
func (k *packer) spareFor(homeless []*instance, emptied []*host) []*host {
	if len(homeless) == 0 {
		return emptied
	}
	defer k.rollBack(len(k.trail))
	needed := map[string]bool{}
	homeless = k.placeTightly(homeless)
	k.reopen(len(k.closed) - len(nodesOfAll(emptied)))
	for _, inst := range homeless {
		if n := k.bestFit(inst); n != nil {
			k.move(inst, n)
			needed[n.Host()] = true
		}
	}
	emptied = slices.DeleteFunc(emptied, func(h *host) bool { return needed[h.name()] })
	k.close(nodesOfAll(emptied)...)
	return emptied
}

// whyNoMore explains the instances that keep the next host on. It has nothing to say if the limit on moves does, or if the total size does.
func (k *packer) whyNoMore(emptied []*host, proven bool) []Stuck {
	var next *host
	for _, h := range k.hosts {
		if !h.staysOn() && k.open.Has(h.nodes[0].index) && (next == nil || h.load < next.load) {
			next = h
		}
	}
	switch {
	case next == nil || proven && len(emptied) > 0 || next.instances > k.task.MaxMoves-k.away:
		return nil
	case proven:
		return k.whyNotEmpty(next, "the instances' total size needs all the hosts that stay on")
	default:
		return k.whyNotEmpty(next, "")
	}
}
