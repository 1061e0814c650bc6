package scheduler

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

// heedPools makes a check that needs disk also ask each node's storage pool for the room.
//
// A claim on one node changes the room of all the others in its pool, so the index keeps no column for it.
// Instead each pool is judged once here. Usually all have room, or the full ones are full for the
// whole request, and the check can then say which nodes pass without reading their usage.
func (s *Scheduler) heedPools(check *filters.Check, spec *plugin.RequestSpec, takesSlots bool) {
	at := slices.IndexFunc(check.Needs, func(need state.Need) bool { return need.Limit.Class == state.DiskGB })
	if at < 0 {
		return
	}
	need := check.Needs[at]
	full, mayChange := s.fullPools(need, spec.InstanceUUIDs)
	if len(full) == 0 && !mayChange {
		return
	}
	mayChange = mayChange || takesSlots // vacating a slot gives its pool room
	own := *check
	check.Reason = func(h *state.HostState) string {
		if h.PoolHolds(need, spec.Instance) && own.Reason != nil {
			return own.Reason(h)
		}
		return whyPoolLacksRoom(h, need)
	}
	if mayChange || own.Passes != nil {
		check.Reads = filters.ReadsAnything
		check.Passes = func(h *state.HostState) bool {
			return h.PoolHolds(need, spec.Instance) && (own.Passes == nil || own.Passes(h))
		}
		return
	}
	slices.Sort(full)
	check.Reads = filters.ReadsIdentity
	check.Key = fmt.Sprintf("%q", full)
	check.Passes = func(h *state.HostState) bool {
		_, isFull := slices.BinarySearch(full, h.Report().StoragePool)
		return !isFull
	}
}

// fullPools names the pools that have room for none of the instances. mayChange says that
// some other pool may run out during the request, or that its verdict differs between its nodes.
func (s *Scheduler) fullPools(need state.Need, ids []string) (full []string, mayChange bool) {
	for h := range s.fleet.Pools() {
		switch room := h.PoolRoom(need.Limit, ""); {
		case need.Limit.ByAggregate:
			return nil, true
		case room/int64(len(ids)) >= need.Amount:
		case len(ids) == 1 && h.PoolHolds(need, ids[0]):
		case len(ids) == 1 || room < need.Amount && !slices.ContainsFunc(ids, s.isKnown):
			full = append(full, h.Report().StoragePool)
		default:
			return nil, true
		}
	}
	return full, false
}

func (s *Scheduler) isKnown(id string) bool { return len(s.fleet.HostsOf(id)) > 0 }

func whyPoolLacksRoom(h *state.HostState, need state.Need) string {
	pool := h.Report().StoragePool
	if pool == "" {
		return "does not pass"
	}
	capacity, used := h.PoolUsage(need.Limit)
	if need.Amount <= capacity-used {
		return fmt.Sprintf("needs %d GB for one instance, and its storage pool %q has only %d in all", need.Amount, pool, h.PoolInventory(need.Limit).Total)
	}
	return fmt.Sprintf("needs %d GB, %d GB left of %d in its storage pool %q", need.Amount, capacity-used, capacity, pool)
}
