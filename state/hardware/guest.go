// Package hardware fits a guest's NUMA cells, pinned CPUs, huge pages and PCI
// devices to a node. The filters and the fold both call it, and its choices are
// part of the journal's format.
package hardware

import "github.com/novasched/novasched/messages"

// Guest is the hardware that one instance needs.
type Guest struct {
	// Cells is empty for a guest that wants only devices.
	Cells []GuestCell `json:"cells,omitempty"`
	// PageSizeKB is a size, 0 for none, or PagesSmall, PagesLarge or PagesAny.
	PageSizeKB int64 `json:"page_size_kb,omitempty"`
	// ThreadPolicy is "", "prefer", "require" or "isolate".
	ThreadPolicy string `json:"thread_policy,omitempty"`
	// IsolateEmulator asks for one more dedicated CPU in the first cell.
	IsolateEmulator bool            `json:"isolate_emulator,omitempty"`
	Devices         []DeviceRequest `json:"devices,omitempty"`
	// Pack prefers the fullest host cells.
	Pack bool `json:"pack,omitempty"`
	// The ratios hold for nodes that report none.
	DefaultCPURatio float64 `json:"default_cpu_ratio,omitempty"`
	DefaultRAMRatio float64 `json:"default_ram_ratio,omitempty"`
}

// The page sizes that name a choice.
const (
	PagesSmall = -1
	PagesLarge = -2
	PagesAny   = -3
)

// The most Cells and Devices that a Guest may have. One with more fits nowhere.
const (
	MaxCells   = 128
	MaxAliases = 32
)

// GuestCell is one NUMA cell of a guest.
type GuestCell struct {
	SharedCPUs    int64 `json:"shared_cpus,omitempty"`
	DedicatedCPUs int64 `json:"dedicated_cpus,omitempty"`
	MemoryMB      int64 `json:"memory_mb"`
}

// DeviceRequest asks for Count devices that each match one of Specs.
type DeviceRequest struct {
	Alias string `json:"alias"`
	Count int64  `json:"count"`
	// Policy is "required", "legacy", "socket" or "preferred".
	Policy string       `json:"policy"`
	Specs  []DeviceSpec `json:"specs"`
}

// DeviceSpec matches pools. An empty field matches any value.
type DeviceSpec struct {
	VendorID        string `json:"vendor_id,omitempty"`
	ProductID       string `json:"product_id,omitempty"`
	DevType         string `json:"dev_type,omitempty"`
	PhysicalNetwork string `json:"physical_network,omitempty"`
	Labels          string `json:"labels,omitempty"`
}

const (
	typePCI  = "type-PCI"
	typePF   = "type-PF"
	typeVDPA = "vdpa"
)

// Allocation is the hardware that one instance got.
type Allocation struct {
	NUMA *messages.NUMAClaim
	PCI  []messages.PCIClaim
}
