package fleet

import (
	"fmt"
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// AddHosts gives the fleet n more hosts, named new-1 and so on. Each is up and
// empty, and has the given nodes of one host, and that host's aggregates.
func (f *Fleet) AddHosts(n int, like []*state.HostState) error {
	if n*len(like) > mostAdded {
		return fmt.Errorf("%d hosts of %d nodes each are more than the %d nodes that can be added", n, len(like), mostAdded)
	}
	models := make([]messages.NodeReport, len(like))
	for i, h := range like {
		models[i] = f.emptied(h)
	}
	var names []string
	for number := 1; len(names) < n; number++ {
		if name := fmt.Sprint("new-", number); len(f.state.NodesOf(name)) == 0 {
			names = append(names, name)
		}
	}
	update := new(messages.UpdateAggregates)
	for _, a := range like[0].Aggregates() {
		update.Aggregates = append(update.Aggregates, messages.Aggregate{Name: a.Name, Hosts: slices.Concat(a.Hosts, names), Metadata: a.Metadata})
	}
	f.suppose(update)
	before := f.state.Len()
	for _, name := range names {
		for _, report := range models {
			report.Host = name
			if len(models) == 1 {
				report.Node = name
			}
			f.suppose(&report)
		}
		f.suppose(&messages.Heartbeat{Host: name})
	}
	if f.state.Len()-before < n*len(like) || len(f.state.NodesOf(names[0])[0].Aggregates()) < len(update.Aggregates) {
		return fmt.Errorf("with %d more hosts, the fleet would pass the scheduler's limits", n)
	}
	return nil
}

// emptied returns the report that a node would send if it ran nothing.
func (f *Fleet) emptied(h *state.HostState) messages.NodeReport {
	r := CopyReport(h.Report())
	r.VCPUsUsed = r.VCPUsReserved
	r.MemoryMBUsed = r.MemoryMBReserved
	r.LocalGBUsed = r.LocalGBReserved
	r.Instances = nil
	r.InstanceSizes = nil
	r.NumInstances = nil
	r.NumIOOps = 0
	r.FailedBuilds = 0
	r.DiskAvailableLeast, r.UpdatedAt = nil, nil
	for class, stock := range r.Resources {
		stock.Used = stock.Reserved
		r.Resources[class] = stock
	}
	if r.NUMATopology != nil {
		for i := range r.NUMATopology.Cells {
			cell := &r.NUMATopology.Cells[i]
			cell.PinnedCPUs = nil
			cell.MemoryMBUsed = 0
			cell.VCPUsUsed = 0
			for j := range cell.MemPages {
				cell.MemPages[j].Used = 0
			}
		}
	}
	if len(r.PCIDevicePools) > 0 && h.NumInstances() > 0 && f.options.Warn != nil {
		f.options.Warn(fmt.Sprintf("%s reports only its free PCI devices, so the hosts like it lack those that its instances hold; an empty host is a better model", h.Host()))
	}
	return r
}

// CopyReport returns a report whose usage can be changed without changing the original's.
func CopyReport(original *messages.NodeReport) messages.NodeReport {
	r := *original
	r.Instances = slices.Clone(r.Instances)
	r.Resources = maps.Clone(r.Resources)
	r.PCIDevicePools = slices.Clone(r.PCIDevicePools)
	if r.NUMATopology != nil {
		r.NUMATopology = &messages.NUMATopology{Cells: slices.Clone(r.NUMATopology.Cells)}
		for i := range r.NUMATopology.Cells {
			cell := &r.NUMATopology.Cells[i]
			cell.PinnedCPUs, cell.MemPages = slices.Clone(cell.PinnedCPUs), slices.Clone(cell.MemPages)
		}
	}
	return r
}
