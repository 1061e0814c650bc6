package scheduler

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/state"
)

// resizeOf works out what an instance holds of its node. If it has to guess, or cannot, it says so in doubt.
func (s *Scheduler) resizeOf(id string) (resize *state.Resize, doubt string) {
	running, found := s.fleet.Running(id)
	switch {
	case !found:
		return nil, fmt.Sprintf("resize: no node lists the instance %q, so it is placed as a new one", id)
	case running.Duplicate:
		return nil, fmt.Sprintf("resize: several hosts list the instance %q, so each needs room for its whole new size", id)
	}
	if demand, known := s.demandOf(running); known {
		return running.Resizing(s.stillHeld(running, demand)), ""
	}
	if r := running.Node.Report(); len(r.Instances) == 1 && (r.NumInstances == nil || *r.NumInstances == 1) {
		used := []state.Amount{
			{Class: state.VCPU, N: max(0, r.VCPUsUsed-r.VCPUsReserved)},
			{Class: state.MemoryMB, N: max(0, r.MemoryMBUsed-r.MemoryMBReserved)},
			{Class: state.DiskGB, N: max(0, r.LocalGBUsed-r.LocalGBReserved)},
		}
		return running.Resizing(used),
			fmt.Sprintf("resize: the size of %q is not known, so it is taken to be all that its node uses; describe_instances can give it", id)
	}
	return running.Resizing(nil),
		fmt.Sprintf("resize: the size of %q is not known, so its node needs room for the whole new size; describe_instances can give it", id)
}

// demandOf is what an instance takes by its description, in memory of the caller's own.
func (s *Scheduler) demandOf(inst state.Instance) (demand []state.Amount, known bool) {
	if inst.Description == nil {
		return nil, false
	}
	// Hints and groups take no resources, and a hint that is no longer declared must not stand in the way.
	request := inst.Description.Request()
	request.SchedulerHints, request.InstanceGroup = nil, nil
	spec, err := s.specs.Build(&request)
	if err != nil {
		return nil, false
	}
	return slices.Clone(spec.Demand), true
}

// stillHeld cuts a description's demand down, since the node may have shrunk the instance
// without anybody saying so. The instance holds no more than a pending resize leaves it,
// and no more of the node's usage than its neighbours' descriptions leave over.
func (s *Scheduler) stillHeld(running state.Instance, demand []state.Amount) []state.Amount {
	left := map[string]int64{}
	for _, amount := range demand {
		stock := running.Node.Inventory(amount.Class)
		left[amount.Class] = stock.Used - stock.Reserved
	}
	pending, demands := demand, map[string][]state.Amount{}
	for _, inst := range running.Node.Instances() {
		if _, found := demands[inst.Shape]; !found {
			demands[inst.Shape], _ = s.demandOf(inst)
		}
		if inst.ID == running.ID {
			pending = demands[inst.Shape]
			continue
		}
		for _, amount := range demands[inst.Shape] {
			left[amount.Class] -= amount.N
		}
	}
	for i, amount := range demand {
		most := int64(0)
		if at := slices.IndexFunc(pending, func(a state.Amount) bool { return a.Class == amount.Class }); at >= 0 {
			most = pending[at].N
		}
		demand[i].N = max(0, min(amount.N, most, left[amount.Class]))
	}
	return demand
}
