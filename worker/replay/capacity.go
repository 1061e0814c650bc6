package replay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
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
func (p *Player) Capacity(request messages.Request) (Capacity, error) {
	c := Capacity{Limits: []Limit{}, Excluded: []Limit{}}
	request.RequestID, request.InstanceUUIDs, request.NumInstances, request.Explain = "capacity", []string{"\x00"}, 0, false
	decider, err := p.schedulers.now()
	if err != nil {
		return c, err
	}
	err = decider.Capacity(scheduler.NewJob(&request), c.add)
	for _, list := range [][]Limit{c.Limits, c.Excluded} {
		slices.SortStableFunc(list, func(a, b Limit) int { return cmp.Or(b.Nodes-a.Nodes, strings.Compare(a.Filter, b.Filter)) })
	}
	if err != nil {
		return c, invalid("", err).Error
	}
	return c, nil
}

func (c *Capacity) add(room scheduler.Room) {
	if c.Fit += room.Instances; room.Instances > 0 {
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
