package bridge

import (
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/placement"
)

const devicesVetoer = "the check of PCI devices"

// deviceCheck holds a node to what only Nova knows of PCI devices: with pci_in_placement, an allocation says which pools they must come from.
type deviceCheck struct {
	// requests are in the order of the guest's Devices.
	requests []objects.DeviceRequest
	guest    *hardware.Guest
	// taken holds what the call's earlier instances have got.
	taken map[messages.NodeName][]hardware.Allocation
}

// prepareDevices leaves a request's resource class and traits to Placement, which Nova asks for them only with pci_in_placement.
func (j *Job) prepareDevices() error {
	if len(j.request.PCIRequests) == 0 {
		return nil
	}
	requests := j.call.Spec.Devices()
	for i, request := range requests {
		j.request.PCIRequests[i] = request.Restated(false)
	}
	built, err := j.rules.build(j.request)
	if err != nil {
		return err
	}
	j.devices = &deviceCheck{requests: requests, guest: built.Guest, taken: map[messages.NodeName][]hardware.Allocation{}}
	return nil
}

// choose returns the first of a node's allocations whose devices the guest can use, or nil. It prefers one
// that fits on the cells that the scheduler chose, since only the scheduler counts the claims that are pending.
func (d *deviceCheck) choose(node mirror.Node, allocations []*placement.Allocation, chosen *messages.NUMAClaim) *placement.Allocation {
	for _, on := range []mirror.Node{onCells(node, chosen), node} {
		for _, allocation := range allocations {
			if _, fits := d.fit(on, allocation); fits {
				return allocation
			}
		}
	}
	return nil
}

// note counts an instance's devices against the call's further instances.
func (d *deviceCheck) note(node mirror.Node, allocation *placement.Allocation) {
	name := messages.NodeName{Host: node.Host, Node: node.Node}
	got, _ := d.fit(node, allocation)
	d.taken[name] = append(d.taken[name], got)
}

// onCells returns the node with only the NUMA cells of a claim, which may be nil.
func onCells(node mirror.Node, claim *messages.NUMAClaim) mirror.Node {
	if claim != nil && node.NUMA != nil {
		node.NUMA = &messages.NUMATopology{Cells: slices.DeleteFunc(slices.Clone(node.NUMA.Cells), func(cell messages.NUMACell) bool {
			return !slices.ContainsFunc(claim.Cells, func(c messages.CellClaim) bool { return c.ID == cell.ID })
		})}
	}
	return node
}

// fit uses the scheduler's own fitting. It tells the pools apart by giving each its
// number as a physical network, and has each request name the numbers that it may use.
func (d *deviceCheck) fit(node mirror.Node, allocation *placement.Allocation) (hardware.Allocation, bool) {
	report := &messages.NodeReport{NUMATopology: node.NUMA, CPUAllocationRatio: node.CPURatio, RAMAllocationRatio: node.RAMRatio}
	for number, pool := range node.Pools {
		pool.PhysicalNetwork = strconv.Itoa(number)
		pool.Labels = ""
		report.PCIDevicePools = append(report.PCIDevicePools, pool.PCIPool)
	}
	guest := *d.guest
	guest.Devices = nil
	for i, request := range d.requests {
		for provider, count := range devicesByProvider(request, allocation) {
			wanted := d.guest.Devices[i]
			wanted.Count, wanted.Specs = count, nil
			for number, pool := range node.Pools {
				if request.Accepts(pool) && (provider == "" || provider == pool.Provider()) {
					wanted.Specs = append(wanted.Specs, hardware.DeviceSpec{DevType: pool.DevType, PhysicalNetwork: strconv.Itoa(number)})
				}
			}
			if wanted.Specs == nil {
				return hardware.Allocation{}, false
			}
			guest.Devices = append(guest.Devices, wanted)
		}
	}
	return hardware.NewNode(report, d.taken[messages.NodeName{Host: node.Host, Node: node.Node}]).Fit(&guest)
}

// devicesByProvider counts a request's devices by the provider that an allocation takes
// them from. If the allocation does not stand for them, they are all under "", for any pool.
func devicesByProvider(request objects.DeviceRequest, allocation *placement.Allocation) map[string]int64 {
	counts := map[string]int64{}
	for group, providers := range allocation.Mappings {
		if request.ID != "" && strings.HasPrefix(group, request.ID+"-") && len(providers) > 0 {
			counts[providers[0]]++
		}
	}
	if len(counts) == 0 {
		counts[""] = request.Count
	}
	return counts
}
