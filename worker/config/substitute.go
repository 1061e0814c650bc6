package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
)

var reference = regexp.MustCompile(`[\\$]\$|\$[A-Za-z_][\w.]*|\$\{[A-Za-z_][\w.]*\}`)

// substitute replaces $name, ${name} and ${section.name} in a line of an
// option's value. Only the scheduler's own options can be named: any other
// might be a password, and values are printed and journalled.
func (l *loader) substitute(o plugin.Option, line text) (string, bool) {
	ok, size := true, 0
	refuse := func(format string, args ...any) string {
		if ok {
			l.fail(line.At, o.Key()+": "+format, args...)
		}
		ok = false
		return ""
	}
	expanded := reference.ReplaceAllStringFunc(line.Text, func(match string) string {
		if match[1] == '$' {
			return "$"
		}
		other, known := l.referred(o.Section, strings.Trim(match, "${}"))
		if !known {
			return refuse("%s is not one of the scheduler's options; write its value here, or $$ for a dollar sign", match)
		}
		if slices.Contains(l.evaluating, other.Key()) {
			return refuse("%s leads back to this option", match)
		}
		l.evaluate(other)
		value := strings.Join(l.Settings.List(other), ",")
		size += len(value)
		if size > 64<<10 {
			return refuse("substitution makes the value longer than 64 KiB")
		}
		return value
	})
	return expanded, ok
}

func (l *loader) referred(section, name string) (plugin.Option, bool) {
	if section, name, dotted := strings.Cut(name, "."); dotted {
		return byName(section, name, l.Options)
	}
	if o, known := byName(section, name, l.Options); known {
		return o, true
	}
	return byName(defaultSection, name, l.Options)
}
