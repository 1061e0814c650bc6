package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Capacity says how many more instances of one kind a fleet takes.
type Capacity struct {
	Fit int64 `json:"fit"`
	// AtLeast says that counting stopped early on some node.
	AtLeast bool `json:"at_least,omitempty"`
	// Nodes counts those that take at least one.
	Nodes int `json:"nodes"`
	// Limits says what runs out first on the nodes that qualify, and Excluded
	// what rules out the others. Each begins with what stops the most nodes.
	Limits   []Limit `json:"limits"`
	Excluded []Limit `json:"excluded"`
	// Warnings tell of nodes that count as having no room only because their reports say too little.
	Warnings []string `json:"warnings,omitempty"`
}

// Limit is a filter and the nodes that it is the first to stop.
type Limit struct {
	Filter   string `json:"filter"`
	Resource string `json:"resource,omitempty"`
	Nodes    int    `json:"nodes"`
	// Fit counts the instances that those nodes take until then.
	Fit int64 `json:"fit"`
}

// Capacity counts how often a request for one new instance would be placed on the fleet as it is.
func (f *Fleet) Capacity(request messages.Request) (Capacity, error) {
	return CapacityOf([]*Fleet{f}, request, func(*state.HostState, int64) {})
}

// CapacityOf adds up the capacity of several fleets, and tells visit how many
// instances each node takes.
func CapacityOf(fleets []*Fleet, request messages.Request, visit func(h *state.HostState, fit int64)) (Capacity, error) {
	c := Capacity{Limits: []Limit{}, Excluded: []Limit{}}
	request.RequestID = "capacity"
	request.InstanceUUIDs = []string{"\x00"} // no instance has this id, so the request is for a new one
	request.NumInstances = 0
	request.Explain = false
	lacking := map[string]int{}
	for _, f := range fleets {
		decider, err := f.configs.current()
		if err != nil {
			return c, err
		}
		err = decider.Capacity(scheduler.NewJob(&request), func(room scheduler.Room) {
			if missing := unreported(room); missing != "" {
				room.Excluded = true
				lacking[missing]++
			}
			c.add(room)
			visit(room.Node, room.Instances)
		})
		if err != nil {
			return c, InvalidReply("", err).Error
		}
	}
	for _, list := range [][]Limit{c.Limits, c.Excluded} {
		slices.SortStableFunc(list, func(a, b Limit) int { return cmp.Or(b.Nodes-a.Nodes, strings.Compare(a.Filter, b.Filter)) })
	}
	if n := lacking[numaLayout]; n > 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("the request needs dedicated CPUs or NUMA cells, and no NUMA layout is known for %d of the nodes, "+
			"so they count as having no room; OpenStack's exports hold no layout, but 'novasched agent' reports it", n))
	}
	if n := lacking[pciPools]; n > 0 && c.Fit == 0 && len(c.Limits) == 0 {
		c.Warnings = append(c.Warnings, "the request needs PCI devices, and no node that it could use reports any; OpenStack's exports do not hold them")
	}
	return c, nil
}

const numaLayout, pciPools = "numa_topology", "pci_device_pools"

// unreported names the missing part of a node's report for which a filter refuses it, or is "".
func unreported(room scheduler.Room) string {
	switch report := room.Node.Report(); {
	case room.Instances > 0:
	case report.NUMATopology == nil && (room.Filter == "NUMATopologyFilter" || room.Class == state.PCPU && room.Excluded):
		return numaLayout
	case len(report.PCIDevicePools) == 0 && room.Filter == "PciPassthroughFilter":
		return pciPools
	}
	return ""
}

func (c *Capacity) add(room scheduler.Room) {
	c.Fit += room.Instances
	if room.Instances > 0 {
		c.Nodes++
	}
	if room.Filter == "" {
		c.AtLeast = true
		return
	}
	list := &c.Limits
	if room.Excluded {
		list = &c.Excluded
	}
	at := slices.IndexFunc(*list, func(l Limit) bool { return l.Filter == room.Filter && l.Resource == room.Class })
	if at < 0 {
		at, *list = len(*list), append(*list, Limit{Filter: room.Filter, Resource: room.Class})
	}
	(*list)[at].Nodes++
	(*list)[at].Fit += room.Instances
}
