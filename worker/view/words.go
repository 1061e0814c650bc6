package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
)

// Size names a request's flavor, and the number of its instances.
func Size(r *messages.Request) string {
	text := r.Flavor.Name
	if text == "" && r.Flavor.VCPUs >= 0 && r.Flavor.MemoryMB > 0 {
		text = fmt.Sprintf("%s, %d MB", Count(r.Flavor.VCPUs, "vCPU"), r.Flavor.MemoryMB)
	}
	if n := max(r.NumInstances, int64(len(r.InstanceUUIDs))); n > 1 {
		text = fmt.Sprintf("%d × %s", n, text)
	}
	return text
}

// Verdict is a reply in a few words.
func Verdict(reply *messages.Reply) string {
	if e := reply.Error; e != nil && e.Code == messages.NoValidHost {
		return "refused by " + RefusedBy(e)
	} else if e != nil {
		return e.Error()
	}
	const most = 4
	var nodes []string
	for _, s := range reply.Selections[:min(most, len(reply.Selections))] {
		nodes = append(nodes, NodeName(s.Host, s.Node))
	}
	return strings.Join(nodes, ", ") + Also(len(reply.Selections)-len(nodes), "more")
}

// RefusedBy names the filter that left no host.
func RefusedBy(e *messages.Error) string { return cmp.Or(e.Blamed(), "lack of hosts") }

// Stamp is a time in UTC, to the millisecond.
func Stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z07:00") }

// Pairs lists a map as key=value, in the order of its keys.
func Pairs[V any](values map[string]V) string {
	var texts []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		texts = append(texts, fmt.Sprintf("%s=%v", key, values[key]))
	}
	return strings.Join(texts, " ")
}

// Also continues a list with a number of things, unless there are none.
func Also(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(", %d %s", n, what)
}

// NodeName is the host's name, with the node's where that differs.
func NodeName(host, node string) string {
	if node == host || node == "" {
		return host
	}
	return host + "/" + node
}

// Hardware words the NUMA cells and PCI devices of a claim.
func Hardware(numa *messages.NUMAClaim, pci []messages.PCIClaim) string {
	var parts []string
	if numa != nil {
		for _, cell := range numa.Cells {
			part := fmt.Sprintf("cell %d: %s, %d MB", cell.ID, Count(cell.VCPUs, "vCPU"), cell.MemoryMB)
			if cell.PageSizeKB > 0 {
				part += fmt.Sprintf(" in %d KB pages", cell.PageSizeKB)
			}
			if len(cell.PinnedCPUs) > 0 {
				part += ", pinned to " + cpuList(cell.PinnedCPUs)
			}
			parts = append(parts, part)
		}
		if len(numa.EmulatorCPUs) > 0 {
			parts = append(parts, "emulator on "+cpuList(numa.EmulatorCPUs))
		}
	}
	for _, pool := range pci {
		part := fmt.Sprintf("%d of PCI %s:%s", pool.Count, pool.VendorID, pool.ProductID)
		if pool.NUMANode != nil {
			part += fmt.Sprintf(" in cell %d", *pool.NUMANode)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}

func cpuList(cpus []int64) string {
	texts := make([]string, len(cpus))
	for i, cpu := range cpus {
		texts[i] = strconv.FormatInt(cpu, 10)
	}
	return strings.Join(texts, ",")
}

// Count words a number of things whose plural ends in s.
func Count[N int | int64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// Weighers names, in order, the weighers that gave any of the hosts a share.
func Weighers(ranking []messages.RankedHost) []string {
	counted := map[string]bool{}
	for _, host := range ranking {
		for name, share := range host.Weighers {
			if share != 0 {
				counted[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(counted))
}

// Names says whether a typed name means a node. It may be the host's name or host/node, as it is or as Safe prints it.
func Names(typed, host, node string) bool {
	for _, name := range [...]string{host, host + "/" + node} {
		if typed == name || typed == Safe(name) {
			return true
		}
	}
	return false
}

// Asks lists a request's size and its commonest constraints.
func Asks(r *messages.Request) string {
	flavor := &r.Flavor
	parts := []string{Count(flavor.VCPUs, "vCPU"), fmt.Sprintf("%d MB RAM", flavor.MemoryMB)}
	if disk := flavor.RootGB + flavor.EphemeralGB; disk > 0 && !r.IsBFV {
		parts = append(parts, fmt.Sprintf("%d GB disk", disk))
	}
	if r.AvailabilityZone != "" {
		parts = append(parts, "zone "+r.AvailabilityZone)
	}
	if r.ProjectID != "" {
		parts = append(parts, "project "+r.ProjectID)
	}
	if r.InstanceGroup != nil {
		parts = append(parts, fmt.Sprintf("%s group", r.InstanceGroup.Policy))
	}
	for _, key := range slices.Sorted(maps.Keys(flavor.ExtraSpecs)) {
		parts = append(parts, key+"="+flavor.ExtraSpecs[key])
	}
	return strings.Join(parts, ", ")
}
