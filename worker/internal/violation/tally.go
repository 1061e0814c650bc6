package violation

import "github.com/novasched/novasched/state"

// Counts says how many instances are misplaced, by the cause.
type Counts struct {
	// Group counts the members of broken server groups, and Filter the instances on a host that a filter rules out.
	Group, Filter int
}

// Tally keeps the counts of a whole fleet without ever holding it up for long.
// Each call of Advance looks at the next few nodes, and remembers what it found on the others. The zero value is ready.
type Tally struct {
	// next is the position, in the map's order, of the node whose turn it is.
	next int
	// byNode holds the nodes that had a violation at their last turn.
	byNode map[*state.HostState]Counts
}

// Advance looks at about so many instances, or at all if there are fewer, and returns the counts of the fleet.
func (t *Tally) Advance(f Finder, instances int) (total Counts) {
	if t.byNode == nil {
		t.byNode = map[*state.HostState]Counts{}
	}
	nodes := f.Fleet.Nodes()
	for looked := 0; looked < len(nodes) && instances > 0; looked++ {
		t.next %= len(nodes)
		h := nodes[t.next]
		t.next++
		instances -= len(h.Report().Instances)
		t.recount(f, h)
	}
	for h, counts := range t.byNode {
		if f.Fleet.Node(h.Host(), h.Node()) != h {
			delete(t.byNode, h)
			continue
		}
		total.Group += counts.Group
		total.Filter += counts.Filter
	}
	return total
}

func (t *Tally) recount(f Finder, h *state.HostState) {
	var counts Counts
	for _, v := range f.On(h) {
		if v.Filter != "" {
			counts.Filter++
		} else {
			counts.Group++
		}
	}
	if counts == (Counts{}) {
		delete(t.byNode, h)
	} else {
		t.byNode[h] = counts
	}
}
