package claims

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/remote"
	"github.com/novasched/novasched/cmd/internal/render"
	"github.com/novasched/novasched/cmd/internal/table"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

func claimsCommand() *cobra.Command {
	var r remote.Flags
	command := &cobra.Command{
		Use:   "claims [HOST]",
		Short: "List the pending claims",
		Long:  "List the instances that have a host, but that their node has not yet reported.",
		Example: `  novasched claims
  novasched claims compute-7 --format json`,
		Args: cli.Takes(0, 1),
	}
	r.Bind(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return r.Call(command, func(ctx context.Context, c *client.Client) error {
			out := command.OutOrStdout()
			claims, err := remote.Collect(c.Claims(ctx, messages.Query{Host: cli.Optional(args, 0)}))
			switch {
			case err != nil:
			case r.JSON:
				err = cli.WriteJSON(out, messages.ClaimsReply{Claims: claims})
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

func claimsTable(claims []messages.ClaimRow, now time.Time) *table.Table {
	t := table.New("INSTANCE", "HOST", "RESOURCES", "EXPIRES", "REQUEST", "HARDWARE")
	for _, claim := range claims {
		expires := "never"
		if claim.ExpiresAt != nil {
			expires = "in " + max(claim.ExpiresAt.Sub(now), 0).Round(time.Second).String()
		}
		t.Add(claim.InstanceUUID, render.NodeName(claim.Host, claim.Node), render.Pairs(claim.Resources),
			expires, claim.RequestID, render.Hardware(claim.NUMA, claim.PCI))
	}
	return t
}
