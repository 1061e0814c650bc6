package importer

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/worker/importer/sheet"
)

// field is one fact of a host, under its name in a node report where it has one.
type field struct {
	name string
	keys []string
	// read returns nil for a value that is absent.
	read func(r *sheet.Row, keys []string) any
}

var (
	hostKeys = []string{"host", "servicehost", "hostname"}
	nodeKeys = []string{"node", "hypervisorhostname", "nodename", "hypervisor"}
	nameKeys = slices.Concat(hostKeys, nodeKeys)
)

// hostFields lists what a row may say of a host.
var hostFields = []field{
	newField("host", asText, hostKeys...),
	newField("node", asText, nodeKeys...),
	newField("vcpus", asTotal(sheet.Things), "vcpu", "cpus", "cpu", "cores", "cpucores"),
	newField("memory_mb", asTotal(sheet.Megabytes), "ram", "mem"),
	newField("local_gb", asTotal(sheet.Gigabytes), "disk", "localdisk", "storage"),
	newField("vcpus_used", asUsed(sheet.Things), "usedvcpus", "vcpuused", "cpusused", "cpuused"),
	newField("memory_mb_used", asUsed(sheet.Megabytes), "usedmemory", "ramused", "usedram", "memused"),
	newField("local_gb_used", asUsed(sheet.Gigabytes), "diskused", "useddisk", "storageused"),
	newField("vcpus_reserved", asUsed(sheet.Things)),
	newField("memory_mb_reserved", asUsed(sheet.Megabytes), "ramreserved"),
	newField("local_gb_reserved", asUsed(sheet.Gigabytes), "diskreserved"),
	newField("free_ram_mb", asFree(sheet.Megabytes), "freememory", "memoryfree", "ramfree"),
	newField("free_disk_gb", asFree(sheet.Gigabytes), "diskfree"),
	newField("disk_available_least", asFree(sheet.Gigabytes)),
	newField("cpu_allocation_ratio", asNumber),
	newField("ram_allocation_ratio", asNumber),
	newField("disk_allocation_ratio", asNumber),
	newField("instances", asList, "servers"),
	newField("num_instances", asUsed(sheet.Things), "runningvms", "vms"),
	newField("num_io_ops", asUsed(sheet.Things), "currentworkload"),
	newField("failed_builds", asUsed(sheet.Things)),
	newField("traits", asWords),
	newField("host_ip", asText, "ip", "ipaddress"),
	newField("hypervisor_type", asText),
	newField("hypervisor_version", asTotal(sheet.Things)),
	newField("cell", asText),
	newField("cpu_info", asCPUInfo),
	newField("supported_instances", asStructure),
	newField("resources", asMap),
	newField("stats", asMap),
	newField("metrics", asMap),
	newField("numa_topology", asMap),
	newField("numa_cells", asTotal(sheet.Things)),
	newField("pci_device_pools", asStructure),
	newField("state", asFlag("up", "down"), "up"),
	newField("status", asFlag("enabled", "disabled"), "enabled"),
	newField("disabled", asFlag("disabled", "enabled")),
	newField("maintenance", asFlag("true", "false"), "maintenancemode", "inmaintenance", "inmaintenancemode"),
	newField("disabled_reason", asText, "servicedisabledreason"),
	newField("forced_down", asFlag("true", "false")),
	newField("availability_zone", asText, "zone", "az"),
	newField("aggregates", asList, "aggregate"),
}

// newField also knows the field by its name run together, as in MemoryMB.
func newField(name string, read func(*sheet.Row, []string) any, otherKeys ...string) field {
	key, _ := sheet.KeyOf(name)
	keys := slices.Compact([]string{key, strings.ReplaceAll(name, "_", "")})
	return field{name, append(keys, otherKeys...), read}
}

func present[T any](value *T) any {
	if value == nil {
		return nil
	}
	return *value
}

func asText(r *sheet.Row, keys []string) any {
	if text := r.Text(keys...); text != "" {
		return text
	}
	return nil
}

func asNumber(r *sheet.Row, keys []string) any { return present(r.Number(keys...)) }

func asTotal(m sheet.Measure) func(*sheet.Row, []string) any {
	return func(r *sheet.Row, keys []string) any { return present(r.Count(m, math.Floor, keys...)) }
}

func asUsed(m sheet.Measure) func(*sheet.Row, []string) any {
	return func(r *sheet.Row, keys []string) any { return present(r.Count(m, math.Ceil, keys...)) }
}

func asFree(m sheet.Measure) func(*sheet.Row, []string) any {
	return func(r *sheet.Row, keys []string) any { return present(r.Signed(m, math.Floor, keys...)) }
}

func asFlag(yes, no string) func(*sheet.Row, []string) any {
	return func(r *sheet.Row, keys []string) any { return present(r.Flag(yes, no, keys...)) }
}

func asList(r *sheet.Row, keys []string) any {
	if r.Find(keys...) == nil {
		return nil
	}
	return r.List(keys...)
}

// asWords is for names that never hold a space.
func asWords(r *sheet.Row, keys []string) any {
	if r.Find(keys...) == nil {
		return nil
	}
	return strings.Fields(strings.Join(r.List(keys...), " "))
}

func asStructure(r *sheet.Row, keys []string) any {
	if c := r.Find(keys...); c != nil {
		return r.Structure(c)
	}
	return nil
}

func asMap(r *sheet.Row, keys []string) any {
	c := r.Find(keys...)
	if c == nil {
		return nil
	}
	fields := r.Map(c)
	if fields == nil {
		r.Fail(c, "must be a map, not %s", sheet.Describe(c.Value))
	}
	return fields
}

// asCPUInfo also reads the pairs that newer clients print, in which everything is text.
func asCPUInfo(r *sheet.Row, keys []string) any {
	value := asMap(r, keys)
	if value == nil || as[map[string]any](r.Structure(r.Find(keys...))) != nil {
		return value
	}
	info := unflatten(as[map[string]any](value))
	if features := info["features"]; features != nil {
		info["features"] = r.Structure(&sheet.Cell{Header: "cpu_info", Value: features})
	}
	topology := as[map[string]any](info["topology"])
	for name, text := range topology {
		if count, err := strconv.ParseFloat(sheet.Scalar(text), 64); err == nil {
			topology[name] = count
		}
	}
	return info
}
