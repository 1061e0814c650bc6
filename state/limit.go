package state

import (
	"cmp"
	"math"

	"github.com/novasched/novasched/messages"
)

// The resource classes that have report fields of their own.
const (
	VCPU     = "VCPU"
	MemoryMB = "MEMORY_MB"
	DiskGB   = "DISK_GB"
	PCPU     = "PCPU"
)

// Amount is so much of a resource class.
type Amount struct {
	Class string `json:"class"`
	N     int64  `json:"n"`
}

// amountOf is how much of a class a list holds.
func amountOf(amounts []Amount, class string) int64 {
	for _, amount := range amounts {
		if amount.Class == class {
			return amount.N
		}
	}
	return 0
}

// LimitKind says what a Limit counts.
type LimitKind int64

// The kinds of limit.
const (
	LimitResource LimitKind = iota
	LimitInstances
	LimitIOOps
)

// Limit is a rule that bounds something that claims use up. It holds all the
// configuration that the rule needs, so that the fold can judge it too.
type Limit struct {
	Kind LimitKind `json:"kind,omitempty"`
	// Class is the resource class of a LimitResource.
	Class string `json:"class,omitempty"`
	// Default is the ratio of a node that reports none (0: 1.0), or the most instances or I/O operations.
	Default float64 `json:"default,omitempty"`
	// ByAggregate lets an aggregate override the ratio or the maximum.
	ByAggregate bool `json:"by_aggregate,omitempty"`
	// PhysicalDisk counts disk_available_least too.
	PhysicalDisk bool `json:"physical_disk,omitempty"`
}

// Need holds for a node whose Room under Limit is at least Amount.
type Need struct {
	Limit  Limit `json:"limit"`
	Amount int64 `json:"amount"`
}

// Inventory is the node's stock of a class, with pending claims and held room counted in
// Used. It is zero for a class that the node lacks.
func (h *HostState) Inventory(class string) messages.Inventory {
	r := h.report
	switch class {
	case VCPU:
		return messages.Inventory{Total: r.VCPUs, Used: h.VCPUsUsed(), Reserved: r.VCPUsReserved, AllocationRatio: r.CPUAllocationRatio}
	case MemoryMB:
		return messages.Inventory{Total: r.MemoryMB, Used: r.MemoryMBUsed + h.claimedMB, Reserved: r.MemoryMBReserved, AllocationRatio: r.RAMAllocationRatio}
	case DiskGB:
		return messages.Inventory{Total: r.LocalGB, Used: r.LocalGBUsed + h.claimedGB, Reserved: r.LocalGBReserved, AllocationRatio: r.DiskAllocationRatio}
	}
	stock := r.Resources[class]
	if class == PCPU && h.pcpus.Total > 0 {
		stock = h.pcpus
	}
	stock.Used += h.claimedOther[class]
	return stock
}

// Usage returns how much the node may hold under a limit, and how much it
// does. Neither includes what the node reserves for itself.
func (h *HostState) Usage(l Limit) (capacity, used int64) {
	switch l.Kind {
	case LimitInstances:
		return h.maximum(l, "max_instances_per_host"), h.NumInstances() + h.heldPlaces
	case LimitIOOps:
		return h.maximum(l, "max_io_ops_per_host"), h.NumIOOps()
	default:
		return h.resourceUsage(l, h.Inventory(l.Class))
	}
}

// Room is the most that one more instance may take under a limit. The filters
// and the fold both judge by it. The disk of a node in a storage pool has no limit here,
// because other nodes change what is left of it. PoolRoom has that limit.
func (h *HostState) Room(l Limit) int64 {
	if h.pool != nil && l.Class == DiskGB {
		return unlimited
	}
	if h.credit != nil {
		return h.credit.room(l, h.freeRoom(l))
	}
	return h.freeRoom(l)
}

// meets says whether the node, and its storage pool if it has one, have room for an instance under all these needs.
func (h *HostState) meets(needs []Need, instance string) bool {
	for _, need := range needs {
		if h.Room(need.Limit) < need.Amount || !h.PoolHolds(need, instance) {
			return false
		}
	}
	return true
}

func (h *HostState) freeRoom(l Limit) int64 {
	if l.Kind != LimitResource {
		capacity, used := h.Usage(l)
		return capacity - used
	}
	stock := h.Inventory(l.Class)
	capacity, used := h.resourceUsage(l, stock)
	return min(stock.Total, capacity-used)
}

func (h *HostState) resourceUsage(l Limit, stock messages.Inventory) (capacity, used int64) {
	if l.PhysicalDisk {
		stock.Used = stock.Total - h.FreeDiskMB()/1024
	}
	return floor(float64(stock.Total-stock.Reserved) * h.Ratio(l, stock)), stock.Used - stock.Reserved
}

// Ratio is the allocation ratio that holds for a stock of the node's under a limit.
func (h *HostState) Ratio(l Limit, stock messages.Inventory) float64 {
	if l.ByAggregate {
		if ratio, found := h.AggregateOverride(ratioKeys[l.Class]); found {
			return ratio
		}
	}
	return cmp.Or(stock.AllocationRatio, l.Default, 1)
}

var ratioKeys = map[string]string{VCPU: "cpu_allocation_ratio", MemoryMB: "ram_allocation_ratio", DiskGB: "disk_allocation_ratio"}

func (h *HostState) maximum(l Limit, key string) int64 {
	if l.ByAggregate {
		if o := h.host.aggregates.override(key); o.isWhole {
			return floor(o.least)
		}
	}
	return floor(l.Default)
}

// unlimited is more than any request can ask for, and small enough to calculate with.
const unlimited = 1 << 61

// floor saturates, because converting a float that is out of range differs between processors.
func floor(f float64) int64 {
	switch {
	case f >= unlimited:
		return unlimited
	case f > -unlimited:
		return int64(math.Floor(f))
	default:
		return -unlimited
	}
}
