package libvirt

import (
	"cmp"
	"slices"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/novasched/novasched/messages"
)

// domain is the part of a domain's XML that says what it holds of its node. It never changes once it has been read.
type domain struct {
	// ID is empty while the domain is shut off, and new at each start.
	ID   string `xml:"id,attr"`
	UUID string `xml:"uuid"`
	Name string `xml:"name"`

	VCPUs struct {
		Largest int64     `xml:",chardata"`
		Current int64     `xml:"current,attr"`
		CPUs    numberSet `xml:"cpuset,attr"`
	} `xml:"vcpu"`
	// VCPUStates is there if single vCPUs have been plugged or unplugged.
	VCPUStates []struct {
		ID      int64  `xml:"id,attr"`
		Enabled string `xml:"enabled,attr"`
	} `xml:"vcpus>vcpu"`
	VCPUPins     []pin `xml:"cputune>vcpupin"`
	EmulatorPins []pin `xml:"cputune>emulatorpin"`
	IOThreadPins []pin `xml:"cputune>iothreadpin"`

	// MemoryKB includes the modules, and what a balloon has taken from the guest.
	MemoryKB int64       `xml:"memory"`
	Modules  []module    `xml:"devices>memory"`
	Cells    []guestCell `xml:"cpu>numa>cell"`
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

	// These come from other calls than the one for the XML.
	handle      virt.Domain
	vitals      vitals
	state       messages.InstanceState
	heldDevices []*device
}

// pin gives the host CPUs on which a thread may run.
type pin struct {
	VCPU int64     `xml:"vcpu,attr"`
	CPUs numberSet `xml:"cpuset,attr"`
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

// module is memory that is plugged into a guest cell, beside the cell's own.
type module struct {
	Model     string `xml:"model,attr"`
	GuestCell int64  `xml:"target>node"`
	SizeKB    int64  `xml:"target>size"`
	// RequestedKB and CurrentKB are the part of a virtio-mem module that the guest may use, and does.
	RequestedKB int64 `xml:"target>requested"`
	CurrentKB   int64 `xml:"target>current"`
	// HostCells and PageKB overrule those of the guest cell.
	HostCells numberSet `xml:"source>nodemask"`
	PageKB    int64     `xml:"source>pagesize"`
}

type disk struct {
	Device string   `xml:"device,attr"`
	Driver typeAttr `xml:"driver"`
	Source struct {
		File   string `xml:"file,attr"`
		Dev    string `xml:"dev,attr"`
		Pool   string `xml:"pool,attr"`
		Volume string `xml:"volume,attr"`
		Remote string `xml:"name,attr"`
	} `xml:"source"`
	Target struct {
		Dev string `xml:"dev,attr"`
	} `xml:"target"`
}

func (d *domain) isActive() bool { return d.ID != "" }

// onlineVCPUs lists the numbers of the vCPUs that the guest has now.
func (d *domain) onlineVCPUs() []int64 {
	var online []int64
	for _, vcpu := range d.VCPUStates {
		if vcpu.Enabled == "yes" {
			online = append(online, vcpu.ID)
		}
	}
	if len(online) > 0 {
		return online
	}
	for vcpu := range cmp.Or(d.VCPUs.Current, d.VCPUs.Largest) {
		online = append(online, vcpu)
	}
	return online
}

// cpusOf returns the host CPUs on which a vCPU may run, or nil for all.
func (d *domain) cpusOf(vcpu int64) numberSet {
	for _, pin := range d.VCPUPins {
		if pin.VCPU == vcpu {
			return pin.CPUs
		}
	}
	return d.VCPUs.CPUs
}

// pinnedCPUs lists the host CPU of each vCPU that may run on only one.
func (d *domain) pinnedCPUs() []int64 {
	var cpus []int64
	for _, vcpu := range d.onlineVCPUs() {
		if allowed := d.cpusOf(vcpu); len(allowed) == 1 {
			cpus = append(cpus, allowed[0])
		}
	}
	return cpus
}

// heldKB is all of a module, but for virtio-mem, of which the guest cannot take more than the operator has asked for.
func (m module) heldKB() int64 {
	if m.Model == "virtio-mem" {
		return max(m.RequestedKB, m.CurrentKB)
	}
	return m.SizeKB
}

// bootMemoryKB is the guest's memory without its modules.
func (d *domain) bootMemoryKB() int64 {
	memoryKB := d.MemoryKB
	for _, m := range d.Modules {
		memoryKB -= m.SizeKB
	}
	return max(memoryKB, 0)
}

// heldMemoryKB is what the guest can take with no change to its definition. That includes
// what is in its balloon, which it takes back when it deflates the balloon or reboots.
func (d *domain) heldMemoryKB() int64 {
	memoryKB := d.bootMemoryKB()
	for _, m := range d.Modules {
		memoryKB += m.heldKB()
	}
	return memoryKB
}

// pciAddresses lists the PCI functions of the host that the domain holds. Only the types pci and hostdev hold one.
func (d *domain) pciAddresses() []string {
	var addresses []string
	for _, a := range slices.Concat(d.Devices, d.Interfaces) {
		if a.Type == "pci" || a.Type == "hostdev" {
			addresses = append(addresses, a.Source.String())
		}
	}
	return addresses
}
