package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// membersChange returns an aggregate's new hosts.
type membersChange func(command *cobra.Command, c *client.Client, r *flags.Remote, aggregate messages.Aggregate, names []string) ([]string, error)

func aggregateAddCommand() *cobra.Command {
	return changeMembers(&cobra.Command{
		Use:     "add NAME HOST...",
		Short:   "Add hosts to an aggregate",
		Example: "  novasched aggregate add rack-1 compute-3 compute-4",
	}, withHosts)
}

func aggregateRemoveCommand() *cobra.Command {
	return changeMembers(&cobra.Command{
		Use:     "remove NAME HOST...",
		Short:   "Take hosts out of an aggregate",
		Example: "  novasched aggregate remove rack-1 compute-3,compute-4",
	}, withoutHosts)
}

// changeMembers completes a command that reads an aggregate, and writes it back whole.
func changeMembers(command *cobra.Command, change membersChange) *cobra.Command {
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
		return r.Call(command, func(ctx context.Context, c *client.Client) error {
			aggregate, err := readWhole(ctx, c, &r, args[0])
			if err != nil {
				return err
			}
			aggregate.Hosts, err = change(command, c, &r, aggregate, slices.Concat(args[1:], flagged))
			if err != nil {
				return err
			}
			return setAggregate(command, c, &r, aggregate)
		})
	}
	return command
}

// readWhole returns an aggregate only if writing it back would lose nothing. Behind
// a router, a cell may be missing from the list, or may have other metadata under the name.
func readWhole(ctx context.Context, c *client.Client, r *flags.Remote, name string) (messages.Aggregate, error) {
	all, err := flags.Collect(c.Aggregates(ctx, messages.AggregatesQuery{}))
	switch at := slices.IndexFunc(all, func(a messages.Aggregate) bool { return a.Name == name }); {
	case err != nil:
	case len(r.Warnings()) > 0:
		err = errors.New("nothing was changed, because the list of aggregates may be incomplete; name a cell with --subject-prefix")
	case at >= 0 && at+1 < len(all) && all[at+1].Name == name:
		err = fmt.Errorf("nothing was changed, because %s has other metadata in each cell; name a cell with --subject-prefix", name)
	default:
		return (&fleet.Directory{Aggregates: all}).Aggregate(name)
	}
	return messages.Aggregate{}, err
}

func withHosts(command *cobra.Command, c *client.Client, r *flags.Remote, aggregate messages.Aggregate, names []string) ([]string, error) {
	hosts, err := hostsNamed(command, c, r, names)
	return slices.Compact(slices.Sorted(slices.Values(append(hosts, aggregate.Hosts...)))), err
}

// withoutHosts looks among the members first, so that one which is no host can be removed too.
func withoutHosts(command *cobra.Command, c *client.Client, r *flags.Remote, aggregate messages.Aggregate, names []string) ([]string, error) {
	members, isMember := new(fleet.Directory), map[string]bool{}
	for _, host := range aggregate.Hosts {
		members.Nodes, isMember[host] = append(members.Nodes, messages.HostRow{Host: host, Node: host}), true
	}
	found, others := members.Find(names)
	if len(others) > 0 {
		d, err := lookUp(command.Context(), c, others)
		if err != nil {
			return nil, err
		}
		more, unknown := d.Find(others)
		if len(unknown) > 0 {
			return nil, fleet.Unknown("member of "+aggregate.Name, unknown[0], aggregate.Hosts)
		}
		found = append(found, more...)
	}
	leaving := map[string]bool{}
	for _, name := range found {
		leaving[name.Host] = true
		if !isMember[name.Host] {
			r.Warn(command, fmt.Sprintf("%s was not in %s", name.Host, aggregate.Name))
		}
	}
	return slices.DeleteFunc(aggregate.Hosts, func(host string) bool { return leaving[host] }), nil
}

func setAggregate(command *cobra.Command, c *client.Client, r *flags.Remote, aggregate messages.Aggregate) error {
	if err := c.UpdateAggregates(command.Context(), aggregate); err != nil {
		return err
	}
	return r.Changed(command, "Aggregate %s has %s.", aggregate.Name, view.Count(len(aggregate.Hosts), "host"))
}
