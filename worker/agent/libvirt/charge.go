package libvirt

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
)

// This file adds what a domain holds to the NUMA cells of its node's report.

// cellList points into a report's cells.
type cellList []*messages.NUMACell

func cellsOf(report *messages.NodeReport) cellList {
	var cells cellList
	if report.NUMATopology != nil {
		for i := range report.NUMATopology.Cells {
			cells = append(cells, &report.NUMATopology.Cells[i])
		}
	}
	return cells
}

func (l cellList) where(holds func(*messages.NUMACell) bool) cellList {
	return slices.DeleteFunc(slices.Clone(l), func(cell *messages.NUMACell) bool { return !holds(cell) })
}

// withCPUs returns the cells that have any of the CPUs.
func (l cellList) withCPUs(cpus numberSet) cellList {
	return l.where(func(cell *messages.NUMACell) bool {
		return slices.ContainsFunc(cell.CPUSet, cpus.has) || slices.ContainsFunc(cell.PCPUSet, cpus.has)
	})
}

func (l cellList) withIDs(ids numberSet) cellList {
	return l.where(func(cell *messages.NUMACell) bool { return ids.has(cell.ID) })
}

// isEveryCPU says whether a thread that may run on these CPUs may run anywhere.
func (l cellList) isEveryCPU(cpus numberSet) bool {
	isMissing := func(cpu int64) bool { return !cpus.has(cpu) }
	return len(cpus) == 0 || !slices.ContainsFunc(l, func(cell *messages.NUMACell) bool {
		return slices.ContainsFunc(cell.CPUSet, isMissing) || slices.ContainsFunc(cell.PCPUSet, isMissing)
	})
}

// takeDedicated marks the dedicated CPUs among those that a thread is kept to, so that no pinned guest
// gets them, and returns them. A thread that may run anywhere takes none, or it would take all.
func (l cellList) takeDedicated(cpus numberSet) (taken []int64) {
	if len(cpus) > 1 && l.isEveryCPU(cpus) {
		return nil
	}
	for _, cell := range l {
		for _, cpu := range cell.PCPUSet {
			if !cpus.has(cpu) {
				continue
			}
			taken = append(taken, cpu)
			if !slices.Contains(cell.PinnedCPUs, cpu) {
				cell.PinnedCPUs = append(cell.PinnedCPUs, cpu)
			}
		}
	}
	return taken
}

// chargeCPUs returns how many vCPUs have a dedicated CPU, and writes the extra specs that would pin them again.
// A shared vCPU counts in a cell only if it cannot leave it.
func (d *domain) chargeCPUs(cells cellList, specs map[string]string) int64 {
	online := d.onlineVCPUs()
	var dedicated []string
	for position, vcpu := range online {
		allowed := d.cpusOf(vcpu)
		cells.takeDedicated(allowed)
		homes := cells.withCPUs(allowed)
		switch {
		case len(homes) != 1:
		case len(allowed) == 1:
			dedicated = append(dedicated, strconv.Itoa(position))
		default:
			homes[0].VCPUsUsed++
		}
	}
	switch len(dedicated) {
	case 0:
	case len(online):
		specs["hw:cpu_policy"] = "dedicated"
	default:
		specs["hw:cpu_policy"] = "mixed"
		specs["hw:cpu_dedicated_mask"] = strings.Join(dedicated, ",")
	}
	own := d.pinnedCPUs()
	for _, helper := range slices.Concat(d.EmulatorPins, d.IOThreadPins) {
		for _, cpu := range cells.takeDedicated(helper.CPUs) {
			if len(dedicated) > 0 && !slices.Contains(own, cpu) {
				specs["hw:emulator_threads_policy"] = "isolate"
			}
		}
	}
	return int64(len(dedicated))
}

// floats says whether a vCPU of the domain may run on every CPU.
func (d *domain) floats(cells cellList) bool {
	return slices.ContainsFunc(d.onlineVCPUs(), func(vcpu int64) bool { return cells.isEveryCPU(d.cpusOf(vcpu)) })
}

