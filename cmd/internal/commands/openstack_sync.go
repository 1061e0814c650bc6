package commands

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/importer"
	"github.com/novasched/novasched/worker/openstack"
	"github.com/novasched/novasched/worker/view"
)

type syncFlags struct {
	cloudFlags
	nats            flags.Connection
	log             flags.Log
	out, flavorsOut string
}

func openstackSyncCommand() *cobra.Command {
	var f syncFlags
	command := &cobra.Command{
		Use:   "sync {--out FILE | --nats URL}",
		Short: "Read a live cloud into a fleet, and change nothing in it",
		Long: `Read a cloud's hosts, services, aggregates, traits, inventories, server groups
and instances. With --out it writes them once, as a fleet for --fleet. With --nats
it keeps a deployment equal to the cloud until it is stopped. It deletes only what
it has published, and refuses a deployment that holds another fleet.

With Nova's configuration it reads the databases and Placement, and gets everything.
With --os-cloud or the OS_* variables of an openrc file it uses the HTTP APIs as an
administrator. They lack NUMA cells and PCI devices; it says which filters run blind.`,
		Example: `  novasched openstack sync --config /etc/nova/nova.conf --out fleet.jsonl --flavors-out flavors.json
  novasched openstack sync --os-cloud prod --out fleet.jsonl
  novasched openstack sync --config /etc/nova/nova.conf --nats nats://127.0.0.1:4222`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.out, "out", "o", "", "write the fleet to this `file`, gzipped if it ends in .gz; - is standard output")
	flags.StringVar(&f.flavorsOut, "flavors-out", "", "write the flavors to this `file`, for --flavors")
	flags.StringVar(&f.source.OSCloud, "os-cloud", "", "the cloud's `name` in clouds.yaml [$OS_CLOUD]")
	flags.StringArray("config", nil, "")
	f.bind(command, fmt.Sprintf("%s for the databases, %s for the APIs", openstack.DatabaseInterval, openstack.APIInterval))
	f.log.Bind(command)
	f.nats.Bind(command)
	command.MarkFlagsMutuallyExclusive("config", "os-cloud")
	// NATS_URL alone does not count: having it set must not change a live fleet.
	command.MarkFlagsOneRequired("out", "flavors-out", "nats")
	return command
}

func (f *syncFlags) run(command *cobra.Command) error {
	log, err := f.log.Logger(command.ErrOrStderr())
	if err != nil {
		return err
	}
	hasAccount := f.source.OSCloud+os.Getenv("OS_CLOUD")+os.Getenv("OS_AUTH_URL") != ""
	if command.Flags().Changed("config") || !hasAccount {
		if err := f.findConfig(command); err != nil {
			return err
		}
	}
	bar := terminal.NewProgress(command)
	f.source.Progress = bar.Set
	cloud, err := openstack.Open(f.source)
	if err != nil {
		return err
	}
	defer cloud.Close()
	if f.out != "" || f.flavorsOut != "" {
		fleet, err := cloud.Fleet(command.Context())
		bar.Clear()
		if err != nil {
			return err
		}
		if err := f.write(command, cloud, fleet); err != nil {
			return err
		}
	}
	if !command.Flags().Changed("nats") {
		return nil
	}
	conn, err := f.nats.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	return cloud.Follow(command.Context(), client.New(conn, client.WithPrefix(f.nats.Prefix())), log, f.how)
}

func (f *syncFlags) write(command *cobra.Command, cloud *openstack.Cloud, fleet *importer.Fleet) error {
	// From this release on, Nova demands traits that the scheduler demands only if its settings name the release.
	if fleet.NovaRelease >= 30 && f.out != "" {
		fleet.Notes = append(fleet.Notes, fmt.Sprintf("the cloud runs Nova %[1]d, and a fleet's file cannot say so; use it with --set nova_release=%[1]d", fleet.NovaRelease))
	}
	if err := terminal.WriteImportSummary(command.ErrOrStderr(), fleet); err != nil {
		return err
	}
	if f.flavorsOut != "" {
		flavors, err := cloud.Flavors(command.Context())
		if err != nil {
			return err
		}
		text, _ := json.MarshalIndent(map[string]any{"flavors": flavors}, "", "  ") // they were read from JSON or from plain columns
		if err := os.WriteFile(f.flavorsOut, append(text, '\n'), 0o666); err != nil {
			return err
		}
		fmt.Fprintf(command.ErrOrStderr(), "Wrote %s.\n", view.Safe(f.flavorsOut))
	}
	switch f.out {
	case "":
		return nil
	case "-":
		return importer.WriteScenario(command.OutOrStdout(), fleet, f.nats.Prefix())
	}
	if err := importer.SaveScenario(f.out, fleet, f.nats.Prefix()); err != nil {
		return err
	}
	fmt.Fprintf(command.ErrOrStderr(), "Wrote %s.\n", view.Safe(f.out))
	return nil
}
