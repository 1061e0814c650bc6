package state

import (
	"cmp"
	"iter"
	"math"

	"github.com/novasched/novasched/messages"
)

// pool is the storage that the nodes which name it share. Each node reports the size of the whole
// pool, and the usage of its own instances. Where the nodes disagree on the rest, the strictest counts.
type pool struct {
	nodes map[*HostState]struct{}
	// reportedGB sums up the nodes' usage without their reserves, and claimedGB their claims and slots. heldGB is the slots' part of that.
	reportedGB, claimedGB, heldGB int64
	// reportedTwiceGB and claimedTwiceGB are the parts of those sums that count an instance's disk once more.
	reportedTwiceGB, claimedTwiceGB int64
	// hiddenTwiceGB is the part of reportedTwiceGB whose stale listings a rehearsal hides.
	hiddenTwiceGB int64
	// rehearsedGB is what a Rehearsal has added, and lifted holds the instances that it took out and has not landed yet.
	rehearsedGB int64
	lifted      map[*instance]struct{}
	// terms is nil when it must be worked out anew.
	terms *poolTerms
}

// poolTerms is what a pool's nodes say of it as a whole.
type poolTerms struct {
	totalGB, reservedGB int64
	// ratio is the least that a node has set. usesDefault says that some node has set none.
	ratio       float64
	usesDefault bool
	// latest is the node that has reported last.
	latest *HostState
}

func ownDiskGB(r *messages.NodeReport) int64 { return max(0, r.LocalGBUsed-r.LocalGBReserved) }

func reportedLater(a, b *HostState) bool {
	return cmp.Or(cmp.Compare(a.reportSeq, b.reportSeq), Compare(a, b)) > 0
}

// followPool keeps the pools in step with a node whose report has just replaced old, which is nil for a new node.
func (m *HostStateMap) followPool(h *HostState, old *messages.NodeReport) {
	r := h.report
	m.copiesCounted = false
	if p := h.pool; p != nil && r.StoragePool == old.StoragePool {
		p.reportedGB += ownDiskGB(r) - ownDiskGB(old)
		if r.LocalGB != old.LocalGB || r.LocalGBReserved != old.LocalGBReserved || r.DiskAllocationRatio != old.DiskAllocationRatio {
			p.terms = nil
		} else if p.terms != nil && reportedLater(h, p.terms.latest) {
			p.terms.latest = h
		}
		return
	}
	m.leavePool(h, old)
	if r.StoragePool == "" {
		return
	}
	if m.pools[r.StoragePool] == nil {
		m.pools[r.StoragePool] = &pool{nodes: map[*HostState]struct{}{}, lifted: map[*instance]struct{}{}}
	}
	h.pool = m.pools[r.StoragePool]
	h.pool.nodes[h] = struct{}{}
	h.pool.count(h, r, +1)
}

// leavePool takes a node out of the pool, if any, that it is in by this report.
func (m *HostStateMap) leavePool(h *HostState, r *messages.NodeReport) {
	if h.pool == nil {
		return
	}
	h.pool.count(h, r, -1)
	delete(h.pool.nodes, h)
	if len(h.pool.nodes) == 0 {
		delete(m.pools, r.StoragePool)
	}
	h.pool = nil
}

func (p *pool) count(h *HostState, r *messages.NodeReport, sign int64) {
	p.reportedGB += sign * ownDiskGB(r)
	p.claimedGB += sign * h.claimedGB
	p.heldGB += sign * h.Held(DiskGB)
	p.terms = nil
	h.fleet.copiesCounted = false
}

func (p *pool) agreedTerms() *poolTerms {
	if p.terms != nil {
		return p.terms
	}
	t := &poolTerms{totalGB: unlimited, ratio: math.Inf(1)}
	for h := range p.nodes {
		r := h.report
		t.totalGB = min(t.totalGB, r.LocalGB)
		t.reservedGB = max(t.reservedGB, r.LocalGBReserved)
		if r.DiskAllocationRatio == 0 {
			t.usesDefault = true
		} else {
			t.ratio = min(t.ratio, r.DiskAllocationRatio)
		}
		if t.latest == nil || reportedLater(h, t.latest) {
			t.latest = h
		}
	}
	p.terms = t
	return t
}

