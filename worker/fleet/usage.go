package fleet

import (
	"iter"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/view"
)

// NodeUsage yields each node with its usage, in the order of their names. Each step reuses the memory of the last one's view.Node.
func (f *Fleet) NodeUsage() iter.Seq2[*state.HostState, *view.Node] {
	settings, meter := f.Settings(), f.Meter()
	downTime, ratios := settings.DownTime(), settings.Ratios()
	return func(yield func(*state.HostState, *view.Node) bool) {
		var node view.Node
		for _, h := range f.state.Nodes() {
			row := h.Row(downTime, ratios)
			node.Read(&row, meter.Resources(h))
			if !yield(h, &node) {
				return
			}
		}
	}
}

// Usage adds up all nodes.
func (f *Fleet) Usage() *view.Usage {
	usage := new(view.Usage)
	for _, node := range f.NodeUsage() {
		usage.Add(node)
	}
	return usage
}

// NodesNamed returns the nodes that a typed name means: all of a host's, or the one that is printed as host/node.
func (f *Fleet) NodesNamed(name string) []*state.HostState {
	if nodes := f.state.NodesOf(name); len(nodes) > 0 || name == "" {
		return nodes
	}
	var nodes []*state.HostState
	for _, h := range f.state.Nodes() {
		// Two hosts can print alike, if a host's name holds a slash or an escape. The first is taken.
		if view.Names(name, h.Host(), h.Node()) && (len(nodes) == 0 || nodes[0].Host() == h.Host()) {
			nodes = append(nodes, h)
		}
	}
	return nodes
}
