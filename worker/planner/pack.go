package planner

import (
	"cmp"
	"fmt"
	"slices"
)

func (s *search) pack() (*Plan, error) {
	maxMoves := s.task.MaxMoves
	k := &packer{search: s, maxMoves: maxMoves}
	hosts, stuck := k.survey()
	fewest := k.fewestHosts(hosts)
	emptied := k.emptyAll(hosts)
	if s.cancelled() {
		return nil, s.ctx.Err()
	}
	plan := &Plan{Goal: "pack", Reached: len(emptied) > 0, Stuck: append(k.whyNoMore(hosts, len(hosts)-len(emptied) <= fewest), stuck...)}
	var nodes []*node
	for _, h := range emptied {
		nodes = append(nodes, h.nodes...)
	}
	sortNodes(nodes)
	plan.Hosts = hostsWithout(nodes, nil)
	plan.Emptied = plan.Hosts
	plan.Summary = fmt.Sprintf("%d of %s in service can be switched off after %s.", len(emptied), plural(len(hosts), "host"), plural(len(s.trail), "move"))
	switch {
	case slices.ContainsFunc(stuck, func(entry Stuck) bool { return entry.Cause != Fixed }):
		// The bound takes such instances to stay, though they might well move once they are known.
	case len(hosts)-len(emptied) <= fewest:
		plan.Summary += " It is proven that no plan switches off more."
	default:
		plan.Summary += fmt.Sprintf(" By the instances' total size alone, at least %d must stay on.", fewest)
	}
	if len(stuck) > 0 {
		plan.Summary += " " + stuckSummary(stuck)
	}
	s.conclude(plan, nodes)
	return plan, nil
}

// packer empties one host after another. It may place an instance again and again on the way, but only its last place counts.
type packer struct {
	*search
	maxMoves, movesMade int
	// spare is the memory and the vCPUs that the open nodes have left together, beyond the headroom.
	spare [2]int64
}

// host is a host in service.
type host struct {
	nodes []*node
	// blocked says that an instance of it cannot move.
	blocked, emptied bool
	instances        int
	// capacity does not include the headroom. load is the instances' size together.
	capacity, used [2]int64
	load           float64
	// overhead is what it uses beyond its instances' sizes. That goes when it is switched off.
	overhead [2]int64
}

// survey lists the hosts in service, with those first that are easiest to empty, and what cannot move.
func (k *packer) survey() (hosts []*host, stuck []Stuck) {
	for i := 0; i < len(k.nodes) && !k.cancelled(); {
		h := &host{nodes: k.nodes[i : i+len(k.fleet.NodesOf(k.nodes[i].Host()))]}
		i += len(h.nodes)
		if !h.nodes[0].inService() {
			continue
		}
		movers, staying := k.occupants(h.nodes)
		h.blocked = len(staying) > 0
		h.instances = len(movers)
		stuck = append(stuck, staying...)
		for d := range k.spare {
			for _, n := range h.nodes {
				h.capacity[d] += n.capacity[d] - k.reserve(n, d)
				h.used[d] += k.used(n, d)
			}
			k.spare[d] += h.capacity[d] - h.used[d]
			if k.headroom == 0 {
				k.spare[d] += max(0, h.used[d]-h.capacity[d]) // one overbooked host takes no room from the others
			}
			if !h.blocked {
				h.overhead[d] = max(0, h.used[d]-takenBy(movers, d))
			}
		}
		for _, inst := range movers {
			h.load += inst.shape.size
		}
		hosts = append(hosts, h)
	}
	slices.SortStableFunc(hosts, func(a, b *host) int {
		if k.maxMoves != NoLimit && a.instances != b.instances {
			return a.instances - b.instances
		}
		return cmp.Or(cmp.Compare(a.load, b.load), cmp.Compare(a.capacity[memory], b.capacity[memory]))
	})
	return hosts, stuck
}

func takenBy(instances []*instance, d int) (amount int64) {
	for _, inst := range instances {
		amount += inst.shape.takes[d]
	}
	return amount
}

