// Package expression makes filters and weighers of the CEL expressions in the settings.
//
// Their authors promise nothing, so all that a plug-in must declare is derived from the checked
// expression: what it reads of a node, which requests it treats alike, and which hints it takes.
// A node on which an expression fails, by a missing key or a division by zero, is refused with that reason.
package expression

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/weighers"
)

// Kind says what an expression is for. It begins the name of its section.
type Kind string

// The kinds.
const (
	Filter  Kind = "filter"
	Weigher Kind = "weigher"
)

// Section is a section that defines a plug-in, such as [filter:gpu_hosts].
type Section struct {
	Kind Kind
	Name string
}

// ParseSection recognises such a section by its name. It does not judge the plug-in's name; CheckName does.
func ParseSection(section string) (Section, bool) {
	kind, name, found := strings.Cut(section, ":")
	s := Section{Kind: Kind(strings.ToLower(strings.TrimSpace(kind))), Name: strings.TrimSpace(name)}
	return s, found && (s.Kind == Filter || s.Kind == Weigher)
}

// Sections lists, in order, the sections of which the settings hold an option.
func Sections(settings plugin.Settings) (sections []Section) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		section, _, _ := strings.Cut(key, ".")
		if s, defines := ParseSection(section); defines && !slices.Contains(sections, s) {
			sections = append(sections, s)
		}
	}
	return sections
}

func (s Section) String() string { return string(s.Kind) + ":" + s.Name }

// Text is the option that holds the expression.
func (s Section) Text() plugin.Option { return plugin.Option{Section: s.String(), Name: "expression"} }

func (s Section) reason() plugin.Option {
	return plugin.Option{Section: s.String(), Name: "reason", Default: "fails the expression", Check: func(text string) error {
		if len(text) > 200 {
			return errors.New("must be at most 200 bytes long")
		}
		return nil
	}}
}

func (s Section) multiplier() plugin.Option {
	return plugin.Option{Section: s.String(), Name: "multiplier", Kind: plugin.Float, Default: "1.0"}
}

// Options lists the options of the section.
func (s Section) Options() []plugin.Option {
	if s.Kind == Filter {
		return []plugin.Option{s.Text(), s.reason()}
	}
	return []plugin.Option{s.Text(), s.multiplier()}
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// CheckName says why the section's name cannot be that of a plug-in.
func (s Section) CheckName() error {
	_, isFilter := filters.Lookup(s.Name)
	_, isWeigher := weighers.Lookup(s.Name)
	switch {
	case !namePattern.MatchString(s.Name):
		return fmt.Errorf("the name of a %s must be 1 to 64 letters, digits, _ and -, not %.64q", s.Kind, s.Name)
	case isFilter || isWeigher || slices.Contains([]string{"all_filters", "standard_filters", "all_weighers"}, s.Name):
		return fmt.Errorf("the name %s is taken; give the %s another", s.Name, s.Kind)
	}
	return nil
}

// Check lists what is wrong with the section's expression.
func (s Section) Check(text string) []Mistake {
	_, mistakes := s.compile(text)
	return mistakes
}

// compile returns nil if a mistake is more than a warning.
func (s Section) compile(text string) (*program, []Mistake) {
	env, err := language()
	if err == nil {
		tree, mistakes := check(env, s.Kind, text)
		if tree == nil {
			return nil, mistakes
		}
		var p *program
		p, err = compile(env, tree)
		if err == nil {
			return p, mistakes
		}
	}
	return nil, []Mistake{{Line: 1, Column: 1, Message: err.Error()}}
}

// Plugins compiles every expression of the settings. Each weigher comes with a filter,
// named like its section, that drops the nodes which it cannot weigh.
func Plugins(settings plugin.Settings) (allFilters []filters.Filter, allWeighers []weighers.Weigher, err error) {
	defaults := node{defaults: settings.Ratios(), defaultZone: settings.DefaultZone()}
	for _, s := range Sections(settings) {
		text := settings.String(s.Text())
		if err := s.CheckName(); err != nil {
			return nil, nil, err
		}
		if text == "" {
			return nil, nil, fmt.Errorf("[%s] has no expression", s)
		}
		p, mistakes := s.compile(text)
		if p == nil {
			m := mistakes[slices.IndexFunc(mistakes, func(m Mistake) bool { return !m.Warning })]
			return nil, nil, fmt.Errorf("%s:%d:%d: %s", s.Text().Key(), m.Line, m.Column, m.Message)
		}
		if s.Kind == Filter {
			reason := cmp.Or(settings.String(s.reason()), s.reason().Default)
			f := p.filter(s.Name, defaults, test{judge: (*evaluation).verdict, reads: p.reads, ifFalse: reason, ifError: "cannot be judged"})
			f.Hints = p.hints
			allFilters = append(allFilters, f)
		} else {
			allFilters = append(allFilters, p.filter(s.String(), defaults, test{judge: (*evaluation).canWeigh, reads: p.failureReads, ifError: "cannot be weighed"}))
			allWeighers = append(allWeighers, p.weigher(s, defaults))
		}
	}
	return allFilters, allWeighers, nil
}

func (e *evaluation) canWeigh(h *state.HostState) (bool, error) {
	_, err := e.weight(h)
	return err == nil, err
}

// test is what a filter asks of a program, and the words for a node that does not pass.
type test struct {
	judge            func(*evaluation, *state.HostState) (bool, error)
	reads            filters.Reads
	ifFalse, ifError string
}

func (p *program) filter(name string, defaults node, t test) filters.Filter {
	prepare := func(spec *plugin.RequestSpec) (filters.Check, error) {
		e := p.prepare(spec, defaults)
		key := e.key()
		return filters.Check{
			Reads: t.reads, Key: key, Cost: e.steps(key),
			Passes: func(h *state.HostState) bool {
				passes, _ := t.judge(e, h)
				return passes
			},
			Reason: func(h *state.HostState) string {
				if _, err := t.judge(e, h); err != nil {
					return e.explain(h, fmt.Sprintf("%s: %.120s", t.ifError, err))
				}
				return e.explain(h, t.ifFalse)
			},
		}, nil
	}
	return filters.Filter{Name: name, New: func(plugin.Settings) (filters.Prepare, error) {
		if len(p.requestParts) > 0 {
			return prepare, nil
		}
		check, err := prepare(nil)
		return func(*plugin.RequestSpec) (filters.Check, error) { return check, nil }, err
	}}
}

// weigher gives 0 to a node that it cannot weigh. Only a forced request, which skips the weigher's filter, gets to see that.
func (p *program) weigher(s Section, defaults node) weighers.Weigher {
	raw := func(e *evaluation) func(*state.HostState) float64 {
		return func(h *state.HostState) float64 {
			weight, _ := e.weight(h)
			return weight
		}
	}
	return weighers.Weigher{
		Name: s.Name, Multiplier: s.multiplier(), OverrideKey: s.Name + "_weight_multiplier", Hints: p.hints,
		New: func(plugin.Settings) (weighers.Scale, error) {
			if len(p.requestParts) == 0 {
				return weighers.Scale{Raw: raw(p.prepare(nil, defaults)), Requires: s.String()}, nil
			}
			return weighers.Scale{Requires: s.String(), Prepare: func(spec *plugin.RequestSpec) weighers.Score {
				e := p.prepare(spec, defaults)
				key := e.key()
				return weighers.Score{Raw: raw(e), Key: key, Cost: e.steps(key)}
			}}, nil
		},
	}
}
