package hardware

import (
	"cmp"
	"slices"

	"github.com/novasched/novasched/messages"
)

// Without returns the report as it would be once an instance has given back its
// cells, pinned CPUs, pages and devices. Only the NUMA topology and the device
// pools differ, and the report itself is not changed.
func Without(report *messages.NodeReport, held Allocation) *messages.NodeReport {
	return adjusted(report, held, -1)
}

// With is the opposite of Without: it counts an allocation as the node would once the instance runs.
func With(report *messages.NodeReport, held Allocation) *messages.NodeReport {
	return adjusted(report, held, +1)
}

// adjusted adds an allocation to a copy of the report's usage, or takes it away if sign is -1.
func adjusted(report *messages.NodeReport, held Allocation, sign int64) *messages.NodeReport {
	r := *report
	if held.NUMA != nil && r.NUMATopology != nil {
		r.NUMATopology = &messages.NUMATopology{Cells: slices.Clone(r.NUMATopology.Cells)}
		for i := range r.NUMATopology.Cells {
			adjustCell(&r.NUMATopology.Cells[i], held.NUMA, sign)
		}
	}
	if len(held.PCI) > 0 {
		r.PCIDevicePools = slices.Clone(r.PCIDevicePools)
		for _, claim := range held.PCI {
			r.PCIDevicePools = adjustPools(r.PCIDevicePools, claim, sign)
		}
	}
	return &r
}

// adjustCell replaces the slices that it changes, because the original report shares them.
func adjustCell(c *messages.NUMACell, held *messages.NUMAClaim, sign int64) {
	cpus := slices.Clone(held.EmulatorCPUs)
	for _, claim := range held.Cells {
		cpus = append(cpus, claim.PinnedCPUs...)
		if claim.ID != c.ID {
			continue
		}
		c.VCPUsUsed = max(0, c.VCPUsUsed+sign*(claim.VCPUs-int64(len(claim.PinnedCPUs))))
		c.MemoryMBUsed = max(0, c.MemoryMBUsed+sign*claim.MemoryMB)
		// Memory with no page size uses the smallest pages.
		c.MemPages = slices.SortedFunc(slices.Values(c.MemPages), func(a, b messages.MemPages) int { return cmp.Compare(a.SizeKB, b.SizeKB) })
		for i := range c.MemPages {
			if p := &c.MemPages[i]; p.SizeKB == claim.PageSizeKB || i == 0 && claim.PageSizeKB == 0 {
				p.Used = max(0, p.Used+sign*((claim.MemoryMB*1024+p.SizeKB-1)/p.SizeKB))
			}
		}
	}
	slices.Sort(cpus)
	c.PinnedCPUs = slices.DeleteFunc(slices.Clone(c.PinnedCPUs), func(cpu int64) bool {
		_, isHeld := slices.BinarySearch(cpus, cpu)
		return isHeld
	})
	if sign < 0 {
		return
	}
	for _, cpu := range cpus {
		if _, inCell := slices.BinarySearch(c.PCPUSet, cpu); inCell {
			c.PinnedCPUs = append(c.PinnedCPUs, cpu)
		}
	}
	slices.Sort(c.PinnedCPUs)
}

// adjustPools changes the counts of free devices in place. A node may leave an
// exhausted pool out of its report, so devices that come back can start a pool.
func adjustPools(pools []messages.PCIPool, claim messages.PCIClaim, sign int64) []messages.PCIPool {
	taken := sign * claim.Count
	for i := range pools {
		if p := &pools[i]; keyOf(p) == keyOf((*messages.PCIPool)(&claim)) {
			part := min(taken, p.Count)
			p.Count, taken = p.Count-part, taken-part
		}
	}
	if taken >= 0 {
		return pools
	}
	returned := messages.PCIPool(claim)
	returned.Count = -taken
	return append(pools, returned)
}
