package scheduler

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/novasched/novasched/state"
)

// finder filters and weighs for a request's instances in turn, each on the survivors of the last.
type finder interface {
	// filter says whether any node is left for the next instance.
	filter(first bool) bool
	// weigh sets the scales over the survivors.
	weigh()
	// best ranks the first k of the survivors that keep accepts; all, if keep is nil.
	best(k int, keep func(*state.HostState) bool) []ranked
	// consuming announces that a node's host is about to change.
	consuming(*state.HostState)
}

type ranked struct {
	node   *state.HostState
	weight float64
}

func compareRanked(a, b ranked) int {
	switch {
	case a.weight > b.weight:
		return -1
	case a.weight < b.weight:
		return 1
	}
	return state.Compare(a.node, b.node)
}

// podium keeps the best k of what it is offered, in order.
type podium struct {
	k    int
	list []ranked
}

func newPodium(k int) podium { return podium{k, make([]ranked, 0, min(k, 64))} }

func (p *podium) full() bool { return len(p.list) == p.k }

func (p *podium) admits(r ranked) bool { return !p.full() || compareRanked(r, p.list[p.k-1]) < 0 }

// add takes what admits accepted.
func (p *podium) add(r ranked) {
	if p.full() {
		p.list = p.list[:p.k-1]
	}
	at := len(p.list)
	if at > 0 && compareRanked(r, p.list[at-1]) < 0 {
		at, _ = slices.BinarySearchFunc(p.list, r, compareRanked)
	}
	p.list = slices.Insert(p.list, at, r)
}

// rank returns at least k nodes, or all if there are no more, with the chosen one first.
func (s *Scheduler) rank(f finder, k int, random *rand.PCG) []ranked {
	k = max(k, s.subsetSize, 2)
	list := f.best(k, nil)
	if len(list) == 1 {
		list[0].weight = 0 // a lone survivor is not weighed
	}
	if s.shuffle {
		for len(list) == k && list[k-1].weight == list[0].weight {
			k *= 16
			list = f.best(k, nil)
		}
		ties := 1
		for ties < len(list) && list[ties].weight == list[0].weight {
			ties++
		}
		for i := range ties - 1 {
			j := i + below(random, ties-i)
			list[i], list[j] = list[j], list[i]
		}
	}
	if s.subsetSize > 1 {
		at := below(random, min(s.subsetSize, len(list)))
		chosen := list[at]
		copy(list[1:], list[:at])
		list[0] = chosen
	}
	return list
}

// below is our own because replay needs the same numbers from every release of Go.
func below(random *rand.PCG, n int) int {
	high, _ := bits.Mul64(random.Uint64(), uint64(n))
	return int(high)
}
