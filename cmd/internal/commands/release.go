package commands

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/admin"
	"github.com/novasched/novasched/worker/view"
)

func releaseCommand() *cobra.Command {
	var r flags.Remote
	var requestID string
	var resized bool
	command := &cobra.Command{
		Use:   "release [INSTANCE...]",
		Short: "End pending claims",
		Long: `End the pending claims of instances, as after a failed build.

An instance that its node has reported has no pending claim: its usage ends when
the node's report drops it.

No report can confirm a resize on the instance's own node. End that claim with --resized
once the instance runs in its new size, or without it to go back to the old one.`,
		Example: `  novasched release vm1 vm2
  novasched release --request-id deploy-42
  novasched release db-1 --resized`,
	}
	command.Flags().StringVar(&requestID, "request-id", "", "end only the claims of the request with this `id`; all of them, if no instance is named")
	command.Flags().BoolVar(&resized, "resized", false, "the instances now run in their new size: end their resizes as done")
	r.Bind(command)
	command.RunE = func(command *cobra.Command, ids []string) error {
		if len(ids) == 0 && requestID == "" {
			return terminal.Usagef("name the instances, or give --request-id; 'novasched claims' lists both")
		}
		return r.Admin(command, func(ctx context.Context, a admin.Admin) (err error) {
			if len(ids) == 0 {
				ids, err = a.ClaimedBy(ctx, requestID)
				if err != nil {
					return err
				}
			}
			released, err := a.Client.Release(ctx, messages.Release{InstanceUUIDs: ids, RequestID: requestID, Resized: resized})
			switch {
			case err != nil:
				return err
			case r.JSON:
				return terminal.WriteJSON(command.OutOrStdout(), messages.ReleaseReply{Released: append([]string{}, released...)})
			case len(ids) == 0:
				_, err = fmt.Fprintf(command.OutOrStdout(), "Request %s has no pending claim.\n", view.Safe(requestID))
				return err
			}
			return releaseTable(ids, released).Write(command.OutOrStdout())
		})
	}
	return command
}

func releaseTable(asked, released []string) *terminal.Table {
	t := terminal.NewTable("INSTANCE", "CLAIM")
	isReleased := map[string]bool{}
	for _, id := range released {
		isReleased[messages.CanonicalID(id)] = true
	}
	for _, id := range asked {
		if isReleased[messages.CanonicalID(id)] {
			t.Add(id, "released")
		} else {
			t.Add(id, "none pending")
		}
	}
	return t
}
