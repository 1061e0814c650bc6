package flags

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/view"
)

// Settings are the flags of every command that reads settings.
type Settings struct {
	// Logger, if set, gets the warnings in place of standard error.
	Logger *slog.Logger

	sources config.Sources
}

// Bind adds the flags to a command.
func (f *Settings) Bind(command *cobra.Command) {
	flags := command.Flags()
	flags.StringArrayVar(&f.sources.Files, "config", nil, "a nova.conf, TOML or YAML `file`; repeatable, and later files win")
	flags.StringArrayVar(&f.sources.Set, "set", nil, "set one option, as `section.name=value`; repeatable")
	flags.BoolVar(&f.sources.SkipUnknownPlugins, "skip-unknown-plugins", false, "leave out the filters and weighers that this program lacks, instead of failing")
}

// Sources returns the files, the variables and the options that were set.
func (f *Settings) Sources() config.Sources {
	sources := f.sources
	sources.Environ = os.Environ()
	return sources
}

// Given says whether the user gave a file, a --set, or a variable that decisions depend on.
func (f *Settings) Given() bool { return f.Sources().Given() }

// Load reads the settings and reports every problem. Its error is one of usage.
func (f *Settings) Load(command *cobra.Command) (plugin.Settings, error) {
	loaded, err := config.Load(f.Sources())
	if err := f.Report(command, loaded, err); err != nil {
		return nil, err
	}
	return loaded.Settings, nil
}

// LoadAmendments is Load for settings that change those of a recording or a deployment. It also says
// whether they do: a file replaces the recorded settings, and variables and --set alone amend them.
func (f *Settings) LoadAmendments(command *cobra.Command) (settings plugin.Settings, amend bool, err error) {
	amending := *f
	amending.sources.Amends = len(f.sources.Files) == 0
	settings, err = amending.Load(command)
	return settings, amending.sources.Amends, err
}

// Report prints the warnings, and returns the mistakes as an error of usage.
func (f *Settings) Report(command *cobra.Command, loaded config.Config, mistakes error) error {
	for _, problem := range loaded.Problems {
		switch {
		case !problem.Warning:
		case f.Logger != nil:
			f.Logger.Warn("configuration", "problem", problem.String())
		default:
			fmt.Fprintln(command.ErrOrStderr(), view.Safe(problem.String()))
		}
	}
	if mistakes != nil {
		return terminal.Usagef("the configuration is not valid:\n%w", mistakes)
	}
	return nil
}