// fewestHosts is how many hosts any plan keeps: the blocked ones, and as many of the largest others as the instances' volume needs.
func (k *packer) fewestHosts(hosts []*host) (fewest int) {
	for d := range k.spare {
		var lacking int64
		var capacities []int64
		count := 0
		for _, h := range hosts {
			// A host that is overbooked already may stay so, unless there must be headroom.
			capacity := h.capacity[d] - h.overhead[d]
			if k.headroom == 0 {
				capacity = max(h.capacity[d], h.used[d]) - h.overhead[d]
			}
			lacking += h.used[d] - h.overhead[d]
			if h.blocked {
				lacking, count = lacking-capacity, count+1
			} else {
				capacities = append(capacities, capacity)
			}
		}
		slices.Sort(capacities)
		for i := len(capacities) - 1; i >= 0 && lacking > 0; i-- {
			lacking, count = lacking-capacities[i], count+1
		}
		fewest = max(fewest, count)
	}
	return fewest
}

// emptyAll returns the hosts that it emptied, and leaves their moves on the trail in an order that works.
func (k *packer) emptyAll(hosts []*host) (emptied []*host) {
	instances := 0
	for _, h := range hosts {
		instances += h.instances
	}
	budget := 4 * effortFor(instances)
	for i, h := range hosts {
		k.stage = [2]float64{0, 1}
		k.report(i, len(hosts))
		if k.cancelled() {
			return nil
		}
		// No host may use up more than a part of the budget.
		allowed := min(budget/8, effortFor(0))
		k.stage, k.effort = [2]float64{}, allowed
		h.emptied = k.empty(h)
		if h.emptied {
			emptied = append(emptied, h)
		}
		budget -= allowed - k.effort
	}
	// If an instance finds no turn, its host stays on, and then its other instances need not move.
	for moves := k.netMoves(); ; moves = k.netMoves() {
		left := k.sequence(moves)
		if len(left) == 0 {
			return emptied
		}
		emptied = slices.DeleteFunc(emptied, func(h *host) bool {
			h.emptied = !slices.ContainsFunc(left, func(inst *instance) bool { return slices.Contains(h.nodes, inst.origin) })
			if !h.emptied {
				k.sendAllHome(h)
			}
			return !h.emptied
		})
	}
}

func (k *packer) sendAllHome(h *host) {
	for _, n := range h.nodes {
		for _, inst := range n.natives {
			k.sendHome(inst)
		}
	}
}

// empty moves everything off a host and closes it, or else changes nothing.
func (k *packer) empty(h *host) bool {
	if h.blocked || h.instances > k.maxMoves-k.movesMade {
		return false
	}
	// Its instances stay in the fleet, so the remaining nodes lose all of its capacity.
	spare := k.spare
	for d := range spare {
		spare[d] += h.overhead[d] - h.capacity[d]
		if spare[d] < 0 && h.capacity[d] > 0 && (h.instances > 0 || k.headroom > 0) {
			return false
		}
	}
	mark, reopenAt := len(k.trail), k.close(h.nodes...)
	movers, _ := k.occupants(h.nodes)
	for _, inst := range k.placeTightly(movers) {
		if !k.insist(inst, patienceFor(k.movesMade+h.instances)) {
			k.rollBack(mark)
			k.reopen(reopenAt)
			for _, inst := range movers {
				inst.leaving = inst.at != inst.origin
			}
			return false
		}
	}
	k.spare, k.movesMade = spare, k.movesMade+h.instances
	return true
}

// whyNoMore explains the instances that keep the next host on. It has nothing to say if the limit on moves does, or if the total size does.
func (k *packer) whyNoMore(hosts []*host, proven bool) (stuck []Stuck) {
	at := slices.IndexFunc(hosts, func(h *host) bool { return !h.emptied && !h.blocked })
	if at < 0 || proven && k.movesMade > 0 || hosts[at].instances > k.maxMoves-len(k.trail) {
		return nil
	}
	defer k.rollBack(len(k.trail))
	defer k.reopen(k.close(hosts[at].nodes...))
	movers, _ := k.occupants(hosts[at].nodes)
	proofs := k.newProver(nil)
	for _, inst := range k.placeTightly(movers) {
		if proven {
			proofs.proofs[inst.shape] = proof{text: "the instances' total size needs all the hosts that stay on"}
		}
		stuck = append(stuck, k.explain(inst, proofs))
	}
	return stuck
}
