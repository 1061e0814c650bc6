package hosts

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/remote"
	"github.com/novasched/novasched/cmd/internal/render"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

func nodeCommand() *cobra.Command {
	var r remote.Flags
	command := &cobra.Command{
		Use:   "delete HOST [NODE]",
		Short: "Drop a node and its claims",
		Long: `Drop a node and its pending claims; without NODE, all the nodes of the host.
A node comes back with its next report, so stop its agent first.`,
		Example: `  novasched node delete compute-7
  novasched node delete ironic-1 bare-metal-12`,
		Args: cli.Takes(1, 2),
	}
	r.Bind(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		target := messages.DeleteNode{Host: args[0], Node: cli.Optional(args, 1)}
		return r.Call(command, func(ctx context.Context, c *client.Client) error {
			if err := checkExists(ctx, c, target, len(args) > 1); err != nil {
				return err
			}
			if err := c.DeleteNode(ctx, target); err != nil {
				return err
			}
			return r.Changed(command, "Deleted %s.", render.NodeName(target.Host, target.Node))
		})
	}
	return cli.Group("node", "Delete a node", command)
}

// checkExists catches typing errors, which the protocol answers with success.
func checkExists(ctx context.Context, c *client.Client, target messages.DeleteNode, nodeGiven bool) error {
	fleet, err := listHosts(ctx, c, target.Host)
	if err != nil {
		return err
	}
	if len(fleet.Hosts)+len(fleet.Unreported) == 0 {
		return unknownHost(ctx, c, target.Host)
	}
	var nodes []string
	for _, row := range fleet.Hosts {
		nodes = append(nodes, row.Node)
	}
	if nodeGiven && !slices.Contains(nodes, target.Node) {
		return cli.Unknown("node of "+target.Host, target.Node, nodes)
	}
	return nil
}
