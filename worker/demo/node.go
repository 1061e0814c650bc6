package demo

import (
	"fmt"
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
)

type node struct {
	// facts is the node's report while it is empty.
	facts messages.NodeReport
	// instances holds each running instance's amounts, by resource class.
	instances map[string]map[string]int64
	// silent nodes send no heartbeat, so they are down.
	silent bool
}

// layout returns the same partly used fleet on every run.
func layout() ([]*node, []messages.Aggregate) {
	var zones []messages.Aggregate
	for _, name := range []string{"east", "north", "west"} {
		zones = append(zones, messages.Aggregate{Name: name, Metadata: map[string]string{"availability_zone": name}})
	}
	nodes := make([]*node, 36)
	for i := range nodes {
		n := &node{instances: map[string]map[string]int64{}, silent: i == 6, facts: messages.NodeReport{
			Host: fmt.Sprintf("node-%02d", i+1), VCPUs: 32, MemoryMB: 128 << 10, LocalGB: 900,
			HostIP: fmt.Sprintf("192.0.2.%d", i+1), HypervisorType: "QEMU", HypervisorVersion: 8002000,
			SupportedInstances: [][3]string{{"x86_64", "kvm", "hvm"}}, Traits: []string{"HW_CPU_X86_AVX2"},
		}}
		running := 1 + i*5%7
		if i < 6 {
			n.facts.VCPUs = 64
			n.facts.MemoryMB = 256 << 10
			n.facts.LocalGB = 1800
			n.facts.Resources = map[string]messages.Inventory{"VGPU": {Total: 4}}
			running += 3
		}
		for vm := range running {
			id := fmt.Sprintf("vm-%02d-%d", i+1, vm+1)
			n.instances[id] = map[string]int64{"VCPU": 8, "MEMORY_MB": 16 << 10, "DISK_GB": 80}
		}
		zone := &zones[i%len(zones)]
		zone.Hosts = append(zone.Hosts, n.facts.Host)
		nodes[i] = n
	}
	return nodes, zones
}

// descriptions lists the node's instances as those of one project.
func (n *node) descriptions() (all []messages.InstanceDescription) {
	for _, id := range slices.Sorted(maps.Keys(n.instances)) {
		size := n.instances[id]
		flavor := messages.Flavor{VCPUs: size["VCPU"], MemoryMB: size["MEMORY_MB"], RootGB: size["DISK_GB"]}
		all = append(all, messages.InstanceDescription{InstanceUUID: id, ProjectID: "lab", Flavor: flavor})
	}
	return all
}

func (n *node) report() messages.NodeReport {
	used := map[string]int64{}
	for _, amounts := range n.instances {
		for class, amount := range amounts {
			used[class] += amount
		}
	}
	report := n.facts
	report.Instances = slices.Sorted(maps.Keys(n.instances))
	for _, id := range report.Instances {
		size := n.instances[id]
		report.InstanceSizes = append(report.InstanceSizes,
			messages.InstanceSize{InstanceUUID: id, VCPUs: size["VCPU"], MemoryMB: size["MEMORY_MB"], DiskGB: size["DISK_GB"]})
	}
	report.VCPUsUsed = used["VCPU"]
	report.MemoryMBUsed = used["MEMORY_MB"]
	report.LocalGBUsed = used["DISK_GB"]
	report.Resources = map[string]messages.Inventory{}
	for class, stock := range n.facts.Resources {
		report.Resources[class] = messages.Inventory{Total: stock.Total, Used: used[class]}
	}
	return report
}
