package libvirt

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/agent/storage"
)

// hypervisor is all that is known for one reading. Making a report of it takes no more calls.
type hypervisor struct {
	host
	domains []*domain
	// disks is indexed by the domains' UUIDs.
	disks map[string]diskUse
	// fileSystem is the one that holds the pool's folder, if the agent can see it.
	fileSystem storage.FileSystem
}

func (h *hypervisor) reading(options Options) (*Reading, error) {
	r := &Reading{Arch: h.CPU.Arch, Features: h.CPU.features()}
	h.CPU.Topology.Cells = len(h.Cells)
	info, err := json.Marshal(map[string]any{"arch": r.Arch, "vendor": h.CPU.Vendor, "model": h.CPU.Model, "features": r.Features, "topology": h.CPU.Topology})
	if err != nil {
		return nil, err
	}
	r.Report = messages.NodeReport{
		MemoryMB:          h.memoryKB >> 10,
		HypervisorType:    h.kind,
		HypervisorVersion: int64(h.version),
		CPUInfo:           string(info),
		PCIDevicePools:    freeDevices(h.devices, options.Devices, h.domains),
	}
	for _, guest := range h.Guests {
		for _, domain := range guest.Arch.Domains {
			r.Report.SupportedInstances = append(r.Report.SupportedInstances, [3]string{guest.Arch.Name, domain.Type, guest.Mode})
		}
	}
	if err := h.addCells(&r.Report, options.DedicatedCPUs); err != nil {
		return nil, err
	}
	h.addDomains(r, options)
	h.addDisk(&r.Report)
	return r, nil
}

// addCells also takes for dedicated every CPU that a vCPU is pinned to, so that no shared vCPU is counted onto it.
func (h *hypervisor) addCells(report *messages.NodeReport, kept []int64) error {
	dedicated := slices.Clone(kept)
	for _, d := range h.domains {
		dedicated = append(dedicated, d.pinnedCPUs()...)
	}
	var cells []messages.NUMACell
	report.VCPUs = h.cpus
	for _, from := range h.Cells {
		cell := from.emptyCell(dedicated)
		cells = append(cells, cell)
		report.VCPUs -= int64(len(cell.PCPUSet))
	}
	if len(cells) > 0 {
		report.NUMATopology = &messages.NUMATopology{Cells: cells}
	}
	for _, cpu := range kept {
		if len(cellsOf(report).withCPUs(numberSet{cpu})) == 0 {
			return fmt.Errorf("--dedicated-cpus names CPU %d, which is not online in any NUMA cell of the hypervisor", cpu)
		}
	}
	return nil
}

// addDomains charges the active domains first. The huge pages that the kernel has given out beyond theirs are other programs'.
func (h *hypervisor) addDomains(r *Reading, options Options) {
	cells := cellsOf(&r.Report)
	for _, d := range h.domains {
		if !d.isActive() {
			continue
		}
		h.addDomain(&r.Report, d, options.Devices)
		if len(options.DedicatedCPUs) > 0 && d.floats(cells) {
			r.Warnings = append(r.Warnings, fmt.Sprintf("the domain %s may run on the dedicated CPUs too; keep it off them with <vcpu cpuset=...>", d.Name))
		}
	}
	for i, cell := range cells {
		for size := range cell.MemPages {
			pages := &cell.MemPages[size]
			pages.Reserved = max(h.Cells[i].Pages[size].taken-pages.Used, 0)
		}
	}
	for _, d := range h.domains {
		if !d.isActive() {
			h.addDomain(&r.Report, d, options.Devices)
		}
	}
}

func (h *hypervisor) addDomain(report *messages.NodeReport, d *domain, rules []DeviceRule) {
	size := messages.InstanceSize{
		InstanceUUID: d.UUID,
		State:        d.state,
		VCPUs:        int64(len(d.onlineVCPUs())),
		MemoryMB:     divideUp(d.heldMemoryKB(), 1<<10),
		DiskGB:       divideUp(h.disks[d.UUID].size, 1<<30),
		ExtraSpecs:   map[string]string{},
		PCIRequests:  requestsFor(d.heldDevices, rules),
	}
	if len(d.Name) <= messages.MaxNameBytes {
		size.Name = d.Name
	}
	cells := cellsOf(report)
	dedicated := d.chargeCPUs(cells, size.ExtraSpecs)
	d.chargeMemory(cells, size.ExtraSpecs)
	// A flavor that gives only the number of cells must split evenly.
	if count := int64(len(d.Cells)); count > 1 && size.VCPUs%count == 0 && size.MemoryMB%count == 0 {
		size.ExtraSpecs["hw:numa_nodes"] = strconv.FormatInt(count, 10)
	}
	report.Instances = append(report.Instances, d.UUID)
	report.InstanceSizes = append(report.InstanceSizes, size)
	report.VCPUsUsed += size.VCPUs - dedicated
	report.MemoryMBUsed += size.MemoryMB
}

func divideUp(amount, unit int64) int64 { return (amount + unit - 1) / unit }
