package objects

import (
	"encoding/json"

	"github.com/novasched/novasched/worker/openstack/placement"
)

// Target is what a selection says of its node.
type Target struct {
	Host, Node string
	// UUID is the compute node's, and also its root provider's.
	UUID, Cell, Zone   string
	CPURatio, RAMRatio float64
	// NUMAChecked says that a filter has fitted the guest to the node's cells. Only then does Nova give the host limits for them.
	NUMAChecked bool
}

// Selection is a node for an instance, as the conductor takes it.
type Selection = Object[selection]

type selection struct {
	Host   string         `json:"service_host"`
	Node   string         `json:"nodename"`
	UUID   string         `json:"compute_node_uuid"`
	Cell   string         `json:"cell_uuid"`
	Zone   string         `json:"availability_zone"`
	Limits Object[limits] `json:"limits"`
	// Allocation is JSON text.
	Allocation        string  `json:"allocation_request"`
	AllocationVersion *string `json:"allocation_request_version"`
}

// limits has three fields that Nova no longer uses, and that are always null.
type limits struct {
	NUMA   *Object[numaLimits] `json:"numa_topology"`
	VCPU   *int64              `json:"vcpu"`
	Disk   *int64              `json:"disk_gb"`
	Memory *int64              `json:"memory_mb"`
}

// numaLimits is what the compute host checks when it fits a guest to its cells.
type numaLimits struct {
	CPURatio float64                  `json:"cpu_allocation_ratio"`
	RAMRatio float64                  `json:"ram_allocation_ratio"`
	Networks *Object[networkMetadata] `json:"network_metadata,omitempty"`
}

func object[T any](name, version string, data T) Object[T] {
	return Object[T]{Name: name, Namespace: "nova", Version: version, Data: data}
}

// Select returns the selection of a node for this spec. A rebuild has no allocation.
func (s *Spec) Select(t Target, allocation *placement.Allocation) Selection {
	text, _ := json.Marshal(allocation) // it holds only strings and numbers
	chosen := selection{
		Host: t.Host, Node: t.Node, UUID: t.UUID, Cell: t.Cell, Zone: t.Zone,
		Limits: object("SchedulerLimits", "1.0", limits{}), Allocation: string(text),
	}
	if allocation != nil {
		chosen.AllocationVersion = new(placement.Microversion)
		if s.NUMA.Name != "" && t.NUMAChecked {
			chosen.Limits.Data.NUMA = new(object("NUMATopologyLimits", "1.1", numaLimits{CPURatio: t.CPURatio, RAMRatio: t.RAMRatio, Networks: s.NetworkMetadata}))
		}
	}
	return object("Selection", "1.1", chosen)
}
