// Package capacity answers "how many more instances fit?", with its warnings, for the terminal and the console.
package capacity

import (
	"fmt"
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// ByZone splits a count by availability zone. Any other name is that of an aggregate key.
const ByZone = "zone"

// Counter counts on the fleet of a deployment, or on those of its cells. It changes none of them.
type Counter struct {
	// Warnings holds each warning of the counts so far, once.
	Warnings []string

	fleets []*fleet.Fleet
	// zones are those to count in. With none, a request is taken as it is.
	zones []string
	// by is ByZone, an aggregate key, or "" for no split. domains are its values.
	by      string
	domains []string
}

// NewCounter returns a counter for some zones, or for the whole of the fleets if there are none.
// by is ByZone, an aggregate key, or "". It fails for a zone or a key that no fleet has.
func NewCounter(fleets []*fleet.Fleet, zones []string, by string) (*Counter, error) {
	c := &Counter{fleets: fleets, by: by}
	c.zones = slices.DeleteFunc(slices.Clone(zones), func(zone string) bool { return zone == "" })
	if by == "availability_zone" || by == "" && len(c.zones) > 1 {
		c.by = ByZone
	}
	all := new(fleet.Directory)
	for _, f := range fleets {
		d := fleet.DirectoryOf(f)
		all.Nodes = append(all.Nodes, d.Nodes...)
		all.Aggregates = append(all.Aggregates, d.Aggregates...)
	}
	if len(c.zones) == 0 && c.by != ByZone {
		c.heedDefaultZone(all.Zones())
	}
	err := all.CheckZones(c.zones)
	if err != nil {
		return nil, err
	}
	switch c.by {
	case "":
	case ByZone:
		if len(c.zones) == 0 {
			c.zones = all.Zones()
		}
		c.domains = c.zones
	default:
		c.domains, err = valuesOf(all.Aggregates, c.by)
	}
	return c, err
}

// Splits says whether counts are split by zone or by a key, so that they need a Table.
func (c *Counter) Splits() bool { return c.by != "" }

// held adds up what reservations hold on the nodes that are in service, in the zones that are counted.
func (c *Counter) held() map[string]int64 {
	var usage view.Usage
	counted := func(zone string) bool { return len(c.zones) == 0 || slices.Contains(c.zones, zone) }
	for _, f := range c.fleets {
		if !f.State().HasReservations() {
			continue
		}
		meter := f.Meter()
		for h, node := range f.NodeUsage() {
			if slices.ContainsFunc(meter.Zones(h), counted) {
				usage.Add(node)
			}
		}
	}
	return usage.Held()
}

// sentenceOnHeld says what held room does to a count.
func sentenceOnHeld(held map[string]int64) string {
	return "Reservations hold " + view.Amounts(held) + ". Only what is held for this project and flavor counts as room."
}

// heedDefaultZone says what default_schedule_zone does to the count. A fleet that was exported without
// its aggregates lacks that zone. It has only one other, so that one is counted, rather than nothing.
func (c *Counter) heedDefaultZone(zones []string) {
	for _, f := range c.fleets {
		switch zone := f.Settings().ScheduleZone(); {
		case zone == "":
		case len(zones) == 1 && zones[0] != zone:
			c.zones = zones
			c.warn(fmt.Sprintf("a request without a zone goes to %s, by default_schedule_zone, and is refused, since no host is there; "+
				"this counts requests for the zone %s", zone, zones[0]))
		default:
			c.warn(fmt.Sprintf("a request without a zone goes to %s, by default_schedule_zone, so only that zone is counted; a count by zone covers each", zone))
		}
	}
}

// valuesOf lists, in order, the values that aggregates give for a key.
func valuesOf(aggregates []messages.Aggregate, key string) ([]string, error) {
	values, keys := map[string]bool{}, map[string]bool{ByZone: true}
	for _, aggregate := range aggregates {
		for _, value := range fleet.Values(aggregate.Metadata[key]) {
			values[value] = true
		}
		for other := range aggregate.Metadata {
			keys[other] = true
		}
	}
	if len(values) == 0 {
		return nil, fleet.Unknown("aggregate key", key, slices.Sorted(maps.Keys(keys)))
	}
	return slices.Sorted(maps.Keys(values)), nil
}

func (c *Counter) warn(warnings ...string) {
	for _, text := range warnings {
		if !slices.Contains(c.Warnings, text) {
			c.Warnings = append(c.Warnings, text)
		}
	}
}

// count also notes the warnings that the request itself would get.
func (c *Counter) count(asked messages.Request, visit func(*state.HostState, int64)) (fleet.Capacity, error) {
	capacity, err := fleet.CapacityOf(c.fleets, asked, visit)
	if err != nil {
		return capacity, err
	}
	asked.DryRun = true
	asked.RequestID = ""
	asked.InstanceUUIDs = nil
	asked.NumInstances = 0
	reply, err := c.fleets[0].Schedule(asked)
	c.warn(capacity.Warnings...)
	c.warn(reply.Warnings...)
	return capacity, err
}
