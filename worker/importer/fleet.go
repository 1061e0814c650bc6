package importer

import "github.com/novasched/novasched/worker/publisher"

// Fleet is what a set of exports says of a cloud, and what they do not say.
type Fleet struct {
	publisher.Fleet
	Gaps []Gap
}

// Totals are a fleet's capacity, and its numbers of hosts. A host that is disabled does not count as up, but may be down too.
type Totals struct {
	VCPUs, MemoryMB    int64
	Up, Down, Disabled int
}

// Totals adds up the fleet.
func (f *Fleet) Totals() Totals {
	var totals Totals
	down := map[string]bool{}
	for _, report := range f.Reports {
		down[report.Host] = true
		totals.VCPUs += report.VCPUs
		totals.MemoryMB += report.MemoryMB
	}
	for _, host := range f.Up {
		delete(down, host)
	}
	outOfService := map[string]bool{}
	for _, service := range f.Services {
		if orZero(service.Disabled) {
			totals.Disabled++
		}
		if orZero(service.ForcedDown) {
			down[service.Host] = true
		}
		outOfService[service.Host] = orZero(service.Disabled) || orZero(service.ForcedDown)
	}
	for _, host := range f.Up {
		if !outOfService[host] {
			totals.Up++
		}
	}
	totals.Down = len(down)
	return totals
}
