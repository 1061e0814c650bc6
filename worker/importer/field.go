package importer

import (
	"math"
	"net/netip"
	"regexp"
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
	newField("vcpus", asTotal(sheet.Things), "vcpu", "cpus", "cpu", "cores", "cpucores", "numcpu"),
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
	newField("storage_pool", asText),
	newField("cpu_allocation_ratio", asNumber),
	newField("ram_allocation_ratio", asNumber),
	newField("disk_allocation_ratio", asNumber),
	newField("instances", asList, "servers"),
	newField("num_instances", asUsed(sheet.Things), "runningvms", "vms"),
	newField("num_io_ops", asUsed(sheet.Things), "currentworkload"),
	newField("failed_builds", asUsed(sheet.Things)),
	newField("traits", asWords),
	newField("host_ip", asAddress, "ip", "ipaddress"),
	newField("hypervisor_type", asText),
	newField("hypervisor_version", asVersion),
	newField("cell", asText),
	newField("cpu_info", asCPUInfo),
	newField("architecture", asText, "arch", "cpuarch", "cpuarchitecture"),
	newField("cpu_model", asText),
	newField("supported_instances", asStructure),
	newField("resources", asMap),
	newField("stats", asMap),
	newField("metrics", asMap),
	newField("numa_topology", asMap),
	newField("numa_cells", asTotal(sheet.Things)),
	newField("pci_device_pools", asStructure),
	newField("state", asHostState("up", "down"), "up"),
	newField("connection_state", asHostState("up", "down")),
	newField("power_state", asHostState("up", "down")),
	newField("status", asHostState("enabled", "disabled"), "enabled"),
	newField("disabled", asFlag("disabled", "enabled")),
	newField("maintenance", asDisabling("maintenance"), "maintenancemode", "inmaintenance", "inmaintenancemode"),
	newField("quarantine", asDisabling("quarantine"), "quarantined", "quarantinemode", "inquarantine", "inquarantinemode"),
	newField("disabled_reason", asText, "servicedisabledreason"),
	newField("forced_down", asFlag("true", "false")),
	newField("availability_zone", asText, "zone", "az"),
	newField("aggregates", asList, "aggregate"),
	newField("aggregate:cluster", asText, "cluster", "clustername"),
	newField("aggregate:rack", asText, "rack", "rackname"),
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

// asAddress leaves out the length of the network, as in 192.0.2.1/24.
func asAddress(r *sheet.Row, keys []string) any {
	if prefix, err := netip.ParsePrefix(r.Text(keys...)); err == nil {
		return prefix.Addr().String()
	}
	return asText(r, keys)
}

// dottedVersion matches 8.2 and 8.2.2, also among other words, and no number with marks for its thousands.
var dottedVersion = regexp.MustCompile(`(?:^|[^\d.,])(\d{1,3})\.(\d\d?)(?:\.(\d{1,3}))?(?:$|[^\d,])`)

// asVersion writes 8.2.2 as Nova does: 8002002.
func asVersion(r *sheet.Row, keys []string) any {
	match := dottedVersion.FindStringSubmatch(r.Text(keys...))
	if match == nil {
		return asTotal(sheet.Things)(r, keys)
	}
	var version int64
	for _, part := range match[1:] {
		number, _ := strconv.ParseInt(part, 10, 64) // an absent part is 0
		version = version*1000 + number
	}
	return version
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
