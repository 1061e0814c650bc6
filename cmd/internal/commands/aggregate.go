package commands

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/admin"
	"github.com/novasched/novasched/worker/view"
)

func aggregateCommand() *cobra.Command {
	return terminal.Group("aggregate", "Change and list host aggregates",
		aggregateSetCommand(), aggregateAddCommand(), aggregateRemoveCommand(), aggregateDeleteCommand(), aggregateListCommand())
}

func aggregateSetCommand() *cobra.Command {
	var r flags.Remote
	var hosts []string
	var metadata flags.Pairs
	var zone string
	command := &cobra.Command{
		Use:   "set NAME",
		Short: "Create an aggregate, or replace it whole",
		Long:  "Create an aggregate, or replace it whole: hosts and metadata that are not given are dropped.",
		Example: `  novasched aggregate set rack-1 --host compute-1,compute-2 --zone east
  novasched aggregate set ssd --host compute-2 --metadata ssd=true --metadata cpu_allocation_ratio=2`,
		Args: terminal.Takes(1, 1),
	}
	command.Flags().StringSliceVar(&hosts, "host", nil, "its `hosts`, separated by commas; repeatable")
	command.Flags().Var(&metadata, "metadata", "one entry of its metadata; repeatable")
	command.Flags().StringVar(&zone, "zone", "", "its availability `zone`")
	r.Bind(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		aggregate := messages.Aggregate{Name: args[0], Hosts: hosts, Metadata: metadata.Map()}
		if zone != "" {
			aggregate.Metadata["availability_zone"] = zone
		}
		return r.Admin(command, func(ctx context.Context, a admin.Admin) error {
			stored, err := a.SetAggregate(ctx, aggregate)
			if err != nil {
				return err
			}
			return sayAggregate(command, &r, stored)
		})
	}
	return command
}

func aggregateAddCommand() *cobra.Command {
	return changeMembers(&cobra.Command{
		Use:     "add NAME HOST...",
		Short:   "Add hosts to an aggregate",
		Example: "  novasched aggregate add rack-1 compute-3 compute-4",
	}, admin.Admin.AddToAggregate)
}

func aggregateRemoveCommand() *cobra.Command {
	return changeMembers(&cobra.Command{
		Use:     "remove NAME HOST...",
		Short:   "Take hosts out of an aggregate",
		Example: "  novasched aggregate remove rack-1 compute-3,compute-4",
	}, admin.Admin.RemoveFromAggregate)
}

// changeMembers completes a command that reads an aggregate, and writes it back whole.
func changeMembers(command *cobra.Command, change func(admin.Admin, context.Context, string, []string) (messages.Aggregate, error)) *cobra.Command {
	var r flags.Remote
	var flagged []string
	command.Long = command.Short + ", and keep its other hosts and its metadata.\n" +
		"The aggregate is read and then replaced, so change one aggregate from one place at a time."
	command.Flags().StringArrayVar(&flagged, "host", nil, "another way to name the `hosts`")
	r.Bind(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 || len(args)+len(flagged) < 2 {
			return terminal.Usagef("usage: %s", command.UseLine())
		}
		return r.Admin(command, func(ctx context.Context, a admin.Admin) error {
			stored, err := change(a, ctx, args[0], slices.Concat(args[1:], flagged))
			if err != nil {
				return err
			}
			return sayAggregate(command, &r, stored)
		})
	}
	return command
}

func sayAggregate(command *cobra.Command, r *flags.Remote, aggregate messages.Aggregate) error {
	return r.Changed(command, "Aggregate %s has %s.", aggregate.Name, view.Count(len(aggregate.Hosts), "host"))
}

func aggregateDeleteCommand() *cobra.Command {
	var r flags.Remote
	command := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete an aggregate",
		Example: "  novasched aggregate delete rack-1",
		Args:    terminal.Takes(1, 1),
	}
	r.Bind(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		return r.Admin(command, func(ctx context.Context, a admin.Admin) error {
			if err := a.DeleteAggregate(ctx, args[0]); err != nil {
				return err
			}
			return r.Changed(command, "Aggregate %s is deleted.", args[0])
		})
	}
	return command
}

func aggregateListCommand() *cobra.Command {
	var r flags.Remote
	command := &cobra.Command{
		Use:   "list",
		Short: "List the aggregates",
		Example: `  novasched aggregate list
  novasched aggregate list --format json`,
		Args: cobra.NoArgs,
	}
	r.Bind(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return r.Admin(command, func(ctx context.Context, a admin.Admin) error {
			out := command.OutOrStdout()
			aggregates, err := a.Aggregates(ctx)
			switch {
			case err != nil:
			case r.JSON:
				err = terminal.WriteJSON(out, messages.AggregatesReply{Aggregates: aggregates})
			case len(aggregates) == 0:
				_, err = fmt.Fprintln(out, "There is no aggregate.")
			default:
				t := terminal.NewTable("AGGREGATE", "METADATA", "HOSTS")
				for _, aggregate := range aggregates {
					t.Add(aggregate.Name, view.Pairs(aggregate.Metadata), strings.Join(aggregate.Hosts, ","))
				}
				err = t.Write(out)
			}
			return err
		})
	}
	return command
}
