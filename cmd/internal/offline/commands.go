// Package offline holds the subcommands that work on scenarios, recordings and the journal, without a worker.
package offline

import "github.com/spf13/cobra"

// Commands returns this package's subcommands.
func Commands() []*cobra.Command {
	return []*cobra.Command{recordCommand(), replayCommand(), explainCommand(), capacityCommand()}
}
