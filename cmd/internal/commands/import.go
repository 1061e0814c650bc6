package commands

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/importer"
	"github.com/novasched/novasched/worker/publisher"
	"github.com/novasched/novasched/worker/view"
)

type importFlags struct {
	nats             flags.Connection
	options          importer.Options
	columns, assumed []string
	out              string
	publish, stay    bool
}

func importCommand() *cobra.Command {
	var c importFlags
	command := &cobra.Command{
		Use:   "import FILE|FOLDER...",
		Short: "Turn OpenStack exports, or sheets of hosts and VMs, into a fleet",
		Long: `Import joins exports of hypervisors, compute services, aggregates, servers, flavors,
server groups and Placement's resource providers, and any sheet of hosts (host,
vcpus, memory_mb) or of VMs (name, host, vcpus, memory_mb, power state). It reads the
APIs' JSON, and the tables, JSON, YAML and CSV that the openstack client prints, with
or without the prompt. "-" is standard input.

It writes a scenario for 'schedule --fleet' and 'replay', or publishes the fleet
with --nats. On standard error it says what the files lack.

Placement's answers do not name their provider. Put its name or UUID in the
file's name, or give the file as NAME=FILE.`,
		Example: `  novasched import hypervisors.json services.json aggregates.json --out fleet.jsonl
  novasched import exports/ --out fleet.jsonl
  novasched import hypervisors.json cmp1=inventories.json cmp1=usages.json
  novasched import nodes.csv --column host=Serial --column 'memory_mb=RAM*1024' --column resources:VGPU=GPUs
  novasched import vHost.csv vInfo.csv --column aggregate:site=Datacenter --out fleet.jsonl
  novasched import hosts.csv --nats nats://127.0.0.1:4222 --stay`,
		Args: cobra.MinimumNArgs(1),
		RunE: c.run,
	}
	flags := command.Flags()
	flags.StringVarP(&c.out, "out", "o", "", "write the scenario to this `file`, gzipped if it ends in .gz (default: standard output)")
	flags.StringArrayVar(&c.columns, "column", nil, "read a field from another column: `FIELD=HEADER`, which may end in *N or /N; repeatable")
	flags.StringArrayVar(&c.assumed, "assume", nil, "`FIELD=VALUE` for the hosts of which no file gives that field; repeatable")
	flags.BoolVar(&c.options.SkipIncomplete, "skip-incomplete", false, "leave out hosts whose CPUs or memory no file gives, instead of failing")
	flags.BoolVar(&c.publish, "publish", false, "publish to $NATS_URL or the default server; --nats implies it")
	flags.BoolVar(&c.stay, "stay", false, "publish, then keep the hosts up with heartbeats until interrupted")
	c.nats.Bind(command)
	return command
}

func (c *importFlags) run(command *cobra.Command, args []string) error {
	if err := c.checkFlags(args); err != nil {
		return err
	}
	fleet, err := importer.Read(args, c.options)
	if err != nil {
		return err
	}
	if err := terminal.WriteImportSummary(command.ErrOrStderr(), fleet); err != nil {
		return err
	}
	// NATS_URL alone does not publish: having it set must not change a live fleet.
	publish := c.publish || c.stay || command.Flags().Changed("nats")
	switch {
	case c.out != "" && c.out != "-":
		err = importer.SaveScenario(c.out, fleet, c.nats.Prefix())
		if err == nil {
			fmt.Fprintf(command.ErrOrStderr(), "\nWrote %s.\n", view.Safe(c.out))
		}
	case c.out == "-" || !publish:
		err = importer.WriteScenario(command.OutOrStdout(), fleet, c.nats.Prefix())
	}
	if err != nil || !publish {
		return err
	}
	return c.send(command, fleet)
}

func (c *importFlags) checkFlags(args []string) error {
	for _, spec := range c.columns {
		if err := c.options.MapColumn(spec); err != nil {
			return terminal.Usagef("--column %s: %w", spec, err)
		}
	}
	for _, spec := range c.assumed {
		if err := c.options.Assume(spec); err != nil {
			return terminal.Usagef("--assume %s: %w", spec, err)
		}
	}
	if err := messages.CheckHost(string(c.nats.Prefix())); err != nil {
		return terminal.Usagef("--subject-prefix: %w", err)
	}
	if importer.WouldOverwrite(c.out, args) {
		return terminal.Usagef("--out %s would overwrite an export that is being read", c.out)
	}
	return nil
}

func (c *importFlags) send(command *cobra.Command, fleet *importer.Fleet) error {
	conn, err := c.nats.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx := command.Context()
	cells := map[string]messages.Prefix{}
	for _, cell := range client.New(conn, client.WithPrefix(c.nats.Prefix())).Cells(ctx).Cells {
		for _, zone := range cell.Zones {
			cells[zone] = messages.Prefix(cell.Name)
		}
	}
	events, err := fleet.EventsTo(conn, cells)
	if err != nil {
		return fmt.Errorf("nothing was published: %s is a router, and %w", c.nats.Prefix(), err)
	}
	warn := func(text string) { terminal.Warn(command, text) }
	// An hour between reports keeps the nodes well within the default node_expiry.
	nodes := publisher.New(client.New(conn, client.WithPrefix(c.nats.Prefix()), client.WithWarnings(warn)), publisher.Options{
		Events:      events,
		ReportEvery: time.Hour,
		Trouble: func(err error) {
			if err != nil {
				warn(err.Error())
			}
		},
	})
	warnings, err := nodes.Publish(ctx, &fleet.Fleet)
	if err != nil {
		return fmt.Errorf("the fleet is not all published, and it is safe to import it again: %w", err)
	}
	for _, warning := range warnings {
		warn(warning)
	}
	fmt.Fprintf(command.ErrOrStderr(), "\nPublished to %s.", c.nats.Servers())
	switch {
	case len(fleet.Reports) == 0:
		fmt.Fprintln(command.ErrOrStderr())
	case c.stay:
		fmt.Fprintln(command.ErrOrStderr(), " Sending heartbeats until interrupted.")
		nodes.Run(ctx)
	default:
		fmt.Fprintln(command.ErrOrStderr(), " Without heartbeats the hosts go down after service_down_time; --stay keeps sending them.")
	}
	return nil
}
