package scheduler

import (
	"fmt"

	"github.com/novasched/novasched/filters/plugin"
)

// addExpressions draws filters and weighers that read a node's kind, identity and usage, the
// request, or several of them, and that fail on some nodes. A wrong promise shows as a difference from the scan.
func (d *dice) addExpressions(s plugin.Settings) {
	const enabled = "filter_scheduler.enabled_filters"
	for i := range d.IntN(3) {
		name := fmt.Sprint("f", i)
		s["filter:"+name+".expression"] = []string{d.condition(2) + " || " + d.condition(1)}
		s[enabled] = append(s[enabled], name)
	}
	for i := range d.IntN(3) {
		section := fmt.Sprint("weigher:w", i)
		s[section+".expression"], s[section+".multiplier"] = []string{d.number(2)}, []string{pick(d, "1", "-1", "0.3", "50")}
	}
}

func (d *dice) condition(depth int) string {
	switch choice := d.IntN(5); {
	case depth > 0 && choice == 0:
		return "(" + d.condition(depth-1) + pick(d, " && ", " || ", " == ") + d.condition(depth-1) + ")"
	case depth > 0 && choice <= 2:
		return "(" + d.number(depth-1) + pick(d, " < ", " >= ", " != ") + d.number(depth-1) + ")"
	}
	return pick(d, "", "!") + "(" + pick(d,
		`"CUSTOM_X" in host.traits`, `host.zone == "east"`, `"ssd" in host.metadata`, `host.aggregates.exists(a, a < "a3")`,
		`host.cell == "a"`, `host.service.disabled`, `host.nodename.endsWith("1")`, `"load" in host.metrics`, `"VGPU" in host.resources`,
		`"VGPU" in request.resources`, `has(request.instance_group)`, `request.project_id < "p5"`, `host.zone == request.availability_zone`,
		`request.project_id in host.metadata[?"filter_tenant_id"].orValue([])`,
		`request.resources.all(c, c in host.resources && host.resources[c].free > 2 * request.resources[c])`,
	) + ")"
}

func (d *dice) number(depth int) string {
	switch choice := d.IntN(5); {
	case depth > 0 && choice == 0:
		return "(" + d.condition(depth-1) + " ? " + d.number(depth-1) + " : " + d.number(depth-1) + ")"
	case depth > 0 && choice <= 3:
		return "(" + d.number(depth-1) + pick(d, " + ", " - ", " * ", " / ") + d.number(depth-1) + ")"
	}
	return "double(" + pick(d,
		"3", "host.hypervisor_version", "size(host.aggregates)", "host.total_usable_ram_mb", "host.ram_allocation_ratio",
		"host.free_ram_mb", "host.vcpus_used", "host.num_io_ops", "host.free_disk_mb", "host.stats.num_instances", "host.metrics.load",
		"host.resources.VCPU.free", "request.flavor.memory_mb", "request.flavor.vcpus", "request.num_instances", "request.resources.DISK_GB",
	) + ")"
}
