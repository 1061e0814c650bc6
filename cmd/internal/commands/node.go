package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/admin"
	"github.com/novasched/novasched/worker/view"
)

func nodeCommand() *cobra.Command {
	var r flags.Remote
	command := &cobra.Command{
		Use:   "delete HOST [NODE]",
		Short: "Drop a node and its claims",
		Long: `Drop a node and its pending claims; without NODE, all the nodes of the host.
A node comes back with its next report, so stop its agent first.`,
		Example: `  novasched node delete compute-7
  novasched node delete ironic-1 bare-metal-12
  novasched node delete ironic-1/bare-metal-12`,
		Args: terminal.Takes(1, 2),
	}
	r.Bind(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return r.Admin(command, func(ctx context.Context, a admin.Admin) error {
			target, err := a.FindNodeToDelete(ctx, args)
			if err != nil {
				return err
			}
			if err := a.Client.DeleteNode(ctx, target); err != nil {
				return err
			}
			return r.Changed(command, "Deleted %s.", view.NodeName(target.Host, target.Node))
		})
	}
	return terminal.Group("node", "Delete a node", command)
}
