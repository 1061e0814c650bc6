package commands

import (
	"encoding/json"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/agent"
	"github.com/novasched/novasched/worker/agent/libvirt"
)

type agentFlags struct {
	nats    flags.Connection
	log     flags.Log
	options agent.Options
	print   bool

	// These say how to read libvirt.
	uri, pool, dedicatedCPUs string
	devices                  []string
	countStopped             bool
}

func agentCommand() *cobra.Command {
	var f agentFlags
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
		RunE: f.run,
	}
	set := command.Flags()
	set.StringVar(&f.options.UsagePath, "usage", "", "the VM manager's JSON `file` of usage and instances; with --libvirt, of traits, ratios and reserves")
	set.StringVar(&f.options.Host, "host", "", "the host's `name` (default: the machine's)")
	set.StringVar(&f.options.Node, "node", "", "the hypervisor's `name` (default: the host's)")
	set.StringVar(&f.options.DiskPath, "disk", "/", "a `folder` on the file system that holds the instances' disks")
	set.DurationVar(&f.options.Interval, "interval", time.Minute, "time between reports when nothing changes")
	set.DurationVar(&f.options.Heartbeat, "heartbeat", 10*time.Second, "time between heartbeats")
	set.BoolVar(&f.print, "print", false, "print the report as JSON and exit, without connecting")
	set.StringVar(&f.uri, "libvirt", "", "read the hypervisor and its domains from libvirtd at this `URI`, such as qemu:///system")
	set.StringVar(&f.pool, "pool", "", "with --libvirt, the storage `pool` of the instances' disks (default: \"default\", or the only active one)")
	set.StringVar(&f.dedicatedCPUs, "dedicated-cpus", "", "with --libvirt, the `CPUs` to keep for pinned guests, such as 4-15,^8")
	set.StringArrayVar(&f.devices, "pci", nil, "with --libvirt, PCI `devices` to give away: 10de:1eb8 or 0000:3b:00.*, then =NETWORK if cabled to one; repeatable")
	set.BoolVar(&f.countStopped, "count-stopped", true, "with --libvirt, let a domain keep its room while it is shut off; =false leaves such domains out")
	f.log.Bind(command)
	f.nats.Bind(command)
	return command
}

func (f *agentFlags) run(command *cobra.Command, _ []string) error {
	var err error
	f.options.Libvirt, err = f.libvirtOptions(command.Flags().Changed)
	if err != nil {
		return err
	}
	if err := f.check(); err != nil {
		return err
	}
	f.options.Log, err = f.log.Logger(command.ErrOrStderr())
	if err != nil {
		return err
	}
	if !f.print {
		f.options.Log.Info("agent started", "host", f.options.Host, "nats", f.nats.Servers())
		return agent.Run(command.Context(), f.options, f.nats.Connect, f.nats.Prefix())
	}
	report, err := agent.Report(command.Context(), f.options)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(command.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

func (f *agentFlags) check() error {
	o := &f.options
	if o.Host == "" {
		name, err := os.Hostname()
		if err != nil {
			return terminal.Usagef("this machine has no name (%w); give one with --host", err)
		}
		o.Host = name
	}
	if err := messages.CheckHost(o.Host); err != nil {
		return terminal.Usagef("--host %w", err)
	}
	if len(o.Node) > messages.MaxNameBytes {
		return terminal.Usagef("--node must be at most %d bytes long", messages.MaxNameBytes)
	}
	if min(o.Interval, o.Heartbeat) < agent.PollInterval {
		return terminal.Usagef("--interval and --heartbeat must be at least %v", agent.PollInterval)
	}
	if _, err := os.Stat(o.DiskPath); err != nil {
		return terminal.Usagef("--disk: %w", err)
	}
	return nil
}

// libvirtOptions returns nil without --libvirt.
func (f *agentFlags) libvirtOptions(given func(flag string) bool) (*libvirt.Options, error) {
	if !given("libvirt") {
		for _, name := range []string{"pool", "dedicated-cpus", "pci", "count-stopped"} {
			if given(name) {
				return nil, terminal.Usagef("--%s needs --libvirt; without it, put such facts in the --usage file", name)
			}
		}
		return nil, nil
	}
	uri, err := libvirt.ParseURI(f.uri)
	switch {
	case err != nil:
		return nil, terminal.Usagef("--libvirt %w", err)
	case uri.Host != "" && !given("host"):
		return nil, terminal.Usagef("--libvirt names another machine, so give its host's name with --host")
	case given("disk"):
		return nil, terminal.Usagef("--disk does not go with --libvirt; name a storage pool with --pool")
	}
	options := &libvirt.Options{URI: uri, Pool: f.pool, OnlyActive: !f.countStopped}
	options.DedicatedCPUs, err = libvirt.ParseCPUs(f.dedicatedCPUs)
	if err != nil {
		return nil, terminal.Usagef("--dedicated-cpus %w", err)
	}
	for _, text := range f.devices {
		rule, err := libvirt.ParseDeviceRule(text)
		if err != nil {
			return nil, terminal.Usagef("--pci %s: %w", text, err)
		}
		options.Devices = append(options.Devices, rule)
	}
	return options, nil
}
