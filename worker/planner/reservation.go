package planner

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/worker/view"
)

func (h *host) holdsRoom() bool {
	return slices.ContainsFunc(h.nodes, func(n *node) bool { return n.HoldsRoom() })
}

// staysOn says whether a packing must leave the host on.
func (h *host) staysOn() bool { return len(h.blockers) > 0 || h.holdsRoom() }

// heldRoomWarning names those of some nodes on which reservations hold room, and says what becomes of it.
func heldRoomWarning(nodes []*node, consequence string) []string {
	holding := hostsWithout(slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.HoldsRoom() }), nil)
	if len(holding) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("reservations hold room on %s (%s), %s", view.Count(len(holding), "host"), some(holding), consequence)}
}

const roomMovesAway = "which the workers move elsewhere once a host is out of service; the plan keeps no room for that"
