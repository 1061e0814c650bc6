// Package claims holds the commands that make, list and end claims.
package claims

import (
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/remote"
)

// Commands returns this package's subcommands.
func Commands() []*cobra.Command {
	return []*cobra.Command{ScheduleCommand(new(remote.Flags)), releaseCommand(), claimsCommand()}
}
