package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/knadh/koanf/providers/confmap"
	"github.com/knadh/koanf/v2"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/internal/options"
)

const (
	variablePrefix = "NOVASCHED_"
	// flat is a koanf delimiter that no option's key holds, so that keys are not nested.
	flat = "\x00"
)

// The fields of these types are exported because koanf copies no others.
type (
	place struct {
		Source string
		Line   int
	}
	// text is a line of a nova.conf value, a scalar, or an element of a list.
	text struct {
		At   place
		Text string
	}
	// assignment is one mention of an option, under the name that the source gives it.
	assignment struct {
		At            place
		Section, Name string
		// Value is a []text from a nova.conf, or else whatever the source's parser made.
		Value any
		// Old says that the name is one that Nova has since replaced.
		Old bool
	}
)

func (p place) String() string {
	if p.Line == 0 {
		return p.Source
	}
	return fmt.Sprintf("%s:%d", p.Source, p.Line)
}

// layer holds the assignments of one source by Option.Key.
type layer map[string][]assignment

type loader struct {
	Config
	skipUnknown, amends bool
	// verbatim keeps what looks like a comment after a value, as oslo.config does.
	verbatim bool
	// merged holds, by Option.Key, the assignments in force.
	merged *koanf.Koanf
	// values holds what evaluate made of them, and evaluating the keys that it is at.
	values     map[string][]text
	evaluating []string
	// definitions lists the sections that define expressions. Options grows with them.
	definitions []definition
	// lines holds the text of each file, in which to find the column of a mistake.
	lines map[string][]string
}

func compareKeys(a, b plugin.Option) int { return strings.Compare(a.Key(), b.Key()) }

func newLoader(from Sources) *loader {
	all := slices.SortedFunc(slices.Values(options.All()), compareKeys)
	return &loader{
		Config:      Config{Settings: plugin.Settings{}, Options: all, Origins: map[string]string{}},
		skipUnknown: from.SkipUnknownPlugins,
		amends:      from.Amends,
		lines:       map[string][]string{},
		merged:      koanf.New(flat),
		values:      map[string][]text{},
	}
}

func (l *loader) report(warning bool, at place, format string, args ...any) {
	l.Problems = append(l.Problems, Problem{Source: at.Source, Line: at.Line, Message: fmt.Sprintf(format, args...), Warning: warning})
}

func (l *loader) fail(at place, format string, args ...any) { l.report(false, at, format, args...) }
func (l *loader) warn(at place, format string, args ...any) { l.report(true, at, format, args...) }

// failOnce reports a mistake that many lines share at the first of them.
func (l *loader) failOnce(at place, message string) {
	if !slices.ContainsFunc(l.Problems, func(p Problem) bool { return p.Message == message }) {
		l.fail(at, "%s", message)
	}
}

func (l *loader) inForce(key string) []assignment {
	assignments, _ := l.merged.Get(key).([]assignment)
	return assignments
}

// merge puts a layer over those before it.
func (l *loader) merge(top layer) {
	values := map[string]any{}
	for key, assignments := range top {
		values[key] = assignments
	}
	_ = l.merged.Load(confmap.Provider(values, ""), nil) // a map cannot fail to be read
}

// addFile follows oslo.config: the last line wins, today's name wins over an
// old one in the same file, and a Multi option keeps the lines of every file.
func (l *loader) addFile(path string) {
	top := layer{}
	for _, a := range l.readFile(path) {
		l.declare(a.At, a.Section, a.Name)
		o, known := byName(a.Section, a.Name, l.Options)
		if !known {
			l.ignore(a)
			continue
		}
		a.Old = o.Section != a.Section
		held := top[o.Key()]
		switch {
		case o.Kind == plugin.Multi && held == nil:
			top[o.Key()] = append(l.inForce(o.Key()), a)
		case o.Kind == plugin.Multi:
			top[o.Key()] = append(held, a)
		case held != nil && held[0].Old != a.Old:
			old, current := held[0], a
			if a.Old {
				old, current = a, held[0]
			}
			l.warn(old.At, "%s is ignored: line %d sets %s, which replaced it", old.Name, current.At.Line, o.Key())
			top[o.Key()] = []assignment{current}
		default:
			top[o.Key()] = []assignment{a}
		}
	}
	l.merge(top)
}

// otherVariables have the prefix, but name no option. The flags read the tokens, and a run sets HOST for its commands.
var otherVariables = []string{"CLUSTER_TOKEN", "CONSOLE_TOKEN", "HOST"}

// variables lists the NOVASCHED_* variables in the order of their names.
func variables(environ []string) []assignment {
	var found []assignment
	for _, variable := range slices.Sorted(slices.Values(environ)) {
		full, value, _ := strings.Cut(variable, "=")
		if name, ours := strings.CutPrefix(full, variablePrefix); ours && !slices.Contains(otherVariables, name) {
			found = append(found, assignment{At: place{Source: full}, Name: name, Value: value})
		}
	}
	return found
}

func (l *loader) addEnvironment(environ []string) {
	top := layer{}
	for _, a := range variables(environ) {
		if o, known := byLooseName(a.Name, l.Options); known {
			top[o.Key()] = append(top[o.Key()], a)
		} else {
			nearest := strings.ReplaceAll(nearestKey(a.Name, l.Options), ".", "_")
			l.warn(a.At, "names no option, and is ignored; the nearest is %s", variablePrefix+strings.ToUpper(nearest))
		}
	}
	l.merge(top)
}

func (l *loader) addFlags(set []string) {
	top, at := layer{}, place{Source: "--set"}
	for _, flag := range set {
		name, value, complete := strings.Cut(flag, "=")
		o, known := byLooseName(strings.TrimSpace(name), l.Options)
		if section, option, defines := splitDefiningKey(strings.TrimSpace(name)); defines {
			l.declare(at, section, option)
			o, known = byName(section, option, l.Options)
		}
		switch {
		case !complete:
			l.fail(at, "%q must have the form section.name=value", flag)
		case !known:
			l.fail(at, "%q is not an option; the nearest is %s", name, nearestKey(name, l.Options))
		default:
			top[o.Key()] = append(top[o.Key()], assignment{At: at, Name: name, Value: value})
		}
	}
	l.merge(top)
}
