package hosts

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/remote"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

func serviceCommand() *cobra.Command {
	enable := &cobra.Command{
		Use:     "enable HOST",
		Short:   "Let a disabled host take instances again",
		Example: "  novasched service enable compute-7",
	}
	updateService(enable, func() (messages.UpdateService, string) {
		return messages.UpdateService{Disabled: new(false), DisabledReason: new("")}, "enabled"
	})

	disable := &cobra.Command{
		Use:     "disable HOST",
		Short:   "Keep new instances off a host",
		Example: `  novasched service disable compute-7 --reason "disk swap"`,
	}
	reason := disable.Flags().String("reason", "", "the `text` that 'novasched hosts' shows")
	updateService(disable, func() (messages.UpdateService, string) {
		return messages.UpdateService{Disabled: new(true), DisabledReason: reason}, "disabled"
	})

	forceDown := &cobra.Command{
		Use:   "force-down HOST",
		Short: "Treat a host as down, whatever its heartbeats say",
		Example: `  novasched service force-down compute-7
  novasched service force-down compute-7 --unset`,
	}
	unset := forceDown.Flags().Bool("unset", false, "go by its heartbeats again")
	updateService(forceDown, func() (messages.UpdateService, string) {
		if *unset {
			return messages.UpdateService{ForcedDown: new(false)}, "no longer forced down"
		}
		return messages.UpdateService{ForcedDown: new(true)}, "forced down"
	})
	return cli.Group("service", "Enable, disable or force down a host", enable, disable, forceDown)
}

// updateService completes a command that sends a change, and then names the host's new state.
func updateService(command *cobra.Command, change func() (update messages.UpdateService, state string)) {
	var r remote.Flags
	r.Bind(command)
	command.Args = cli.Takes(1, 1)
	command.RunE = func(command *cobra.Command, args []string) error {
		update, state := change()
		update.Host = args[0]
		return r.Call(command, func(ctx context.Context, c *client.Client) error {
			if err := c.UpdateService(ctx, update); err != nil {
				return err
			}
			// A host may be disabled before its first report, but a typing error is likelier.
			if nodes, err := remote.Collect(c.Hosts(ctx, messages.Query{Host: update.Host})); err == nil && len(nodes) == 0 {
				fmt.Fprintln(command.ErrOrStderr(), "warning: so far,", cli.Safe(unknownHost(ctx, c, update.Host).Error()))
			}
			return r.Changed(command, "Host %s is %s.", update.Host, state)
		})
	}
}
