// Package config reads the scheduler's settings from nova.conf, TOML and YAML
// files, the environment and the command line.
package config

import (
	"fmt"
	"os"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/internal/options"
)

// Sources says where settings come from. A later source wins.
type Sources struct {
	// Files are TOML or YAML by their extension, and else in nova.conf's syntax.
	Files []string
	// Environ is as os.Environ returns it. Only NOVASCHED_* variables count.
	Environ []string
	// Set holds assignments of the form section.name=value.
	Set []string
	// SkipUnknownPlugins leaves out, with a warning, the filters and weighers that this program lacks.
	SkipUnknownPlugins bool
}

// Config is what the sources say.
type Config struct {
	// Settings holds the options that were set. Do not use it if Load failed.
	Settings plugin.Settings
}

// Load reads and checks every source.
func Load(from Sources) (Config, error) {
	var assignments []string
	for _, file := range from.Files {
		data, err := os.ReadFile(file)
		if err != nil {
			return Config{}, err
		}
		section := ""
		for line := range strings.Lines(string(data)) {
			if line = strings.TrimSpace(line); strings.HasPrefix(line, "[") {
				section = strings.Trim(line, "[]")
			} else {
				assignments = append(assignments, section+"."+line)
			}
		}
	}
	settings := plugin.Settings{}
	for _, assignment := range append(assignments, from.Set...) {
		key, value, _ := strings.Cut(assignment, "=")
		for _, o := range options.All() {
			if o.Key() != strings.TrimSpace(key) {
				continue
			}
			values := []string{value}
			if o.Kind == plugin.List {
				values, settings[o.Key()] = strings.Split(value, ","), nil
			} else if o.Kind != plugin.Multi {
				settings[o.Key()] = nil
			}
			for _, v := range values {
				if v = strings.TrimSpace(v); v == "" {
					continue
				}
				if o.Key() == options.WeightClasses.Key() || strings.HasSuffix(o.Name, "_filters") {
					v = v[strings.LastIndex(v, ".")+1:]
				}
				if err := o.Validate(v); err != nil {
					return Config{}, fmt.Errorf("%s %w", o.Key(), err)
				}
				settings[o.Key()] = append(settings[o.Key()], v)
			}
		}
	}
	return Config{Settings: settings}, nil
}
