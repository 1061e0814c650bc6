package messages

// NodeReport is all that a compute node knows of itself. It replaces the last
// report for its host and node.
type NodeReport struct {
	Host string `json:"host"`
	// Node is the hypervisor's name. Decoding defaults it to Host.
	Node string `json:"node,omitempty"`

	VCPUs    int64 `json:"vcpus"`
	MemoryMB int64 `json:"memory_mb"`
	LocalGB  int64 `json:"local_gb,omitempty"`

	// Usage includes the reserved amounts.
	VCPUsUsed    int64 `json:"vcpus_used,omitempty"`
	MemoryMBUsed int64 `json:"memory_mb_used,omitempty"`
	LocalGBUsed  int64 `json:"local_gb_used,omitempty"`

	VCPUsReserved    int64 `json:"vcpus_reserved,omitempty"`
	MemoryMBReserved int64 `json:"memory_mb_reserved,omitempty"`
	LocalGBReserved  int64 `json:"local_gb_reserved,omitempty"`

	// A ratio of 0 is not set: the scheduler's default holds.
	CPUAllocationRatio  float64 `json:"cpu_allocation_ratio,omitempty"`
	RAMAllocationRatio  float64 `json:"ram_allocation_ratio,omitempty"`
	DiskAllocationRatio float64 `json:"disk_allocation_ratio,omitempty"`

	// StoragePool names the storage that the node shares with others. LocalGB is then the size of the
	// whole pool, while LocalGBUsed still counts only this node's own instances and its reserve.
	StoragePool string `json:"storage_pool,omitempty"`
	// DiskAvailableLeast is the GB really left on the disk. It may be negative.
	DiskAvailableLeast *int64 `json:"disk_available_least,omitempty"`

	// Instances are the ids of the instances whose usage this report includes.
	Instances []string `json:"instances,omitempty"`
	// InstanceSizes describes some or all of them. Decoding adds its ids to Instances.
	InstanceSizes []InstanceSize `json:"instance_sizes,omitempty"`
	// NumInstances defaults to the length of Instances.
	NumInstances *int64 `json:"num_instances,omitempty"`
	NumIOOps     int64  `json:"num_io_ops,omitempty"`
	FailedBuilds int64  `json:"failed_builds,omitempty"`

	// Resources holds the classes other than VCPU, MEMORY_MB and DISK_GB.
	Resources map[string]Inventory `json:"resources,omitempty"`
	Traits    []string             `json:"traits,omitempty"`

	HostIP            string `json:"host_ip,omitempty"`
	HypervisorType    string `json:"hypervisor_type,omitempty"`
	HypervisorVersion int64  `json:"hypervisor_version,omitempty"`
	Cell              string `json:"cell,omitempty"`
	// CPUInfo is the text of a JSON map.
	CPUInfo string `json:"cpu_info,omitempty"`
	// SupportedInstances holds triples of architecture, hypervisor type and vm mode.
	SupportedInstances [][3]string `json:"supported_instances,omitempty"`

	Stats   map[string]string  `json:"stats,omitempty"`
	Metrics map[string]float64 `json:"metrics,omitempty"`

	NUMATopology   *NUMATopology `json:"numa_topology,omitempty"`
	PCIDevicePools []PCIPool     `json:"pci_device_pools,omitempty"`

	// UpdatedAt, if set, makes the scheduler ignore a report older than the one it holds.
	UpdatedAt *Time `json:"updated_at,omitempty"`
}

// Inventory is a node's stock of one resource class. Used includes Reserved.
type Inventory struct {
	Total    int64 `json:"total"`
	Used     int64 `json:"used,omitempty"`
	Reserved int64 `json:"reserved,omitempty"`
	// AllocationRatio is 0 when it is not set.
	AllocationRatio float64 `json:"allocation_ratio,omitempty"`
	// MaxUnit is the most that one request group can take, as when Total sums up several devices. It is 0 when there is no such limit.
	MaxUnit int64 `json:"max_unit,omitempty"`
}

// NUMATopology is a node's NUMA layout and its usage.
type NUMATopology struct {
	Cells []NUMACell `json:"cells"`
}

// NUMACell is one NUMA cell of a node. Decoding sorts its lists of CPUs and drops repeats.
type NUMACell struct {
	ID     int64  `json:"id"`
	Socket *int64 `json:"socket,omitempty"`
	// CPUSet holds the CPUs for shared vCPUs, and PCPUSet those for dedicated ones.
	CPUSet     []int64 `json:"cpuset,omitempty"`
	PCPUSet    []int64 `json:"pcpuset,omitempty"`
	PinnedCPUs []int64 `json:"pinned_cpus,omitempty"`
	// Siblings holds the threads of each core.
	Siblings     [][]int64  `json:"siblings,omitempty"`
	MemoryMB     int64      `json:"memory_mb"`
	MemoryMBUsed int64      `json:"memory_mb_used,omitempty"`
	VCPUsUsed    int64      `json:"vcpus_used,omitempty"`
	MemPages     []MemPages `json:"mempages,omitempty"`
}

// MemPages counts a cell's pages of one size. Total - Used - Reserved are free.
type MemPages struct {
	SizeKB   int64 `json:"size_kb"`
	Total    int64 `json:"total"`
	Used     int64 `json:"used,omitempty"`
	Reserved int64 `json:"reserved,omitempty"`
}

// MaxLabelsBytes bounds the labels of a pool, or of a PCISpec.
const MaxLabelsBytes = 1024

// PCIPool counts a node's free PCI devices of one kind.
type PCIPool struct {
	VendorID  string `json:"vendor_id"`
	ProductID string `json:"product_id"`
	// DevType is type-PCI when empty.
	DevType  string `json:"dev_type,omitempty"`
	NUMANode *int64 `json:"numa_node,omitempty"`
	Count    int64  `json:"count"`
	// PhysicalNetwork is the network that the devices are cabled to, for SR-IOV ports.
	PhysicalNetwork string `json:"physical_network,omitempty"`
	// Labels are key=value pairs with commas between them, such as trusted=true,trait=fast. A key may come several times.
	Labels string `json:"labels,omitempty"`
}

// Heartbeat says that a host's service is alive.
type Heartbeat struct {
	Host string `json:"host,omitempty"`
}
