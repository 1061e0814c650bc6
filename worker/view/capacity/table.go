package capacity

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
)

// Table is the count of several flavors or domains. As JSON, it is what novasched capacity prints.
type Table struct {
	By       string   `json:"by,omitempty"`
	Flavors  []Row    `json:"flavors"`
	Warnings []string `json:"warnings,omitempty"`
	// Held is as in Answer.
	Held map[string]int64 `json:"held,omitempty"`
	// Domains lists, in order, the keys that a row's Domains may have.
	Domains []string `json:"-"`
}

// Row is the count of one flavor.
type Row struct {
	Flavor messages.Flavor `json:"flavor"`
	// Fit counts a node once, even if it is in several domains.
	Fit     int64 `json:"fit"`
	AtLeast bool  `json:"at_least,omitempty"`
	// Domains has the key NoDomain for the hosts that have no value, if they take any.
	Domains map[string]int64 `json:"domains,omitempty"`
	// RunsOut is the resource class or the filter that stops the most nodes.
	RunsOut string `json:"runs_out,omitempty"`
	// Error says why the flavor cannot be asked for at all.
	Error *messages.Error `json:"error,omitempty"`
}

// NoDomain stands for the hosts that lack the aggregate key.
const NoDomain = ""

// Size names the row's flavor.
func (r *Row) Size() string { return sizeOf(r.Flavor) }

// Table counts each request as if it had the fleet to itself. It fails if none of them can be asked for.
// progress is told what share of the requests is done.
func (c *Counter) Table(ctx context.Context, requests []*messages.Request, progress func(share float64)) (*Table, error) {
	t := &Table{By: c.by, Held: c.held(), Domains: slices.Clone(c.domains)}
	var invalid []error
	for i, asked := range requests {
		row, err := c.row(ctx, *asked)
		if details, coded := errors.AsType[*messages.Error](err); coded {
			row = Row{Flavor: asked.Flavor, Error: details}
			invalid = append(invalid, err)
		} else if err != nil {
			return nil, err
		}
		t.Flavors = append(t.Flavors, row)
		progress(float64(i+1) / float64(len(requests)))
	}
	if len(invalid) > 0 && len(invalid) == len(requests) {
		return nil, invalid[0]
	}
	if slices.ContainsFunc(t.Flavors, func(r Row) bool { return r.Domains[NoDomain] > 0 }) {
		t.Domains = append(t.Domains, NoDomain)
	}
	t.Warnings = slices.Clone(c.Warnings)
	return t, nil
}

// Notes say in sentences what the figures of a table do not show.
func (t *Table) Notes() (notes []string) {
	for _, row := range t.Flavors {
		if row.Error != nil {
			notes = append(notes, fmt.Sprintf("%s cannot be asked for: %s", row.Flavor.Name, row.Error.Message))
		}
	}
	if t.Held != nil {
		notes = append(notes, sentenceOnHeld(t.Held))
	}
	if len(t.Flavors) > 1 {
		notes = append(notes, "Each flavor is counted alone: the counts of different flavors do not add up.")
	}
	return notes
}

// row counts one flavor. Each zone is asked for by name, as a caller would, and
// for a key the count of each node goes to its host's values.
func (c *Counter) row(ctx context.Context, asked messages.Request) (Row, error) {
	row := Row{Flavor: asked.Flavor, Domains: map[string]int64{}}
	for _, domain := range c.domains {
		row.Domains[domain] = 0
	}
	zones := c.zones
	if len(zones) == 0 {
		zones = []string{""}
	}
	fits := map[*state.HostState]int64{}
	nodesStopped := map[string]int{}
	for _, zone := range zones {
		if err := ctx.Err(); err != nil {
			return row, err
		}
		asked.AvailabilityZone = zone
		capacity, err := c.count(asked, func(h *state.HostState, fit int64) {
			if fit > 0 {
				fits[h] = max(fits[h], fit)
			}
		})
		if err != nil {
			return row, err
		}
		row.AtLeast = row.AtLeast || capacity.AtLeast
		if c.by == ByZone {
			row.Domains[zone] = capacity.Fit
		}
		for _, limit := range runningOut(capacity.Limits) {
			nodesStopped[nameOf(limit)] += limit.Nodes
		}
	}
	for h, fit := range fits {
		row.Fit += fit
		for _, value := range c.valuesOfKey(h) {
			row.Domains[value] += fit
		}
	}
	for _, name := range slices.Sorted(maps.Keys(nodesStopped)) {
		if nodesStopped[name] > nodesStopped[row.RunsOut] {
			row.RunsOut = name
		}
	}
	return row, nil
}

// valuesOfKey lists the domains that a node's count goes to. There are none unless the split is by an aggregate key.
func (c *Counter) valuesOfKey(h *state.HostState) (values []string) {
	if c.by == "" || c.by == ByZone {
		return nil
	}
	for _, aggregate := range h.Aggregates() {
		values = append(values, fleet.Values(aggregate.Metadata[c.by])...)
	}
	slices.Sort(values)
	values = slices.Compact(values)
	if len(values) == 0 {
		return []string{NoDomain}
	}
	if len(values) > 1 {
		c.warn(fmt.Sprintf("some hosts have several values of %s; each value counts them, but the total does so once", c.by))
	}
	return values
}
