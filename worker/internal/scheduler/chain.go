package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/options"
)

const (
	retryFilter = "RetryFilter"
	numaFilter  = "NUMATopologyFilter"
)

// filter is a declared filter, set up when it is first used.
type filter struct {
	filters.Filter
	id        int
	available bool
	prepare   filters.Prepare
}

// catalog knows every filter that the settings can name.
type catalog struct {
	settings     plugin.Settings
	all          []*filter
	alwaysOn     []string
	required     []string // by the weighers
	weigherHints []string
}

// chain is the filters that run for a list of names.
type chain struct {
	listed  []string
	filters []*filter
	// missing holds the filters that do not run, and that a request might need.
	missing []*filter
}

func newCatalog(settings plugin.Settings, declared []filters.Filter, required []string) *catalog {
	c := &catalog{settings: settings, alwaysOn: filters.AlwaysOn(settings), required: required}
	available := settings.List(options.AvailableFilters)
	for id, f := range declared {
		offered := slices.Contains(available, options.AllFilters) || slices.Contains(available, f.Name)
		c.all = append(c.all, &filter{Filter: f, id: id, available: offered || slices.Contains(c.alwaysOn, f.Name)})
	}
	return c
}

// shortName takes the last part of a class path.
func shortName(path string) string { return path[strings.LastIndexByte(path, '.')+1:] }

func (c *catalog) lookup(path string) (*filter, error) {
	name := shortName(path)
	at := slices.IndexFunc(c.all, func(f *filter) bool { return f.Name == name || slices.Contains(f.Aliases, name) })
	if at < 0 {
		var known []string
		for _, f := range c.all {
			known = append(known, f.Name)
		}
		return nil, fmt.Errorf("filters: %q is no filter; did you mean %q?", path, messages.Nearest(name, known))
	}
	f := c.all[at]
	if f.prepare == nil {
		prepare, err := f.New(c.settings)
		if err != nil {
			return nil, fmt.Errorf("filters: %s: %w", f.Name, err)
		}
		f.prepare = prepare
	}
	return f, nil
}

func (c *catalog) chain(names []string) (*chain, error) {
	ch := new(chain)
	for _, name := range names {
		f, err := c.lookup(name)
		if err != nil {
			return nil, err
		}
		if !f.available {
			return nil, fmt.Errorf("filters: %s is not in available_filters", f.Name)
		}
		if !slices.Contains(ch.filters, f) {
			ch.listed, ch.filters = append(ch.listed, f.Name), append(ch.filters, f)
		}
	}
	for _, name := range slices.Concat(c.alwaysOn, c.required) {
		if !ch.covers(name) {
			f, err := c.lookup(name)
			if err != nil {
				return nil, err
			}
			ch.filters = append(ch.filters, f)
		}
	}
	for _, f := range c.all {
		if f.Needed != nil && !ch.covers(f.Name) {
			ch.missing = append(ch.missing, f)
		}
	}
	return ch, nil
}

func (ch *chain) covers(name string) bool {
	return slices.ContainsFunc(ch.filters, func(f *filter) bool { return f.Name == name || f.StandsFor == name })
}

// checkHonoured refuses a request with a constraint that the chain would drop.
func (c *catalog) checkHonoured(ch *chain, spec *plugin.RequestSpec, forced bool) error {
	if len(spec.SchedulerHints) > 0 {
		for _, hint := range slices.Sorted(maps.Keys(spec.SchedulerHints)) {
			if err := c.checkHint(ch, hint, forced || len(spec.SchedulerHints[hint]) == 0); err != nil {
				return err
			}
		}
	}
	for _, f := range ch.missing {
		if what := f.Needed(spec); what != "" && (f.Forced || !forced) {
			return notEnabled(what, f)
		}
	}
	return nil
}

func (c *catalog) checkHint(ch *chain, hint string, moot bool) error {
	reads := func(f *filter) bool { return slices.Contains(f.Hints, hint) }
	if slices.ContainsFunc(ch.filters, reads) || slices.Contains(c.weigherHints, hint) {
		return nil
	}
	if at := slices.IndexFunc(c.all, reads); at >= 0 {
		if moot {
			return nil
		}
		return notEnabled("scheduler_hints."+hint, c.all[at])
	}
	known := slices.Clone(c.weigherHints)
	for _, f := range c.all {
		known = append(known, f.Hints...)
	}
	return fmt.Errorf("scheduler_hints: %q is no known hint; did you mean %q?", hint, messages.Nearest(hint, known))
}

func notEnabled(what string, f *filter) error {
	return fmt.Errorf("%s needs %s, which is not enabled; add it to enabled_filters, or to the request's filters", what, f.Name)
}
