package rules

import (
	"slices"

	"github.com/novasched/novasched/state"
)

// Ranked is a node with its weight.
type Ranked struct {
	Node   *state.HostState
	Weight float64
}

// CompareRanked puts the heavier node first, and of two equal ones that with the earlier name.
func CompareRanked(a, b Ranked) int {
	switch {
	case a.Weight > b.Weight:
		return -1
	case a.Weight < b.Weight:
		return 1
	}
	return state.Compare(a.Node, b.Node)
}

// Podium keeps the best k of what it is offered, in order.
type Podium struct {
	k    int
	List []Ranked
}

// NewPodium returns an empty podium with k places.
func NewPodium(k int) Podium { return Podium{k: k, List: make([]Ranked, 0, min(k, 64))} }

// Full says whether every place is taken.
func (p *Podium) Full() bool { return len(p.List) == p.k }

// Last is the worst node on a podium that is not empty.
func (p *Podium) Last() Ranked { return p.List[len(p.List)-1] }

// Admits says whether a node would get a place.
func (p *Podium) Admits(r Ranked) bool { return !p.Full() || CompareRanked(r, p.List[p.k-1]) < 0 }

// Add takes a node that Admits accepted, and drops the last one if it must.
func (p *Podium) Add(r Ranked) {
	if p.Full() {
		p.List = p.List[:p.k-1]
	}
	at := len(p.List)
	if at > 0 && CompareRanked(r, p.List[at-1]) < 0 {
		at, _ = slices.BinarySearchFunc(p.List, r, CompareRanked)
	}
	p.List = slices.Insert(p.List, at, r)
}
