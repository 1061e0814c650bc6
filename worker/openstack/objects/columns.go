package objects

import (
	"encoding/json"
	"maps"
	"slices"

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
	if err := Read(specColumn, &spec); err != nil {
		return nil, err
	}
	if err := Read(flavorColumn, &flavors); err != nil {
		return nil, err
	}
	if flavors.Cur.Name != "" {
		spec.Data.Flavor = flavors.Cur
	}
	request := spec.Data.Request()
	return request.Description(), nil
}

// ImagePropertiesVersion reads request_specs.spec for the version of its image's properties, or gives "".
func ImagePropertiesVersion(column string) string {
	var spec Object[struct{ Image Object[image] }]
	_ = Read(column, &spec) // one that cannot be read has none
	return spec.Data.Image.Data.Properties.Version
}

// InstanceName reads build_requests.instance for the name that the server's owner gave it, or gives "".
func InstanceName(column string) string {
	var instance Object[struct {
		Name string `json:"display_name"`
	}]
	_ = Read(column, &instance) // one that cannot be read has none
	return instance.Data.Name
}
