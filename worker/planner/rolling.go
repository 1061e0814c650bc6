package planner

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/novasched/novasched/worker/view"
)

// roller plans the waves of a rolling maintenance. It settles each wave's moves before it plans the next.
type roller struct {
	*search
	plan *Plan
	// order has seen the moves of all waves so far.
	order    *precedence
	doubtful []step
	// budget is what is left for hosts that cannot be emptied without ejecting.
	budget int
	// pending counts the hosts that have not had their turn.
	pending int
}

// batch is hosts that may share a wave, in the order in which they are tried.
type batch struct {
	hosts   []*host
	perWave int
}

func (s *search) roll() (*Plan, error) {
	r := &roller{search: s, order: newPrecedence(), plan: &Plan{Moves: []Move{}, Waves: []Wave{}, Nodes: []NodeChange{}, Before: s.measures()}}
	batches, err := r.batches()
	if err != nil {
		return nil, err
	}
	// A host that cannot be emptied in its turn gets a second one at the end, when the room is elsewhere.
	for i := range batches {
		batches[i].hosts = r.rollThrough(batches[i])
	}
	for _, b := range batches {
		if len(r.plan.Waves) > 0 {
			r.pending += len(b.hosts)
			b.hosts = r.rollThrough(b)
		}
		for _, h := range b.hosts {
			r.stage = [2]float64{}
			r.plan.Stuck = append(r.plan.Stuck, r.whyNotEmpty(h, "")...)
		}
	}
	r.summarize()
	return r.plan, nil
}

