package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

type instances struct {
	flags.Remote
	source     flags.Source
	query      messages.InstancesQuery
	duplicates bool
	limit      int
}

// lister reads a deployment or a file.
type lister struct {
	instances func(messages.InstancesQuery) ([]messages.InstanceRow, error)
	directory func() (*fleet.Directory, error)
}

// instancesCommands returns this package's subcommands.
func instancesCommands() []*cobra.Command {
	i := new(instances)
	command := &cobra.Command{
		Use:   "instances [ID or NAME]",
		Short: "Show where instances are, and what placed them",
		Long: `List the pending and the running instances. One that is moving has a row for each end.
One that two hosts list, with no move under way, is flagged as a DUPLICATE: it may be running twice.`,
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
	flags.BoolVar(&i.duplicates, "duplicates", false, "only those that two hosts list with no move under way")
	flags.IntVar(&i.limit, "limit", 0, "show only the first `N` rows")
	i.source.NATS = &i.Server
	i.source.Bind(command)
	i.Bind(command)
	return []*cobra.Command{command}
}

func (i *instances) run(command *cobra.Command, args []string) error {
	if i.limit < 0 {
		return terminal.Usagef("--limit must be 0 or more, not %d", i.limit)
	}
	onFile, err := i.source.OnFile(command)
	if err != nil {
		return err
	} else if onFile {
		return i.showFile(command, terminal.Optional(args, 0))
	}
	return i.Call(command, func(ctx context.Context, c *client.Client) error {
		return i.show(command, terminal.Optional(args, 0), lister{
			instances: func(q messages.InstancesQuery) ([]messages.InstanceRow, error) {
				return ask(ctx, c, q)
			},
			directory: func() (*fleet.Directory, error) {
				nodes, err := flags.Collect(c.Hosts(ctx, messages.Query{}))
				return &fleet.Directory{Nodes: nodes}, err
			},
		})
	})
}

// ask tells a deployment with no worker from one whose workers do not serve this listing.
func ask(ctx context.Context, c *client.Client, q messages.InstancesQuery) ([]messages.InstanceRow, error) {
	rows, err := flags.Collect(c.Instances(ctx, q))
	if errors.Is(err, nats.ErrNoResponders) {
		if _, probe := c.UnreportedHosts(ctx, ""); probe == nil {
			return nil, flags.ErrOlderWorker
		}
	}
	return rows, err
}

func (i *instances) showFile(command *cobra.Command, id string) error {
	loaded, err := i.source.Load(command)
	if err != nil {
		return err
	}
	return i.show(command, id, lister{
		instances: func(q messages.InstancesQuery) ([]messages.InstanceRow, error) {
			return loaded.State().Instances(q, math.MaxInt32), nil
		},
		directory: func() (*fleet.Directory, error) { return fleet.DirectoryOf(loaded), nil },
	})
}

func (i *instances) show(command *cobra.Command, id string, l lister) error {
	rows, err := l.find(i.query, id)
	if err == nil && len(rows) == 0 && i.query.Host != "" {
		rows, err = l.findOnNode(i.query, id)
	}
	if err != nil {
		return err
	} else if len(rows) == 0 && id != "" {
		return fmt.Errorf("no pending or running instance%s has the id or the name %q", filtered(i.query), id)
	}
	if i.duplicates {
		rows = slices.DeleteFunc(rows, func(row messages.InstanceRow) bool { return !row.Duplicate })
	}
	shown := rows[:min(cmp.Or(i.limit, len(rows)), len(rows))]
	if i.JSON {
		return terminal.WriteJSON(command.OutOrStdout(), messages.InstancesReply{Instances: append([]messages.InstanceRow{}, shown...), Warnings: i.Warnings()})
	}
	return write(command.OutOrStdout(), shown, rows)
}

func filtered(q messages.InstancesQuery) string {
	if q == (messages.InstancesQuery{}) {
		return ""
	}
	return " that matches the flags"
}

// find takes the id for a name only if no instance has that id.
func (l lister) find(q messages.InstancesQuery, id string) ([]messages.InstanceRow, error) {
	q.InstanceUUID = id
	rows, err := l.instances(q)
	if err != nil || len(rows) > 0 || id == "" {
		return rows, err
	}
	q.InstanceUUID, q.Name = "", id
	return l.instances(q)
}

// findOnNode tells an empty host from a mistyped one, and takes a name such as host/node.
func (l lister) findOnNode(q messages.InstancesQuery, id string) ([]messages.InstanceRow, error) {
	d, err := l.directory()
	if err != nil {
		return nil, err
	}
	found, unknown := d.Find([]string{q.Host})
	if len(unknown) > 0 {
		return nil, d.Unknown(unknown[0])
	} else if len(found) != 1 {
		return nil, terminal.Usagef("--host takes one host, not %q", q.Host)
	}
	q.Host = found[0].Host
	rows, err := l.find(q, id)
	return slices.DeleteFunc(rows, func(row messages.InstanceRow) bool { return found[0].Node != "" && row.Node != found[0].Node }), err
}

func write(out io.Writer, shown, all []messages.InstanceRow) error {
	if len(all) == 0 {
		_, err := fmt.Fprintln(out, "No instance matches.")
		return err
	}
	t := terminal.NewTable("INSTANCE", "NAME", "HOST", "STATE", "FLAVOR", "VCPUS", "RAM MB", "PROJECT", "GROUP", "HARDWARE")
	for _, row := range shown {
		var flavor, vcpus, memory any = "unknown", "", ""
		if f := row.Flavor; f != nil {
			flavor = f.Name
			vcpus = f.VCPUs
			memory = f.MemoryMB
		}
		t.Add(row.InstanceUUID, row.Name, view.NodeName(row.Host, row.Node), status(row), flavor, vcpus, memory,
			row.ProjectID, group(row.InstanceGroup), view.Hardware(row.NUMA, row.PCI))
	}
	text := t.String()
	if len(shown) < len(all) {
		text += fmt.Sprintf("... and %d more\n", len(all)-len(shown))
	}
	_, err := fmt.Fprintf(out, "%s\n%s\n", text, totals(all))
	return err
}

func status(row messages.InstanceRow) string {
	text := "running"
	switch {
	case row.Duplicate:
		text = "DUPLICATE"
	case row.Resize:
		text = "resizing"
	case row.Moving && row.Pending:
		text = "moving here"
	case row.Moving:
		text = "moving"
	case row.Pending:
		text = "pending"
	}
	if !row.Movable {
		text += ", not movable"
	}
	return text
}

func group(g *messages.InstanceGroup) string {
	if g == nil {
		return ""
	}
	text := strings.TrimSpace(g.UUID + " " + string(g.Policy))
	if g.Rules != nil && g.Rules.SpreadBy != "" {
		text += " by " + g.Rules.SpreadBy
	}
	return text
}

func totals(rows []messages.InstanceRow) string {
	all := map[string]bool{}
	pending := map[string]bool{}
	unknown := map[string]bool{}
	duplicates := map[string]bool{}
	for _, row := range rows {
		all[row.InstanceUUID] = true
		if row.Pending {
			pending[row.InstanceUUID] = true
		}
		if row.Flavor == nil {
			unknown[row.InstanceUUID] = true
		}
		if row.Duplicate {
			duplicates[row.InstanceUUID] = true
		}
	}
	text := fmt.Sprintf("%s (%d pending%s)", view.Count(len(all), "instance"), len(pending), view.Also(len(unknown), "without a description"))
	if len(duplicates) > 0 {
		text += fmt.Sprintf("\nListed by two hosts, with no move under way: %s. Each may be running twice.", view.Count(len(duplicates), "instance"))
	}
	return text
}
