// Package agent holds the agent command, which reports a compute node to the scheduler.
package agent

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/connect"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

type agentCommand struct {
	nats                connect.Flags
	source              source
	interval, heartbeat time.Duration
	print               bool
}

// Commands returns this package's subcommands.
func Commands() []*cobra.Command {
	var c agentCommand
	command := &cobra.Command{
		Use:   "agent",
		Short: "Report this machine and its instances to the scheduler",
		Long: `The agent reports this machine's CPUs, memory, disk, architecture, CPU traits and
NUMA layout, merged with a JSON file that the VM manager keeps:

  {"instances": ["vm1"], "vcpus_used": 2, "memory_mb_used": 4608, "local_gb_used": 20}

The file may hold any field of a node report. While it is missing or invalid, the
last good one holds. The agent reports on each change and at an interval, sends
heartbeats, and waits for NATS for as long as it takes.`,
		Example: `  novasched agent --print
  novasched agent --usage /run/vm-manager/usage.json --disk /var/lib/vms --nats nats://scheduler:4222`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	flags := command.Flags()
	flags.StringVar(&c.source.usagePath, "usage", "", "the VM manager's JSON `file` of usage and instances")
	flags.StringVar(&c.source.host, "host", "", "the host's `name` (default: the machine's)")
	flags.StringVar(&c.source.node, "node", "", "the hypervisor's `name` (default: the host's)")
	flags.StringVar(&c.source.diskPath, "disk", "/", "a `folder` on the file system that holds the instances' disks")
	flags.DurationVar(&c.interval, "interval", time.Minute, "time between reports when nothing changes")
	flags.DurationVar(&c.heartbeat, "heartbeat", 10*time.Second, "time between heartbeats")
	flags.BoolVar(&c.print, "print", false, "print the report as JSON and exit, without connecting")
	c.nats.Bind(command)
	return []*cobra.Command{command}
}

func (c *agentCommand) run(command *cobra.Command, _ []string) error {
	if err := c.checkFlags(); err != nil {
		return err
	}
	ctx := command.Context()
	machine, err := c.source.probe(ctx)
	if err != nil {
		return err
	}
	log := newLogger(command.ErrOrStderr())
	if c.source.usagePath == "" {
		log.Warn("without --usage, the machine is reported as empty and no claim is ever confirmed")
	}
	if c.print {
		return c.printReport(command, machine, log)
	}
	options, err := c.nats.Options()
	if err != nil {
		return err
	}
	a := &agent{source: c.source, machine: machine, log: log, interval: c.interval, heartbeat: c.heartbeat}
	conn, err := nats.Connect(c.nats.URL(), append(options, a.connectionOptions()...)...)
	if err != nil {
		return fmt.Errorf("cannot connect to NATS at %s: %w", c.nats.Servers(), err)
	}
	defer conn.Close()
	// The agent retries by itself, each time with the newest report.
	a.scheduler = client.New(conn, client.WithPrefix(c.nats.Prefix()), client.WithAttempts(1))
	log.Info("agent started", "host", c.source.host, "nats", c.nats.Servers())
	a.run(ctx)
	return nil
}

func (c *agentCommand) checkFlags() (err error) {
	if c.source.host == "" {
		if c.source.host, err = os.Hostname(); err != nil {
			return cli.Usagef("this machine has no name (%w); give one with --host", err)
		}
	}
	if err := messages.CheckHost(c.source.host); err != nil {
		return cli.Usagef("--host %w", err)
	}
	if len(c.source.node) > messages.MaxNameBytes {
		return cli.Usagef("--node must be at most %d bytes long", messages.MaxNameBytes)
	}
	if min(c.interval, c.heartbeat) < pollInterval {
		return cli.Usagef("--interval and --heartbeat must be at least %v", pollInterval)
	}
	if _, err := os.Stat(c.source.diskPath); err != nil {
		return cli.Usagef("--disk: %w", err)
	}
	return nil
}

func (c *agentCommand) printReport(command *cobra.Command, machine *messages.NodeReport, log *slog.Logger) error {
	text, err := c.source.readUsage()
	if err != nil {
		return err
	}
	report, err := c.source.merge(machine, text)
	if err != nil {
		return err
	}
	warnOfUnknownFields(log, text)
	encoder := json.NewEncoder(command.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}
