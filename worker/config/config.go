// Package config reads the scheduler's settings from nova.conf, TOML and YAML
// files, the environment and the command line.
//
// A nova.conf is full of passwords, so nothing that Load returns holds
// the value of an option that the scheduler does not read.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/internal/options"
)

// Sources says where settings come from. A later source wins.
type Sources struct {
	// Files are TOML or YAML by their extension, and else in nova.conf's syntax. A folder stands for its *.conf files.
	Files []string
	// Environ is as os.Environ returns it. NOVASCHED_* variables count and, if there are Files, oslo.config's OS_<SECTION>__<NAME>.
	Environ []string
	// Set holds assignments of the form section.name=value.
	Set []string
	// SkipUnknownPlugins leaves out, with a warning, the filters and weighers that this program lacks.
	SkipUnknownPlugins bool
	// Amends says that the settings will be laid over recorded ones, so they may name expressions that only those define.
	Amends bool
}

// Given says whether there is a file, an assignment, or a variable that decisions depend on.
func (s Sources) Given() bool {
	deciding := options.Deciding()
	return len(s.Files)+len(s.Set) > 0 || slices.ContainsFunc(variables(s.Environ), func(a assignment) bool {
		_, known := byLooseName(a.Name, deciding)
		return known
	})
}

// Config is what the sources say.
type Config struct {
	// Settings holds the options that were set. Filters and weighers have their short names.
	Settings plugin.Settings
	// Options lists every option, set or not, by section and name.
	Options []plugin.Option
	// Origins says, by Option.Key, where each option in Settings was set.
	Origins map[string]string
	// Problems are in the order of the sources and their lines.
	Problems []Problem
}

// Problem is a mistake in a source.
type Problem struct {
	// Source is a file, a variable or "--set". Line counts from 1, and is 0 if there is none.
	Source string `json:"source"`
	Line   int    `json:"line,omitempty"`
	// Column counts characters from 1. Only a problem in an expression has one.
	Column  int    `json:"column,omitempty"`
	Message string `json:"message"`
	// Warning is false for a problem that fails Load.
	Warning bool `json:"warning"`
}

// String has the form "nova.conf:12: error: message", or "nova.conf:12:30: error: message" with a column.
func (p Problem) String() string {
	severity := "error"
	if p.Warning {
		severity = "warning"
	}
	at := place{p.Source, p.Line}.String()
	if p.Column > 0 {
		at += fmt.Sprintf(":%d", p.Column)
	}
	return fmt.Sprintf("%s: %s: %s", at, severity, p.Message)
}

// Load reads and checks every source. Its error has a line for each problem
// that is not a warning; then only the Config's Problems are of use.
func Load(from Sources) (Config, error) {
	l := newLoader(from)
	files := withFolders(from.Files)
	for _, file := range files {
		l.addFile(file)
	}
	if len(from.Files) > 0 {
		l.addOsloVariables(from.Environ, l.Options)
	}
	l.addEnvironment(from.Environ)
	l.addFlags(from.Set)
	for _, o := range l.Options {
		l.evaluate(o)
	}
	l.raiseSubsetSize()
	l.applyInitialRatios()
	l.checkAliases()
	l.checkExpressions()
	l.resolvePlugins()

	order := func(p Problem) uint { return uint(slices.Index(files, p.Source)) } // no file: last
	slices.SortStableFunc(l.Problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(order(a), order(b)), cmp.Compare(a.Line, b.Line))
	})
	return l.Config, l.mistakes()
}

// mistakes has a line for each problem that is not a warning. It is nil if there is none.
func (l *loader) mistakes() error {
	var mistakes []string
	for _, p := range l.Problems {
		if !p.Warning {
			mistakes = append(mistakes, p.String())
		}
	}
	if len(mistakes) > 0 {
		return errors.New(strings.Join(mistakes, "\n"))
	}
	return nil
}
