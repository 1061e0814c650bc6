package scheduler

import (
	"math/bits"
	"math/rand/v2"

	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// rank returns at least k nodes, or all if there are no more, with the chosen one first.
func (a *attempt) rank(k int) []rules.Ranked {
	k = max(k, a.subsetSize, 2)
	list := a.tiers.best(a.finder, k, nil)
	if len(list) == 1 {
		list[0].Weight = 0 // a lone survivor is not weighed
	}
	if a.shuffle {
		for len(list) == k && list[k-1].Weight == list[0].Weight {
			k *= 16
			list = a.tiers.best(a.finder, k, nil)
		}
		ties := 1
		for ties < len(list) && list[ties].Weight == list[0].Weight {
			ties++
		}
		for i := range ties - 1 {
			j := i + below(&a.random, ties-i)
			list[i], list[j] = list[j], list[i]
		}
	}
	if a.subsetSize > 1 && len(list) > 0 {
		at := below(&a.random, min(a.subsetSize, a.tiers.leading(list)))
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