// chargeMemory adds the memory of each guest cell and of its modules, and writes the extra spec of their pages.
func (d *domain) chargeMemory(cells cellList, specs map[string]string) {
	guestCells := d.Cells
	if len(guestCells) == 0 {
		guestCells = []guestCell{{MemoryKB: d.bootMemoryKB()}}
	}
	for _, guest := range guestCells {
		pageKB := d.pageSizeKB(guest, cells)
		if pageKB > 0 {
			specs["hw:mem_page_size"] = strconv.FormatInt(pageKB, 10)
		}
		d.hostCells(guest, cells, pageKB).spread(guest.MemoryKB, pageKB)
		for _, m := range d.Modules {
			if m.GuestCell != guest.ID {
				continue
			}
			modulePageKB := cmp.Or(m.PageKB, pageKB)
			homes := cells.withIDs(m.HostCells)
			if len(homes) == 0 {
				homes = d.hostCells(guest, cells, modulePageKB)
			}
			homes.spread(m.heldKB(), modulePageKB)
		}
	}
}

// hostCells returns the cells that hold a guest cell's memory: those that it is bound to, or
// else those of its vCPUs. Memory that floats counts in no cell, unless it is in huge pages.
func (d *domain) hostCells(guest guestCell, cells cellList, pageKB int64) cellList {
	bound := d.Binding.HostCells
	for _, b := range d.CellBindings {
		if b.GuestCell == guest.ID {
			bound = b.HostCells
		}
	}
	if len(bound) > 0 {
		return cells.withIDs(bound)
	}
	var cpus []int64
	for _, vcpu := range d.onlineVCPUs() {
		if len(d.Cells) == 0 || guest.VCPUs.has(vcpu) {
			cpus = append(cpus, d.cpusOf(vcpu)...)
		}
	}
	slices.Sort(cpus)
	homes := cells.withCPUs(cpus)
	switch {
	case len(homes) == 0 && pageKB > 0:
		return cells
	case len(homes) == 1 || pageKB > 0 || len(d.pinnedCPUs()) > 0:
		return homes
	}
	return nil
}

// pageSizeKB is 0 for a guest cell in small pages. A domain that names no size gets the smallest huge one that the host has.
func (d *domain) pageSizeKB(guest guestCell, cells cellList) (sizeKB int64) {
	if d.HugePages == nil {
		return 0
	}
	for _, size := range d.HugePages.Sizes {
		if size.GuestCells.has(guest.ID) || size.GuestCells == nil && sizeKB == 0 {
			sizeKB = size.KB
		}
	}
	if len(d.HugePages.Sizes) > 0 {
		return sizeKB
	}
	for _, cell := range cells {
		for i, pages := range cell.MemPages {
			if i > 0 && pages.Total > 0 {
				sizeKB = min(cmp.Or(sizeKB, pages.SizeKB), pages.SizeKB)
			}
		}
	}
	return sizeKB
}

// spread charges memory evenly to the cells. Huge pages go only to those that have some of that size.
func (l cellList) spread(memoryKB, pageKB int64) {
	pagesOf := func(cell *messages.NUMACell) *messages.MemPages {
		for i, pages := range cell.MemPages {
			if pages.Total > 0 && (pages.SizeKB == pageKB || pageKB == 0) {
				return &cell.MemPages[i]
			}
		}
		return nil
	}
	cells := l.where(func(cell *messages.NUMACell) bool { return pagesOf(cell) != nil })
	if len(cells) == 0 {
		cells = l
	}
	for _, cell := range cells {
		shareKB := divideUp(memoryKB, int64(len(cells)))
		cell.MemoryMBUsed += divideUp(shareKB, 1<<10)
		if pages := pagesOf(cell); pages != nil {
			pages.Used += divideUp(shareKB, pages.SizeKB)
		}
	}
}
