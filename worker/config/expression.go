package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/internal/expression"
	"github.com/novasched/novasched/worker/internal/options"
)

// definition is a section such as [filter:gpu_hosts], and where a source first mentions it.
type definition struct {
	expression.Section
	at place
}

// declare adds the options of a section that defines a filter or a weigher, when one of them is first
// set. Other options define nothing: some files hold a [filter:authtoken] that was meant for Paste.
func (l *loader) declare(at place, section, name string) {
	s, defines := expression.ParseSection(section)
	if _, ours := byName(section, name, s.Options()); !defines || !ours || slices.ContainsFunc(l.definitions, func(d definition) bool { return d.Section == s }) {
		return
	}
	const most = 64
	switch err := s.CheckName(); {
	case len(l.definitions) >= most:
		l.failOnce(at, fmt.Sprintf("there may be at most %d [filter:NAME] and [weigher:NAME] sections", most))
	case err != nil:
		l.failOnce(at, err.Error())
	default:
		l.definitions, l.Options = append(l.definitions, definition{s, at}), append(l.Options, s.Options()...)
		slices.SortFunc(l.Options, compareKeys)
	}
}

// ignoreIn reports an assignment that is no option of such a section. If its name is not even
// a word, it is the rest of an expression, which would run without that part.
func (l *loader) ignoreIn(s expression.Section, a assignment) {
	switch {
	case s.CheckName() != nil:
	case !plainName.MatchString(a.Name):
		l.fail(a.At, "this line of [%s] names no option; indent it if it continues the expression", s)
	default:
		l.warn(a.At, "%s is ignored: [%s] has the options %s and %s", a.Name, s, s.Options()[0].Name, s.Options()[1].Name)
	}
}

// definingKey matches an option of such a section, where a dot may stand for the colon.
var definingKey = regexp.MustCompile(`^(?i:(filter|weigher))[:.](.*)\.([^.]*)$`)

// splitDefiningKey splits filter:gpu_hosts.reason or filter.gpu_hosts.reason.
func splitDefiningKey(key string) (section, name string, found bool) {
	match := definingKey.FindStringSubmatch(key)
	if match == nil {
		return "", "", false
	}
	return sectionName(match[1] + ":" + match[2]), match[3], true
}

func isExpression(o plugin.Option) bool {
	s, defines := expression.ParseSection(o.Section)
	return defines && o.Name == s.Text().Name
}

// checkExpressions compiles every expression, whether it is enabled or not.
func (l *loader) checkExpressions() {
	for _, d := range l.definitions {
		key := d.Text().Key()
		value := l.Settings.String(d.Text())
		if value == "" {
			if !l.amends {
				l.fail(d.at, "[%s] has no expression", d.Section)
			}
			continue
		}
		at := l.blame(place{}, d.Text())
		for _, m := range d.Check(value) {
			if at.Line == 0 {
				l.report(m.Warning, at, "%s, column %d: %s", key, len(textBefore(value, m))+1, m.Message)
				continue
			}
			line, column := locate(l.lines[at.Source], at.Line, value, m)
			l.report(m.Warning, place{at.Source, line}, "%s: %s", key, m.Message)
			l.Problems[len(l.Problems)-1].Column = column
		}
	}
}

func textBefore(value string, m expression.Mistake) []rune {
	lines := strings.SplitAfter(value, "\n")
	start := len([]rune(strings.Join(lines[:min(m.Line-1, len(lines))], "")))
	all := []rune(value)
	return all[:min(start+m.Column-1, len(all))]
}

var expressionKey = regexp.MustCompile(`expression["']?\s*[=:]`)

// locate finds a mistake in the file, whose line first holds the expression's key. Each format
// quotes, escapes and folds a value in its own way, but all only add characters or change spaces.
// So it is enough to find the value's other characters in the file one after the other.
func locate(lines []string, first int, value string, m expression.Mistake) (line, column int) {
	before := textBefore(value, m)
	wanted := slices.DeleteFunc([]rune(value), unicode.IsSpace)
	count := len(slices.DeleteFunc(before, unicode.IsSpace))
	pastEnd := count == len(wanted)
	wanted = wanted[:min(count+1, len(wanted))]
	for i := first - 1; i < len(lines); i++ {
		skipped := 0
		if key := expressionKey.FindStringIndex(lines[i]); i == first-1 && key != nil {
			skipped = len([]rune(lines[i][:key[1]]))
		}
		for at, r := range []rune(lines[i])[skipped:] {
			if r != wanted[0] && (r == '#' || r == ';') {
				break // a comment
			}
			if r != wanted[0] {
				continue
			}
			wanted = wanted[1:]
			if len(wanted) == 0 && pastEnd {
				return i + 1, skipped + at + 2
			} else if len(wanted) == 0 {
				return i + 1, skipped + at + 1
			}
		}
	}
	return first, 1
}

// strayOption matches a line that sets an option, and not one that goes on with an expression, as a == b does.
var strayOption = regexp.MustCompile(`^[\w-]+\s*=($|[^=])`)

// osloExpression joins the lines of an expression in a nova.conf. A dollar sign has no meaning
// in it, and quotes at both ends stay unless they enclose all of it, as they do not in "A" in x || y == "b".
func (l *loader) osloExpression(o plugin.Option, lines []text) []text {
	var parts []string
	for i, line := range lines {
		if i > 0 && strayOption.MatchString(line.Text) {
			l.fail(line.At, "this line is indented, so it continues the value of %s; remove the indentation", o.Key())
			break
		}
		parts = append(parts, line.Text)
	}
	value := strings.TrimSpace(strings.Join(parts, "\n"))
	if inner := unquote(value); inner != value && !strings.Contains(inner, value[:1]) {
		value = inner
	}
	return []text{{lines[0].At, value}}
}

// warnOfUnused names the expressions of a kind that are defined, but will not run.
func (l *loader) warnOfUnused(kind expression.Kind, list plugin.Option, running []text) {
	if _, set := l.Settings[list.Key()]; l.amends && !set {
		return // the list in force is the recorded one
	}
	for _, d := range l.definitions {
		if d.Kind == kind && !holds(running, d.Name) {
			advice := ""
			if list.Key() == options.EnabledFilters.Key() {
				advice = ", so it runs only for a request that lists it in its filters"
			}
			l.warn(d.at, "[%s] is not in %s%s", d.Section, list.Name, advice)
		}
	}
}
