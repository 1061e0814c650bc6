package mirror

import (
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// labelPools gives a node's pools the resource class and the traits of their providers, if Placement tracks them.
func labelPools(report *messages.NodeReport, node Node) {
	report.PCIDevicePools = nil
	for _, pool := range node.Pools {
		if at := slices.IndexFunc(node.Tree, func(p *placement.Provider) bool { return p.UUID == pool.Provider() }); at >= 0 {
			provider := node.Tree[at]
			pairs := hardware.PlacementLabels(slices.Sorted(maps.Keys(provider.Stock)), slices.Sorted(slices.Values(provider.Traits)))
			if labels := strings.Join(slices.Insert(pairs, 0, pool.Labels), ","); len(labels) <= messages.MaxLabelsBytes {
				pool.Labels = labels
			}
		}
		report.PCIDevicePools = append(report.PCIDevicePools, pool.PCIPool)
	}
}

// labelHeldDevices says what an instance's devices are good for once it has left, since Nova's rows of them have no tags.
// They are known to suit the instance's own request, if it has just one. They are taken to suit no other that names a label.
func labelHeldDevices(d *messages.InstanceDescription) {
	labels := "live_migratable=,trusted=,remote_managed=false,tunneled=,resource_class=,trait="
	if len(d.PCIRequests) == 1 && len(d.PCIRequests[0].Spec) == 1 {
		labels += "," + d.PCIRequests[0].Spec[0].Labels
	}
	for i := range d.PCI {
		d.PCI[i].Labels = labels
	}
}
