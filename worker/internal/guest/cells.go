package guest

import (
	"slices"
	"strconv"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// cells splits the guest into NUMA cells. Without hw:numa_nodes it has one if implied, else none.
func (s *source) cells(dedicated mask, implied bool) []hardware.GuestCell {
	flavor, image := s.both("numa_nodes")
	if flavor.set() && image.set() {
		s.conflict(image, flavor)
	}
	nodes, count := flavor.or(image), int64(1)
	if nodes.set() {
		count = s.number(nodes, 1, hardware.MaxCells)
	} else if !implied {
		return nil
	}

	var vcpus []mask
	var memoryMB []int64
	switch cpuList, memoryList := s.numbered("numa_cpus"), s.numbered("numa_mem"); {
	case cpuList == nil && memoryList == nil:
		vcpus, memoryMB = s.splitEvenly(nodes, count)
	case int64(len(cpuList)) != count || int64(len(memoryList)) != count:
		s.fail("hw:numa_nodes is %d, so it needs as many of hw:numa_cpus.N and of hw:numa_mem.N, numbered from 0; there are %d and %d",
			count, len(cpuList), len(memoryList))
	default:
		vcpus, memoryMB = s.splitVCPUs(cpuList), s.splitMemory(memoryList)
	}
	if s.err != nil {
		return nil
	}
	cells := make([]hardware.GuestCell, count)
	for i, own := range vcpus {
		shared := own.without(dedicated).count()
		cells[i] = hardware.GuestCell{SharedCPUs: shared, DedicatedCPUs: own.count() - shared, MemoryMB: memoryMB[i]}
	}
	return cells
}

// numbered lists name.0, name.1 and so on, of either the flavor or the image.
func (s *source) numbered(name string) []setting {
	list := func(get func(string) setting, prefix string) (found []setting) {
		for len(found) <= hardware.MaxCells {
			v := get(prefix + name + "." + strconv.Itoa(len(found)))
			if !v.set() {
				break
			}
			found = append(found, v)
		}
		return found
	}
	flavor, image := list(s.extraSpec, "hw:"), list(s.property, "hw_")
	if flavor == nil {
		return image
	}
	if image != nil {
		s.conflict(image[0], flavor[0])
	}
	return flavor
}

func (s *source) splitEvenly(nodes setting, count int64) (vcpus []mask, memoryMB []int64) {
	if s.flavor.VCPUs%count != 0 || s.flavor.MemoryMB%count != 0 {
		s.fail("%v must divide both %d vcpus and %d memory_mb, unless hw:numa_cpus.N and hw:numa_mem.N give the split",
			nodes, s.flavor.VCPUs, s.flavor.MemoryMB)
	}
	each := s.flavor.VCPUs / count
	for i := range count {
		vcpus = append(vcpus, mask{{i * each, (i + 1) * each}})
	}
	return vcpus, slices.Repeat([]int64{s.flavor.MemoryMB / count}, int(count))
}

func (s *source) splitVCPUs(list []setting) (vcpus []mask) {
	left := s.allVCPUs()
	for _, v := range list {
		own := s.vcpus(v)
		if again := own.without(left); again != nil {
			s.fail("%v names vCPU %d, which an earlier cell has", v, again[0].start)
		}
		vcpus, left = append(vcpus, own), left.without(own)
	}
	if left != nil {
		s.fail("%s to %s must name all of the flavor's %d vcpus, but leave out vCPU %d",
			list[0].key, list[len(list)-1].key, s.flavor.VCPUs, left[0].start)
	}
	return vcpus
}

func (s *source) splitMemory(list []setting) (memoryMB []int64) {
	var total int64
	for _, v := range list {
		mb := s.number(v, 0, messages.MaxCount)
		memoryMB, total = append(memoryMB, mb), total+mb
	}
	if total != s.flavor.MemoryMB {
		s.fail("%s to %s must add up to the flavor's memory_mb, %d, not %d", list[0].key, list[len(list)-1].key, s.flavor.MemoryMB, total)
	}
	return memoryMB
}
