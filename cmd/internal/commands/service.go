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

func serviceCommand() *cobra.Command {
	enable := &cobra.Command{
		Use:     "enable HOST...",
		Short:   "Let a disabled host take instances again",
		Example: "  novasched service enable compute-7",
	}
	updateService(enable, func() (messages.UpdateService, string) {
		return messages.UpdateService{Disabled: new(false), DisabledReason: new("")}, "enabled"
	})

	disable := &cobra.Command{
		Use:   "disable HOST...",
		Short: "Keep new instances off a host",
		Example: `  novasched service disable compute-7 --reason "disk swap"
  novasched service disable compute-7,compute-8
  novasched service disable --aggregate rack-1`,
	}
	reason := disable.Flags().String("reason", "", "the `text` that 'novasched hosts' shows")
	updateService(disable, func() (messages.UpdateService, string) {
		return messages.UpdateService{Disabled: new(true), DisabledReason: reason}, "disabled"
	})

	forceDown := &cobra.Command{
		Use:   "force-down HOST...",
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
	return terminal.Group("service", "Enable, disable or force down hosts", enable, disable, forceDown)
}

// updateService completes a command that sends a change for each host, and then names their new state.
func updateService(command *cobra.Command, change func() (update messages.UpdateService, state string)) {
	var r flags.Remote
	var aggregates []string
	command.Flags().StringArrayVar(&aggregates, "aggregate", nil, "also every host of the aggregate with this `name`; repeatable")
	r.Bind(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args)+len(aggregates) == 0 {
			return terminal.Usagef("name the hosts, or give --aggregate")
		}
		update, state := change()
		return r.Admin(command, func(ctx context.Context, a admin.Admin) error {
			hosts, err := a.HostsMeant(ctx, args, aggregates)
			if err != nil {
				return err
			}
			err = a.UpdateServices(ctx, hosts, update)
			switch {
			case err != nil && len(hosts) > 1:
				return fmt.Errorf("%w\nSome of the hosts may be %s already. It is safe to repeat the command", err, state)
			case err != nil:
				return err
			case len(hosts) > 1:
				return r.Changed(command, "%d hosts are %s: %s.", len(hosts), state, view.List(hosts, 8))
			}
			return r.Changed(command, "Host %s is %s.", hosts[0], state)
		})
	}
}
