package libvirt

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
)

// domain is the part of a domain's XML that says what it holds of its node.
type domain struct {
	// ID is empty while the domain is shut off.
	ID   string `xml:"id,attr"`
	UUID string `xml:"uuid"`
	Name string `xml:"name"`
	// LargestKB is the size to which an administrator may raise CurrentKB without a restart.
	LargestKB int64 `xml:"memory"`
	CurrentKB int64 `xml:"currentMemory"`
	VCPUs     struct {
		Largest int64     `xml:",chardata"`
		Current int64     `xml:"current,attr"`
		CPUs    numberSet `xml:"cpuset,attr"`
	} `xml:"vcpu"`
	Pins []struct {
		VCPU int64     `xml:"vcpu,attr"`
		CPUs numberSet `xml:"cpuset,attr"`
	} `xml:"cputune>vcpupin"`
	Emulator struct {
		CPUs numberSet `xml:"cpuset,attr"`
	} `xml:"cputune>emulatorpin"`

	Cells []guestCell `xml:"cpu>numa>cell"`
	// Binding names the host cells of all the memory, and CellBindings those of single guest cells.
	Binding      binding   `xml:"numatune>memory"`
	CellBindings []binding `xml:"numatune>memnode"`
	HugePages    *struct {
		Sizes []struct {
			KB         int64     `xml:"size,attr"`
			GuestCells numberSet `xml:"nodeset,attr"`
		} `xml:"page"`
	} `xml:"memoryBacking>hugepages"`

	Disks      []disk       `xml:"devices>disk"`
	Devices    []attachment `xml:"devices>hostdev"`
	Interfaces []attachment `xml:"devices>interface"`

	// These are measured, for the disks in the storage pool.
	diskBytes, unwrittenBytes int64
}

type guestCell struct {
	ID       int64     `xml:"id,attr"`
	VCPUs    numberSet `xml:"cpus,attr"`
	MemoryKB int64     `xml:"memory,attr"`
}

type binding struct {
	GuestCell int64     `xml:"cellid,attr"`
	HostCells numberSet `xml:"nodeset,attr"`
}

type disk struct {
	Device string `xml:"device,attr"`
	Source struct {
		File   string `xml:"file,attr"`
		Dev    string `xml:"dev,attr"`
		Pool   string `xml:"pool,attr"`
		Remote string `xml:"name,attr"`
	} `xml:"source"`
	Target struct {
		Dev string `xml:"dev,attr"`
	} `xml:"target"`
}

func (d *disk) liesIn(p *pool) bool {
	under := func(path, folder string) bool {
		return folder != "" && strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
	}
	return d.Device == "disk" && (d.Source.Pool == p.Name || under(d.Source.File+d.Source.Dev, p.Folder) || under(d.Source.Remote, p.Remote))
}

func (d *domain) vcpus() int64 { return cmp.Or(d.VCPUs.Current, d.VCPUs.Largest) }

// memoryKB is what the guest has now. A balloon gives no huge page back.
func (d *domain) memoryKB() int64 {
	if d.HugePages != nil {
		return d.LargestKB
	}
	return cmp.Or(d.CurrentKB, d.LargestKB)
}

// cpusOf returns the host CPUs on which a vCPU may run, or nil for all.
func (d *domain) cpusOf(vcpu int64) numberSet {
	for _, pin := range d.Pins {
		if pin.VCPU == vcpu {
			return pin.CPUs
		}
	}
	return d.VCPUs.CPUs
}

// pinnedCPUs lists the host CPU of each vCPU that may run on only one.
func (d *domain) pinnedCPUs() (cpus []int64) {
	for vcpu := range d.vcpus() {
		if allowed := d.cpusOf(vcpu); len(allowed) == 1 {
			cpus = append(cpus, allowed[0])
		}
	}
	return cpus
}

// charge adds the domain to a report whose cells are laid out.
func (d *domain) charge(report *messages.NodeReport) {
	var cells []*messages.NUMACell
	if report.NUMATopology != nil {
		for i := range report.NUMATopology.Cells {
			cells = append(cells, &report.NUMATopology.Cells[i])
		}
	}
	size := messages.InstanceSize{
		InstanceUUID: d.UUID, Name: d.Name, VCPUs: d.vcpus(), MemoryMB: divideUp(d.memoryKB(), 1<<10), DiskGB: divideUp(d.diskBytes, 1<<30),
		ExtraSpecs: map[string]string{},
	}
	if len(size.Name) > messages.MaxNameBytes {
		size.Name = ""
	}
	dedicated := d.chargeCPUs(cells)
	if int64(len(dedicated)) == size.VCPUs {
		size.ExtraSpecs["hw:cpu_policy"] = "dedicated"
	} else if len(dedicated) > 0 {
		size.ExtraSpecs["hw:cpu_policy"], size.ExtraSpecs["hw:cpu_dedicated_mask"] = "mixed", strings.Join(dedicated, ",")
	}
	guestCells := d.Cells
	if len(guestCells) == 0 {
		guestCells = []guestCell{{MemoryKB: d.memoryKB()}}
	}
	for _, guest := range guestCells {
		pageKB := d.pageSizeKB(guest, cells)
		chargeMemory(d.hostCells(guest, cells, pageKB), guest.MemoryKB, pageKB)
		if pageKB > 0 {
			size.ExtraSpecs["hw:mem_page_size"] = strconv.FormatInt(pageKB, 10)
		}
	}
	// A flavor that gives only the number of cells must split evenly.
	if count := int64(len(d.Cells)); count > 1 && size.VCPUs%count == 0 && size.MemoryMB%count == 0 {
		size.ExtraSpecs["hw:numa_nodes"] = strconv.FormatInt(count, 10)
	}
	report.Instances, report.InstanceSizes = append(report.Instances, d.UUID), append(report.InstanceSizes, size)
	report.VCPUsUsed += size.VCPUs - int64(len(dedicated))
	report.MemoryMBUsed += size.MemoryMB
}

