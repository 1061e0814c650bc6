package importer

import (
	"slices"
)

// Gap is something that the exports do not say of some nodes.
type Gap struct {
	Missing string
	Nodes   []string
	// Effect names the filters and weighers that then run blind.
	Effect string
}

// Some names a few of the nodes.
func (g Gap) Some() string { return someOf(g.Nodes, 1) }

// expected lists what decisions depend on, the gravest first. Any one of the fields will do.
var expected = []struct {
	missing string
	fields  []string
	effect  string
}{
	{"vcpus_used", []string{"vcpus_used"}, "CoreFilter and CPUWeigher see idle hosts"},
	{"memory_mb_used", []string{"memory_mb_used"}, "RamFilter and RAMWeigher see empty hosts"},
	{"local_gb", []string{"local_gb"}, "DiskFilter refuses every flavor with a disk; --assume local_gb=N gives a size"},
	{"local_gb_used", []string{"local_gb_used"}, "DiskFilter and DiskWeigher see empty disks"},
	{"state", []string{"state"}, "ComputeFilter takes the host to be up"},
	{"status", []string{"disabled"}, "ComputeFilter takes the host to be enabled"},
	{"allocation ratios", []string{"ratios"}, "the configuration's ratios hold"},
	{"reserved amounts", []string{"memory_mb_reserved"}, "the ratios also multiply what a host keeps for itself"},
	{"aggregates", []string{"aggregates"}, "the Aggregate filters see no metadata"},
	{"traits", []string{"traits"}, "TraitsFilter refuses every required trait"},
	{"instances", []string{"instances"}, "plans, SameHostFilter, DifferentHostFilter and server groups see only new instances"},
	{"num_instances", []string{"num_instances", "instances"}, "NumInstancesFilter and NumInstancesWeigher count only new instances"},
	{"num_io_ops", []string{"num_io_ops"}, "IoOpsFilter and IoOpsWeigher count only new instances"},
	{"cpu_info", []string{"cpu_info"}, "plans cannot tell unlike CPUs apart; ComputeCapabilitiesFilter refuses capabilities:cpu_info specs"},
	{"supported_instances", []string{"supported_instances"}, "ImagePropertiesFilter refuses images that name an architecture"},
	{"hypervisor_version", []string{"hypervisor_version"}, "plans cannot tell an older hypervisor; HypervisorVersionWeigher takes it to be the oldest"},
	{"NUMA topology", []string{"numa_topology"}, "NUMATopologyFilter refuses pinning, huge pages and NUMA guests"},
	{"PCI pools", []string{"pci_device_pools"}, "PciPassthroughFilter refuses devices; PCIWeigher sees none"},
	{"metrics", []string{"metrics"}, "MetricsFilter and MetricsWeigher miss each metric in weight_setting"},
	{"failed builds", []string{"failed_builds"}, "BuildFailureWeigher sees none"},
}

func (in *Inventory) gaps() (gaps []Gap) {
	for _, e := range expected {
		gap := Gap{Missing: e.missing, Effect: e.effect}
		for _, n := range in.nodes {
			if !slices.ContainsFunc(e.fields, func(name string) bool { return in.knows(n, name) }) {
				gap.Nodes = append(gap.Nodes, n.name())
			}
		}
		if len(gap.Nodes) > 0 {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

func (in *Inventory) knows(n *node, name string) bool {
	switch {
	case n.has(name) || in.services[n.text("host")].has(name):
		return true
	case name == "ratios":
		return !slices.ContainsFunc(sortedKeys(standardClasses), func(class string) bool {
			return n.count(standardClasses[class].total) > 0 && !n.has(standardClasses[class].ratio)
		})
	case name == "aggregates":
		return len(in.aggregates) > 0 || len(n.members("aggregate")) > 0
	case name == "instances":
		return len(in.servers) > 0 || n.facts["num_instances"] == int64(0)
	case name == "metrics":
		return len(n.members("metrics")) > 0
	}
	return false
}
