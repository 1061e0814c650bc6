// Package commands holds the subcommands of novasched, in files that are named after them.
// A command parses its flags, calls a package under worker, and prints the result.
package commands

import (
	"slices"

	"github.com/spf13/cobra"
)

// All returns every subcommand.
func All() []*cobra.Command {
	return slices.Concat(
		[]*cobra.Command{
			scheduleCommand(),
			releaseCommand(),
			agentCommand(),
			importCommand(),
			claimsCommand(),
			hostsCommand(),
			aggregateCommand(),
			serviceCommand(),
			nodeCommand(),
			recordCommand(),
			eventsCommand(),
			instancesCommand(),
			describeCommand(),
			reservationCommand(),
			benchCommand(),
			replayCommand(),
			explainCommand(),
			capacityCommand(),
			consoleCommand(),
			demoCommand(),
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
