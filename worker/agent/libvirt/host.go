package libvirt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
)

// capabilities is the part of libvirt's XML of that name that a report needs. libvirtd writes all its sizes in KiB.
type capabilities struct {
	CPU    hostCPU    `xml:"host>cpu"`
	Cells  []hostCell `xml:"host>topology>cells>cell"`
	Guests []struct {
		Mode string `xml:"os_type"`
		Arch struct {
			Name    string `xml:"name,attr"`
			Domains []struct {
				Type string `xml:"type,attr"`
			} `xml:"domain"`
		} `xml:"arch"`
	} `xml:"guest"`
}

type hostCPU struct {
	XML      string `xml:",innerxml"`
	Arch     string `xml:"arch"`
	Model    string `xml:"model"`
	Vendor   string `xml:"vendor"`
	Topology struct {
		Cells   int `xml:"-" json:"cells,omitempty"`
		Sockets int `xml:"sockets,attr" json:"sockets,omitempty"`
		Cores   int `xml:"cores,attr" json:"cores,omitempty"`
		Threads int `xml:"threads,attr" json:"threads,omitempty"`
	} `xml:"topology"`
	Features []struct {
		Name   string `xml:"name,attr"`
		Policy string `xml:"policy,attr"`
	} `xml:"feature"`
}

type hostCell struct {
	ID       int64 `xml:"id,attr"`
	MemoryKB int64 `xml:"memory"`
	Pages    []struct {
		SizeKB int64 `xml:"size,attr"`
		Count  int64 `xml:",chardata"`
	} `xml:"pages"`
	CPUs []struct {
		ID int64 `xml:"id,attr"`
		// Socket is nil for a CPU that is offline.
		Socket   *int64    `xml:"socket_id,attr"`
		Siblings numberSet `xml:"siblings,attr"`
	} `xml:"cpus>cpu"`
}

func (h *hypervisor) reading(options Options) (*Reading, error) {
	r := &Reading{Arch: h.CPU.Arch, Features: h.CPU.features(), Report: messages.NodeReport{
		MemoryMB: h.memoryKB >> 10, HypervisorType: h.kind, HypervisorVersion: int64(h.version),
		PCIDevicePools: freeDevices(h.devices, options.Devices, h.domains),
	}}
	h.CPU.Topology.Cells = len(h.Cells)
	info, err := json.Marshal(map[string]any{"arch": r.Arch, "vendor": h.CPU.Vendor, "model": h.CPU.Model, "features": r.Features, "topology": h.CPU.Topology})
	if err != nil {
		return nil, err
	}
	r.Report.CPUInfo = string(info)
	for _, guest := range h.Guests {
		for _, domain := range guest.Arch.Domains {
			r.Report.SupportedInstances = append(r.Report.SupportedInstances, [3]string{guest.Arch.Name, domain.Type, guest.Mode})
		}
	}
	if err := h.addCells(&r.Report, options.DedicatedCPUs); err != nil {
		return nil, err
	}
	for _, d := range h.domains {
		d.charge(&r.Report)
	}
	h.addDisk(&r.Report)
	return r, nil
}

// features leaves out those that the model has and this CPU lacks.
func (c *hostCPU) features() []string {
	names := []string{}
	for _, feature := range c.Features {
		if feature.Policy != "disable" {
			names = append(names, feature.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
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
		cells, report.VCPUs = append(cells, cell), report.VCPUs-int64(len(cell.PCPUSet))
	}
	if len(cells) > 0 {
		report.NUMATopology = &messages.NUMATopology{Cells: cells}
	}
	for _, cpu := range kept {
		if !slices.ContainsFunc(cells, func(cell messages.NUMACell) bool { return slices.Contains(cell.PCPUSet, cpu) }) {
			return fmt.Errorf("--dedicated-cpus names CPU %d, which is not online in any NUMA cell of the hypervisor", cpu)
		}
	}
	return nil
}

func (c *hostCell) emptyCell(dedicated []int64) messages.NUMACell {
	cell := messages.NUMACell{ID: c.ID, MemoryMB: c.MemoryKB >> 10}
	for _, cpu := range c.CPUs {
		if cpu.Socket == nil {
			continue
		}
		cell.Socket = cmp.Or(cell.Socket, cpu.Socket)
		if slices.Contains(dedicated, cpu.ID) {
			cell.PCPUSet = append(cell.PCPUSet, cpu.ID)
		} else {
			cell.CPUSet = append(cell.CPUSet, cpu.ID)
		}
		if len(cpu.Siblings) > 0 && cpu.Siblings[0] == cpu.ID {
			cell.Siblings = append(cell.Siblings, cpu.Siblings)
		}
	}
	for _, pages := range c.Pages {
		cell.MemPages = append(cell.MemPages, messages.MemPages{SizeKB: pages.SizeKB, Total: pages.Count})
	}
	return cell
}

// addDisk counts the whole of a thin disk, since its guest may fill it at any time.
func (h *hypervisor) addDisk(report *messages.NodeReport) {
	if h.pool == nil {
		return
	}
	var promised, unwritten int64
	for _, d := range h.domains {
		promised, unwritten = promised+d.diskBytes, unwritten+d.unwrittenBytes
	}
	report.LocalGB, report.LocalGBUsed = h.pool.Capacity>>30, divideUp(max(promised, h.pool.Allocation), 1<<30)
	report.DiskAvailableLeast = new((h.pool.Available - unwritten) >> 30)
}

func divideUp(amount, unit int64) int64 { return (amount + unit - 1) / unit }
