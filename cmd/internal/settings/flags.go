package settings

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/config"
)

// Flags are the flags of every command that reads settings.
type Flags struct{ sources config.Sources }

// Bind adds the flags to a command.
func (f *Flags) Bind(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVar(&f.sources.Files, "config", nil, "a nova.conf, TOML or YAML `file`; repeatable, and later files win")
	flags.StringArrayVar(&f.sources.Set, "set", nil, "set one option, as `section.name=value`; repeatable")
	flags.BoolVar(&f.sources.SkipUnknownPlugins, "skip-unknown-plugins", false, "leave out third-party filters and weighers instead of failing")
}

// Given says whether the user gave any setting, by flag or in the environment.
func (f *Flags) Given() bool {
	return len(f.sources.Files)+len(f.sources.Set) > 0 ||
		slices.ContainsFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "NOVASCHED_") })
}

// Load reads the settings and prints the warnings. Its error is one of usage, and lists every mistake.
func (f *Flags) Load(*cobra.Command) (plugin.Settings, error) {
	f.sources.Environ = os.Environ()
	loaded, err := config.Load(f.sources)
	if err != nil {
		return nil, cli.Usagef("%w", err)
	}
	return loaded.Settings, nil
}
