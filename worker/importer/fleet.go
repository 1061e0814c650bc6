package importer

import "github.com/novasched/novasched/worker/publisher"

// Fleet is what a set of exports says of a cloud, and what they do not say.
type Fleet struct {
	publisher.Fleet
	Gaps []Gap
}

// Totals are a fleet's capacity, and its numbers of hosts. A host that is disabled does not count as up.
type Totals struct {
	VCPUs, MemoryMB int64
	Up, Disabled    int
}

// Totals adds up the fleet.
func (f *Fleet) Totals() Totals {
	var totals Totals
	for _, report := range f.Reports {
		totals.VCPUs += report.VCPUs
		totals.MemoryMB += report.MemoryMB
	}
	outOfService := map[string]bool{}
	for _, service := range f.Services {
		if orZero(service.Disabled) {
			totals.Disabled++
		}
		outOfService[service.Host] = orZero(service.Disabled) || orZero(service.ForcedDown)
	}
	for _, host := range f.Up {
		if !outOfService[host] {
			totals.Up++
		}
	}
	return totals
}
