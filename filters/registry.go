package filters

import (
	"slices"

	"github.com/novasched/novasched/filters/plugin"
)

var registry = []Filter{}

// Register adds a filter. Call it before cmd.Main. It panics if a name is taken.
func Register(f Filter) {
	for _, name := range append([]string{f.Name}, f.Aliases...) {
		if _, taken := Lookup(name); taken {
			panic("filters: " + name + " is registered twice")
		}
	}
	registry = append(registry, f)
}

// All lists the registered filters.
func All() []Filter { return slices.Clone(registry) }

// Lookup finds a filter by its short name or an alias.
func Lookup(name string) (Filter, bool) {
	for _, f := range registry {
		if f.Name == name || slices.Contains(f.Aliases, name) {
			return f, true
		}
	}
	return Filter{}, false
}

// AlwaysOn lists, in their order, the filters that run after the listed ones
// under these settings, unless they are listed or stood for.
func AlwaysOn(plugin.Settings) []string { return nil }
