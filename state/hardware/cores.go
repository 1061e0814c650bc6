package hardware

import (
	"slices"

	"github.com/novasched/novasched/messages"
)

// findFreeCores counts a dedicated CPU that is in no list of siblings as a core of its own.
func (c *cell) findFreeCores(r *messages.NUMACell, claimedCPUs []int64) {
	unavailable := make([]bool, len(r.PCPUSet))
	for _, busy := range [][]int64{r.PinnedCPUs, claimedCPUs} {
		for _, cpu := range busy {
			if i, found := slices.BinarySearch(r.PCPUSet, cpu); found {
				unavailable[i] = true
			}
		}
	}
	free := make([]int64, 0, len(r.PCPUSet))
	addCore := func(threads []int64) {
		start := len(free)
		for _, cpu := range threads {
			if i, found := slices.BinarySearch(r.PCPUSet, cpu); found && !unavailable[i] {
				free, unavailable[i] = append(free, cpu), true
			}
		}
		core := free[start:]
		if len(core) > 0 {
			c.cores = append(c.cores, core)
		}
		if len(core) > 1 {
			c.pairedCPUs += int64(len(core))
		}
	}
	for _, threads := range r.Siblings {
		c.threadsPerCore = max(c.threadsPerCore, int64(len(threads)))
		addCore(threads)
	}
	for i := range r.PCPUSet {
		if !unavailable[i] {
			addCore(r.PCPUSet[i : i+1])
		}
	}
	c.freeCPUs = int64(len(free))
}

// pin chooses free CPUs, of which the cell must have enough. It takes the same
// number of threads from each core, as many as it can; failing that, whatever is free.
func (c *cell) pin(count int, threadPolicy string) []int64 {
	if count == 0 {
		return nil
	}
	least := 1
	if threadPolicy == "require" {
		least = 2
	}
	sizes := make([]int, len(c.cores))
	for i, core := range c.cores {
		sizes[i] = len(core)
	}
	slices.Sort(sizes)
	most := count
	for i, size := range slices.Backward(sizes) {
		if size >= least && size*(len(sizes)-i) >= count {
			least, most = size, size
			break
		}
	}
	cpus := make([]int64, 0, count)
	for _, core := range c.cores {
		if len(core) >= least {
			cpus = append(cpus, core[:min(len(core), most, count-len(cpus))]...)
		}
	}
	slices.Sort(cpus)
	return cpus
}

// spareCPU is the first free CPU that is not among the sorted pinned ones.
func (c *cell) spareCPU(pinned []int64) []int64 {
	for _, core := range c.cores {
		for _, cpu := range core {
			if _, found := slices.BinarySearch(pinned, cpu); !found {
				return []int64{cpu}
			}
		}
	}
	return nil
}