// chargeCPUs returns the numbers of the vCPUs that have a dedicated CPU. A shared
// vCPU counts in a cell only if it cannot leave it.
func (d *domain) chargeCPUs(cells []*messages.NUMACell) (dedicated []string) {
	for vcpu := range d.vcpus() {
		allowed := d.cpusOf(vcpu)
		switch homes := cellsWith(cells, allowed); {
		case len(homes) != 1:
		case len(allowed) == 1:
			homes[0].PinnedCPUs, dedicated = append(homes[0].PinnedCPUs, allowed[0]), append(dedicated, strconv.FormatInt(vcpu, 10))
		default:
			homes[0].VCPUsUsed++
		}
	}
	// The emulator's threads may have a dedicated CPU to themselves.
	for _, cell := range cells {
		if len(d.Emulator.CPUs) == 1 && slices.Contains(cell.PCPUSet, d.Emulator.CPUs[0]) {
			cell.PinnedCPUs = append(cell.PinnedCPUs, d.Emulator.CPUs[0])
		}
	}
	return dedicated
}

// cellsWith returns the cells that have any of the CPUs.
func cellsWith(cells []*messages.NUMACell, cpus numberSet) []*messages.NUMACell {
	return slices.DeleteFunc(slices.Clone(cells), func(cell *messages.NUMACell) bool {
		return !slices.ContainsFunc(cell.CPUSet, cpus.has) && !slices.ContainsFunc(cell.PCPUSet, cpus.has)
	})
}

// hostCells returns the cells that hold a guest cell's memory: those that it is bound to, or
// else those of its vCPUs. Memory that floats counts in no cell, unless it is in huge pages.
func (d *domain) hostCells(guest guestCell, cells []*messages.NUMACell, pageKB int64) []*messages.NUMACell {
	bound := d.Binding.HostCells
	if at := slices.IndexFunc(d.CellBindings, func(b binding) bool { return b.GuestCell == guest.ID }); at >= 0 {
		bound = d.CellBindings[at].HostCells
	}
	if len(bound) > 0 {
		return slices.DeleteFunc(slices.Clone(cells), func(cell *messages.NUMACell) bool { return !bound.has(cell.ID) })
	}
	var cpus []int64
	for vcpu := range d.vcpus() {
		if len(d.Cells) == 0 || guest.VCPUs.has(vcpu) {
			cpus = append(cpus, d.cpusOf(vcpu)...)
		}
	}
	slices.Sort(cpus)
	if homes := cellsWith(cells, cpus); len(homes) == 1 || len(homes) > 1 && (pageKB > 0 || len(d.pinnedCPUs()) > 0) {
		return homes
	} else if pageKB > 0 {
		return cells
	}
	return nil
}

// pageSizeKB is 0 for a guest cell in small pages. A domain that names no size gets the smallest huge one that the host has.
func (d *domain) pageSizeKB(guest guestCell, cells []*messages.NUMACell) (sizeKB int64) {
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

// chargeMemory spreads memory evenly over cells. Huge pages go only to those that have some of that size.
func chargeMemory(cells []*messages.NUMACell, memoryKB, pageKB int64) {
	pagesOf := func(cell *messages.NUMACell) *messages.MemPages {
		at := slices.IndexFunc(cell.MemPages, func(p messages.MemPages) bool { return p.Total > 0 && (p.SizeKB == pageKB || pageKB == 0) })
		if at < 0 {
			return nil
		}
		return &cell.MemPages[at]
	}
	if stocked := slices.DeleteFunc(slices.Clone(cells), func(cell *messages.NUMACell) bool { return pagesOf(cell) == nil }); len(stocked) > 0 {
		cells = stocked
	}
	for _, cell := range cells {
		shareKB := divideUp(memoryKB, int64(len(cells)))
		cell.MemoryMBUsed += divideUp(shareKB, 1<<10)
		if pages := pagesOf(cell); pages != nil {
			pages.Used += divideUp(shareKB, pages.SizeKB)
		}
	}
}
