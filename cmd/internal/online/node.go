package online

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/request"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

func nodeCommand() *cobra.Command {
	var r remote
	command := &cobra.Command{
		Use:   "delete HOST [NODE]",
		Short: "Drop a node and its claims",
		Long: `Drop a node and its pending claims; without NODE, all the nodes of the host.
A node comes back with its next report, so stop its agent first.`,
		Example: `  novasched node delete compute-7
  novasched node delete ironic-1 bare-metal-12`,
		Args: takes(1, 2),
	}
	r.bind(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		target := messages.DeleteNode{Host: args[0], Node: optional(args, 1)}
		return r.call(command, func(ctx context.Context, c *client.Client) error {
			if err := checkExists(ctx, c, target, len(args) > 1); err != nil {
				return err
			}
			if err := c.DeleteNode(ctx, target); err != nil {
				return err
			}
			return r.changed(command, "Deleted %s.", request.NodeName(target.Host, target.Node))
		})
	}
	return group("node", "Delete a node", command)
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
		return unknown("node of "+target.Host, target.Node, nodes)
	}
	return nil
}
