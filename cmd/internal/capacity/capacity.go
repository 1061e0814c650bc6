// Package capacity holds the command that counts how many more instances a fleet takes.
package capacity

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/fleet"
	"github.com/novasched/novasched/cmd/internal/render"
	"github.com/novasched/novasched/cmd/internal/request"
	"github.com/novasched/novasched/cmd/internal/table"
	"github.com/novasched/novasched/worker/replay"
)

type capacityFlags struct {
	source  fleet.Source
	format  cli.Format
	request request.Flags
}

// These flags of a request mean nothing for a count of new instances.
var notForCapacity = []string{"count", "id", "request-id"}

// Commands returns this package's subcommands.
func Commands() []*cobra.Command { return []*cobra.Command{capacityCommand()} }

func capacityCommand() *cobra.Command {
	var f capacityFlags
	command := &cobra.Command{
		Use:   "capacity",
		Short: "Count how many more instances of one kind fit, and what runs out first",
		Long: `Count how often a request would be placed if it were made again and again, on the live fleet or on
the fleet at the end of a file. Nothing is claimed. The settings are the workers' unless you give others.`,
		Example: `  novasched capacity --vcpus 4 --ram 16G --disk 40
  novasched capacity --flavor m1.large --flavors flavors.json --zone az1 --fleet fleet.jsonl --config nova.conf`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	f.request.Bind(command)
	for _, name := range notForCapacity {
		command.Flag(name).Hidden = true
	}
	f.format.Bind(command)
	f.source.Bind(command)
	f.source.BindRecording(command)
	return command
}

func (f *capacityFlags) run(command *cobra.Command) error {
	for _, name := range notForCapacity {
		if command.Flag(name).Changed {
			return cli.Usagef("capacity counts new instances one by one, so it takes no --%s", name)
		}
	}
	asked, err := f.request.Request(command)
	if err != nil {
		return err
	}
	player, err := f.source.Load(command)
	if err != nil {
		return err
	}
	capacity, err := player.Capacity(*asked)
	if err != nil {
		return err
	}
	if f.format.JSON {
		return cli.WriteJSON(command.OutOrStdout(), capacity)
	}
	asked.NumInstances, asked.InstanceUUIDs = 0, nil
	return writeCapacity(command.OutOrStdout(), render.Size(asked), capacity, player.Fleet().Len())
}

func writeCapacity(out io.Writer, what string, c replay.Capacity, nodes int) error {
	count := render.Count(c.Fit, "more instance")
	if c.AtLeast {
		count = "at least " + count
	}
	text := cli.Safe(fmt.Sprintf("There is room for %s (%s), on %d of %s.", count, what, c.Nodes, render.Count(nodes, "node"))) + "\n"
	if len(c.Limits) > 0 {
		first := c.Limits[0]
		text += cli.Safe(fmt.Sprintf("What runs out first, on %s: %s.", render.Count(first.Nodes, "node"), cmp.Or(first.Resource, first.Filter))) + "\n"
		t := table.New("STOPPED BY", "RESOURCE", "NODES", "FIT UNTIL THEN")
		for _, l := range c.Limits {
			t.Add(l.Filter, l.Resource, l.Nodes, l.Fit)
		}
		text += "\n" + t.String()
	}
	if len(c.Excluded) > 0 {
		t := table.New("RULED OUT BY", "NODES")
		for _, l := range c.Excluded {
			t.Add(l.Filter, l.Nodes)
		}
		text += "\n" + t.String()
	}
	_, err := io.WriteString(out, text)
	return err
}
