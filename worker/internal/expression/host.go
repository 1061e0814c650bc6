package expression

import (
	"maps"
	"slices"
	"strconv"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

// node is a host_state with the settings that its attributes depend on.
type node struct {
	*state.HostState
	defaults    state.Ratios
	defaultZone string
}

// hostAttribute is one name under host. Its reads is the promise that an expression
// can still make to the index after reading it, so a wrong one gives wrong placements.
type hostAttribute struct {
	reads filters.Reads
	typ   *cel.Type
	get   func(*node) ref.Val
}

const (
	ofKind     = filters.ReadsKind
	ofIdentity = filters.ReadsIdentity
	ofUsage    = filters.ReadsUsage
)

var (
	textList = cel.ListType(cel.StringType)
	zone     = text(ofKind, func(h *node) string {
		if zones := h.AggregateValuesOf("availability_zone"); len(zones) > 0 {
			return zones[0]
		}
		return h.defaultZone
	})
)

var hostAttributes = map[string]hostAttribute{
	"host.hypervisor_type":     text(ofKind, func(h *node) string { return h.Report().HypervisorType }),
	"host.hypervisor_version":  whole(ofKind, func(h *node) int64 { return h.Report().HypervisorVersion }),
	"host.cpu_info":            {ofKind, mapOf(cel.DynType), func(h *node) ref.Val { return fromJSON(h.CPUInfo()) }},
	"host.supported_instances": {ofKind, cel.ListType(textList), supportedInstances},
	"host.traits":              {ofKind, textList, func(h *node) ref.Val { return traitList{texts(h.Report().Traits), h.HostState} }},
	"host.zone":                zone,
	"host.availability_zone":   zone,
	"host.aggregates":          {ofKind, textList, aggregateNames},
	"host.metadata":            {ofKind, mapOf(textList), metadata},

	"host.host":                    text(ofIdentity, (*node).Host),
	"host.nodename":                text(ofIdentity, (*node).Node),
	"host.hypervisor_hostname":     text(ofIdentity, (*node).Node),
	"host.host_ip":                 text(ofIdentity, func(h *node) string { return h.Report().HostIP }),
	"host.cell":                    text(ofIdentity, func(h *node) string { return h.Report().Cell }),
	"host.service.disabled":        {ofIdentity, cel.BoolType, func(h *node) ref.Val { return types.Bool(h.Service().Disabled) }},
	"host.service.forced_down":     {ofIdentity, cel.BoolType, func(h *node) ref.Val { return types.Bool(h.Service().ForcedDown) }},
	"host.service.disabled_reason": text(ofIdentity, func(h *node) string { return h.Service().DisabledReason }),
	"host.vcpus_total":             whole(ofIdentity, func(h *node) int64 { return h.Report().VCPUs }),
	"host.total_usable_ram_mb":     whole(ofIdentity, func(h *node) int64 { return h.Report().MemoryMB }),
	"host.total_usable_disk_gb":    whole(ofIdentity, func(h *node) int64 { return h.Report().LocalGB }),
	"host.cpu_allocation_ratio":    {ofIdentity, cel.DoubleType, func(h *node) ref.Val { return types.Double(h.Ratios(h.defaults).CPU) }},
	"host.ram_allocation_ratio":    {ofIdentity, cel.DoubleType, func(h *node) ref.Val { return types.Double(h.Ratios(h.defaults).RAM) }},
	"host.disk_allocation_ratio":   {ofIdentity, cel.DoubleType, func(h *node) ref.Val { return types.Double(h.Ratios(h.defaults).Disk) }},

	"host.vcpus_used":    whole(ofUsage, (*node).VCPUsUsed),
	"host.free_ram_mb":   whole(ofUsage, (*node).FreeRAMMB),
	"host.disk_mb_used":  whole(ofUsage, (*node).DiskUsedMB),
	"host.free_disk_mb":  whole(ofUsage, (*node).FreeDiskMB),
	"host.num_instances": whole(ofUsage, (*node).NumInstances),
	"host.num_io_ops":    whole(ofUsage, (*node).NumIOOps),
	"host.failed_builds": whole(ofUsage, func(h *node) int64 { return h.Report().FailedBuilds }),
	"host.stats":         {ofUsage, mapOf(cel.StringType), stats},
	"host.metrics":       {ofUsage, mapOf(cel.DoubleType), func(h *node) ref.Val { return tableOf(h.Report().Metrics, native) }},
	hostResources:        {ofUsage, mapOf(mapOf(cel.IntType)), resources},
}

func mapOf(value *cel.Type) *cel.Type { return cel.MapType(cel.StringType, value) }

func text(reads filters.Reads, get func(*node) string) hostAttribute {
	return hostAttribute{reads, cel.StringType, func(h *node) ref.Val { return types.String(get(h)) }}
}

func whole(reads filters.Reads, get func(*node) int64) hostAttribute {
	return hostAttribute{reads, cel.IntType, func(h *node) ref.Val { return types.Int(get(h)) }}
}

// traitList answers "in" by a binary search, since nodes report a hundred traits or more.
type traitList struct {
	traits.Lister
	host *state.HostState
}

func (l traitList) Contains(value ref.Val) ref.Val {
	trait, isText := value.(types.String)
	return types.Bool(isText && l.host.HasTrait(string(trait)))
}

func supportedInstances(h *node) ref.Val {
	var triples []ref.Val
	for _, triple := range h.Report().SupportedInstances {
		for i, property := range [3]string{"hw_architecture", "img_hv_type", "hw_vm_mode"} {
			triple[i], _ = plugin.CanonicalProperty(property, triple[i])
		}
		triples = append(triples, texts(triple[:]))
	}
	return types.NewRefValList(types.DefaultTypeAdapter, triples)
}

func aggregateNames(h *node) ref.Val {
	var names []string
	for _, a := range h.Aggregates() {
		names = append(names, a.Name)
	}
	return texts(names)
}

func metadata(h *node) ref.Val {
	return &table{
		find: func(key string) ref.Val {
			if values := h.AggregateValuesOf(key); len(values) > 0 {
				return texts(values)
			}
			return nil
		},
		keys: func() (keys []string) {
			for _, a := range h.Aggregates() {
				keys = slices.AppendSeq(keys, maps.Keys(a.Metadata))
			}
			return keys
		},
	}
}

// stats has the reported texts, and the three counts that Nova keeps among them.
func stats(h *node) ref.Val {
	count := func(n int64) ref.Val { return types.String(strconv.FormatInt(n, 10)) }
	reported := tableOf(h.Report().Stats, native)
	return &table{
		find: func(key string) ref.Val {
			switch key {
			case "num_instances":
				return count(h.NumInstances())
			case "io_workload":
				return count(h.NumIOOps())
			case "failed_builds":
				return count(h.Report().FailedBuilds)
			}
			return reported.find(key)
		},
		keys: func() []string { return append(reported.keys(), "num_instances", "io_workload", "failed_builds") },
	}
}

const hostResources = "host.resources"

// stockFields are the figures of one resource class.
var stockFields = []string{"capacity", "free", "reserved", "total", "used"}

// resources has the stock of each class of which the node has any.
func resources(h *node) ref.Val {
	return &table{
		find: func(class string) ref.Val {
			if h.Inventory(class).Total == 0 {
				return nil
			}
			return &table{find: func(field string) ref.Val { return h.stock(class, field) }, keys: func() []string { return slices.Clone(stockFields) }}
		},
		keys: func() []string {
			classes := slices.AppendSeq([]string{state.VCPU, state.MemoryMB, state.DiskGB, state.PCPU}, maps.Keys(h.Report().Resources))
			return slices.DeleteFunc(classes, func(class string) bool { return h.Inventory(class).Total == 0 })
		},
	}
}

func (h *node) stock(class, field string) ref.Val {
	limit := state.Limit{Class: class}
	switch class {
	case state.VCPU:
		limit.Default = h.defaults.CPU
	case state.MemoryMB:
		limit.Default = h.defaults.RAM
	case state.DiskGB:
		limit.Default = h.defaults.Disk
	}
	switch capacity, used := h.Usage(limit); field {
	case "capacity":
		return types.Int(capacity)
	case "free":
		return types.Int(capacity - used)
	case "used":
		return types.Int(used)
	case "reserved":
		return types.Int(h.Inventory(class).Reserved)
	case "total":
		return types.Int(h.Inventory(class).Total)
	}
	return nil
}
