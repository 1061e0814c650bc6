package export

import (
	"math"
	"slices"
	"strings"
)

// field is one fact of a host, under its name in a node report where it has one.
type field struct {
	name string
	keys []string
	// read returns nil for a value that is absent.
	read func(r *row, keys []string) any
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
	newField("vcpus", asTotal(things), "vcpu", "cpus", "cpu", "cores", "cpucores"),
	newField("memory_mb", asTotal(megabytes), "ram", "mem"),
	newField("local_gb", asTotal(gigabytes), "disk", "localdisk", "storage"),
	newField("vcpus_used", asUsed(things), "usedvcpus", "vcpuused", "cpusused", "cpuused"),
	newField("memory_mb_used", asUsed(megabytes), "usedmemory", "ramused", "usedram", "memused"),
	newField("local_gb_used", asUsed(gigabytes), "diskused", "useddisk", "storageused"),
	newField("vcpus_reserved", asUsed(things)),
	newField("memory_mb_reserved", asUsed(megabytes), "ramreserved"),
	newField("local_gb_reserved", asUsed(gigabytes), "diskreserved"),
	newField("free_ram_mb", asFree(megabytes), "freememory", "memoryfree", "ramfree"),
	newField("free_disk_gb", asFree(gigabytes), "diskfree"),
	newField("disk_available_least", asFree(gigabytes)),
	newField("cpu_allocation_ratio", asNumber),
	newField("ram_allocation_ratio", asNumber),
	newField("disk_allocation_ratio", asNumber),
	newField("instances", asList, "servers"),
	newField("num_instances", asUsed(things), "runningvms", "vms"),
	newField("num_io_ops", asUsed(things), "currentworkload"),
	newField("failed_builds", asUsed(things)),
	newField("traits", asWords),
	newField("host_ip", asText, "ip", "ipaddress"),
	newField("hypervisor_type", asText),
	newField("hypervisor_version", asTotal(things)),
	newField("cell", asText),
	newField("cpu_info", asMap),
	newField("supported_instances", asStructure),
	newField("resources", asMap),
	newField("stats", asMap),
	newField("metrics", asMap),
	newField("numa_topology", asMap),
	newField("pci_device_pools", asStructure),
	newField("state", asFlag("up", "down"), "up"),
	newField("status", asFlag("enabled", "disabled"), "enabled"),
	newField("disabled", asFlag("disabled", "enabled")),
	newField("disabled_reason", asText),
	newField("forced_down", asFlag("true", "false")),
	newField("availability_zone", asText, "zone", "az"),
	newField("aggregates", asList, "aggregate"),
}

// newField also knows the field by its name run together, as in MemoryMB.
func newField(name string, read func(*row, []string) any, otherKeys ...string) field {
	key, _ := keyOf(name)
	keys := slices.Compact([]string{key, strings.ReplaceAll(name, "_", "")})
	return field{name, append(keys, otherKeys...), read}
}

func present[T any](value *T) any {
	if value == nil {
		return nil
	}
	return *value
}

func asText(r *row, keys []string) any {
	if text := r.text(keys...); text != "" {
		return text
	}
	return nil
}

func asNumber(r *row, keys []string) any { return present(r.number(keys...)) }

func asTotal(m measure) func(*row, []string) any {
	return func(r *row, keys []string) any { return present(r.count(m, math.Floor, keys...)) }
}

func asUsed(m measure) func(*row, []string) any {
	return func(r *row, keys []string) any { return present(r.count(m, math.Ceil, keys...)) }
}

func asFree(m measure) func(*row, []string) any {
	return func(r *row, keys []string) any { return present(r.signed(m, math.Floor, keys...)) }
}

func asFlag(yes, no string) func(*row, []string) any {
	return func(r *row, keys []string) any { return present(r.flag(yes, no, keys...)) }
}

func asList(r *row, keys []string) any {
	if r.find(keys...) == nil {
		return nil
	}
	return r.list(keys...)
}

// asWords is for names that never hold a space.
func asWords(r *row, keys []string) any {
	if r.find(keys...) == nil {
		return nil
	}
	return strings.Fields(strings.Join(r.list(keys...), " "))
}

func asStructure(r *row, keys []string) any {
	if c := r.find(keys...); c != nil {
		return r.structure(c)
	}
	return nil
}

func asMap(r *row, keys []string) any {
	value := asStructure(r, keys)
	if _, isMap := value.(map[string]any); value != nil && !isMap {
		r.fail(r.find(keys...), "must be a map, not %s", describe(value))
	}
	return value
}
