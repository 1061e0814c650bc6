package agent

import (
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/agent/libvirt"
)

// libvirtFlags are --libvirt and the flags that need it.
type libvirtFlags struct {
	uri, pool, dedicatedCPUs string
	devices                  []string
	countStopped             bool
}

func (f *libvirtFlags) bind(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.uri, "libvirt", "", "read the hypervisor and its domains from libvirtd at this `URI`, such as qemu:///system")
	flags.StringVar(&f.pool, "pool", "", "with --libvirt, the storage `pool` of the instances' disks (default: \"default\", or the only active one)")
	flags.StringVar(&f.dedicatedCPUs, "dedicated-cpus", "", "with --libvirt, the `CPUs` to keep for pinned guests, such as 4-15,^8")
	flags.StringArrayVar(&f.devices, "pci", nil, "with --libvirt, PCI `devices` to give away: 10de:1eb8 or 0000:3b:00.*, then =NETWORK if cabled to one; repeatable")
	flags.BoolVar(&f.countStopped, "count-stopped", false, "with --libvirt, let a domain keep its room while it is shut off")
}

// options returns nil without --libvirt.
func (f *libvirtFlags) options(command *cobra.Command) (*libvirt.Options, error) {
	given := command.Flags().Changed
	if !given("libvirt") {
		if names := []string{"pool", "dedicated-cpus", "pci", "count-stopped"}; slices.ContainsFunc(names, given) {
			return nil, terminal.Usagef("--%s needs --libvirt; without it, put such facts in the --usage file", names[slices.IndexFunc(names, given)])
		}
		return nil, nil
	}
	uri, err := url.Parse(f.uri)
	switch {
	case err != nil || uri.Scheme == "" || uri.Opaque != "":
		return nil, terminal.Usagef("--libvirt must be a URI such as qemu:///system")
	case uri.Host != "" && !given("host"):
		return nil, terminal.Usagef("--libvirt names another machine, so give its host's name with --host")
	case given("disk"):
		return nil, terminal.Usagef("--disk does not go with --libvirt; name a storage pool with --pool")
	}
	options := &libvirt.Options{URI: uri, Pool: f.pool, CountStopped: f.countStopped}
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

// reportOf gives a reading the node's names and its traits.
func (s *source) reportOf(reading *libvirt.Reading) *messages.NodeReport {
	report, flags := reading.Report, slices.Clone(reading.Features)
	for flag, feature := range libvirtNames {
		if slices.Contains(reading.Features, feature) {
			flags = append(flags, flag)
		}
	}
	report.Host = s.host
	report.Node = s.node
	report.Traits = traitsOfMachine(reading.Arch, flags, report.NUMATopology)
	return &report
}
