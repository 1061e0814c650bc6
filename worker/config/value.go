package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/internal/options"
)

// evaluate turns an option's assignments into its valid values, once.
func (l *loader) evaluate(o plugin.Option) {
	assignments := l.inForce(o.Key())
	if _, done := l.values[o.Key()]; done || len(assignments) == 0 {
		return
	}
	if o.Kind != plugin.Multi {
		assignments = assignments[len(assignments)-1:]
	}
	l.evaluating = append(l.evaluating, o.Key())
	var valid []text
	var origins []string
	for _, a := range assignments {
		name, origin := o.Key(), a.At.String()
		if a.Old {
			name, origin = a.Name, fmt.Sprintf("%s (%s.%s)", origin, a.Section, a.Name)
		}
		for _, t := range l.texts(o, a) {
			err := o.Validate(t.Text)
			switch {
			case t.Text == "" && (err != nil || o.Kind != plugin.String): // an empty value asks for the default
			case err != nil:
				l.fail(t.At, "%s: %v", name, err)
			default:
				valid = append(valid, t)
			}
		}
		origins = append(origins, origin)
	}
	l.evaluating = l.evaluating[:len(l.evaluating)-1]
	l.values[o.Key()] = valid
	if len(valid) > 0 || o.Kind == plugin.List {
		l.store(o, valid)
		l.Origins[o.Key()] = strings.Join(slices.Compact(origins), ", ")
	}
}

func (l *loader) store(o plugin.Option, texts []text) {
	values := make([]string, len(texts))
	for i, t := range texts {
		values[i] = t.Text
	}
	l.Settings[o.Key()] = values
}

func (l *loader) raiseSubsetSize() {
	if o := options.HostSubsetSize; l.Settings.Int(o) < 1 {
		l.warn(l.values[o.Key()][0].At, "%s is less than 1, and counts as 1", o.Key())
		l.store(o, []text{{Text: "1"}})
	}
}

// applyInitialRatios gives each allocation ratio that is not set, or is 0, its initial value, as a new Nova node does.
func (l *loader) applyInitialRatios() {
	for key, initial := range options.InitialRatios {
		ratio, _ := byKey(key, l.Options)
		if l.Settings[initial.Key()] != nil && (l.Settings[key] == nil || l.Settings.Float(ratio) == 0) {
			l.Settings[key], l.Origins[key] = l.Settings[initial.Key()], fmt.Sprintf("%s (%s)", l.Origins[initial.Key()], initial.Key())
		}
	}
}

// texts returns the scalar, or the elements, that one assignment gives an option.
func (l *loader) texts(o plugin.Option, a assignment) []text {
	var texts []text
	if lines, oslo := a.Value.([]text); oslo {
		texts = l.osloTexts(o, lines)
	} else if values, ok := treeTexts(o, a.Value); ok {
		for _, value := range values {
			texts = append(texts, text{a.At, strings.TrimSpace(value)})
		}
	} else if o.Kind == plugin.List || o.Kind == plugin.Multi {
		l.fail(a.At, "%s: must be a list of texts; quote any that look like numbers", o.Key())
	} else if o.Kind == plugin.String {
		l.fail(a.At, "%s: must be one text; put it in quotes", o.Key())
	} else {
		l.fail(a.At, "%s: must be one number or boolean", o.Key())
	}
	if !commaSeparated(o) {
		return texts
	}
	var elements []text
	for _, t := range texts {
		for element := range strings.SplitSeq(t.Text, ",") {
			// Templates leave the quotes and brackets of Python's lists.
			elements = append(elements, text{t.At, strings.Trim(strings.TrimSpace(element), "\"'[] \t")})
		}
	}
	return elements
}

// commaSeparated includes available_filters, so that one variable can hold several.
func commaSeparated(o plugin.Option) bool {
	return o.Kind == plugin.List || o.Key() == options.AvailableFilters.Key()
}

// listsFactors says whether the elements of an option have the form name=factor.
func listsFactors(o plugin.Option) bool { return strings.HasSuffix(o.Name, "weight_setting") }

var (
	anotherOption = regexp.MustCompile(`^[\w.-]+\s*[=:]`)
	metricFactor  = regexp.MustCompile(`^[\w.-]+\s*=\s*[-+]?[\d.]+(e[-+]?\d+)?\s*(,|$)`)
)

// osloTexts reads the lines of a nova.conf value. A list keeps them apart, so
// that each element has its own line's number.
func (l *loader) osloTexts(o plugin.Option, lines []text) []text {
	if isExpression(o) {
		return l.osloExpression(o, lines)
	}
	start := lines[0]
	if start.Text == "" && len(lines) > 1 {
		lines = lines[1:]
	}
	var kept []text
	for _, line := range lines {
		// An option that was indented by mistake may be a password, so its line goes no further.
		stray := anotherOption.MatchString(line.Text) && (!listsFactors(o) || !metricFactor.MatchString(line.Text))
		extra := len(kept) > 0 && o.Kind != plugin.List && o.Kind != plugin.Multi
		if line.At != start.At && (stray || extra) {
			l.fail(line.At, "this line is indented, so it continues the value of %s; remove the indentation", o.Key())
			break
		}
		if expanded, ok := l.substitute(o, line); ok {
			kept = append(kept, text{line.At, expanded})
		}
	}
	if commaSeparated(o) || len(kept) == 0 {
		return kept
	}
	parts := make([]string, len(kept))
	for i, line := range kept {
		parts[i] = line.Text
	}
	return []text{{start.At, unquote(strings.Join(parts, " "))}}
}

func unquote(value string) string {
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		return value[1:last]
	}
	return value
}

// treeTexts spells a TOML or YAML value as nova.conf would. A map is a JSON
// object in a Multi option, and name=value elements in a List.
func treeTexts(o plugin.Option, value any) ([]string, bool) {
	// A name that was read as a number has lost its spelling: 007 is 7, and 1.10 is 1.1.
	typed := o.Kind == plugin.Int || o.Kind == plugin.Float || o.Kind == plugin.Bool
	switch value := value.(type) {
	case string:
		return []string{value}, true
	case bool, int, int64, uint64:
		return []string{fmt.Sprint(value)}, typed
	case float64:
		return []string{strconv.FormatFloat(value, 'f', -1, 64)}, typed
	case []any:
		var all []string
		for _, element := range value {
			texts, ok := treeTexts(o, element)
			if !ok {
				return nil, false
			}
			all = append(all, texts...)
		}
		return all, o.Kind == plugin.List || o.Kind == plugin.Multi
	case map[string]any:
		if !commaSeparated(o) {
			object, err := json.Marshal(value)
			return []string{string(object)}, err == nil && o.Kind == plugin.Multi
		}
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(value)) {
			pairs = append(pairs, fmt.Sprintf("%s=%v", name, value[name]))
		}
		return pairs, listsFactors(o)
	}
	return nil, false
}