// batches divides the hosts that are to be emptied. All other hosts count as done, since no instance has to leave them again.
func (r *roller) batches() (batches []batch, err error) {
	domains := []domain{{nodes: r.chosen}}
	perWave := max(1, r.task.MaxHosts)
	var outside []*node
	if r.task.Each != "" {
		domains, outside, err = r.domainsBy(r.task.Each)
		perWave = cmp.Or(r.task.MaxHosts, math.MaxInt)
	}
	if err != nil {
		return nil, err
	}
	if len(outside) > 0 {
		r.plan.Warnings = append(r.plan.Warnings, noValueWarning(r.task.Each, outside)+", so each has a wave of its own")
	}
	r.giveUpWholeZones(domains, perWave)
	seen := map[*node]bool{}
	for _, d := range domains {
		batches = append(batches, batch{hosts: r.toEmpty(d.nodes, seen), perWave: perWave})
	}
	batches = append(batches, batch{hosts: r.toEmpty(outside, seen), perWave: 1})
	for _, n := range r.nodes {
		if !n.chosen {
			r.markDone(n)
		}
	}
	// Where an earlier run has stopped, the hosts that it had disabled come first.
	underWay := func(b batch) bool { return len(b.hosts) > 0 && b.hosts[0].nodes[0].Service().Disabled }
	slices.SortStableFunc(batches, func(a, b batch) int { return trueFirst(underWay(a), underWay(b)) })
	slices.Sort(r.plan.Hosts)
	return batches, nil
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// giveUpWholeZones lets instances leave a zone that is meant to be emptied in one wave, or that has only one host.
func (r *roller) giveUpWholeZones(domains []domain, perWave int) {
	if r.task.Each == "" {
		domains, _, _ = r.domainsBy("host") // only an aggregate key can be unknown
	}
	for _, d := range domains {
		nodes := slices.DeleteFunc(slices.Clone(d.nodes), func(n *node) bool { return !n.chosen || !n.up })
		inZone := map[string][]*node{}
		for _, n := range nodes {
			inZone[n.zones[0]] = append(inZone[n.zones[0]], n)
		}
		for zone, members := range inZone {
			if len(members) == r.zonesUp[zone] && len(r.byHost(members)) <= perWave {
				r.giveUp(members)
			}
		}
	}
}

// toEmpty returns those hosts of some nodes that are chosen, not done, not seen before and not blocked, in the best order.
func (r *roller) toEmpty(nodes []*node, seen map[*node]bool) (hosts []*host) {
	for _, nodes := range r.byHost(nodes) {
		if first := nodes[0]; !first.chosen || first.done || seen[first] || r.cancelled() {
			continue
		}
		seen[nodes[0]] = true
		h := r.survey(nodes)
		r.plan.Hosts = append(r.plan.Hosts, h.name())
		r.budget += effortFor(h.instances) - effortFor(0)
		for _, inst := range r.moversOn(nodes...) {
			for i := 0; !inst.origin.up && i < len(inst.residents); i++ {
				const reason = "is on a host that is down; bring the host back, or restart its instances with 'novasched plan failures'"
				h.blockers = append(h.blockers, inst.residents[i].stuck(inst.origin, WrongState, reason))
			}
		}
		if len(h.blockers) == 0 {
			hosts = append(hosts, h)
			continue
		}
		r.plan.Stuck = append(r.plan.Stuck, h.blockers...)
	}
	r.pending += len(hosts)
	return inTurn(hosts)
}

// inTurn puts the emptiest hosts first, since the instances of the first wave must move again. It takes
// from the zones in proportion, so that each soon has hosts that are done, and no wave has most of a zone.
func inTurn(hosts []*host) []*host {
	slices.SortStableFunc(hosts, func(a, b *host) int { return cmp.Or(a.instances-b.instances, cmp.Compare(a.load, b.load)) })
	size := map[string]float64{}
	for _, h := range hosts {
		size[h.nodes[0].zones[0]]++
	}
	before := map[string]float64{}
	turn := map[*host]float64{}
	for _, h := range hosts {
		zone := h.nodes[0].zones[0]
		turn[h] = (before[zone] + 0.5) / size[zone]
		before[zone]++
	}
	slices.SortStableFunc(hosts, func(a, b *host) int {
		return cmp.Or(trueFirst(a.nodes[0].Service().Disabled, b.nodes[0].Service().Disabled), cmp.Compare(turn[a], turn[b]))
	})
	return hosts
}

// mostPassedOver is how many hosts may turn out not to fit into a wave before it is closed.
const mostPassedOver = 8

// rollThrough plans the waves of one batch, and returns the hosts that it could not empty.
func (r *roller) rollThrough(b batch) (failed []*host) {
	for queue := b.hosts; len(queue) > 0 && !r.cancelled(); {
		r.stage = [2]float64{0, 1}
		r.report(len(r.plan.Hosts)-r.pending, len(r.plan.Hosts))
		var wave, passedOver []*host
		taken := 0
		for taken < len(queue) && len(wave) < b.perWave && len(passedOver) < mostPassedOver {
			h := queue[taken]
			taken++
			if r.tryToEmpty(h, false) {
				wave = append(wave, h)
			} else if len(wave) > 0 {
				passedOver = append(passedOver, h)
			} else if !r.failoverOpen && r.tryToEmpty(h, true) {
				wave = append(wave, h)
				break
			} else {
				failed = append(failed, h)
			}
		}
		failed = append(failed, r.finishWave(wave)...)
		r.pending -= taken - len(passedOver)
		queue = queue[taken-len(passedOver):]
		copy(queue, passedOver)
	}
	return failed
}

// tryToEmpty adds a host to the wave, or else changes nothing.
func (r *roller) tryToEmpty(h *host, bystanders bool) bool {
	allowed := min(effortFor(0)/8, max(0, effortFor(0)+r.budget)/16)
	r.effort = allowed
	r.quick, r.ejectsNatives = true, bystanders
	emptied := r.empty(h, r.target, patienceFor(r.away+h.instances)) != nil
	r.budget -= allowed - r.effort
	return emptied
}

// target is the node that the weighers prefer of those that are done. Of the others it takes the fullest,
// whose turn comes last, so that the instance does not have to leave with the next wave.
func (r *roller) target(inst *instance) *node {
	effort := r.effort
	defer func() { r.effort = effort }() // only ejecting is on the budget
	n := r.preferred(inst)
	if n != nil && !n.done {
		return r.bestFit(inst)
	}
	return n
}

// finishWave arranges and settles the moves of a wave. It returns the hosts that dropped out of it.
func (r *roller) finishWave(wave []*host) (dropped []*host) {
	found := r.outcome()
	r.reopen(0)
	emptied := r.arrangeEmptied(found, wave)
	if len(emptied) > 0 {
		hosts := hostsWithout(nodesOfAll(emptied), nil)
		r.plan.Waves = append(r.plan.Waves, Wave{Hosts: hosts, Moves: r.describe(r.trail)})
		r.plan.Moves = r.appendMoves(r.plan.Moves, r.trail, r.order)
		r.plan.Emptied = append(r.plan.Emptied, hosts...)
	}
	for _, st := range r.trail {
		if st.instance.sizeOnly {
			r.doubtful = append(r.doubtful, st)
		}
	}
	r.settle()
	r.reopen(0)
	isEmpty := map[*host]bool{}
	for _, h := range emptied {
		isEmpty[h] = true
		for _, n := range h.nodes {
			r.markDone(n)
		}
	}
	return slices.DeleteFunc(wave, func(h *host) bool { return isEmpty[h] })
}

func (r *roller) summarize() {
	plan := r.plan
	slices.Sort(plan.Emptied)
	plan.Reached = len(plan.Emptied) == len(plan.Hosts)
	plan.After = r.measures()
	plan.Warnings = append(plan.Warnings, heldRoomWarning(r.chosen, roomMovesAway)...)
	plan.Warnings = append(plan.Warnings, r.doubts(r.doubtful)...)
	how := fmt.Sprintf("in %s, with %s.", view.Count(len(plan.Waves), "wave"), view.Count(len(plan.Moves), "move"))
	if plan.Reached {
		plan.Summary = fmt.Sprintf("%s can be emptied %s", view.Count(len(plan.Hosts), "host"), how)
		return
	}
	left := slices.DeleteFunc(slices.Clone(plan.Hosts), func(host string) bool {
		_, emptied := slices.BinarySearch(plan.Emptied, host)
		return emptied
	})
	plan.Summary = fmt.Sprintf("%d of %s can be emptied %s No wave empties %s.", len(plan.Emptied), view.Count(len(plan.Hosts), "host"), how, some(left))
	plan.Summary += stuckSummary(plan.Stuck)
}
