package config

import (
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/weighers"
	"github.com/novasched/novasched/worker/internal/expression"
	"github.com/novasched/novasched/worker/internal/options"
)

// registered is a filter or a weigher.
type registered struct {
	name    string
	options []plugin.Option
	builtIn bool
	start   func(plugin.Settings) error
}

func describe[T any](name string, declared []plugin.Option, create func(plugin.Settings) (T, error)) registered {
	// The registries do not tell a built-in plug-in from a custom one, but the package of its code does.
	code := runtime.FuncForPC(reflect.ValueOf(create).Pointer()).Name()
	builtIn := func(t reflect.Type) bool { return strings.HasPrefix(code, t.PkgPath()+".") }
	return registered{
		name: name, options: declared,
		builtIn: builtIn(reflect.TypeFor[filters.Filter]()) || builtIn(reflect.TypeFor[weighers.Weigher]()),
		start: func(settings plugin.Settings) error {
			_, err := create(settings)
			return err
		},
	}
}

// family is the registry of filters, or of weighers.
type family struct {
	noun string
	// list is the option that enables them, and pkg their package in Nova.
	list plugin.Option
	pkg  string
	// everyOne are Nova's names for them all. The first is ours.
	everyOne []string
	names    []string
	byName   map[string]registered
}

func filterFamily() family {
	all := family{"filter", options.EnabledFilters, "nova.scheduler.filters.", []string{options.AllFilters, "standard_filters"}, nil, map[string]registered{}}
	for _, f := range filters.All() {
		all.names = append(all.names, f.Name)
		for _, name := range append([]string{f.Name}, f.Aliases...) {
			all.byName[name] = describe(f.Name, f.Options, f.New)
		}
	}
	return all
}

func weigherFamily() family {
	all := family{"weigher", options.WeightClasses, "nova.scheduler.weights.", []string{options.AllWeighers}, nil, map[string]registered{}}
	for _, w := range weighers.All() {
		all.names = append(all.names, w.Name)
		all.byName[w.Name] = describe(w.Name, append(slices.Clone(w.Options), w.Multiplier), w.New)
	}
	return all
}

// define adds the expressions of one kind. They are checked by themselves, and so need no start.
func (f *family) define(kind expression.Kind, definitions []definition) {
	for _, d := range definitions {
		if d.Kind == kind {
			f.names = append(f.names, d.Name)
			f.byName[d.Name] = registered{name: d.Name, start: func(plugin.Settings) error { return nil }}
		}
	}
}

// mayBeRecorded says whether an unknown name could be that of an expression, and not a slip for a class.
func (f family) mayBeRecorded(name string) bool {
	const slip = 3
	isClass := strings.Contains(name, ".") || strings.HasSuffix(name, "Filter") || strings.HasSuffix(name, "Weigher")
	return !isClass && levenshtein.ComputeDistance(name[:min(len(name), messages.MaxNameBytes)], f.nearest(name)) > slip
}

func className(path string) string { return path[strings.LastIndex(path, ".")+1:] }

// find returns the short name of a plug-in, or the marker for all. Another
// package's class is not Nova's, even if it has the same name.
func (f family) find(path string) (string, bool) {
	name := className(path)
	novas := name == path || strings.HasPrefix(path, f.pkg)
	if slices.Contains(f.everyOne, name) {
		return f.everyOne[0], novas
	}
	found, known := f.byName[name]
	return found.name, known && (novas || !found.builtIn)
}

func (f family) nearest(class string) string {
	return messages.Nearest(class, append(slices.Clone(f.names), f.everyOne[0]))
}
