package state

import (
	"github.com/cespare/xxhash/v2"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// Resize says what an instance that changes its flavor holds already. On its
// own node it then needs room, and makes a claim, only for the growth.
type Resize struct {
	On   messages.NodeName `json:"on"`
	Held []Amount          `json:"held,omitempty"`
	// From is a hash of the description that Held was worked out from. If the instance has another by now, Held does not count.
	From uint64 `json:"from,string"`
}

// Resizing returns the Resize of a running instance that holds so much.
func (view *Instance) Resizing(held []Amount) *Resize {
	return &Resize{On: view.Node.name, Held: held, From: xxhash.Sum64String(view.Shape)}
}

// credit is a Resize in force. The map has at most one, from Draft.Resize until that draft places the instance or is discarded.
type credit struct {
	node    *HostState
	held    []Amount
	holding *hardware.Allocation
}

// Resize makes the instance's own node count what the instance holds as room. It does nothing if r is nil.
func (d Draft) Resize(id string, r *Resize) {
	if r == nil {
		return
	}
	if running, found := d.fleet.Running(id); found && running.Node.name == r.On && running.Resizing(nil).From == r.From {
		d.fleet.setCredit(&credit{node: running.Node, held: r.Held, holding: running.Holding})
	}
}

func (m *HostStateMap) setCredit(c *credit) {
	if old := m.credit; old != nil {
		old.node.credit, old.node.hardwareKnown = nil, false
		m.notify(old.node, ChangedUsage)
	}
	m.credit = c
	if c != nil {
		c.node.credit, c.node.hardwareKnown = c, false
		m.notify(c.node, ChangedUsage)
	}
}

func (c *credit) of(class string) int64 { return amountOf(c.held, class) }

// room adds the credit to a node's room. What the instance holds stays its own
// even on a node that is overfull, so shrinking always fits.
func (c *credit) room(l Limit, room int64) int64 {
	if l.Kind != LimitResource {
		return max(room, 1)
	}
	held := c.of(l.Class)
	return max(held, min(c.node.Inventory(l.Class).Total, room+held))
}

// growth is what a demand takes beyond what is held.
func (c *credit) growth(demand []Amount) (more []Amount) {
	for _, amount := range demand {
		amount.N -= c.of(amount.Class)
		if amount.N > 0 {
			more = append(more, amount)
		}
	}
	return more
}
