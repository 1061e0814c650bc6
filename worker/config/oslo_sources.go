package config

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
)

// This file has the two sources that oslo.config reads beside files: folders of files, and variables.

// withFolders replaces each folder by the *.conf files in it, in the order of their names.
// A folder that has none is probably a mistake, which reading it then reports, unless its name ends in a slash.
func withFolders(paths []string) (files []string) {
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		before := len(files)
		for _, entry := range entries {
			// Kubernetes keeps older copies of a mounted folder under names that begin with a dot.
			if name := entry.Name(); strings.HasSuffix(name, ".conf") && !strings.HasPrefix(name, ".") {
				files = append(files, filepath.Join(path, name))
			}
		}
		if err != nil || len(files) == before && !strings.HasSuffix(path, "/") {
			files = append(files, path)
		}
	}
	return files
}

// osloVariable finds the variable OS_<SECTION>__<NAME>, which overrules an option of the files.
func osloVariable(environ []string, section, name string) (variable, value string, set bool) {
	variable = strings.ToUpper("OS_" + section + "__" + name)
	for _, each := range environ {
		if value, found := strings.CutPrefix(each, variable+"="); found {
			return variable, value, true
		}
	}
	return variable, "", false
}

func (l *loader) addOsloVariables(environ []string, options []plugin.Option) {
	top := layer{}
	for _, o := range options {
		if variable, value, set := osloVariable(environ, o.Section, o.Name); set {
			top[o.Key()] = []assignment{{At: place{Source: variable}, Section: o.Section, Name: o.Name, Value: value}}
		}
	}
	l.merge(top)
}
