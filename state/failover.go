package state

import "slices"

// A failover reservation keeps one promise for each host of its scope: the host's instances, packed largest first,
// fit into the slots on the other hosts of its zone. Only one host fails at a time, so all hosts count on the same
// slots. The filters and the fold both refuse an instance that would break the promise for its host.

// FailoverClasses are the resource classes that a failover reservation holds.
var FailoverClasses = [...]string{MemoryMB, VCPU, DiskGB}

// bulk is an amount of each of the FailoverClasses.
type bulk [len(FailoverClasses)]int64

// The places of the classes in a bulk.
const (
	bulkMemory = iota
	bulkCPU
	bulkDisk
)

func bulkOf(amounts []Amount) (b bulk) {
	for i, class := range FailoverClasses {
		b[i] = amountOf(amounts, class)
	}
	return b
}

func (b bulk) plus(other bulk, sign int64) bulk {
	for i := range b {
		b[i] += sign * other[i]
	}
	return b
}

// FailoverAmounts lists the sizes of a slot, which come in the order of FailoverClasses, without those that are not above 0.
func FailoverAmounts(sizes [len(FailoverClasses)]int64) (amounts []Amount) {
	for i, class := range FailoverClasses {
		if sizes[i] > 0 {
			amounts = append(amounts, Amount{Class: class, N: sizes[i]})
		}
	}
	return amounts
}

// ZoneOf is the zone that a failover reservation counts a node in.
func (t *Terms) ZoneOf(h *HostState) string {
	if zones := h.AggregateValuesOf("availability_zone"); len(zones) > 0 {
		return zones[0]
	}
	return t.DefaultZone
}

// Protects says whether a node is in the scope of a failover reservation.
func (t *Terms) Protects(h *HostState) bool { return t.Zone == "" || t.Zone == t.ZoneOf(h) }

// Overlapping returns the failover reservation that has a zone in common with these terms, or nil.
func (m *HostStateMap) Overlapping(t *Terms) *Reservation {
	for _, r := range m.reservations.failovers {
		if t.Failover && (t.Zone == "" || r.Terms.Zone == "" || t.Zone == r.Terms.Zone) {
			return r
		}
	}
	return nil
}

// GuardsFailover says whether Covered can be false for any node.
func (m *HostStateMap) GuardsFailover() bool {
	return len(m.reservations.failovers) > 0 && !m.reservations.failoverOpen
}

// Covered says whether the loss of the node's host is still survived if an instance takes this demand there.
// The instance may run on the host already, and then changes its size. It is true for a host that no reservation protects.
func (h *HostState) Covered(demand []Amount, instance string) bool {
	if !h.fleet.GuardsFailover() {
		return true
	}
	added := bulkOf(demand)
	if added == (bulk{}) || h.credit != nil && len(h.credit.growth(demand)) == 0 {
		return true
	}
	r := h.fleet.FailoverOf(h)
	return r == nil || r.covers(h, added, h.fleet.instances.get(instance))
}

// FailoverOf returns the failover reservation that protects a node, or nil.
func (m *HostStateMap) FailoverOf(h *HostState) *Reservation {
	for _, r := range m.reservations.failovers {
		if r.Terms.Protects(h) {
			return r
		}
	}
	return nil
}

// UncoveredHosts lists the first node of each host whose loss a failover reservation does not cover.
func (m *HostStateMap) UncoveredHosts(r *Reservation) (uncovered []*HostState) {
	for _, h := range m.Nodes() {
		if h == h.host.nodes[0] && r.Terms.Protects(h) && !r.Covers(h) {
			uncovered = append(uncovered, h)
		}
	}
	return uncovered
}

// Covers says whether the instances of the node's host fit the slots of a failover reservation.
func (r *Reservation) Covers(h *HostState) bool { return r.covers(h, bulk{}, nil) }

// refuge is a slot as the instances of one lost node see it.
type refuge struct {
	// room is what is left of the slot, and largest the most that one instance can have on its node.
	room, largest bulk
}

func (f *refuge) takes(size bulk) bool {
	for i := range size {
		if size[i] > min(f.room[i], f.largest[i]) {
			return false
		}
	}
	return true
}

// take gives room to as many of a lot's instances as fit, and returns how many are left.
func (f *refuge) take(l lot) (left int64) {
	if !f.takes(l.size) {
		return l.count
	}
	fit := l.count
	for i, amount := range l.size {
		if fit > 1 && amount > 0 {
			fit = min(fit, f.room[i]/amount)
		}
	}
	f.room = f.room.plus(l.size, -fit)
	return l.count - fit
}

// lot is some instances of one size.
type lot struct {
	size  bulk
	count int64
}

