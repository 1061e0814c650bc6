package libvirt

import (
	"cmp"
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
		// taken is how many huge pages the kernel has given out.
		taken int64
	} `xml:"pages"`
	CPUs []struct {
		ID int64 `xml:"id,attr"`
		// Socket is nil for a CPU that is offline.
		Socket   *int64    `xml:"socket_id,attr"`
		Siblings numberSet `xml:"siblings,attr"`
	} `xml:"cpus>cpu"`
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
