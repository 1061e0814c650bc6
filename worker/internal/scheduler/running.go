package scheduler

import (
	"fmt"
	"maps"
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// A request is invalid if it has a constraint that no enabled filter reads. An instance that runs with such a constraint must
// still be able to move: Nova places instances like that, and an operator may have turned a filter off. This file has the rules for its move.

// movesAsItIs says whether a request takes all its constraints, but perhaps hints, from its instance's description.
func movesAsItIs(r *messages.Request) bool {
	return r.Inherit && len(r.Flavor.ExtraSpecs) == 0 && r.Image == nil && len(r.PCIRequests) == 0 && r.InstanceGroup == nil && r.Filters == nil
}

// DropUnreadHints takes out of a running instance's description the hints that no enabled filter reads, as Nova ignores them.
func (s *Scheduler) DropUnreadHints(d *messages.InstanceDescription) {
	maps.DeleteFunc(d.SchedulerHints, func(hint string, _ []string) bool { return s.catalog.checkHint(s.enabled, hint, false) != nil })
}

// dropUninheritedHints is DropUnreadHints for a request, which may name its own filters and is told what was dropped.
func (s *Scheduler) dropUninheritedHints(d *messages.InstanceDescription, r *messages.Request) (doubts []string) {
	running := s.enabled
	if r.Filters != nil {
		if own, err := s.catalog.chain(*r.Filters); err == nil {
			running = own
		}
	}
	for _, hint := range sortedKeys(nil, d.SchedulerHints) {
		if s.catalog.checkHint(running, hint, false) != nil {
			delete(d.SchedulerHints, hint)
			doubts = append(doubts, fmt.Sprintf("scheduler_hints.%.255s: is not inherited, since no enabled filter reads it", hint))
		}
	}
	return doubts
}

// chainForMove adds the filters that a running instance needs and that are not enabled. Its group's policy is meant to hold,
// and a host turns away a guest whose cells or devices do not fit, whichever filters have run.
// If the instance's own node reports no NUMA layout, nothing can judge the cells, so they are taken out of the spec.
func (s *Scheduler) chainForMove(ch *chain, spec *plugin.RequestSpec) (*chain, error) {
	if spec.Guest != nil && len(spec.Guest.Cells) > 0 && !ch.covers(numaFilter) {
		if running, found := s.fleet.Running(spec.Instance); found && running.Node.Report().NUMATopology == nil {
			dropCells(spec)
		}
	}
	for _, f := range ch.missing {
		if f.Needed(spec) == "" {
			continue
		}
		needed, err := s.catalog.lookup(f.Name)
		if err != nil {
			return nil, err
		}
		missing := slices.DeleteFunc(slices.Clone(ch.missing), func(other *filter) bool { return other == needed })
		ch = &chain{listed: ch.listed, filters: append(slices.Clip(ch.filters), needed), missing: missing}
	}
	return ch, nil
}

// dropCells leaves the amounts and the traits that follow from the guest's cells, since Nova asks Placement for those in any case.
func dropCells(spec *plugin.RequestSpec) {
	devices := spec.Guest.Devices
	spec.Guest = nil
	if len(devices) > 0 {
		spec.Guest = &hardware.Guest{Devices: devices}
	}
}
