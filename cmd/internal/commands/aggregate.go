package commands

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/fleet"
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
		aggregate := messages.Aggregate{Name: args[0], Metadata: metadata.Map()}
		if zone != "" {
			aggregate.Metadata["availability_zone"] = zone
		}
		return r.Call(command, func(_ context.Context, c *client.Client) (err error) {
			aggregate.Hosts, err = hostsNamed(command, c, &r, hosts)
			if err != nil {
				return err
			}
			return setAggregate(command, c, &r, aggregate)
		})
	}
	return command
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
		return r.Call(command, func(ctx context.Context, c *client.Client) error {
			aggregates, err := flags.Collect(c.Aggregates(ctx, messages.AggregatesQuery{}))
			if err == nil {
				_, err = (&fleet.Directory{Aggregates: aggregates}).Aggregate(args[0])
			}
			if err != nil {
				return err
			}
			if err := c.DeleteAggregate(ctx, args[0]); err != nil {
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
		return r.Call(command, func(ctx context.Context, c *client.Client) error {
			out := command.OutOrStdout()
			aggregates, err := flags.Collect(c.Aggregates(ctx, messages.AggregatesQuery{}))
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
