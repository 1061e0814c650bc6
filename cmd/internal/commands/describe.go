package commands

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/admin"
)

type describeFlags struct {
	flags.Remote
	request    flags.Request
	correction admin.Correction
	movable    bool
}

func describeCommand() *cobra.Command {
	var f describeFlags
	command := &cobra.Command{
		Use:   "describe ID|NAME",
		Short: "Adopt an instance that was placed elsewhere, or correct its description",
		Long: `Tell the scheduler what an instance needs, so that moves and plans respect it. A node must
list the instance, or it must have a claim. One with no description yet needs its size.

Only what the flags name is changed, and an empty value, as in --zone "", clears it. With no
flag, the instance is only shown. No node's usage changes: that comes from its reports.
The description is read and then replaced, so change one instance from one place at a time.`,
		Example: `  novasched describe vm-9 --name web-1 --vcpus 2 --ram 4G --disk 40 --zone east
  novasched describe db-1 --group db --policy anti-affinity
  novasched describe db-1 --extra-spec trait:CUSTOM_SSD=required --drop-hint same_host
  novasched describe licence-server --movable=false`,
		Args: terminal.Takes(1, 1),
		RunE: f.run,
	}
	f.request.BindDescription(command)
	c := &f.correction
	command.Flags().BoolVar(&c.LeaveGroup, "leave-group", false, "take it out of its server group")
	command.Flags().StringVar(&c.Name, "name", "", "its `name`")
	command.Flags().StringVar((*string)(&c.State), "state", "", "its `state`: running, paused, stopped, suspended, error or busy")
	command.Flags().BoolVar(&f.movable, "movable", false, "whether plans may move it; --movable=false keeps it where it is")
	command.Flags().StringArrayVar(&c.DropExtraSpecs, "drop-extra-spec", nil, "take out the extra spec with this `key`; repeatable")
	command.Flags().StringArrayVar(&c.DropImageProperties, "drop-image-property", nil, "the same for an image property's `key`")
	command.Flags().StringArrayVar(&c.DropHints, "drop-hint", nil, "the same for a scheduler hint's `key`")
	f.Bind(command)
	return command
}

func (f *describeFlags) run(command *cobra.Command, args []string) (err error) {
	if args[0] == "" {
		return terminal.Usagef("name the instance by its id or its name; 'novasched instances' lists both")
	}
	f.correction.Form, f.correction.Flavor, err = f.request.Changes(command)
	if err != nil {
		return err
	}
	if command.Flags().Changed("name") && f.correction.Name == "" {
		return terminal.Usagef("--name cannot be empty: a name can be changed, but not cleared")
	}
	if command.Flags().Changed("movable") {
		f.correction.Movable = &f.movable
	}
	return f.Admin(command, func(ctx context.Context, a admin.Admin) error {
		rows, err := a.Describe(ctx, args[0], f.correction)
		if err != nil {
			return err
		}
		if f.JSON {
			return terminal.WriteJSON(command.OutOrStdout(), messages.InstancesReply{Instances: rows, Warnings: f.Warnings()})
		}
		return terminal.WriteDescription(command.OutOrStdout(), rows)
	})
}
