package state

import (
	"cmp"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// HostState is one node: its last report plus its pending claims and the room that reservations hold there. Maps, slices
// and pointers that its methods return are shared, and must not be changed.
type HostState struct {
	fleet   *HostStateMap
	host    *host
	name    messages.NodeName
	report  *messages.NodeReport
	profile *profile
	slot    int
	removed bool
	// pool is nil unless the node shares its storage.
	pool *pool
	// idle holds, by canonical id, the instances that the report lists in another state than running. It is replaced, never changed.
	idle map[string]idleListing
	// specBytes is what the extra specs and devices of the node's instance_sizes count against the limits on reports.
	specBytes int64

	reportSeq  uint64
	reportedAt int64  // by the fold's clock
	updatedAt  int64  // the report's own time, or 0
	changedSeq uint64 // the record that last changed its identity

	claims                           []*claim // oldest first
	claimedCPU, claimedMB, claimedGB int64
	claimedOther                     map[string]int64
	resizes                          int64 // how many of the claims are for instances that the report counts already
	credit                           *credit
	// slots is oldest first. The claimed amounts above include theirs, and heldPlaces counts those that are for one instance each.
	slots         []*Slot
	heldPlaces    int64
	pcpus         messages.Inventory
	hardware      *hardware.Node
	hardwareKnown bool
}

// Host is the name of the node's service.
func (h *HostState) Host() string { return h.name.Host }

// Node is the hypervisor's name.
func (h *HostState) Node() string { return h.name.Node }

// Slot is a small number that no other node of this map has had or will have.
func (h *HostState) Slot() int { return h.slot }

// Report is the node's last good report, without pending claims.
func (h *HostState) Report() *messages.NodeReport { return h.report }

// Service is what operators have said of the node's host.
func (h *HostState) Service() Service { return h.host.service }

// SinceHeartbeat is the age of the host's last heartbeat, if it has sent one.
func (h *HostState) SinceHeartbeat() (time.Duration, bool) {
	return time.Duration(h.fleet.clock - h.host.heartbeatAt), h.host.heard
}

// Up says whether the host is not forced down, and its last heartbeat is at most downTime old.
func (h *HostState) Up(downTime time.Duration) bool {
	age, heard := h.SinceHeartbeat()
	return heard && age <= downTime && !h.host.service.ForcedDown
}

// VCPUsUsed is Nova's vcpus_used.
func (h *HostState) VCPUsUsed() int64 { return h.report.VCPUsUsed + h.claimedCPU }

// FreeRAMMB is Nova's free_ram_mb. It may be negative.
func (h *HostState) FreeRAMMB() int64 { return h.report.MemoryMB - h.report.MemoryMBUsed - h.claimedMB }

// DiskUsedMB is Nova's disk_mb_used.
func (h *HostState) DiskUsedMB() int64 { return 1024 * (h.report.LocalGBUsed + h.claimedGB) }

// FreeDiskMB is Nova's free_disk_mb, which heeds disk_available_least. It may be negative.
func (h *HostState) FreeDiskMB() int64 {
	free := h.report.LocalGB - h.report.LocalGBUsed
	if least := h.report.DiskAvailableLeast; least != nil {
		free = min(free, *least)
	}
	return 1024 * (free - h.claimedGB)
}

// NumInstances is Nova's num_instances.
func (h *HostState) NumInstances() int64 {
	pending := int64(len(h.claims)) - h.resizes
	if n := h.report.NumInstances; n != nil {
		return *n + pending
	}
	return int64(len(h.report.Instances)) + pending
}

// NumIOOps is Nova's num_io_ops.
func (h *HostState) NumIOOps() int64 { return h.report.NumIOOps + int64(len(h.claims)) }

// Ratios are the allocation ratios of the three standard classes.
type Ratios struct {
	CPU, RAM, Disk float64
}

// Ratios returns the node's own ratios, with defaults for those that it has not set.
func (h *HostState) Ratios(defaults Ratios) Ratios {
	r := h.report
	return Ratios{
		CPU:  cmp.Or(r.CPUAllocationRatio, defaults.CPU),
		RAM:  cmp.Or(r.RAMAllocationRatio, defaults.RAM),
		Disk: cmp.Or(r.DiskAllocationRatio, defaults.Disk),
	}
}

// HasInstance says whether the instance is running or pending on any node of this host.
func (h *HostState) HasInstance(id string) bool {
	inst := h.fleet.instances.get(id)
	return inst != nil && inst.presentOn(h.host)
}

// Hardware is what is free of the node's NUMA cells and PCI devices.
func (h *HostState) Hardware() *hardware.Node {
	if !h.hardwareKnown {
		var taken []hardware.Allocation
		for _, c := range h.claims {
			if c.allocation != nil {
				taken = append(taken, *c.allocation)
			}
		}
		for _, s := range h.slots {
			if s.allocation != nil {
				taken = append(taken, *s.allocation)
			}
		}
		report := h.report
		if h.credit != nil && h.credit.holding != nil {
			report = hardware.Without(report, *h.credit.holding)
		}
		h.hardware, h.hardwareKnown = hardware.NewNode(report, taken), true
	}
	return h.hardware
}

// Row describes the node as the hosts RPC does.
func (h *HostState) Row(downTime time.Duration, defaults Ratios) messages.HostRow {
	r := h.report
	service := h.host.service
	ratios := h.Ratios(defaults)
	held := h.heldByClass()
	var anyHeld *map[string]int64
	if len(held) > 0 {
		anyHeld = new(held)
	}
	return messages.HostRow{
		Host: r.Host, Node: r.Node, Up: h.Up(downTime), Mirror: r.Stats[messages.MirrorKey],
		Disabled: service.Disabled, DisabledReason: service.DisabledReason, ForcedDown: service.ForcedDown,
		VCPUs: r.VCPUs, VCPUsUsed: h.VCPUsUsed() - held[VCPU], Held: anyHeld,
		MemoryMB: r.MemoryMB, MemoryMBUsed: r.MemoryMBUsed + h.claimedMB - held[MemoryMB],
		LocalGB: r.LocalGB, LocalGBUsed: r.LocalGBUsed + h.claimedGB - held[DiskGB], StoragePool: r.StoragePool,
		NumInstances: h.NumInstances(), PendingClaims: int64(len(h.claims)),
		CPUAllocationRatio: ratios.CPU, RAMAllocationRatio: ratios.RAM, DiskAllocationRatio: ratios.Disk,
		LastReportError: h.host.reportError,
	}
}
