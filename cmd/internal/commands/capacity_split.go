package commands

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
)

// split is the table of several flavors or domains, as --format json prints it.
type split struct {
	By      string        `json:"by,omitempty"`
	Flavors []flavorCount `json:"flavors"`
	// Warnings holds each one once.
	Warnings []string `json:"warnings,omitempty"`
}

type flavorCount struct {
	Flavor messages.Flavor `json:"flavor"`
	// Fit counts a node once, even if it is in several domains.
	Fit     int64 `json:"fit"`
	AtLeast bool  `json:"at_least,omitempty"`
	// Domains has the key noDomain for the hosts that have no value, if they take any.
	Domains map[string]int64 `json:"domains,omitempty"`
	// RunsOut is the resource class or the filter that stops the most nodes.
	RunsOut string `json:"runs_out,omitempty"`
	// Error says why the flavor cannot be asked for at all.
	Error *messages.Error `json:"error,omitempty"`
}

const noDomain = ""

func (f *capacityFlags) showTable(command *cobra.Command, c *counter, requests []*messages.Request) error {
	result, bar := split{By: c.by}, terminal.NewProgress(command)
	var refused []error
	for i, asked := range requests {
		bar.Clear()
		count, err := c.split(*asked)
		if details, invalid := errors.AsType[*messages.Error](err); invalid {
			count, refused = flavorCount{Flavor: asked.Flavor, Error: details}, append(refused, err)
		} else if err != nil {
			return err
		}
		if err := command.Context().Err(); err != nil {
			return err
		}
		result.Flavors = append(result.Flavors, count)
		bar.Set(float64(i+1) / float64(len(requests)))
	}
	bar.Clear()
	if len(refused) == len(requests) {
		return refused[0]
	}
	result.Warnings = c.warned
	if f.format.JSON {
		return terminal.WriteJSON(command.OutOrStdout(), result)
	}
	return writeSplit(command.OutOrStdout(), result, c.domains)
}

// split counts one flavor. Each zone is asked for by name, as a caller would, and
// for a key the count of each node goes to its host's values.
func (c *counter) split(asked messages.Request) (flavorCount, error) {
	count := flavorCount{Flavor: asked.Flavor, Domains: map[string]int64{}}
	for _, domain := range c.domains {
		count.Domains[domain] = 0
	}
	zones := c.zones
	fits := map[*state.HostState]int64{}
	stopped := map[string]int{}
	if len(zones) == 0 {
		zones = []string{""}
	}
	for _, asked.AvailabilityZone = range zones {
		capacity, err := c.count(asked, func(h *state.HostState, fit int64) {
			if fit > 0 {
				fits[h] = max(fits[h], fit)
			}
		})
		if err != nil {
			return count, err
		}
		count.AtLeast = count.AtLeast || capacity.AtLeast
		if c.by == byZone {
			count.Domains[asked.AvailabilityZone] = capacity.Fit
		}
		for _, limit := range runningOut(capacity.Limits) {
			stopped[nameOf(limit)] += limit.Nodes
		}
	}
	for h, fit := range fits {
		count.Fit += fit
		if c.by != "" && c.by != byZone {
			for _, domain := range c.domainsOf(h) {
				count.Domains[domain] += fit
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(stopped)) {
		if stopped[name] > stopped[count.RunsOut] {
			count.RunsOut = name
		}
	}
	return count, nil
}

func (c *counter) domainsOf(h *state.HostState) (domains []string) {
	for _, aggregate := range h.Aggregates() {
		domains = append(domains, fleet.Values(aggregate.Metadata[c.by])...)
	}
	slices.Sort(domains)
	domains = slices.Compact(domains)
	if len(domains) == 0 {
		return []string{noDomain}
	} else if len(domains) > 1 {
		c.warn(fmt.Sprintf("some hosts have several values of %s; each value counts them, but the total does so once", c.by))
	}
	return domains
}

// valuesOf lists, in order, the values that aggregates give for a key.
func valuesOf(aggregates []messages.Aggregate, key string) ([]string, error) {
	values, keys := map[string]bool{}, map[string]bool{byZone: true}
	for _, aggregate := range aggregates {
		for _, value := range fleet.Values(aggregate.Metadata[key]) {
			values[value] = true
		}
		for other := range aggregate.Metadata {
			keys[other] = true
		}
	}
	if len(values) == 0 {
		return nil, fmt.Errorf("--by: %w", fleet.Unknown("aggregate key", key, slices.Sorted(maps.Keys(keys))))
	}
	return slices.Sorted(maps.Keys(values)), nil
}
