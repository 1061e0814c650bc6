package capacity

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// Answer is the count of one request. As JSON, it is what novasched capacity prints.
type Answer struct {
	fleet.Capacity
	// Held is what reservations hold in the zones that were counted, by class.
	Held map[string]int64 `json:"held,omitempty"`
	// Size names the flavor, and AllNodes counts the nodes of the fleets.
	Size     string `json:"-"`
	AllNodes int    `json:"-"`
}

// One counts a request. A request that cannot be asked for gives a *messages.Error.
func (c *Counter) One(asked messages.Request) (*Answer, error) {
	if len(c.zones) == 1 {
		asked.AvailabilityZone = c.zones[0]
	}
	capacity, err := c.count(asked, func(*state.HostState, int64) {})
	if err != nil {
		return nil, err
	}
	a := &Answer{Capacity: capacity, Held: c.held(), Size: sizeOf(asked.Flavor)}
	a.Warnings = slices.Clone(c.Warnings)
	for _, f := range c.fleets {
		a.AllNodes += f.State().Len()
	}
	return a, nil
}

// Sentences say how many fit, and what runs out first.
func (a *Answer) Sentences() []string {
	count := view.Count(a.Fit, "more instance")
	if a.AtLeast {
		count = "at least " + count
	}
	sentences := []string{fmt.Sprintf("There is room for %s (%s), on %d of %s.", count, a.Size, a.Nodes, view.Count(a.AllNodes, "node"))}
	if len(a.Limits) > 0 {
		first := runningOut(a.Limits)[0]
		sentences = append(sentences, fmt.Sprintf("What runs out first, on %s: %s.", view.Count(first.Nodes, "node"), nameOf(first)))
	}
	if a.Held != nil {
		sentences = append(sentences, sentenceOnHeld(a.Held))
	}
	return sentences
}

func sizeOf(flavor messages.Flavor) string { return view.Size(&messages.Request{Flavor: flavor}) }

func nameOf(limit fleet.Limit) string { return cmp.Or(limit.Resource, limit.Filter) }

// runningOut leaves out the filters that let no instance pass and count no resource, unless there is nothing else.
// Such a filter may refuse its nodes however empty they are, as one does that compares a node's stats.
func runningOut(limits []fleet.Limit) []fleet.Limit {
	rest := slices.DeleteFunc(slices.Clone(limits), func(l fleet.Limit) bool { return l.Fit == 0 && l.Resource == "" })
	if len(rest) == 0 {
		return limits
	}
	return rest
}
