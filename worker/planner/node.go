package planner

import (
	"math"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// The first two dimensions are always these. The others are added as instances need them.
const (
	memory = iota
	vcpus
	// maxDimensions bounds the numbers kept for a node. Only the filters judge a limit past it.
	maxDimensions = 8
)

// dimension is something that instances use up: what a filter's limit counts, or PCI devices of any kind.
type dimension struct {
	limit   state.Limit
	devices bool
}

// vector holds an amount for each dimension.
type vector [maxDimensions]int64

func (v *vector) add(other *vector, times int64) {
	for d := range v {
		v[d] += times * other[d]
	}
}

// covers says whether v has enough in each dimension where something is needed.
func (v *vector) covers(needs *vector) bool {
	for d, need := range needs {
		if need > 0 && v[d] < need {
			return false
		}
	}
	return true
}

// node is a node with what the search keeps for it.
type node struct {
	*state.HostState
	index, kind int
	up          bool
	zones       []string
	platform    *platform
	// chosen says that the goal is about this node, and done that its maintenance is over.
	chosen, done bool
	// atom is nil for a node that is down or disabled. Such a node never receives an instance.
	atom *atom

	// capacity holds the memory and the vCPUs. free does not include the headroom.
	capacity [2]int64
	free     vector
	// natives are the instances that really are on the node, wherever the search has put them. They are read on first use.
	natives          []*instance
	read, hintsNoted bool
	// departed counts the natives that are away. rank says how early the first of them left.
	departed, rank int
	// newcomers are those that the search has brought here, and brought is what they take.
	newcomers []*instance
	brought   vector
	// kept is the memory and the vCPUs of those newcomers that only wait for room.
	kept      [2]int64
	isHosting bool

	// These make the node a part of its atom's tree while it is open.
	left, right *node
	most        vector
}

func (n *node) inService() bool { return n.atom != nil }

func (n *node) name() messages.NodeName { return messages.NodeName{Host: n.Host(), Node: n.Node()} }

// label names the node in a sentence.
func (n *node) label() string {
	if n.Node() == n.Host() {
		return n.Host()
	}
	return n.Host() + "/" + n.Node()
}

func sortNodes(nodes []*node) {
	slices.SortFunc(nodes, func(a, b *node) int { return a.index - b.index })
}

// measure reads the node's numbers from the map. The node must not be in a tree.
func (s *search) measure(n *node) {
	for d := range s.dimensions {
		s.measureOne(n, d)
	}
	n.brought, n.kept = vector{}, [2]int64{}
	for _, inst := range n.newcomers {
		n.brought.add(&inst.shape.takes, 1)
		for d := 0; inst.waiting && d < len(n.kept); d++ {
			n.kept[d] += inst.shape.takes[d]
		}
	}
}

func (s *search) measureOne(n *node, d int) {
	if s.dimensions[d].devices {
		n.free[d] = n.Hardware().FreeDevices()
		return
	}
	capacity, used := n.Usage(s.dimensions[d].limit)
	// Sums over a whole fleet must not overflow, however large a ratio is.
	const most = 1 << 42
	capacity, used = min(capacity, most), min(used, most)
	if n.inPool(s.dimensions[d].limit.Class) {
		capacity, used = most, 0
	}
	n.free[d] = capacity - used
	if d < len(n.capacity) {
		n.capacity[d] = max(0, capacity)
		n.free[d] -= s.reserve(n, d)
	}
}

// inPool says whether the node shares its stock of a class with others. Only the filters judge the room there.
func (n *node) inPool(class string) bool {
	return class == state.DiskGB && n.Report().StoragePool != ""
}

// reserve is the headroom of a node's memory or vCPUs.
func (s *search) reserve(n *node, d int) int64 {
	return int64(math.Ceil(float64(n.capacity[d]) * s.task.Headroom))
}

// used is the memory or the vCPUs that a node's instances have. Room that is kept or held for others is no part of it.
func (s *search) used(n *node, d int) int64 {
	return max(0, n.capacity[d]-s.reserve(n, d)-n.free[d]-n.kept[d]-n.Held(s.dimensions[d].limit.Class))
}

// refresh follows a change of the node's usage.
func (s *search) refresh(n *node) {
	isOpen := s.open.Has(n.index)
	if isOpen {
		s.uproot(n)
	}
	s.measure(n)
	if isOpen {
		s.plant(n)
	}
}

// dimensionOf finds or adds a dimension. It returns -1 if there are too many.
func (s *search) dimensionOf(wanted dimension) int {
	d := slices.Index(s.dimensions, wanted)
	if d >= 0 || len(s.dimensions) == maxDimensions {
		return d
	}
	d, s.dimensions = len(s.dimensions), append(s.dimensions, wanted)
	for _, known := range s.shapes {
		known.takes[d] = known.takesOf(wanted)
	}
	for _, n := range s.nodes {
		s.refresh(n)
		if n.inService() {
			s.total[d] += max(0, n.free[d])
		}
	}
	return d
}

// close keeps nodes from receiving instances until reopen is called with the number that it returns.
func (s *search) close(nodes ...*node) (mark int) {
	mark = len(s.closed)
	for _, n := range nodes {
		if s.open.Has(n.index) {
			s.uproot(n)
			s.open.Put(n.index, false)
			s.closed = append(s.closed, n)
		}
	}
	return mark
}

func (s *search) reopen(mark int) {
	for _, n := range s.closed[mark:] {
		s.open.Put(n.index, true)
		s.plant(n)
	}
	s.closed = s.closed[:mark]
}

// markDone makes a node one of those that are preferred as targets.
func (s *search) markDone(n *node) {
	defer s.reopen(s.close(n))
	n.done, s.prefersDone = true, true
}
