package filters

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

// roomFor is the Prepare of a filter that wants room for the demand of the limit's class.
func roomFor(limit state.Limit) Prepare {
	needingOne := func(physicalDisk bool) func(int64) Check {
		limit := limit
		limit.PhysicalDisk = physicalDisk
		return remembering(func(amount int64) Check { return needing([]state.Need{{Limit: limit, Amount: amount}}) })
	}
	plain, physical := needingOne(false), needingOne(true)
	return func(spec *plugin.RequestSpec) (Check, error) {
		switch amount := spec.Wants(limit.Class); {
		case amount == 0:
			return Check{}, nil
		case limit.Class == state.DiskGB && listsDiskFilter(spec):
			return physical(amount), nil
		default:
			return plain(amount), nil
		}
	}
}

func listsDiskFilter(spec *plugin.RequestSpec) bool {
	return slices.Contains(spec.ListedFilters, "DiskFilter") || slices.Contains(spec.ListedFilters, "AggregateDiskFilter")
}

// oneMore is the New of a filter that wants room for one more under the maximum that an option gives.
func oneMore(limit state.Limit, maximum plugin.Option) func(plugin.Settings) (Prepare, error) {
	return func(s plugin.Settings) (Prepare, error) {
		need := state.Need{Limit: limit, Amount: 1}
		need.Limit.Default = float64(s.Int(maximum))
		return always(needing([]state.Need{need})), nil
	}
}

func needing(needs []state.Need) Check {
	return Check{Needs: needs, Reason: func(h *state.HostState) string {
		unmet := slices.IndexFunc(needs, func(n state.Need) bool { return h.Room(n.Limit) < n.Amount })
		return shortfall(h, needs[max(0, unmet)])
	}}
}

func shortfall(h *state.HostState, need state.Need) string {
	limit := need.Limit
	capacity, used := h.Usage(limit)
	stock, unit := h.Inventory(limit.Class), unitOf(limit.Class)
	switch {
	case limit.Kind == state.LimitInstances:
		return fmt.Sprintf("has %d instances, and max_instances_per_host is %d", used, capacity)
	case limit.Kind == state.LimitIOOps:
		return fmt.Sprintf("has %d I/O operations under way, and max_io_ops_per_host is %d", used, capacity)
	case stock.Total == 0:
		return fmt.Sprintf("needs %d %s, has none", need.Amount, unit)
	case need.Amount <= capacity-used:
		return fmt.Sprintf("needs %d %s for one instance, has only %d in all", need.Amount, unit, stock.Total)
	}
	reason := fmt.Sprintf("needs %d %s, %d %s left of %d", need.Amount, unit, capacity-used, unit, capacity)
	if used > stock.Used-stock.Reserved {
		reason += " by disk_available_least"
	}
	if held := h.Held(limit.Class); held > 0 {
		reason += fmt.Sprintf(", and %d %s held for a reservation", held, unit)
	}
	return reason
}

func unitOf(class string) string {
	switch class {
	case state.MemoryMB:
		return "MB"
	case state.DiskGB:
		return "GB"
	default:
		return class
	}
}

// exactly is the New of a filter that wants what is free of a class to equal the demand.
func exactly(class string) func(plugin.Settings) (Prepare, error) {
	free := func(h *state.HostState) int64 {
		stock := h.Inventory(class)
		return stock.Total - stock.Used
	}
	return withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		amount := spec.Wants(class)
		return Check{
			Reads:  ReadsUsage,
			Passes: func(h *state.HostState) bool { return free(h) == amount },
			Reason: func(h *state.HostState) string {
				return fmt.Sprintf("needs exactly %d %s free, has %d", amount, unitOf(class), free(h))
			},
		}, nil
	})
}
