package view

import (
	"math"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// Status is one of three states, so that each node is counted once, as the metrics count it.
type Status int

// Only a node that is Up takes instances. A disabled one is Disabled whether or not it is alive.
const (
	Up Status = iota
	Down
	Disabled
)

// StatusOf returns a node's status.
func StatusOf(row *messages.HostRow) Status {
	switch {
	case row.Disabled:
		return Disabled
	case !row.Up:
		return Down
	}
	return Up
}

// Resources returns a node's usage by class. A worker that gives no detail
// leaves only an estimate, without reserved amounts and aggregates' ratios.
func Resources(row *messages.HostRow) map[string]messages.ResourceUsage {
	if row.Detail != nil {
		return row.Detail.Resources
	}
	estimate := func(used, total int64, ratio float64) messages.ResourceUsage {
		return messages.ResourceUsage{Used: used, Total: total, AllocationRatio: ratio, Capacity: int64(math.Floor(float64(total) * ratio))}
	}
	return map[string]messages.ResourceUsage{
		state.VCPU:     estimate(row.VCPUsUsed, row.VCPUs, row.CPUAllocationRatio),
		state.MemoryMB: estimate(row.MemoryMBUsed, row.MemoryMB, row.RAMAllocationRatio),
		state.DiskGB:   estimate(row.LocalGBUsed, row.LocalGB, row.DiskAllocationRatio),
	}
}

// Share is used over capacity, and 0 for a class that the node lacks.
func Share(u messages.ResourceUsage) float64 {
	if u.Capacity <= 0 {
		return 0
	}
	return float64(u.Used) / float64(u.Capacity)
}
