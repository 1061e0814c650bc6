package config

import (
	"fmt"
	"slices"
	"strings"
)

// Nova holds every option of some configuration files, passwords included, for
// reaching the broker, the databases and Placement.
// It shares nothing with the Settings that Load
// returns, which are printed and journalled, and it prints as a placeholder.
type Nova struct {
	// values is a function so that no encoder or formatter can reach the secrets by reflection.
	values func(section, name string) []string
}

// ReadNova reads files, folders and the variables OS_<SECTION>__<NAME> as oslo.config does. Unlike Load it keeps a " #" inside
// a value, since that may be part of a password. Its error quotes no value.
func ReadNova(files, environ []string) (Nova, error) {
	l := newLoader(Sources{})
	l.verbatim = true
	all := map[[2]string][]string{}
	for _, file := range withFolders(files) {
		for _, a := range l.readFile(file) {
			key := [2]string{a.Section, a.Name}
			all[key] = append(all[key], plainValues(a.Value)...)
		}
	}
	values := func(section, name string) []string {
		if _, value, set := osloVariable(environ, section, name); set {
			return []string{value}
		}
		return all[[2]string{sectionName(section), name}]
	}
	return Nova{values}, l.mistakes()
}

// plainValues spells an assignment's value as nova.conf would. A TOML or YAML
// file has no substitution, so its dollar signs are escaped.
func plainValues(value any) (values []string) {
	switch value := value.(type) {
	case []text:
		for _, line := range value {
			values = append(values, line.Text)
		}
		return []string{unquote(strings.TrimSpace(strings.Join(values, "\n")))}
	case []any:
		for _, element := range value {
			values = append(values, plainValues(element)...)
		}
		return values
	default:
		return []string{strings.ReplaceAll(fmt.Sprint(value), "$", "$$")}
	}
}

// Get returns the last value of an option, and whether any file sets it.
func (n Nova) Get(section, name string) (string, bool) {
	all := n.All(section, name)
	if len(all) == 0 {
		return "", false
	}
	return all[len(all)-1], true
}

// All returns the value of each line that sets an option. A $name or
// ${section.name} that no file sets stays as it is written.
func (n Nova) All(section, name string) []string {
	if n.values == nil {
		return nil
	}
	all := slices.Clone(n.values(section, name))
	for i := range all {
		references := 64 // more than any real value has, and the end of a cycle
		all[i] = n.expand(section, all[i], &references)
	}
	return all
}

func (n Nova) expand(section, value string, references *int) string {
	return reference.ReplaceAllStringFunc(value, func(match string) string {
		if match[1] == '$' {
			return "$"
		}
		name, sections := strings.Trim(match, "${}"), []string{section, defaultSection}
		if other, rest, dotted := strings.Cut(name, "."); dotted {
			name, sections = rest, []string{other}
		}
		for _, section := range sections {
			if found := n.values(section, name); len(found) > 0 && *references > 0 {
				*references--
				return n.expand(section, found[len(found)-1], references)
			}
		}
		return match
	})
}

// String hides the values.
func (Nova) String() string { return "(nova.conf)" }
