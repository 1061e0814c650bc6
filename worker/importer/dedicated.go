package importer

import (
	"fmt"
	"math"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/importer/sheet"
)

// Beyond these, a layout is not made up: no machine is that large.
const (
	mostAssumedCells = 128
	mostAssumedCPUs  = 4096
)

// assumeCells gives a NUMA layout to a node that has dedicated CPUs and none, since a
// pinned guest fits only in a cell. Placement knows the totals, so they are spread evenly.
func (in *Inventory) assumeCells(n *node, r *messages.NodeReport) {
	dedicated := r.Resources["PCPU"]
	cells := min(n.cellCount(), mostAssumedCells)
	if r.NUMATopology != nil || dedicated.Total == 0 || cells == 0 || dedicated.Total+r.VCPUs > mostAssumedCPUs {
		return
	}
	r.NUMATopology = new(messages.NUMATopology)
	var nextCPU int64
	cpus := func(count int64) (ids []int64) {
		for range count {
			ids = append(ids, nextCPU)
			nextCPU = nextCPU + 1
		}
		return ids
	}
	for id := range cells {
		// The first cells get what is left over.
		share := func(total int64) int64 { return (total + cells - 1 - id) / cells }
		cell := messages.NUMACell{
			ID: id, CPUSet: cpus(share(r.VCPUs)), PCPUSet: cpus(share(dedicated.Total)),
			MemoryMB: share(r.MemoryMB), MemoryMBUsed: share(min(r.MemoryMBUsed, r.MemoryMB)),
		}
		cell.PinnedCPUs = cell.PCPUSet[:share(min(dedicated.Used, dedicated.Total))]
		r.NUMATopology.Cells = append(r.NUMATopology.Cells, cell)
	}
	n.facts["numa_topology"] = r.NUMATopology
	in.notes.add(fmt.Sprintf("dedicated CPUs (PCPU) come with no NUMA layout, so CPUs, memory and usage are assumed to lie evenly in cells, %d to a node, "+
		"with made-up CPU numbers and no huge pages or siblings (--assume numa_cells=N sets the number, and 0 assumes no layout)", cells), r.Node)
}

// cellCount is the user's word, or else the hypervisor's, or else 1.
func (n *node) cellCount() int64 {
	if n.has("numa_cells") {
		return n.count("numa_cells")
	}
	r := sheet.NewRow("")
	r.Add("cells", as[map[string]any](as[map[string]any](n.facts["cpu_info"])["topology"])["cells"])
	return max(orZero(r.Count(sheet.Things, math.Floor, "cells")), 1)
}
