// Package attribute reads a node by Nova's names, for JsonFilter and ComputeCapabilitiesFilter.
package attribute

import (
	"strconv"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

// Stability says what changes an attribute.
type Stability int

// The stabilities, from the least.
const (
	// OfUsage may change with any report or claim.
	OfUsage Stability = iota
	// OfIdentity stays while the node's identity does.
	OfIdentity
	// OfKind is the same for all nodes of a state.Kind.
	OfKind
)

// Reader reads an attribute of any node.
type Reader func(*state.HostState) Value

// Table holds the attributes by name.
type Table map[string]entry

type entry struct {
	stability Stability
	read      Reader
}

// NewTable takes the ratios of nodes that report none.
func NewTable(defaults state.Ratios) Table {
	type node = *state.HostState
	return Table{
		"hypervisor_type":     {OfKind, func(h node) Value { return OfText(h.Report().HypervisorType) }},
		"hypervisor_version":  {OfKind, func(h node) Value { return ofInt(h.Report().HypervisorVersion) }},
		"cpu_info":            {OfKind, func(h node) Value { return ifSet(h.Report().CPUInfo) }},
		"supported_instances": {OfKind, supportedInstances},

		"host":                  {OfIdentity, func(h node) Value { return OfText(h.Host()) }},
		"nodename":              {OfIdentity, func(h node) Value { return OfText(h.Node()) }},
		"hypervisor_hostname":   {OfIdentity, func(h node) Value { return OfText(h.Node()) }},
		"host_ip":               {OfIdentity, func(h node) Value { return ifSet(h.Report().HostIP) }},
		"service":               {OfIdentity, service},
		"vcpus_total":           {OfIdentity, func(h node) Value { return ofInt(h.Report().VCPUs) }},
		"total_usable_ram_mb":   {OfIdentity, func(h node) Value { return ofInt(h.Report().MemoryMB) }},
		"total_usable_disk_gb":  {OfIdentity, func(h node) Value { return ofInt(h.Report().LocalGB) }},
		"cpu_allocation_ratio":  {OfIdentity, func(h node) Value { return ofFloat(h.Ratios(defaults).CPU) }},
		"ram_allocation_ratio":  {OfIdentity, func(h node) Value { return ofFloat(h.Ratios(defaults).RAM) }},
		"disk_allocation_ratio": {OfIdentity, func(h node) Value { return ofFloat(h.Ratios(defaults).Disk) }},

		"stats":         {OfUsage, stats},
		"vcpus_used":    {OfUsage, func(h node) Value { return ofInt(h.VCPUsUsed()) }},
		"free_ram_mb":   {OfUsage, func(h node) Value { return ofInt(h.FreeRAMMB()) }},
		"disk_mb_used":  {OfUsage, func(h node) Value { return ofInt(h.DiskUsedMB()) }},
		"free_disk_mb":  {OfUsage, func(h node) Value { return ofInt(h.FreeDiskMB()) }},
		"num_instances": {OfUsage, func(h node) Value { return ofInt(h.NumInstances()) }},
		"num_io_ops":    {OfUsage, func(h node) Value { return ofInt(h.NumIOOps()) }},
		"failed_builds": {OfUsage, func(h node) Value { return ofInt(h.Report().FailedBuilds) }},
	}
}

// Find resolves a path that is not empty. The Reader is nil if it begins with no attribute.
func (t Table) Find(path []string) (Reader, Stability) {
	e, found := t[path[0]]
	keys := path[1:]
	switch {
	case !found:
		return nil, OfKind
	case len(keys) == 0:
		return e.read, e.stability
	case path[0] == "stats":
		return Stat(keys), e.stability
	case path[0] == "cpu_info":
		return func(h *state.HostState) Value { return Of(h.CPUInfo()).at(keys) }, e.stability
	case path[0] == "service":
		return func(h *state.HostState) Value { return Of(serviceField(h, keys[0])).at(keys[1:]) }, e.stability
	default:
		return func(h *state.HostState) Value { return e.read(h).at(keys) }, e.stability
	}
}

// Steps is about what reading a path costs on a node, in the steps of plugin.Budget.
// Most attributes are one field, but some are built for the occasion, or parsed from a text.
func Steps(path []string, h *state.HostState) int64 {
	const field, entry, parsedByte = 8, 64, 4
	switch r := h.Report(); {
	case path[0] == "supported_instances":
		return int64(2 * entry * (1 + len(r.SupportedInstances)))
	case path[0] == "stats" && len(path) == 1:
		return int64(entry * (len(countedStats) + len(r.Stats)))
	case path[0] == "stats" && len(path) > 2:
		return int64(2*entry + parsedByte*len(r.Stats[path[1]]))
	case len(path) > 2, len(path) == 2 && path[0] != "stats" && path[0] != "cpu_info" && path[0] != "service", len(path) == 1 && path[0] == "service":
		return 2 * entry
	default:
		return field
	}
}

// Stat resolves a path, which is not empty, within stats. All stats are texts.
func Stat(path []string) Reader {
	if count := countedStats[path[0]]; count != nil {
		return func(h *state.HostState) Value { return OfText(strconv.FormatInt(count(h), 10)).at(path[1:]) }
	}
	return func(h *state.HostState) Value {
		if text, found := h.Report().Stats[path[0]]; found {
			return OfText(text).at(path[1:])
		}
		return Value{}
	}
}

// IsCounted says whether every node has this key in its stats, reported or not.
func IsCounted(stat string) bool { return countedStats[stat] != nil }

var countedStats = map[string]func(*state.HostState) int64{
	"num_instances": (*state.HostState).NumInstances,
	"io_workload":   (*state.HostState).NumIOOps,
	"failed_builds": func(h *state.HostState) int64 { return h.Report().FailedBuilds },
}

func stats(h *state.HostState) Value {
	all := map[string]any{}
	for key, text := range h.Report().Stats {
		all[key] = text
	}
	for key, count := range countedStats {
		all[key] = strconv.FormatInt(count(h), 10)
	}
	return Of(all)
}

func service(h *state.HostState) Value {
	all := map[string]any{}
	for _, key := range []string{"disabled", "disabled_reason", "forced_down"} {
		all[key] = serviceField(h, key)
	}
	return Of(all)
}

func serviceField(h *state.HostState, key string) any {
	switch s := h.Service(); {
	case key == "disabled":
		return s.Disabled
	case key == "forced_down":
		return s.ForcedDown
	case key == "disabled_reason" && s.DisabledReason != "":
		return s.DisabledReason
	default:
		return nil
	}
}

func supportedInstances(h *state.HostState) Value {
	list := []any{}
	for _, triple := range h.Report().SupportedInstances {
		triple = CanonicalTriple(triple)
		list = append(list, []any{triple[0], triple[1], triple[2]})
	}
	return Of(list)
}

// TripleProperties names the image property for each place of a supported_instances triple.
var TripleProperties = [3]string{"hw_architecture", "img_hv_type", "hw_vm_mode"}

// CanonicalTriple spells a node's triple as images' properties are spelled.
func CanonicalTriple(triple [3]string) [3]string {
	for i, name := range TripleProperties {
		triple[i], _ = plugin.CanonicalProperty(name, triple[i])
	}
	return triple
}

func ifSet(text string) Value {
	if text == "" {
		return Value{}
	}
	return OfText(text)
}
