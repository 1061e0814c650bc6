package planner

import (
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// precedence works out which earlier moves each move must wait for. It errs on the side of
// waiting, so the moves are legal in every order that keeps to it, and also when they overlap.
type precedence struct {
	hosts map[string]*traffic
	// last holds, for each tie, the latest move that had it.
	last map[tie]int
}

// traffic lists the moves that have touched one host.
type traffic struct {
	// barrier is the latest arrival whose outcome depends on all that the host holds, or -1.
	barrier int
	// departures and arrivals are those since the barrier.
	departures, arrivals []int
}

// tie is something other than a host's room that makes the order of two moves matter.
type tie struct {
	instance, group, pool string
}

func newPrecedence() *precedence {
	return &precedence{hosts: map[string]*traffic{}, last: map[tie]int{}}
}

func (p *precedence) trafficOf(n *node) *traffic {
	if p.hosts[n.Host()] == nil {
		p.hosts[n.Host()] = &traffic{barrier: -1}
	}
	return p.hosts[n.Host()]
}

// add takes the next move, and returns the indexes of those that it must follow.
func (p *precedence) add(index int, r *resident, from, to *node) []int {
	source := p.trafficOf(from)
	target := p.trafficOf(to)
	// A move may need the room that earlier moves have made on its target.
	after := append([]int{source.barrier, target.barrier}, target.departures...)
	if r.own.orderMatters {
		after = append(after, target.arrivals...)
		*target = traffic{barrier: index}
	} else {
		target.arrivals = append(target.arrivals, index)
	}
	source.departures = append(source.departures, index)

	ties := r.ties()
	// A disk that comes into a storage pool may need the room of one that has left it, from whichever host.
	if left, entered := from.Report().StoragePool, to.Report().StoragePool; left != entered && r.own.wants(state.DiskGB) > 0 {
		for _, pool := range []string{left, entered} {
			if pool != "" {
				ties = append(ties, tie{pool: pool})
			}
		}
	}
	for _, t := range ties {
		if earlier, found := p.last[t]; found {
			after = append(after, earlier)
		}
		p.last[t] = index
	}
	slices.Sort(after)
	return slices.DeleteFunc(slices.Compact(after), func(earlier int) bool { return earlier < 0 || earlier == index })
}

// ties names the instance itself, those that it must be near, and its server group if that
// looks beyond the target host. Plain anti-affinity needs no tie, since an arrival waits for the host's departures.
func (r *resident) ties() []tie {
	ties := []tie{{instance: messages.CanonicalID(r.id)}}
	for _, id := range r.description.SchedulerHints["same_host"] {
		ties = append(ties, tie{instance: messages.CanonicalID(id)})
	}
	g := r.description.InstanceGroup
	if g != nil && (g.Policy == messages.Affinity || g.Rules != nil && g.Rules.SpreadBy != "") {
		if g.UUID != "" {
			ties = append(ties, tie{group: g.UUID})
		}
		for _, id := range g.Members {
			ties = append(ties, tie{instance: messages.CanonicalID(id)})
		}
	}
	return ties
}
