package messages

import "slices"

// These bound the time that fitting a guest to one node can take.
const (
	maxCells     = 128
	maxCPUID     = 1<<16 - 1
	maxPageSizes = 16
	maxPCIPools  = 1024
)

func readTopology(v value) *NUMATopology {
	topology := new(NUMATopology)
	for key, f := range v.fields() {
		if key == "cells" {
			topology.Cells = listOf(f, readCell)
			checkCells(f, topology.Cells)
		}
	}
	return topology
}

func checkCells(v value, cells []NUMACell) {
	if len(cells) > maxCells {
		v.fail("must hold at most %d cells, not %d", maxCells, len(cells))
	}
	var ids, dedicated []int64
	for _, cell := range cells {
		ids, dedicated = append(ids, cell.ID), append(dedicated, cell.PCPUSet...)
	}
	if !distinct(ids) {
		v.fail("must have distinct ids")
	}
	if !distinct(dedicated) {
		v.fail("must have each dedicated CPU in one pcpuset")
	}
}

// distinct reorders its argument.
func distinct(numbers []int64) bool {
	slices.Sort(numbers)
	return len(slices.Compact(numbers)) == len(numbers)
}

func readCell(v value) NUMACell {
	cell := NUMACell{ID: -1, MemoryMB: -1}
	for key, f := range v.fields() {
		switch key {
		case "id":
			cell.ID = f.count()
		case "socket":
			cell.Socket = new(f.count())
		case "cpuset":
			cell.CPUSet = readCPUs(f)
		case "pcpuset":
			cell.PCPUSet = readCPUs(f)
		case "pinned_cpus":
			cell.PinnedCPUs = readCPUs(f)
		case "siblings":
			cell.Siblings = readSiblings(f)
		case "memory_mb":
			cell.MemoryMB = f.count()
		case "memory_mb_used":
			cell.MemoryMBUsed = f.count()
		case "vcpus_used":
			cell.VCPUsUsed = f.count()
		case "mempages":
			cell.MemPages = readMemPages(f)
		}
	}
	v.require("id", cell.ID >= 0)
	v.require("memory_mb", cell.MemoryMB >= 0)
	return cell
}

func readCPUs(v value) []int64 {
	cpus := listOf(v, func(v value) int64 { return v.whole(0, maxCPUID) })
	slices.Sort(cpus)
	return slices.Compact(cpus)
}

// readSiblings takes a core that is listed once for each of its threads, as Linux lists them.
func readSiblings(v value) [][]int64 {
	cores := listOf(v, readCPUs)
	slices.SortFunc(cores, slices.Compare)
	cores = slices.CompactFunc(cores, slices.Equal)
	if !distinct(slices.Concat(cores...)) {
		v.fail("must have each CPU in one core")
	}
	return cores
}

func readMemPages(v value) []MemPages {
	var sizes []int64
	list := listOf(v, func(v value) (pages MemPages) {
		for key, f := range v.fields() {
			switch key {
			case "size_kb":
				pages.SizeKB = f.whole(1, MaxCount)
			case "total":
				pages.Total = f.count()
			case "used":
				pages.Used = f.count()
			case "reserved":
				pages.Reserved = f.count()
			}
		}
		v.require("size_kb", pages.SizeKB > 0)
		sizes = append(sizes, pages.SizeKB)
		return pages
	})
	if len(sizes) > maxPageSizes || !distinct(sizes) {
		v.fail("must hold at most %d page sizes, each once", maxPageSizes)
	}
	return list
}

func readPCIPools(v value) []PCIPool {
	pools := listOf(v, readPCIPool)
	if len(pools) > maxPCIPools {
		v.fail("must hold at most %d pools, not %d", maxPCIPools, len(pools))
	}
	return pools
}

func readPCIPool(v value) PCIPool {
	pool := PCIPool{Count: -1}
	for key, f := range v.fields() {
		switch key {
		case "vendor_id":
			pool.VendorID = f.id()
		case "product_id":
			pool.ProductID = f.id()
		case "dev_type":
			pool.DevType = f.name()
		case "numa_node":
			if cell := f.whole(-1, MaxCount); cell >= 0 { // Linux writes -1 for "no cell"
				pool.NUMANode = &cell
			}
		case "count":
			pool.Count = f.count()
		case "physical_network":
			if v.doc.format >= 2 {
				pool.PhysicalNetwork = f.name()
			}
		case "labels":
			if v.doc.format >= 3 {
				pool.Labels = readLabels(f)
			}
		}
	}
	v.require("vendor_id", pool.VendorID != "")
	v.require("product_id", pool.ProductID != "")
	v.require("count", pool.Count >= 0)
	return pool
}

func readLabels(v value) string {
	labels := v.string()
	if len(labels) > MaxLabelsBytes {
		v.fail("must be at most %d bytes long, not %d", MaxLabelsBytes, len(labels))
	}
	return labels
}
