package messages

// Reply answers a Request with either Selections or Error.
type Reply struct {
	RequestID   string       `json:"request_id,omitempty"`
	Selections  []Selection  `json:"selections,omitempty"`
	Error       *Error       `json:"error,omitempty"`
	Explanation *Explanation `json:"explanation,omitempty"`
	// Warnings tell of what is legal but probably not meant.
	Warnings []string `json:"warnings,omitempty"`
}

// Selection is the node that one instance got.
type Selection struct {
	InstanceUUID string  `json:"instance_uuid"`
	Host         string  `json:"host"`
	Node         string  `json:"node"`
	Weight       float64 `json:"weight"`
	// Alternates are the next best nodes. They are not claimed.
	Alternates []NodeName `json:"alternates"`
	NUMA       *NUMAClaim `json:"numa,omitempty"`
	PCI        []PCIClaim `json:"pci,omitempty"`
}

// NodeName identifies a node.
type NodeName struct {
	Host string `json:"host"`
	Node string `json:"node"`
}

// NUMAClaim is the part of a node's NUMA cells that an instance got.
type NUMAClaim struct {
	// Cells come in the order of the guest's cells.
	Cells        []CellClaim `json:"cells"`
	EmulatorCPUs []int64     `json:"emulator_cpus,omitempty"`
}

// CellClaim is what one guest cell got of the host cell with this ID.
type CellClaim struct {
	ID int64 `json:"id"`
	// VCPUs counts the guest cell's vCPUs, shared and dedicated.
	VCPUs      int64   `json:"vcpus"`
	MemoryMB   int64   `json:"memory_mb"`
	PinnedCPUs []int64 `json:"pinned_cpus,omitempty"`
	PageSizeKB int64   `json:"page_size_kb,omitempty"`
}

// PCIClaim counts the devices that an instance got from one pool.
type PCIClaim struct {
	VendorID  string `json:"vendor_id"`
	ProductID string `json:"product_id"`
	DevType   string `json:"dev_type,omitempty"`
	NUMANode  *int64 `json:"numa_node,omitempty"`
	Count     int64  `json:"count"`
	// PhysicalNetwork and Labels are the pool's, if it names them.
	PhysicalNetwork string `json:"physical_network,omitempty"`
	Labels          string `json:"labels,omitempty"`
}

// Explanation is about a request's first instance or, in a refusal, the one
// that found no host. Ranking and Rejected hold at most 100 nodes each.
type Explanation struct {
	Filters []FilterCount `json:"filters"`
	Ranking []RankedHost  `json:"ranking"`
	// Rejected begins with the nearest misses: the nodes that passed the most filters.
	Rejected []RejectedHost `json:"rejected"`
}

// FilterCount says how many nodes a filter was given, and how many it left.
type FilterCount struct {
	Name  string `json:"name"`
	Start int    `json:"start"`
	End   int    `json:"end"`
}

// RankedHost is a node that passed every filter.
type RankedHost struct {
	Host   string  `json:"host"`
	Node   string  `json:"node"`
	Weight float64 `json:"weight"`
	// Weighers holds each weigher's share of Weight.
	Weighers map[string]float64 `json:"weighers"`
}

// RejectedHost is a node that failed a filter.
type RejectedHost struct {
	Host   string `json:"host"`
	Node   string `json:"node"`
	Filter string `json:"filter"`
	Reason string `json:"reason"`
}