// addLot counts instances into a list that has one lot for each size, the largest first.
func addLot(lots []lot, size bulk, count int64) []lot {
	if size == (bulk{}) || count <= 0 {
		return lots
	}
	at, found := slices.BinarySearchFunc(lots, size, func(l lot, size bulk) int { return slices.Compare(size[:], l.size[:]) })
	if !found {
		lots = slices.Insert(lots, at, lot{size: size})
	}
	lots[at].count += count
	return lots
}

// covers counts added in the place of the instance replaced, which may be nil.
func (r *Reservation) covers(h *HostState, added bulk, replaced *instance) bool {
	total := added
	for _, n := range h.host.nodes {
		total = total.plus(n.load(), +1)
	}
	if total == (bulk{}) {
		return true
	}
	refuges := r.appendRefuges(make([]refuge, 0, 8), h)
	for i := range refuges {
		// One slot that takes all at once is the usual case, and needs no look at the instances.
		if refuges[i].takes(total) {
			return true
		}
	}
	lots := addLot(make([]lot, 0, 32), added, 1)
	for _, n := range h.host.nodes {
		lots = n.addLots(lots, replaced)
	}
	for _, l := range lots {
		for i := 0; i < len(refuges) && l.count > 0; i++ {
			l.count = refuges[i].take(l)
		}
		if l.count > 0 {
			return false
		}
	}
	return true
}

// appendRefuges adds the slots that the instances of a node could go to.
func (r *Reservation) appendRefuges(refuges []refuge, h *HostState) []refuge {
	zone := r.Terms.ZoneOf(h)
	for _, s := range r.slots {
		n := s.node
		if n.host == h.host || n.host.service.Disabled || n.host.service.ForcedDown || r.Terms.ZoneOf(n) != zone {
			continue
		}
		f := refuge{room: bulkOf(s.amounts), largest: bulk{bulkMemory: n.report.MemoryMB, bulkCPU: n.report.VCPUs, bulkDisk: n.report.LocalGB}}
		if n.pool != nil && n.pool == h.pool {
			f.room[bulkDisk] = unlimited
			f.largest[bulkDisk] = unlimited
		}
		refuges = append(refuges, f)
	}
	return refuges
}

// reportedLoad is what the instances of the node's report take.
func (h *HostState) reportedLoad() bulk {
	r := h.report
	return bulk{bulkMemory: max(0, r.MemoryMBUsed-r.MemoryMBReserved), bulkCPU: max(0, r.VCPUsUsed-r.VCPUsReserved), bulkDisk: ownDiskGB(r)}
}

// load is all that would need room elsewhere if the node were lost: its instances, its claims and the slots of projects.
func (h *HostState) load() bulk {
	load := h.reportedLoad().plus(bulk{bulkMemory: h.claimedMB, bulkCPU: h.claimedCPU, bulkDisk: h.claimedGB}, +1)
	for _, s := range h.slots {
		if s.reservation.Terms.Failover {
			load = load.plus(bulkOf(s.amounts), -1)
		}
	}
	return load
}

// addLots adds the parts of the node's load. Instances without a description share equally what the others leave of its usage.
func (h *HostState) addLots(lots []lot, except *instance) []lot {
	rest := h.reportedLoad()
	undescribed := h.NumInstances() - int64(len(h.claims)) + h.resizes
	for _, id := range h.report.Instances {
		inst := h.fleet.instances.get(id)
		if !inst.description.known() {
			continue
		}
		size := inst.description.bulk()
		rest = rest.plus(size, -1)
		undescribed--
		if c := inst.claim; c != nil && c.resize && c.node == h {
			size = size.plus(bulkOf(c.demand), +1)
		}
		if inst != except && inst.listedBy(h) {
			lots = addLot(lots, size, 1)
		}
	}
	if h.report.NumInstances == nil && len(h.report.Instances) == 0 {
		undescribed = 1 // a node that reports only totals
	}
	const mostShares = 1024
	if shares := min(undescribed, mostShares); shares > 0 {
		var share bulk
		for i := range share {
			share[i] = (max(0, rest[i]) + shares - 1) / shares
		}
		lots = addLot(lots, share, shares)
	}
	for _, c := range h.claims {
		if !c.resize || !c.instance.description.known() {
			lots = addLot(lots, bulkOf(c.demand), 1)
		}
	}
	for _, s := range h.slots {
		if !s.reservation.Terms.Failover {
			lots = addLot(lots, bulkOf(s.amounts), 1)
		}
	}
	return lots
}

// bulk is what the instance takes by its flavor. It is worked out once for all the instances that share the description.
func (d description) bulk() bulk {
	if d.shared.bulk == nil {
		f := d.size()
		d.shared.bulk = &bulk{bulkMemory: f.MemoryMB, bulkCPU: f.VCPUs, bulkDisk: d.diskGB()}
	}
	return *d.shared.bulk
}
