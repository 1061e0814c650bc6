package workload

import (
	"maps"

	"github.com/novasched/novasched/messages"
)

// sharedCPUs of each cell are not for dedicated vCPUs.
const sharedCPUs = 4

// addCells splits a host into two cells of two-thread cores, and pins a share of their dedicated CPUs.
func addCells(r *messages.NodeReport, load float64) {
	cpus := r.VCPUs / 2
	r.VCPUs = 2 * sharedCPUs
	r.VCPUsUsed = 2 * int64(4*sharedCPUs*load)
	r.NUMATopology = &messages.NUMATopology{}
	for id := range int64(2) {
		cell := messages.NUMACell{
			ID: id, Socket: new(id), MemoryMB: r.MemoryMB / 2, MemoryMBUsed: r.MemoryMBUsed / 2, VCPUsUsed: r.VCPUsUsed / 2,
			MemPages: []messages.MemPages{{SizeKB: 4, Total: r.MemoryMB / 2 * 1024 / 4}},
		}
		var all []int64
		for cpu := id * cpus; cpu < (id+1)*cpus; cpu += 2 {
			all = append(all, cpu, cpu+1)
			cell.Siblings = append(cell.Siblings, []int64{cpu, cpu + 1})
		}
		cell.CPUSet, cell.PCPUSet = all[:sharedCPUs], all[sharedCPUs:]
		cell.PinnedCPUs = cell.PCPUSet[:int(float64(len(cell.PCPUSet))*load)]
		r.NUMATopology.Cells = append(r.NUMATopology.Cells, cell)
	}
}

func pin(flavor *messages.Flavor) {
	specs := map[string]string{"hw:cpu_policy": "dedicated"}
	maps.Copy(specs, flavor.ExtraSpecs)
	flavor.ExtraSpecs = specs
}
