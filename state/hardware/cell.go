package hardware

import (
	"cmp"
	"slices"

	"github.com/novasched/novasched/messages"
)

// cell is what is free of one host cell.
type cell struct {
	id                     int64
	sharedCPUs, vcpusUsed  int64
	memoryMB, memoryMBUsed int64
	// pages has the smallest size first.
	pages []pages

	// cores holds the free dedicated CPUs, by core.
	cores [][]int64
	// pairedCPUs counts those of freeCPUs whose core has another one free.
	freeCPUs, pairedCPUs int64
	threadsPerCore       int64

	freeDevices int64
	// socket holds the cells on this one's socket, if that is known.
	socket cellSet
}

type pages struct{ sizeKB, total, free int64 }

func newCell(r *messages.NUMACell, claimedCPUs []int64) cell {
	c := cell{
		id: r.ID, sharedCPUs: int64(len(r.CPUSet)), vcpusUsed: r.VCPUsUsed,
		memoryMB: r.MemoryMB, memoryMBUsed: r.MemoryMBUsed, pages: make([]pages, len(r.MemPages)),
	}
	for i, p := range r.MemPages {
		c.pages[i] = pages{sizeKB: p.SizeKB, total: p.Total, free: max(0, p.Total-p.Used-p.Reserved)}
	}
	slices.SortFunc(c.pages, func(a, b pages) int { return cmp.Compare(a.sizeKB, b.sizeKB) })
	c.findFreeCores(r, claimedCPUs)
	return c
}

// take counts a pending claim's memory and shared vCPUs. Memory with no page size uses the smallest pages.
func (c *cell) take(claim messages.CellClaim) {
	c.vcpusUsed += claim.VCPUs - int64(len(claim.PinnedCPUs))
	c.memoryMBUsed += claim.MemoryMB
	for i := range c.pages {
		if p := &c.pages[i]; p.sizeKB == claim.PageSizeKB || i == 0 && claim.PageSizeKB == 0 {
			p.free = max(0, p.free-(claim.MemoryMB*1024+p.sizeKB-1)/p.sizeKB)
		}
	}
}

// demand is a guest with what follows from it for each of its cells on one node.
type demand struct {
	*Guest
	pinned, shares     bool
	cpuRatio, ramRatio float64
}

func (n *Node) demandOf(g *Guest) demand {
	d := demand{Guest: g, cpuRatio: cmp.Or(n.cpuRatio, g.DefaultCPURatio, 1), ramRatio: cmp.Or(n.ramRatio, g.DefaultRAMRatio, 1)}
	for _, c := range g.Cells {
		d.pinned = d.pinned || c.DedicatedCPUs > 0
		d.shares = d.shares || c.SharedCPUs > 0
	}
	return d
}

func (d *demand) emulatorCPUs(guestCell int) int64 {
	if d.IsolateEmulator && guestCell == 0 {
		return 1
	}
	return 0
}

// shortage is what keeps a guest cell out of a host cell. The zero value is none.
type shortage struct {
	of         resource
	has, needs int64
}

type resource int

const (
	nothing resource = iota
	singleThreads
	dedicatedCPUs
	pairedCPUs
	sharedCPUs
	vcpuRoom
	freeMemory
	memoryRoom
	unpagedMemory
	wholePages
	pagedMemory
)

// lacks is the one rule for whether a guest cell fits a host cell.
func (c *cell) lacks(d *demand, guestCell int) shortage {
	want := &d.Cells[guestCell]
	switch pinned := want.DedicatedCPUs + d.emulatorCPUs(guestCell); {
	case d.ThreadPolicy == "isolate" && c.threadsPerCore > 1:
		return shortage{singleThreads, c.threadsPerCore, 1}
	case pinned > c.freeCPUs:
		return shortage{dedicatedCPUs, c.freeCPUs, pinned}
	case d.ThreadPolicy == "require" && want.DedicatedCPUs > c.pairedCPUs:
		return shortage{pairedCPUs, c.pairedCPUs, want.DedicatedCPUs}
	case d.pinned && want.MemoryMB > c.memoryMB-c.memoryMBUsed:
		return shortage{freeMemory, c.memoryMB - c.memoryMBUsed, want.MemoryMB}
	case want.SharedCPUs > c.sharedCPUs:
		return shortage{sharedCPUs, c.sharedCPUs, want.SharedCPUs}
	}
	if d.shares || !d.pinned {
		if room := overcommit(c.sharedCPUs, d.cpuRatio) - c.vcpusUsed; want.SharedCPUs > room {
			return shortage{vcpuRoom, room, want.SharedCPUs}
		}
		if room := overcommit(c.memoryMB, d.ramRatio) - c.memoryMBUsed; want.MemoryMB > room {
			return shortage{memoryRoom, room, want.MemoryMB}
		}
	}
	_, short := c.pageSize(d.PageSizeKB, want.MemoryMB)
	return short
}

// overcommit saturates, because converting a float that is out of range differs between processors.
func overcommit(total int64, ratio float64) int64 {
	if capacity := float64(total) * ratio; capacity > 0 {
		return int64(min(capacity, 1<<61))
	}
	return 0
}

// pageSize returns the largest allowed size that holds the memory, or 0 if none is asked for.
func (c *cell) pageSize(asked, memoryMB int64) (sizeKB int64, _ shortage) {
	if asked == 0 {
		return 0, c.lacksUnpaged(memoryMB)
	}
	var mostKB, tooLargeKB int64
	for i, p := range slices.Backward(c.pages) {
		if asked != p.sizeKB && asked != PagesAny && (asked != PagesSmall || i > 0) && (asked != PagesLarge || i == 0) {
			continue
		}
		switch whole := memoryMB * 1024 / p.sizeKB; {
		case whole*p.sizeKB != memoryMB*1024:
			tooLargeKB = p.sizeKB
		case whole <= p.free:
			return p.sizeKB, shortage{}
		default:
			mostKB, tooLargeKB = max(mostKB, p.free*p.sizeKB), 0
		}
	}
	if tooLargeKB > 0 {
		return 0, shortage{wholePages, tooLargeKB, memoryMB}
	}
	return 0, shortage{pagedMemory, mostKB / 1024, memoryMB}
}

func (c *cell) lacksUnpaged(memoryMB int64) shortage {
	if len(c.pages) == 0 {
		if memoryMB > c.memoryMB {
			return shortage{unpagedMemory, c.memoryMB, memoryMB}
		}
		return shortage{}
	}
	switch p := c.pages[0]; {
	case memoryMB*1024%p.sizeKB != 0:
		return shortage{wholePages, p.sizeKB, memoryMB}
	case memoryMB*1024/p.sizeKB > p.total:
		return shortage{unpagedMemory, p.total * p.sizeKB / 1024, memoryMB}
	}
	return shortage{}
}

// compareCells puts the host cell that the guest prefers first.
func (d *demand) compareCells(a, b *cell) int {
	devices := cmp.Compare(a.freeDevices, b.freeDevices)
	if len(d.Devices) > 0 {
		devices = -devices
	}
	load := cmp.Compare(a.vcpusUsed, b.vcpusUsed)
	if d.pinned {
		load = cmp.Compare(b.freeCPUs, a.freeCPUs)
	}
	spread := cmp.Or(load, cmp.Compare(b.memoryMB-b.memoryMBUsed, a.memoryMB-a.memoryMBUsed))
	if d.Pack {
		spread = -spread
	}
	return cmp.Or(devices, spread)
}
