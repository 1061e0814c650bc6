package planner

import (
	"slices"

	"github.com/novasched/novasched/worker/internal/bitmap"
)

// atom is a set of nodes that no class tells apart, so a class is a list of whole
// atoms. Its open nodes form a treap that is ordered by their room in the primary
// dimension. Each of them knows the most room below it, in every dimension.
type atom struct {
	nodes []*node
	// The nodes that are done have a treap of their own, so that a search can look at them alone.
	done, others *node
}

// root is where the node's treap hangs.
func (n *node) root() **node {
	if n.done {
		return &n.atom.done
	}
	return &n.atom.others
}

// tighter says whether a has less room than b. Names break a tie.
func (s *search) tighter(a, b *node) bool {
	x, y := a.free[s.primary], b.free[s.primary]
	return x < y || x == y && a.index < b.index
}

// priority scatters the indexes, which keeps a treap shallow.
func (n *node) priority() uint64 {
	x := uint64(n.index+1) * 0x9e3779b97f4a7c15
	return (x ^ x>>32) * 0xd6e8feb86659fd93
}

// gather sets most from the node and its children.
func (n *node) gather() *node {
	n.most = n.free
	for _, child := range [...]*node{n.left, n.right} {
		if child != nil {
			for d := range n.most {
				n.most[d] = max(n.most[d], child.most[d])
			}
		}
	}
	return n
}

func (s *search) plant(n *node) { *n.root() = s.insert(*n.root(), n) }

func (s *search) uproot(n *node) { *n.root() = s.remove(*n.root(), n) }

func (s *search) insert(root, n *node) *node {
	switch {
	case root == nil || n.priority() > root.priority():
		n.left, n.right = s.split(root, n)
		return n.gather()
	case s.tighter(n, root):
		root.left = s.insert(root.left, n)
	default:
		root.right = s.insert(root.right, n)
	}
	return root.gather()
}

// split divides a tree into the nodes that are tighter than at, and the others.
func (s *search) split(root, at *node) (tight, roomy *node) {
	switch {
	case root == nil:
		return nil, nil
	case s.tighter(root, at):
		root.right, roomy = s.split(root.right, at)
		return root.gather(), roomy
	default:
		tight, root.left = s.split(root.left, at)
		return tight, root.gather()
	}
}

func (s *search) remove(root, n *node) *node {
	switch {
	case root == n:
		return join(n.left, n.right)
	case s.tighter(n, root):
		root.left = s.remove(root.left, n)
	default:
		root.right = s.remove(root.right, n)
	}
	return root.gather()
}

func join(tight, roomy *node) *node {
	switch {
	case tight == nil:
		return roomy
	case roomy == nil:
		return tight
	case tight.priority() > roomy.priority():
		tight.right = join(tight.right, roomy)
		return tight.gather()
	default:
		roomy.left = join(tight, roomy.left)
		return roomy.gather()
	}
}

// order says which nodes come first.
type order bool

const (
	tightest order = false
	roomiest order = true
)

// walk visits the nodes below n that have room for the needs, until visit returns false.
func (n *node) walk(needs *vector, by order, visit func(*node) bool) bool {
	if n == nil || !n.most.covers(needs) {
		return true
	}
	first, second := n.left, n.right
	if by == roomiest {
		first, second = second, first
	}
	return first.walk(needs, by, visit) && (!n.free.covers(needs) || visit(n)) && second.walk(needs, by, visit)
}

// find returns, in order, the first count open nodes of a class that have room
// for the needs and that accept takes. accept must not move anything.
func (s *search) find(c *class, needs *vector, by order, count int, accept func(*node) bool) []*node {
	before := func(a, b *node) bool { return s.tighter(a, b) == (by == tightest) }
	var found []*node
	visit := func(n *node) bool {
		if len(found) == count && !before(n, found[count-1]) {
			return false
		}
		if accept == nil || accept(n) {
			at := len(found)
			for at > 0 && before(n, found[at-1]) {
				at--
			}
			found = slices.Insert(found[:min(len(found), count-1)], at, n)
		}
		return true
	}
	for _, a := range s.atomsOf(c) {
		a.done.walk(needs, by, visit)
		if !s.onlyDone {
			a.others.walk(needs, by, visit)
		}
	}
	return found
}

// divide splits the atoms that have nodes both inside and outside of a new class.
func (s *search) divide(members bitmap.Set) {
	for _, a := range s.atoms {
		var inside, outside []*node
		for _, n := range a.nodes {
			if members.Has(n.index) {
				inside = append(inside, n)
			} else {
				outside = append(outside, n)
			}
		}
		if len(inside) == 0 || len(outside) == 0 {
			continue
		}
		if len(inside) < len(outside) {
			inside, outside = outside, inside
		}
		rest := &atom{nodes: outside}
		a.nodes, s.atoms = inside, append(s.atoms, rest)
		for _, n := range outside {
			isOpen := s.open.Has(n.index)
			if isOpen {
				s.uproot(n)
			}
			n.atom = rest
			if isOpen {
				s.plant(n)
			}
		}
	}
}

// atomsOf lists a class's atoms. It catches up with the atoms that were split off since the last call.
func (s *search) atomsOf(c *class) []*atom {
	for ; c.atomsSeen < len(s.atoms); c.atomsSeen++ {
		if a := s.atoms[c.atomsSeen]; c.members.Has(a.nodes[0].index) {
			c.atoms = append(c.atoms, a)
		}
	}
	return c.atoms
}
