// Package recording holds the commands that record the journal, replay a file, and explain a past decision.
package recording

import "github.com/spf13/cobra"

// Commands returns this package's subcommands.
func Commands() []*cobra.Command {
	return []*cobra.Command{recordCommand(), replayCommand(), explainCommand()}
}
