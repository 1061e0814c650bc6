// Package agent holds the agent command, which reports a compute node to the scheduler.
package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/agent/libvirt"
)

type agentCommand struct {
	nats                flags.Connection
	source              source
	libvirt             libvirtFlags
	interval, heartbeat time.Duration
	print               bool
}

// Commands returns this package's subcommands.
func Commands() []*cobra.Command {
	var c agentCommand
	command := &cobra.Command{
		Use:   "agent",
		Short: "Report this machine and its instances to the scheduler",
		Long: `The agent reports a compute node's CPUs, memory, disk, architecture, CPU traits and
NUMA layout, and what its instances hold of them. With --libvirt it learns all that
from libvirtd. Otherwise it reads this machine, and a JSON file that the VM manager keeps:

  {"instance_sizes": [{"instance_uuid": "vm1", "vcpus": 2, "memory_mb": 4096}]}

The file may hold any field of a node report. While it is missing or invalid, the
last good one holds. The agent reports on each change and at an interval, sends
heartbeats, and waits for NATS and libvirtd for as long as it takes.`,
		Example: `  novasched agent --libvirt qemu:///system --print
  novasched agent --libvirt qemu:///system --dedicated-cpus 4-31 --pci 10de:1eb8 --nats nats://scheduler:4222
  novasched agent --usage /run/vm-manager/usage.json --disk /var/lib/vms --nats nats://scheduler:4222`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	flags := command.Flags()
	flags.StringVar(&c.source.usagePath, "usage", "", "the VM manager's JSON `file` of usage and instances; with --libvirt, of traits, ratios and reserves")
	flags.StringVar(&c.source.host, "host", "", "the host's `name` (default: the machine's)")
	flags.StringVar(&c.source.node, "node", "", "the hypervisor's `name` (default: the host's)")
	flags.StringVar(&c.source.diskPath, "disk", "/", "a `folder` on the file system that holds the instances' disks")
	flags.DurationVar(&c.interval, "interval", time.Minute, "time between reports when nothing changes")
	flags.DurationVar(&c.heartbeat, "heartbeat", 10*time.Second, "time between heartbeats")
	flags.BoolVar(&c.print, "print", false, "print the report as JSON and exit, without connecting")
	c.libvirt.bind(command)
	c.nats.Bind(command)
	return []*cobra.Command{command}
}

func (c *agentCommand) run(command *cobra.Command, _ []string) (err error) {
	if err := c.checkFlags(command); err != nil {
		return err
	}
	a := &agent{source: c.source, log: newLogger(command.ErrOrStderr()), interval: c.interval, heartbeat: c.heartbeat}
	a.machine, err = c.firstReading(command.Context(), a.log)
	if err != nil {
		return err
	}
	if c.print {
		return c.printReport(command, a.machine, a.log)
	}
	options, err := c.nats.Options()
	if err != nil {
		return err
	}
	reconnected := make(chan struct{}, 1)
	conn, err := nats.Connect(c.nats.URL(), append(options, connectionOptions(a.log, reconnected)...)...)
	if err != nil {
		return fmt.Errorf("cannot connect to NATS at %s: %w", c.nats.Servers(), err)
	}
	defer conn.Close()
	a.log.Info("agent started", "host", c.source.host, "nats", c.nats.Servers())
	// The reporter retries by itself, each time with the newest report.
	a.run(command.Context(), client.New(conn, client.WithPrefix(c.nats.Prefix()), client.WithAttempts(1)), reconnected)
	return nil
}

// firstReading returns nil for an agent that is to wait for libvirtd.
func (c *agentCommand) firstReading(ctx context.Context, log *slog.Logger) (*messages.NodeReport, error) {
	switch {
	case c.source.libvirt == nil:
		if c.source.usagePath == "" {
			log.Warn("without --libvirt or --usage, the machine is reported as empty and no claim is ever confirmed")
		}
		return c.source.probe(ctx)
	case !c.print:
		return nil, nil
	}
	reading, err := libvirt.Read(ctx, *c.source.libvirt)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.source.libvirt.URI.Redacted(), err)
	}
	return c.source.reportOf(reading), nil
}

func (c *agentCommand) checkFlags(command *cobra.Command) (err error) {
	c.source.libvirt, err = c.libvirt.options(command)
	if err != nil {
		return err
	}
	if c.source.host == "" {
		c.source.host, err = os.Hostname()
		if err != nil {
			return terminal.Usagef("this machine has no name (%w); give one with --host", err)
		}
	}
	if err := messages.CheckHost(c.source.host); err != nil {
		return terminal.Usagef("--host %w", err)
	}
	if len(c.source.node) > messages.MaxNameBytes {
		return terminal.Usagef("--node must be at most %d bytes long", messages.MaxNameBytes)
	}
	if min(c.interval, c.heartbeat) < pollInterval {
		return terminal.Usagef("--interval and --heartbeat must be at least %v", pollInterval)
	}
	if _, err := os.Stat(c.source.diskPath); err != nil {
		return terminal.Usagef("--disk: %w", err)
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
