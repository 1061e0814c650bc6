package commands

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/fleet"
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
		return r.Call(command, func(ctx context.Context, c *client.Client) error {
			target, err := findNode(ctx, c, args)
			if err != nil {
				return err
			}
			if err := c.DeleteNode(ctx, target); err != nil {
				return err
			}
			return r.Changed(command, "Deleted %s.", view.NodeName(target.Host, target.Node))
		})
	}
	return terminal.Group("node", "Delete a node", command)
}

// findNode catches typing errors, which the protocol answers with success.
func findNode(ctx context.Context, c *client.Client, args []string) (target messages.DeleteNode, err error) {
	d, err := lookUp(ctx, c, args[:1])
	if err != nil {
		return target, err
	}
	found, unknown := d.Find(args[:1])
	if len(found) != 1 || len(unknown) > 0 {
		// Deleting a host that has sent only bad reports clears its error.
		if unreported, _ := c.UnreportedHosts(ctx, args[0]); len(unreported) > 0 && len(args) == 1 && args[0] != "" {
			return messages.DeleteNode{Host: args[0]}, nil
		}
		return target, d.Unknown(args[0])
	}
	target = (messages.DeleteNode{Host: found[0].Host, Node: found[0].Node})
	if len(args) == 1 {
		return target, nil
	}
	var nodes []string
	for _, row := range d.Nodes {
		if row.Host == target.Host {
			nodes = append(nodes, row.Node)
		}
	}
	target.Node = args[1]
	if !slices.Contains(nodes, target.Node) {
		err = fleet.Unknown("node of "+target.Host, target.Node, nodes)
	}
	return target, err
}
