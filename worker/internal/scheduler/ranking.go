package scheduler

import (
	"math/bits"
	"math/rand/v2"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// finder filters and weighs for a request's instances in turn, each on the survivors of the last.
// It is a rules.Scan or an index.Search, and the two give the same answers.
type finder interface {
	// Filter says whether any node is left for the next instance.
	Filter(first bool) bool
	// Weigh sets the scales over the survivors.
	Weigh()
	// Best ranks the first k of the survivors that keep accepts; all, if keep is nil.
	Best(k int, keep func(*state.HostState) bool) []rules.Ranked
	// Consuming announces that a node's host is about to change.
	Consuming(*state.HostState)
}

// rank returns at least k nodes, or all if there are no more, with the chosen one first.
func (s *Scheduler) rank(f finder, k int, random *rand.PCG) []rules.Ranked {
	k = max(k, s.subsetSize, 2)
	list := f.Best(k, nil)
	if len(list) == 1 {
		list[0].Weight = 0 // a lone survivor is not weighed
	}
	if s.shuffle {
		for len(list) == k && list[k-1].Weight == list[0].Weight {
			k *= 16
			list = f.Best(k, nil)
		}
		ties := 1
		for ties < len(list) && list[ties].Weight == list[0].Weight {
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
