// Package guest translates a flavor's extra specs and an image's properties
// into the NUMA cells, pinned CPUs, pages and PCI devices that an instance needs.
package guest

import (
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
)

// These only name options. The two hardware filters declare them.
var (
	aliasOption = plugin.Option{Section: "pci", Name: "alias"}
	packOption  = plugin.Option{Section: "compute", Name: "packing_host_numa_cells_allocation_strategy"}
)

const (
	threadsTrait = "HW_CPU_HYPERTHREADING"
	socketTrait  = "COMPUTE_SOCKET_PCI_NUMA_AFFINITY"
)

// Wants is what a flavor and an image ask of a node's hardware.
type Wants struct {
	// Guest is nil unless they ask for NUMA cells or PCI devices.
	Guest *hardware.Guest
	// With Pinned, VCPU and PCPU are demanded instead of the flavor's vcpus.
	Pinned     bool
	VCPU, PCPU int64

	RequiredTraits, ForbiddenTraits []string
}

// Reader reads requests under one configuration. It is safe for concurrent use.
type Reader struct {
	aliases map[string]hardware.DeviceRequest
	pack    bool
	ratios  state.Ratios
	release plugin.Release
}

// New fails if [pci] alias is malformed or contradicts itself.
func New(settings plugin.Settings) (*Reader, error) {
	aliases, err := readAliases(settings.List(aliasOption))
	if err != nil {
		return nil, err
	}
	return &Reader{aliases: aliases, pack: settings.Bool(packOption), ratios: settings.Ratios(), release: settings.NovaRelease()}, nil
}

// Read translates one request. An error makes it invalid, and names the keys at fault.
// Any resolved PCI requests replace the flavor's aliases.
func (r *Reader) Read(flavor *messages.Flavor, imageProperties map[string]string, resolved ...messages.PCIRequest) (Wants, error) {
	if len(resolved) == 0 && plain(flavor.ExtraSpecs, imageProperties) {
		return Wants{}, nil
	}
	s := source{flavor: flavor, image: imageProperties}
	cpus, pageSize := s.cpus(), s.pageSize()
	cells := s.cells(cpus.dedicated, cpus.pinned || pageSize != 0 || r.wantsPersistentMemory(flavor))
	affinity := s.affinity()
	devices := s.resolvedDevices(resolved, affinity)
	if len(resolved) == 0 {
		devices = s.devices(r.aliases, affinity)
	}
	if s.err != nil {
		return Wants{}, s.err
	}

	wants := cpus.wants(flavor.VCPUs)
	if affinity == "socket" {
		wants.RequiredTraits = append(wants.RequiredTraits, socketTrait)
	}
	if cells != nil || devices != nil {
		wants.Guest = &hardware.Guest{
			Cells: cells, PageSizeKB: pageSize, ThreadPolicy: cpus.threadPolicy, IsolateEmulator: cpus.isolateEmulator,
			Devices: devices, Pack: r.pack, DefaultCPURatio: r.ratios.CPU, DefaultRAMRatio: r.ratios.RAM,
		}
	}
	return wants, nil
}

// wantsPersistentMemory says whether the flavor has a namespace, which Nova attaches to a NUMA cell of the guest.
func (r *Reader) wantsPersistentMemory(flavor *messages.Flavor) bool {
	const since = 20
	return r.release.Knows(since) && strings.Trim(flavor.ExtraSpecs["hw:pmem"], ", \t") != ""
}

func plain(extraSpecs, imageProperties map[string]string) bool {
	for key := range extraSpecs {
		if strings.HasPrefix(key, "hw:") || key == aliasKey || strings.HasSuffix(key, ":"+state.PCPU) {
			return false
		}
	}
	for key := range imageProperties {
		for _, prefix := range [...]string{"hw_cpu_", "hw_numa_", "hw_pci_", "hw_mem_page_size", "hw_locked_memory"} {
			if strings.HasPrefix(key, prefix) {
				return false
			}
		}
	}
	return true
}
