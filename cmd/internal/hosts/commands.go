// Package hosts holds the commands that list hosts, and change their services, nodes and aggregates.
package hosts

import (
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/remote"
)

// Commands returns this package's subcommands.
func Commands() []*cobra.Command {
	return []*cobra.Command{ListCommand(new(remote.Flags)), aggregateCommand(), serviceCommand(), nodeCommand()}
}
