package scheduler

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/options"
)

// Meter reads a node's capacity and zones as the filters of one configuration do.
// It needs no plug-in, so it also serves a configuration that this program could not decide by.
type Meter struct {
	limits      map[string]state.Limit
	ratios      state.Ratios
	downTime    time.Duration
	defaultZone []string
}

// NewMeter returns the meter of a configuration.
func NewMeter(settings plugin.Settings) *Meter {
	enabled := func(name string) bool { return slices.Contains(settings.List(options.EnabledFilters), name) }
	ratios := settings.Ratios()
	m := &Meter{ratios: ratios, downTime: settings.DownTime(), defaultZone: []string{settings.DefaultZone()}, limits: map[string]state.Limit{
		state.VCPU:     {Default: ratios.CPU, ByAggregate: enabled("AggregateCoreFilter")},
		state.MemoryMB: {Default: ratios.RAM, ByAggregate: enabled("AggregateRamFilter")},
		state.DiskGB: {
			Default: ratios.Disk, ByAggregate: enabled("AggregateDiskFilter"),
			PhysicalDisk: enabled("DiskFilter") || enabled("AggregateDiskFilter"),
		},
	}}
	return m
}

// Usage returns what a node holds and may hold of one resource class. For the disk of a node in a storage pool, that is the whole pool's.
func (m *Meter) Usage(h *state.HostState, class string) messages.ResourceUsage {
	limit := m.Limit(class)
	stock := h.Inventory(class)
	capacity, used := h.Usage(limit)
	held := h.Held(class)
	if class == state.DiskGB && h.Report().StoragePool != "" {
		stock = h.PoolInventory(limit)
		capacity, used = h.PoolUsage(limit)
		held = h.PoolHeld()
	}
	return messages.ResourceUsage{
		Used: max(0, used-held), Held: held, Capacity: max(0, capacity), Total: stock.Total - stock.Reserved, AllocationRatio: h.Ratio(limit, stock),
	}
}

// Zones lists the availability zones of a node's host. Unless its aggregates disagree, that is one.
func (m *Meter) Zones(h *state.HostState) []string {
	if zones := h.AggregateValuesOf("availability_zone"); len(zones) > 0 {
		return zones
	}
	return m.defaultZone
}

// Row describes a node as the hosts RPC does when it is asked for detail.
func (m *Meter) Row(h *state.HostState) messages.HostRow {
	row := h.Row(m.downTime, m.ratios)
	row.Detail = &messages.HostDetail{Zones: m.Zones(h), Resources: map[string]messages.ResourceUsage{}}
	maps.Insert(row.Detail.Resources, m.Resources(h))
	return row
}

var standardClasses = []string{state.VCPU, state.MemoryMB, state.DiskGB, state.PCPU}

// Resources yields the Usage of each class that a node has, once.
func (m *Meter) Resources(h *state.HostState) iter.Seq2[string, messages.ResourceUsage] {
	return func(yield func(string, messages.ResourceUsage) bool) {
		visit := func(class string) bool { return h.Inventory(class).Total <= 0 || yield(class, m.Usage(h, class)) }
		for _, class := range standardClasses {
			if !visit(class) {
				return
			}
		}
		for class := range h.Report().Resources {
			if !slices.Contains(standardClasses, class) && !visit(class) {
				return
			}
		}
	}
}
