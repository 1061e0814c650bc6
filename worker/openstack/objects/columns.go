package objects

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
)

// Read decodes a JSON column of the database. An empty one leaves the value as it is.
func Read(column string, into any) error {
	if column == "" {
		return nil
	}
	return json.Unmarshal([]byte(column), into)
}

// NodeNUMA reads compute_nodes.numa_topology.
func NodeNUMA(column string) (*messages.NUMATopology, error) {
	var given Object[struct {
		Cells []Object[struct {
			ID, Memory      int64
			Socket          *int64
			CPUSet, PCPUSet []int64
			Siblings        [][]int64
			Pinned          []int64 `json:"pinned_cpus"`
			CPUUsage        int64   `json:"cpu_usage"`
			MemoryUsage     int64   `json:"memory_usage"`
			MemPages        []Object[messages.MemPages]
		}]
	}]
	if err := Read(column, &given); err != nil || len(given.Data.Cells) == 0 {
		return nil, err
	}
	topology := new(messages.NUMATopology)
	for _, c := range given.Data.Cells {
		c := c.Data
		cell := messages.NUMACell{
			ID: c.ID, Socket: c.Socket, CPUSet: c.CPUSet, PCPUSet: c.PCPUSet, PinnedCPUs: c.Pinned, Siblings: c.Siblings,
			MemoryMB: c.Memory, MemoryMBUsed: c.MemoryUsage, VCPUsUsed: c.CPUUsage,
		}
		for _, pages := range c.MemPages {
			cell.MemPages = append(cell.MemPages, pages.Data)
		}
		topology.Cells = append(topology.Cells, cell)
	}
	return topology, nil
}

// NodePCI reads compute_nodes.pci_stats. It leaves out the remote-managed
// devices, which Nova keeps for the ports that ask for them.
func NodePCI(column string) (pools []messages.PCIPool, err error) {
	var given list[struct {
		messages.PCIPool
		Tags map[string]string
	}]
	err = Read(column, &given)
	for _, p := range given.Data.Objects {
		if pool, tags := p.Data.PCIPool, p.Data.Tags; !strings.EqualFold(tags["remote_managed"], "true") {
			pool.DevType, pool.PhysicalNetwork = tags["dev_type"], tags["physical_network"]
			pools = append(pools, pool)
		}
	}
	return pools, err
}

// InstanceNUMA reads instance_extra.numa_topology: what an instance holds of its node's cells.
func InstanceNUMA(column string) (*messages.NUMAClaim, error) {
	var given Object[struct {
		Cells []Object[struct {
			ID, Memory, PageSize int64
			CPUSet, PCPUSet      []int64
			Pinning              map[string]int64 `json:"cpu_pinning_raw"`
			Reserved             []int64          `json:"cpuset_reserved"`
		}]
	}]
	if err := Read(column, &given); err != nil || len(given.Data.Cells) == 0 {
		return nil, err
	}
	claim := new(messages.NUMAClaim)
	for _, c := range given.Data.Cells {
		c := c.Data
		claim.Cells = append(claim.Cells, messages.CellClaim{
			ID: c.ID, VCPUs: int64(len(c.CPUSet) + len(c.PCPUSet)), MemoryMB: c.Memory, PageSizeKB: c.PageSize,
			PinnedCPUs: slices.Sorted(maps.Values(c.Pinning)),
		})
		claim.EmulatorCPUs = append(claim.EmulatorCPUs, c.Reserved...)
	}
	return claim, nil
}

// Describe returns what placed an instance, from request_specs.spec and
// instance_extra.flavor. The flavor there is the one that the instance runs in now.
func Describe(specColumn, flavorColumn string) (*messages.InstanceDescription, error) {
	var spec Object[Spec]
	var flavors struct{ Cur Object[messages.Flavor] }
	if err := cmp.Or(Read(specColumn, &spec), Read(flavorColumn, &flavors)); err != nil {
		return nil, err
	}
	if flavors.Cur.Name != "" {
		spec.Data.Flavor = flavors.Cur
	}
	request, _ := spec.Data.Request() // what cannot be honoured is refused if the instance is ever moved
	return request.Description(), nil
}