// countCopies finds the disks that a pool's sums hold twice, because an instance is on two of its nodes.
func (m *HostStateMap) countCopies() {
	if m.copiesCounted {
		return
	}
	m.copiesCounted = true
	for _, p := range m.pools {
		p.reportedTwiceGB = p.hiddenTwiceGB
		p.claimedTwiceGB = 0
	}
	for inst := range m.scattered {
		// Of an instance's listings in a pool, the largest stays. One that is running has no known size, so it does.
		// Of two that are running, the description tells the size.
		largest := map[*pool]int64{}
		for _, h := range append(inst.listers(), inst.leftovers()...) {
			if h.pool == nil {
				continue
			}
			size := int64(unlimited)
			if idle := h.idleListing(inst); idle.state != "" {
				size = min(idle.diskGB, ownDiskGB(h.report))
			}
			smaller := min(size, largest[h.pool])
			if smaller == unlimited {
				smaller = inst.leastDiskIn(h.pool)
			}
			h.pool.reportedTwiceGB += smaller
			largest[h.pool] = max(size, largest[h.pool])
		}
		if c := inst.claim; c != nil && c.node.pool != nil && inst.listedIn(c.node.pool) {
			c.node.pool.claimedTwiceGB += c.pooledGB
		}
	}
}

// leastDiskIn is a size that the instance's disk has at least on each of its nodes in a pool. It is 0 without a description.
func (inst *instance) leastDiskIn(p *pool) int64 {
	least := inst.description.diskGB()
	if before := inst.facts().arrival.before; before.known() {
		least = min(least, before.diskGB())
	}
	for h := range inst.listings {
		if h.pool == p {
			least = min(least, ownDiskGB(h.report))
		}
	}
	return least
}

func (inst *instance) listedIn(p *pool) bool {
	for h := range inst.listings {
		if h.pool == p {
			return true
		}
	}
	return false
}

// heldInPool is the disk that an instance has in a pool already, and so needs no room for on any of its nodes.
// An instance without a description is taken to keep its size, unless it is being resized.
func (m *HostStateMap) heldInPool(p *pool, id string) int64 {
	inst := m.instances.get(id)
	switch {
	case inst == nil || !inst.listedIn(p):
		return 0
	case m.credit != nil:
		return m.credit.of(DiskGB)
	case inst.description.known():
		return inst.description.diskGB()
	default:
		return unlimited
	}
}

// Pools yields one node of each storage pool, in no order.
func (m *HostStateMap) Pools() iter.Seq[*HostState] {
	return func(yield func(*HostState) bool) {
		for _, p := range m.pools {
			if !yield(p.agreedTerms().latest) {
				return
			}
		}
	}
}

// PoolInventory is Inventory for the whole of the node's storage pool, as a limit on disk counts it. The node must be in a pool.
func (h *HostState) PoolInventory(l Limit) messages.Inventory {
	h.fleet.countCopies()
	p := h.pool
	terms := p.agreedTerms()
	unreported := p.claimedGB - p.claimedTwiceGB + p.rehearsedGB
	stock := messages.Inventory{Total: terms.totalGB, Reserved: terms.reservedGB, AllocationRatio: terms.ratio}
	stock.Used = stock.Reserved + max(0, p.reportedGB-p.reportedTwiceGB+unreported)
	if least := terms.latest.report.DiskAvailableLeast; l.PhysicalDisk && least != nil {
		stock.Used = max(stock.Used, stock.Total-*least+unreported)
	}
	if terms.usesDefault {
		stock.AllocationRatio = min(terms.ratio, cmp.Or(l.Default, 1))
	}
	return stock
}

// PoolUsage is Usage for the whole of the node's storage pool. The node must be in one.
func (h *HostState) PoolUsage(l Limit) (capacity, used int64) {
	stock := h.PoolInventory(l)
	return floor(float64(stock.Total-stock.Reserved) * h.Ratio(l, stock)), stock.Used - stock.Reserved
}

// PoolHeld is Held for the disk of the whole of the node's storage pool. The node must be in one.
func (h *HostState) PoolHeld() int64 { return h.pool.heldGB }

// PoolRoom is the most disk that an instance may have on a node of a storage pool.
// What the instance has in the pool stays its own even if the pool is overfull, so a move within it always fits.
func (h *HostState) PoolRoom(l Limit, instance string) int64 {
	p := h.pool
	capacity, used := h.PoolUsage(l)
	held := h.fleet.heldInPool(p, instance)
	if _, lifted := p.lifted[h.fleet.instances.get(instance)]; lifted {
		return max(-p.rehearsedGB, min(p.agreedTerms().totalGB, capacity-used))
	}
	return max(held, min(p.agreedTerms().totalGB, capacity-used+held))
}

// PoolHolds is false only if the need is for disk, and the node's storage pool lacks the room for this instance.
func (h *HostState) PoolHolds(need Need, instance string) bool {
	return h.pool == nil || need.Limit.Class != DiskGB || h.PoolRoom(need.Limit, instance) >= need.Amount
}
