package state

import (
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// Rehearsal moves running instances tentatively. Unlike a draft, it frees the
// source, and the nodes look as they would in their reports once the move is
// over. Whoever rehearses must own the map, and must neither fold into it nor
// take a snapshot until End.
type Rehearsal struct {
	fleet *HostStateMap
	nodes map[*HostState]*rehearsedNode
	// origins holds the node that really lists each instance that was moved.
	origins map[*instance]*HostState
	// liftedFrom holds the storage pool of each instance that is lifted out of one.
	liftedFrom map[*instance]*pool
	// hidden holds the real listings of the instances whose stale ones are hidden.
	hidden map[*instance]listedAs
}

// Footprint is what an instance takes of a node.
type Footprint struct {
	Demand []Amount
	// Hardware is nil if the instance has none, or if nobody knows which it has. Such hardware is not given back.
	Hardware *hardware.Allocation
}

// rehearsedNode holds how a node differs from its real report. The report that
// the node shows is always made anew from these, so undoing a move is exact even
// where the real report counts less than its instances' descriptions add up to.
type rehearsedNode struct {
	real, shown   *messages.NodeReport
	left, arrived ledger
	count         int64
}

// ledger adds up the footprints of the instances that left a node, or that arrived there.
type ledger struct {
	instances int64
	amounts   []Amount
	hardware  []*hardware.Allocation
}

func (l *ledger) add(f Footprint, sign int64) {
	l.instances += sign
	for _, a := range f.Demand {
		at := slices.IndexFunc(l.amounts, func(b Amount) bool { return b.Class == a.Class })
		if at < 0 {
			at, l.amounts = len(l.amounts), append(l.amounts, Amount{Class: a.Class})
		}
		l.amounts[at].N += sign * a.N
	}
	if at := slices.Index(l.hardware, f.Hardware); at >= 0 && sign < 0 {
		l.hardware = slices.Delete(l.hardware, at, at+1)
	} else if f.Hardware != nil {
		l.hardware = append(l.hardware, f.Hardware)
	}
}

func (l *ledger) of(class string) int64 { return amountOf(l.amounts, class) }

// Rehearse begins a rehearsal.
func (m *HostStateMap) Rehearse() *Rehearsal {
	return &Rehearsal{
		fleet: m, nodes: map[*HostState]*rehearsedNode{}, origins: map[*instance]*HostState{},
		liftedFrom: map[*instance]*pool{}, hidden: map[*instance]listedAs{},
	}
}

// Lift takes an instance off its node, and leaves it nowhere. Exactly one node must list the
// instance, and it must have no claim. If Land put it there, the footprint must be the one that Land got.
func (r *Rehearsal) Lift(id string, f Footprint) {
	inst := r.fleet.instances.get(id)
	h := inst.node
	if r.origins[inst] == nil {
		r.origins[inst] = h
	}
	n := r.node(h)
	if r.origins[inst] == h {
		n.left.add(f, +1)
	} else {
		n.arrived.add(f, -1)
	}
	at := slices.Index(n.shown.Instances, id)
	n.shown.Instances = slices.Delete(n.shown.Instances, at, at+1)
	inst.relocate(nil)
	if h.pool != nil {
		h.pool.lifted[inst] = struct{}{}
		r.liftedFrom[inst] = h.pool
	}
	r.show(h, n, f)
}

// Land puts a lifted instance on a node, and judges nothing. On the node where
// the instance really runs, the footprint must be the one that it was lifted with.
func (r *Rehearsal) Land(id string, h *HostState, f Footprint) {
	inst, n := r.fleet.instances.get(id), r.node(h)
	if r.origins[inst] == h {
		n.left.add(f, -1)
		delete(r.origins, inst)
	} else {
		n.arrived.add(f, +1)
	}
	at, _ := slices.BinarySearch(n.shown.Instances, id)
	n.shown.Instances = slices.Insert(n.shown.Instances, at, id)
	inst.relocate(h)
	if p := r.liftedFrom[inst]; p != nil {
		delete(p.lifted, inst)
		delete(r.liftedFrom, inst)
	}
	r.show(h, n, f)
}

// End puts every instance back where it really runs.
func (r *Rehearsal) End() {
	for inst, h := range r.origins {
		inst.relocate(h)
	}
	r.showStaleListings()
	for h, n := range r.nodes {
		h.report = n.real
		if h.pool != nil {
			h.pool.rehearsedGB = 0
			clear(h.pool.lifted)
		}
		h.pcpus = countPCPUs(n.real)
		h.hardwareKnown = false
		r.fleet.notify(h, ChangedUsage)
	}
	clear(r.liftedFrom)
	clear(r.origins)
	clear(r.nodes)
}

// relocate changes the only node that lists the instance, and keeps all else that is known of it.
func (inst *instance) relocate(h *HostState) {
	inst.tally(-1)
	inst.node = h
	inst.tally(+1)
}

// node gives a node a report of the rehearsal's own, since forks and snapshots may share the real one.
func (r *Rehearsal) node(h *HostState) *rehearsedNode {
	n := r.nodes[h]
	if n == nil {
		n = &rehearsedNode{real: h.report, shown: new(*h.report)}
		n.shown.Instances, n.shown.Resources = slices.Clone(n.real.Instances), maps.Clone(n.real.Resources)
		if n.real.NumInstances != nil {
			n.shown.NumInstances = &n.count
		}
		if n.real.DiskAvailableLeast != nil {
			n.shown.DiskAvailableLeast = new(*n.real.DiskAvailableLeast)
		}
		h.report, r.nodes[h] = n.shown, n
	}
	return n
}

// show brings the node's report up to date in all that a footprint touches.
func (r *Rehearsal) show(h *HostState, n *rehearsedNode, f Footprint) {
	if n.real.NumInstances != nil {
		n.count = max(0, *n.real.NumInstances-n.left.instances) + n.arrived.instances
	}
	diskBefore := n.shown.LocalGBUsed
	for _, a := range f.Demand {
		n.showUsage(a.Class)
	}
	if h.pool != nil {
		h.pool.rehearsedGB += n.shown.LocalGBUsed - diskBefore
	}
	if f.Hardware != nil {
		edited := n.real
		for _, held := range n.left.hardware {
			edited = hardware.Without(edited, *held)
		}
		for _, held := range n.arrived.hardware {
			edited = hardware.With(edited, *held)
		}
		n.shown.NUMATopology, n.shown.PCIDevicePools = edited.NUMATopology, edited.PCIDevicePools
		h.pcpus, h.hardwareKnown = countPCPUs(n.shown), false
	}
	r.fleet.notify(h, ChangedUsage)
}

func (n *rehearsedNode) showUsage(class string) {
	// Instances that leave never give back what the node reserves for itself.
	used := func(reported, reserved int64) int64 {
		return max(min(reported, reserved), reported-n.left.of(class)) + n.arrived.of(class)
	}
	switch r, shown := n.real, n.shown; class {
	case VCPU:
		shown.VCPUsUsed = used(r.VCPUsUsed, r.VCPUsReserved)
	case MemoryMB:
		shown.MemoryMBUsed = used(r.MemoryMBUsed, r.MemoryMBReserved)
	case DiskGB:
		shown.LocalGBUsed = used(r.LocalGBUsed, r.LocalGBReserved)
		if r.DiskAvailableLeast != nil && r.StoragePool == "" {
			*shown.DiskAvailableLeast = *r.DiskAvailableLeast + r.LocalGBUsed - shown.LocalGBUsed
		}
	default:
		if stock, found := r.Resources[class]; found {
			stock.Used = used(stock.Used, stock.Reserved)
			shown.Resources[class] = stock
		}
	}
}
