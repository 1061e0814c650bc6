package commands

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/config"
)

const checkExample = `  novasched config check --config /etc/nova/nova.conf
  novasched config check --config nova.conf --config site.toml --skip-unknown-plugins
  novasched config check --set filter_scheduler.ram_weight_multiplier=-1 --format json`

func checkCommand() *cobra.Command {
	var sources flags.Settings
	var format terminal.Format
	command := &cobra.Command{
		Use:   "check",
		Short: "Show each setting in force and its source, or every mistake",
		Long: `Read the files, then the NOVASCHED_* variables, then --set, as every other command does.
Exit 0 and print each setting in force with its source, or exit 2 and print every mistake
by file and line. The values of options that the scheduler does not read are never printed.`,
		Example: checkExample,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("name a file with --config, as in --config %s", args[0])
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			loaded, err := config.Load(sources.Sources())
			verdict := sources.Report(command, loaded, err)
			switch {
			case format.JSON:
				return cmp.Or(writeJSON(command.OutOrStdout(), loaded, err == nil), verdict)
			case err != nil:
				return verdict
			}
			return writeTable(command.OutOrStdout(), loaded)
		},
	}
	sources.Bind(command)
	format.Bind(command)
	return command
}

func source(loaded config.Config, o plugin.Option) string {
	return cmp.Or(loaded.Origins[o.Key()], "default")
}

// writeTable has the values last, since a list of filters is wider than a screen.
func writeTable(out io.Writer, loaded config.Config) error {
	rows := terminal.NewTable("OPTION", "SOURCE", "VALUE")
	for _, o := range loaded.Options {
		values := loaded.Settings.List(o)
		if o.Kind != plugin.Multi || len(values) == 0 {
			values = []string{strings.Join(values, ",")}
		}
		for _, value := range values {
			rows.Add(o.Key(), source(loaded, o), value)
		}
	}
	return rows.Write(out)
}

func writeJSON(out io.Writer, loaded config.Config, valid bool) error {
	type setting struct {
		Section string `json:"section"`
		Name    string `json:"name"`
		Value   any    `json:"value"`
		Source  string `json:"source"`
	}
	result := struct {
		Valid    bool             `json:"valid"`
		Settings []setting        `json:"settings,omitempty"`
		Problems []config.Problem `json:"problems"`
	}{Valid: valid, Problems: append([]config.Problem{}, loaded.Problems...)}
	if valid {
		for _, o := range loaded.Options {
			result.Settings = append(result.Settings, setting{o.Section, o.Name, typed(loaded.Settings, o), source(loaded, o)})
		}
	}
	return terminal.WriteJSON(out, result)
}

func typed(settings plugin.Settings, o plugin.Option) any {
	switch o.Kind {
	case plugin.Int:
		return settings.Int(o)
	case plugin.Float:
		return settings.Float(o)
	case plugin.Bool:
		return settings.Bool(o)
	case plugin.List, plugin.Multi:
		return append([]string{}, settings.List(o)...)
	default:
		return settings.String(o)
	}
}
func configCommand() *cobra.Command {
	command := &cobra.Command{Use: "config", Short: "Check the configuration", Example: checkExample}
	command.AddCommand(checkCommand())
	return command
}
