// Package commands holds the subcommands of novasched, in files that are named after them.
// A command parses its flags, calls a package under worker, and prints the result.
package commands

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
)

// All returns every subcommand.
func All() []*cobra.Command {
	return slices.Concat(
		[]*cobra.Command{
			ScheduleCommand(new(flags.Remote)),
			releaseCommand(),
			agentCommand(),
			importCommand(),
			claimsCommand(),
			ListCommand(new(flags.Remote)),
			aggregateCommand(),
			serviceCommand(),
			nodeCommand(),
			recordCommand(),
			eventsCommand(),
			instancesCommand(),
			benchCommand(),
			replayCommand(),
			explainCommand(),
			capacityCommand(),
			consoleCommand(),
			configCommand(),
			openstackCommand(),
			routeCommand(),
			serveCommand(),
			clusterCommand(),
			versionCommand(),
		},
		journalCommands(),
		planCommands(),
	)
}
