package bridge

import (
	"cmp"
	"maps"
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

// mostKinds is the protocol's limit on the kinds of device in one PCI request.
const mostKinds = 64

// deviceCheck holds a node to all that Nova knows of PCI devices. The scheduler knows them by four tags. Nova
// has more, such as trusted, and with pci_in_placement an allocation says which pools the devices must come from.
type deviceCheck struct {
	// requests are in the order of the guest's Devices.
	requests []objects.DeviceRequest
	guest    *hardware.Guest
	// taken holds what the call's earlier instances have got.
	taken map[messages.NodeName][]hardware.Allocation
}

// prepareDevices narrows the request to the kinds of device that will do, and vetoes the nodes that only seem to have them.
func (j *Job) prepareDevices() error {
	if len(j.request.PCIRequests) == 0 {
		return nil
	}
	requests := j.call.Spec.Devices()
	for i, request := range requests {
		if kinds := j.kindsFor(request); len(kinds) > 0 && len(kinds) <= mostKinds {
			j.request.PCIRequests[i].Spec = kinds
		}
	}
	built, err := j.rules.build(j.request)
	if err != nil {
		return err
	}
	j.devices = &deviceCheck{requests: requests, guest: built.Guest, taken: map[messages.NodeName][]hardware.Allocation{}}
	for name, node := range j.view.Nodes {
		if len(node.Pools) == 0 {
			continue
		}
		report := &messages.NodeReport{}
		for _, pool := range node.Pools {
			report.PCIDevicePools = append(report.PCIDevicePools, pool.PCIPool)
		}
		seemsTo := hardware.NewNode(report, nil).Fits(&hardware.Guest{Devices: built.Guest.Devices})
		if seemsTo && !j.devices.hasDevices(node) {
			j.veto(name, devicesVetoer)
		}
	}
	return nil
}

// kindsFor lists the fleet's pools that a request accepts, by the tags that the scheduler knows.
func (j *Job) kindsFor(request objects.DeviceRequest) []messages.PCISpec {
	kinds := map[messages.PCISpec]bool{}
	for _, node := range j.view.Nodes {
		for _, pool := range node.Pools {
			if request.Accepts(pool) {
				kinds[messages.PCISpec{VendorID: pool.VendorID, ProductID: pool.ProductID, DevType: pool.DevType, PhysicalNetwork: pool.PhysicalNetwork}] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(kinds), func(a, b messages.PCISpec) int {
		return cmp.Or(cmp.Compare(a.VendorID, b.VendorID), cmp.Compare(a.ProductID, b.ProductID),
			cmp.Compare(a.DevType, b.DevType), cmp.Compare(a.PhysicalNetwork, b.PhysicalNetwork))
	})
}

// hasDevices says whether a node has the devices free, in whichever NUMA cells.
func (d *deviceCheck) hasDevices(node mirror.Node) bool {
	anywhere := deviceCheck{requests: d.requests, guest: &hardware.Guest{Devices: d.guest.Devices}}
	_, fits := anywhere.fit(node, new(placement.Allocation))
	return fits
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
