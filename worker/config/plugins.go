package config

import (
	"cmp"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state/hardware"
	"github.com/novasched/novasched/worker/internal/expression"
	"github.com/novasched/novasched/worker/internal/guest"
	"github.com/novasched/novasched/worker/internal/options"
)

const skipAdvice = "--skip-unknown-plugins leaves it out"

// instead says what to use for each plug-in of Nova's that novasched lacks.
var instead = map[string]string{
	"TrustedFilter":      "give attested hosts a trait such as CUSTOM_TRUSTED, and their flavors trait:CUSTOM_TRUSTED=required (TraitsFilter)",
	"TypeAffinityFilter": "use AggregateTypeAffinityFilter, with instance_type on an aggregate for each flavor",
}

var classPath = regexp.MustCompile(`^[\pL\pN_.-]+$`)

// resolvePlugins puts short names in the lists of plug-ins, and starts those that will run.
func (l *loader) resolvePlugins() {
	allFilters, allWeighers := filterFamily(), weigherFamily()
	allFilters.define(expression.Filter, l.definitions)
	allWeighers.define(expression.Weigher, l.definitions)
	available := l.resolve(options.AvailableFilters, allFilters, allWeighers)
	if holds(available, options.AllFilters) {
		available = []text{{Text: options.AllFilters}}
	}
	l.restate(options.AvailableFilters, distinct(available))

	var enabled []text
	for _, f := range distinct(l.resolve(options.EnabledFilters, allFilters, allWeighers)) {
		switch {
		case f.Text == options.AllFilters:
			l.fail(f.At, "%s belongs in available_filters; enabled_filters names each filter", f.Text)
		case !holds(available, options.AllFilters) && !holds(available, f.Text):
			l.fail(l.blame(f.At, options.AvailableFilters), "%s is in enabled_filters, but not in available_filters", f.Text)
		default:
			enabled = append(enabled, f)
		}
	}
	l.restate(options.EnabledFilters, enabled)
	for _, name := range filters.AlwaysOn(l.Settings) {
		enabled = append(enabled, text{Text: name})
	}
	l.start(allFilters, enabled)
	weighing := l.resolveWeighers(allWeighers, allFilters)
	l.start(allWeighers, weighing)
	l.warnOfUnused(expression.Filter, options.EnabledFilters, enabled)
	l.warnOfUnused(expression.Weigher, options.WeightClasses, weighing)
}

// resolveWeighers returns the weighers that will run.
func (l *loader) resolveWeighers(all, other family) []text {
	listed := l.resolve(options.WeightClasses, all, other)
	if holds(listed, options.AllWeighers) {
		// Nova's files name a third party's weigher beside all_weighers. Here that includes it.
		listed = slices.DeleteFunc(listed, func(w text) bool { return w.Text != options.AllWeighers && !all.byName[w.Text].builtIn })
	}
	var running []text
	for _, w := range listed {
		names := []string{w.Text}
		if w.Text == options.AllWeighers {
			names = all.names
		}
		for _, name := range names {
			if holds(running, name) {
				l.warn(w.At, "%s is in weight_classes twice, so it counts twice", name)
			}
			running = append(running, text{w.At, name})
		}
	}
	if len(listed) > 1 {
		listed = running
	}
	l.restate(options.WeightClasses, listed)
	return running
}

// resolve returns the short names in a list, and reports what else it holds.
func (l *loader) resolve(o plugin.Option, own, other family) []text {
	listed := l.values[o.Key()]
	if _, set := l.Settings[o.Key()]; !set {
		for _, name := range l.Settings.List(o) {
			listed = append(listed, text{Text: name})
		}
	}
	var found []text
	for _, t := range listed {
		name, known := own.find(t.Text)
		_, misplaced := other.find(t.Text)
		class := className(t.Text)
		switch {
		case known:
			found = append(found, text{t.At, name})
		case misplaced:
			l.fail(t.At, "%s is a %s, not a %s: list it in %s", t.Text, other.noun, own.noun, other.list.Name)
		case instead[class] != "":
			l.lack(t.At, class)
		case !classPath.MatchString(t.Text):
			l.fail(t.At, "%s: %q is not a name; separate names with commas", o.Name, t.Text)
		case l.amends && !l.skipUnknown && own.mayBeRecorded(t.Text):
			found = append(found, t)
		case l.skipUnknown:
			l.warn(t.At, "unknown %s %s is left out of %s (the nearest name is %s)", own.noun, t.Text, o.Name, own.nearest(class))
		default:
			l.fail(t.At, "unknown %s %s in %s (the nearest name is %s); a third-party %[1]s must be compiled in, or %[5]s",
				own.noun, t.Text, o.Name, own.nearest(class), skipAdvice)
		}
	}
	return found
}

func (l *loader) lack(at place, name string) {
	if l.skipUnknown {
		l.warn(at, "Nova's %s is left out, as novasched lacks it: %s", name, instead[name])
	} else {
		l.fail(at, "novasched lacks Nova's %s: %s; %s", name, instead[name], skipAdvice)
	}
}

// restate replaces the values of an option, unless it has its default.
func (l *loader) restate(o plugin.Option, values []text) {
	if _, set := l.Settings[o.Key()]; set {
		l.store(o, values)
	}
}

// start lets each plug-in judge the settings.
func (l *loader) start(all family, running []text) {
	for _, t := range distinct(running) {
		p, known := all.byName[t.Text]
		if !known {
			continue // an expression of the recorded settings
		}
		if err := p.start(l.Settings); err != nil {
			l.fail(cmp.Or(l.blame(place{}, p.options...), t.At, place{Source: "defaults"}), "%s: %v", p.name, err)
		}
	}
}

// checkAliases reports the first line of [pci] alias that contradicts those before it, and each that lacks an id.
func (l *loader) checkAliases() {
	const key = "pci.alias"
	var err error
	bad := sort.Search(len(l.Settings[key]), func(i int) bool {
		_, conflict := guest.New(plugin.Settings{key: l.Settings[key][:i+1]})
		err = cmp.Or(conflict, err)
		return conflict != nil
	})
	if err != nil {
		l.fail(l.values[key][bad].At, "%v", err)
	}
	for _, line := range l.values[key] {
		l.warnOfLooseAlias(line)
	}
}

// warnOfLooseAlias tells of an alias that matches more devices than its author is likely to have meant.
func (l *loader) warnOfLooseAlias(line text) {
	alias, err := hardware.ParseAlias(line.Text)
	if err != nil || len(alias.Specs) == 0 {
		return
	}
	var lacking []string
	if alias.Specs[0].VendorID == "" {
		lacking = append(lacking, "vendor_id")
	}
	if alias.Specs[0].ProductID == "" {
		lacking = append(lacking, "product_id")
	}
	if len(lacking) > 0 {
		l.warn(line.At, "[pci] alias %q has no %s, so any will do; give both ids, "+
			"since newer releases of Nova can refuse such an alias", alias.Alias, strings.Join(lacking, " or "))
	}
}

// blame returns a place, or if there is none, that of the first of the options that is set.
func (l *loader) blame(at place, suspects ...plugin.Option) place {
	for _, o := range suspects {
		if set := l.inForce(o.Key()); len(set) > 0 {
			return cmp.Or(at, set[len(set)-1].At)
		}
	}
	return at
}

func holds(texts []text, value string) bool {
	return slices.ContainsFunc(texts, func(t text) bool { return t.Text == value })
}

func distinct(texts []text) []text {
	var first []text
	for _, t := range texts {
		if !holds(first, t.Text) {
			first = append(first, t)
		}
	}
	return first
}
