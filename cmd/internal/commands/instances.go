package commands

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/admin"
	"github.com/novasched/novasched/worker/fleet"
)

type instances struct {
	flags.Remote
	source flags.Source
	query  admin.InstancesQuery
	limit  int
}

func instancesCommand() *cobra.Command {
	i := new(instances)
	command := &cobra.Command{
		Use:   "instances [ID or NAME]",
		Short: "Show where instances are, and what placed them",
		Long: `List the instances that are pending or that a node lists, each with its state.
One that is moving has a row for each end. One that two hosts list, with no move
under way, is flagged as a DUPLICATE: it may be running twice. A "leftover" is only a
stopped definition of an instance that lives elsewhere. A MISPLACED one is in a
broken server group, or on a host that its filters no longer allow.`,
		Example: `  novasched instances
  novasched instances db-1
  novasched instances --host compute-7 --format json
  novasched instances --group db --fleet fleet.jsonl`,
		Args: terminal.Takes(0, 1),
		RunE: i.run,
	}
	flags := command.Flags()
	flags.StringVar(&i.query.Host, "host", "", "only those on this `host`")
	flags.StringVar(&i.query.ProjectID, "project", "", "only those of the project with this `id`")
	flags.StringVar(&i.query.Group, "group", "", "only the members of the server group with this `id`")
	flags.BoolVar(&i.query.Duplicates, "duplicates", false, "only those that two hosts list with no move under way")
	flags.BoolVar(&i.query.Misplaced, "misplaced", false, "only those in a broken server group, or on a host that their filters no longer allow")
	flags.IntVar(&i.limit, "limit", 0, "show only the first `N` rows")
	i.source.NATS = &i.Server
	i.source.Bind(command)
	i.Bind(command)
	return command
}

func (i *instances) run(command *cobra.Command, args []string) error {
	if i.limit < 0 {
		return terminal.Usagef("--limit must be 0 or more, not %d", i.limit)
	}
	i.query.IDOrName = terminal.Optional(args, 0)
	i.query.Violations = true
	rows, err := flags.List(command, &i.source, &i.Remote,
		func(ctx context.Context, a admin.Admin) ([]messages.InstanceRow, error) {
			return a.Instances(ctx, i.query)
		},
		func(f *fleet.Fleet) ([]messages.InstanceRow, error) { return admin.InstancesOf(f, i.query) })
	if err != nil {
		return err
	}
	shown := rows[:min(cmp.Or(i.limit, len(rows)), len(rows))]
	if i.JSON {
		return terminal.WriteJSON(command.OutOrStdout(), messages.InstancesReply{Instances: append([]messages.InstanceRow{}, shown...), Warnings: i.Warnings()})
	}
	return terminal.WriteInstances(command.OutOrStdout(), shown, rows)
}
