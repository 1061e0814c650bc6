package filters

import (
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

func TestCapacity(t *testing.T) {
	fleet := newFleet(
		&report{Host: "a", VCPUs: 4, VCPUsUsed: 10, MemoryMB: 16384, MemoryMBUsed: 14336, LocalGB: 100, DiskAvailableLeast: new(int64(10))},
		&report{
			Host: "b", VCPUs: 8, VCPUsUsed: 7, CPUAllocationRatio: 1, MemoryMB: 8192, MemoryMBUsed: 4096, MemoryMBReserved: 2048,
			LocalGB: 100, LocalGBUsed: 80, Resources: map[string]messages.Inventory{"VGPU": {Total: 4, Used: 3}, "FPGA": {Total: 1}},
		},
		aggregate("roomy", "a b", texts{"cpu_allocation_ratio": "8", "ram_allocation_ratio": "2", "disk_allocation_ratio": "1.5"}),
		aggregate("tight", "a", texts{"cpu_allocation_ratio": "2", "ram_allocation_ratio": "plenty"}),
	)
	listing := func(filter string, gb int64) plugin.RequestSpec {
		spec := demanding(state.DiskGB, gb)
		spec.ListedFilters = []string{filter}
		return spec
	}
	run(t, "", fleet, []trial{
		{name: "memory must be left", filter: "RamFilter", spec: demanding(state.MemoryMB, 4096), passing: "b", reason: "needs 4096 MB, 2048 MB left of 16384"},
		{name: "no demand needs no room", filter: "RamFilter", passing: "a b"},
		{
			name: "the default ratio does not multiply what is reserved", filter: "RamFilter", spec: demanding(state.MemoryMB, 7169),
			settings: plugin.Settings{"DEFAULT.ram_allocation_ratio": {"1.5"}}, passing: "a", reason: "needs 7169 MB, 7168 MB left of 9216",
		},
		{name: "a node's own ratio beats the default", filter: "CoreFilter", spec: demanding(state.VCPU, 2), passing: "a", reason: "needs 2 VCPU, 1 VCPU left of 8"},
		{name: "one instance is never overcommitted", filter: "CoreFilter", spec: demanding(state.VCPU, 5), reason: "needs 5 VCPU for one instance, has only 4 in all"},
		{name: "the smallest aggregate ratio wins", filter: "AggregateCoreFilter", spec: demanding(state.VCPU, 2), passing: "b", reason: "needs 2 VCPU, -2 VCPU left of 8"},
		{name: "a ratio that is no number voids the override", filter: "AggregateRamFilter", spec: demanding(state.MemoryMB, 8192), passing: "b"},
		{name: "the always-on disk filter overlooks disk_available_least", filter: "DiskFilter", spec: demanding(state.DiskGB, 20), passing: "a b"},
		{name: "a listed one heeds it", filter: "DiskFilter", spec: listing("DiskFilter", 20), passing: "b", reason: "needs 20 GB, 10 GB left of 100 by disk_available_least"},
		{name: "so does the aggregate form", filter: "AggregateDiskFilter", spec: listing("AggregateDiskFilter", 61), passing: "b"},
		{name: "a node must have the class", filter: "ResourceFilter", spec: demanding("VGPU", 1), passing: "b", reason: "needs 1 VGPU, has none"},
		{name: "every class must fit", filter: "ResourceFilter", spec: plugin.RequestSpec{Demand: []state.Amount{{Class: "FPGA", N: 1}, {Class: "VGPU", N: 2}}}},
		{name: "standard classes are left to their filters", filter: "ResourceFilter", spec: demanding(state.VCPU, 999), passing: "a b"},
		{name: "exact memory takes neither less nor more", filter: "ExactRamFilter", spec: demanding(state.MemoryMB, 2048), passing: "a", reason: "needs exactly 2048 MB free, has 4096"},
		{name: "exact cores know no ratio", filter: "ExactCoreFilter", spec: demanding(state.VCPU, 1), passing: "b"},
		{name: "exact disk is total less used", filter: "ExactDiskFilter", spec: demanding(state.DiskGB, 100), passing: "a"},
	})
}

func TestEachRequestGroupMustFitOneDevice(t *testing.T) {
	fleet := newFleet(
		&report{Host: "a", Resources: map[string]messages.Inventory{"VGPU": {Total: 4, MaxUnit: 2}}},
		&report{Host: "b", Resources: map[string]messages.Inventory{"VGPU": {Total: 4}}},
	)
	twoPorts := messages.Request{RequestedResources: []messages.RequestGroup{{Resources: map[string]int64{"VGPU": 2}}, {Resources: map[string]int64{"VGPU": 2}}}}
	run(t, "ResourceFilter", fleet, []trial{
		{name: "two fit one device", spec: demanding("VGPU", 2), passing: "a b"},
		{name: "three do not", spec: demanding("VGPU", 3), request: withSpecs(texts{"resources:VGPU": "3"}), passing: "b", reason: "needs 3 VGPU from one device, and its largest has 2"},
		{name: "two groups take a device each", spec: demanding("VGPU", 4), request: withSpecs(texts{"resources1:VGPU": "2", "resources2:VGPU": "2"}), passing: "a b"},
		{name: "so do two ports", spec: demanding("VGPU", 4), request: twoPorts, passing: "a b"},
	})
}

func TestPerHostMaximums(t *testing.T) {
	fleet := newFleet(
		&report{Host: "a", NumInstances: new(int64(50)), NumIOOps: 8},
		&report{Host: "b", NumInstances: new(int64(49)), NumIOOps: 7},
		aggregate("more", "a", texts{"max_instances_per_host": "60", "max_io_ops_per_host": "9.5"}),
		aggregate("fewer", "b", texts{"max_instances_per_host": "10", "max_io_ops_per_host": "7"}),
	)
	run(t, "", fleet, []trial{
		{name: "50 instances fill a host", filter: "NumInstancesFilter", passing: "b", reason: "has 50 instances, and max_instances_per_host is 50"},
		{name: "the option moves that", filter: "NumInstancesFilter", settings: plugin.Settings{"filter_scheduler.max_instances_per_host": {"51"}}, passing: "a b"},
		{name: "an aggregate moves it either way", filter: "AggregateNumInstancesFilter", passing: "a"},
		{name: "8 operations fill a host", filter: "IoOpsFilter", passing: "b", reason: "has 8 I/O operations under way, and max_io_ops_per_host is 8"},
		{name: "a maximum of 0 takes nothing", filter: "IoOpsFilter", settings: plugin.Settings{"filter_scheduler.max_io_ops_per_host": {"0"}}},
		{name: "only a whole number overrides", filter: "AggregateIoOpsFilter"},
	})
}
