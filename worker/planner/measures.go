package planner

import (
	"math"

	"github.com/novasched/novasched/state"
)

func (s *search) measures() (m Measures) {
	var spreads [2]spread
	last := ""
	for _, n := range s.nodes {
		if !s.counts(n) {
			continue
		}
		for d := range spreads {
			if n.capacity[d] > 0 {
				spreads[d].add(share(s.used(n, d), n.capacity[d]))
			}
		}
		if n.Host() != last && (n.NumInstances() > 0 || n.Inventory(state.VCPU).Used > n.Report().VCPUsReserved && n.Report().NumInstances == nil) {
			m.HostsInUse, last = m.HostsInUse+1, n.Host()
		}
	}
	m.Imbalance = spreads[memory].deviation() + spreads[vcpus].deviation()
	return m
}

// spread holds what the standard deviation of some shares follows from.
type spread struct{ count, sum, squares float64 }

func (s *spread) add(x float64) {
	s.count = s.count + 1
	s.sum = s.sum + x
	s.squares = s.squares + x*x
}

// shifted is the spread once one of the shares has gone from x to y.
func (s spread) shifted(x, y float64) spread {
	return spread{count: s.count, sum: s.sum + y - x, squares: s.squares + y*y - x*x}
}

func (s spread) deviation() float64 {
	// Rounding leaves a trace of variance among equal shares, and a root would magnify it.
	if mean := s.sum / s.count; s.count > 0 && s.squares/s.count-mean*mean > 1e-13 {
		return math.Sqrt(s.squares/s.count - mean*mean)
	}
	return 0
}
