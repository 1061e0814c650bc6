package state

import "slices"

// Change is a set of the ways in which a node has changed.
type Change uint8

// The changes.
const (
	// ChangedUsage: a report; a claim that began or ended, in a draft too; or a new group or description of one of its instances.
	ChangedUsage Change = 1 << iota
	// ChangedHeartbeat: its host sent a heartbeat.
	ChangedHeartbeat
	// ChangedIdentity: it is new, or its Kind, address, cell, totals, ratios or service changed.
	ChangedIdentity
	// Removed: it is no longer in the map.
	Removed
)

// Watcher collects the nodes that change, each once, for an index to follow.
type Watcher struct {
	fleet   *HostStateMap
	nodes   []*HostState
	changes []Change // by slot
}

// Watch begins to collect changes.
func (m *HostStateMap) Watch() *Watcher {
	w := &Watcher{fleet: m}
	m.watchers = append(m.watchers, w)
	return w
}

// Close stops collecting.
func (w *Watcher) Close() {
	w.fleet.watchers = slices.DeleteFunc(w.fleet.watchers, func(other *Watcher) bool { return other == w })
}

// Drain visits the nodes that changed since the last call. visit must change nothing.
func (w *Watcher) Drain(visit func(*HostState, Change)) {
	for _, h := range w.nodes {
		change := w.changes[h.slot]
		if h.removed {
			change |= Removed
		}
		w.changes[h.slot] = 0
		visit(h, change)
	}
	clear(w.nodes)
	w.nodes = w.nodes[:0]
}

func (m *HostStateMap) notify(h *HostState, change Change) {
	for _, w := range m.watchers {
		if missing := h.slot + 1 - len(w.changes); missing > 0 {
			w.changes = append(w.changes, make([]Change, missing)...)
		}
		if w.changes[h.slot] == 0 {
			w.nodes = append(w.nodes, h)
		}
		w.changes[h.slot] |= change
	}
}

// notifyPlaces tells of a change to an instance's group or description, which filters and weighers may read through its nodes.
func (m *HostStateMap) notifyPlaces(inst *instance) {
	if inst.claim != nil {
		m.notify(inst.claim.node, ChangedUsage)
	}
	if inst.node != nil {
		m.notify(inst.node, ChangedUsage)
	}
	for other := range inst.others() {
		m.notify(other, ChangedUsage)
	}
}
