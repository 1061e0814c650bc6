package commands

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/admin"
	"github.com/novasched/novasched/worker/view"
)

func claimsCommand() *cobra.Command {
	var r flags.Remote
	command := &cobra.Command{
		Use:   "claims [HOST]",
		Short: "List the pending claims",
		Long:  "List the instances that have a host, but that their node has not yet reported.",
		Example: `  novasched claims
  novasched claims compute-7 --format json`,
		Args: terminal.Takes(0, 1),
	}
	r.Bind(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return r.Call(command, func(ctx context.Context, c *client.Client) error {
			out := command.OutOrStdout()
			claims, err := admin.Collect(c.Claims(ctx, messages.Query{Host: terminal.Optional(args, 0)}))
			switch {
			case err != nil:
			case r.JSON:
				err = terminal.WriteJSON(out, messages.ClaimsReply{Claims: claims})
			case len(claims) == 0:
				_, err = fmt.Fprintln(out, "No claim is pending.")
			default:
				err = claimsTable(claims, time.Now()).Write(out)
			}
			return err
		})
	}
	return command
}

func claimsTable(claims []messages.ClaimRow, now time.Time) *terminal.Table {
	t := terminal.NewTable("INSTANCE", "HOST", "RESOURCES", "EXPIRES", "REQUEST", "HARDWARE")
	for _, claim := range claims {
		expires := "never"
		if claim.ExpiresAt != nil {
			expires = "in " + max(claim.ExpiresAt.Sub(now), 0).Round(time.Second).String()
		}
		t.Add(claim.InstanceUUID, view.NodeName(claim.Host, claim.Node), view.Pairs(claim.Resources),
			expires, claim.RequestID, view.Hardware(claim.NUMA, claim.PCI))
	}
	return t
}
