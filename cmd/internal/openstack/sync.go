package openstack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/importer"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/publisher"
	"github.com/novasched/novasched/worker/view"
)

// apiInterval is the default time between two readings of the HTTP APIs, which cost the cloud far more than the databases.
const apiInterval = time.Minute

type syncFlags struct {
	cloud
	nats                     flags.Connection
	log                      flags.Log
	files                    []string
	osCloud, out, flavorsOut string
	// session is set if the cloud is read through its APIs.
	session *keystone.Session
}

func syncCommand() *cobra.Command {
	var f syncFlags
	command := &cobra.Command{
		Use:   "sync {--out FILE | --nats URL}",
		Short: "Read a live cloud into a fleet, and change nothing in it",
		Long: `Read a cloud's hosts, services, aggregates, traits, inventories, server groups
and instances. With --out it writes them once, as a fleet for --fleet. With --nats
it keeps a deployment equal to the cloud until it is stopped, and so deletes the
deployment's nodes and aggregates that the cloud does not have.

With --config it reads Nova's databases and Placement, and gets everything.
Otherwise it uses the HTTP APIs as an administrator, with the OS_* variables or
--os-cloud. They lack NUMA cells and PCI devices; it says which filters run blind.`,
		Example: `  novasched openstack sync --config /etc/nova/nova.conf --out fleet.jsonl --flavors-out flavors.json
  novasched openstack sync --os-cloud prod --out fleet.jsonl
  novasched openstack sync --config /etc/nova/nova.conf --nats nats://127.0.0.1:4222`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.files, "config", nil, "the cloud's nova.conf; repeatable, and later `file`s win")
	flags.StringVar(&f.osCloud, "os-cloud", "", "the cloud's `name` in clouds.yaml [$OS_CLOUD]")
	flags.StringVarP(&f.out, "out", "o", "", "write the fleet to this `file`, gzipped if it ends in .gz; - is standard output")
	flags.StringVar(&f.flavorsOut, "flavors-out", "", "write the flavors to this `file`, for --flavors")
	f.bind(command, fmt.Sprintf("%s for the databases, %s for the APIs", databaseInterval, apiInterval))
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
	if len(f.files) == 0 {
		f.session, err = keystone.FromEnvironment(f.osCloud)
		if err != nil {
			return terminal.Usagef("give --config nova.conf, --os-cloud NAME, or the OS_* variables of an openrc file: %w", err)
		}
	} else if err = f.open(f.files); err != nil {
		return err
	} else {
		defer f.databases.Close()
	}
	if f.out != "" || f.flavorsOut != "" {
		if err := f.write(command); err != nil {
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
	scheduler := client.New(conn, client.WithPrefix(f.nats.Prefix()))
	if f.session != nil {
		return f.followAPIs(command, scheduler, log)
	}
	m := mirror.New(mirror.Options{Cloud: f.Cloud, Client: scheduler, Log: log, Interval: cmp.Or(max(0, f.interval), databaseInterval)})
	return m.Run(command.Context(), func() {})
}

// read reads the cloud once. The flavors are a list that is ready to be written as JSON.
func (f *syncFlags) read(command *cobra.Command) (fleet *importer.Fleet, flavors any, err error) {
	ctx := command.Context()
	if f.session != nil {
		bar := terminal.NewProgress(command)
		defer bar.Clear()
		return readAPIs(ctx, f.session, bar.Set)
	}
	fleet, err = f.Fleet(ctx)
	if err == nil && f.flavorsOut != "" {
		flavors, err = f.databases.Flavors(ctx)
	}
	return fleet, flavors, err
}

func (f *syncFlags) write(command *cobra.Command) error {
	fleet, flavors, err := f.read(command)
	if err != nil {
		return err
	}
	if err := terminal.WriteImportSummary(command.ErrOrStderr(), fleet); err != nil {
		return err
	}
	if f.flavorsOut != "" {
		text, _ := json.MarshalIndent(map[string]any{"flavors": flavors}, "", "  ") // they were read from JSON or from plain columns
		if err := os.WriteFile(f.flavorsOut, append(text, '\n'), 0o666); err != nil {
			return err
		}
		fmt.Fprintf(command.ErrOrStderr(), "Wrote %s.\n", view.Safe(f.flavorsOut))
	}
	if f.out == "-" {
		return importer.WriteScenario(command.OutOrStdout(), fleet, f.nats.Prefix())
	}
	if f.out != "" {
		err = importer.SaveScenario(f.out, fleet, f.nats.Prefix())
		if err == nil {
			fmt.Fprintf(command.ErrOrStderr(), "Wrote %s.\n", view.Safe(f.out))
		}
	}
	return err
}

// followAPIs gives up only if its first round fails. Later, the hosts go down while the cloud cannot be read.
func (f *syncFlags) followAPIs(command *cobra.Command, scheduler *client.Client, log *slog.Logger) error {
	ctx, follower := command.Context(), apiFollower{Publisher: mirror.NewPublisher(scheduler, time.Minute), scheduler: scheduler}
	go follower.Reporter.Run(ctx)
	for first := true; ; first = false {
		began := time.Now()
		fleet, err := follower.round(ctx, func() (*importer.Fleet, error) {
			fleet, _, err := f.read(command)
			return fleet, err
		})
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // being stopped is no failure
		case err != nil && first:
			return err
		case err != nil:
			log.Warn("cannot bring the fleet up to date", "cause", err)
			follower.Silence()
		case first:
			_ = terminal.WriteImportSummary(command.ErrOrStderr(), fleet)
			log.Info("the fleet is up to date", "nodes", len(fleet.Reports))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(cmp.Or(max(0, f.interval), max(apiInterval, 4*time.Since(began)))):
		}
	}
}

// apiFollower publishes one reading of the APIs after another.
type apiFollower struct {
	*mirror.Publisher
	scheduler *client.Client
	// described holds the descriptions that the deployment has.
	described map[string]messages.InstanceDescription
}

func (a *apiFollower) round(ctx context.Context, read func() (*importer.Fleet, error)) (*importer.Fleet, error) {
	held, err := a.List(ctx)
	if err != nil {
		return nil, err
	}
	fleet, err := read()
	if err != nil {
		return nil, err
	}
	// The API leaves out the hypervisors of a cell that does not answer, but still lists their services.
	losses := a.Losses
	if _, err := a.Publish(ctx, held, fleet, !hasSilentCell(fleet), time.Time{}); err != nil {
		return nil, err
	}
	news, described := importer.Fleet{}, map[string]messages.InstanceDescription{}
	for _, d := range fleet.Instances {
		d.LeaveGroup = d.InstanceGroup == nil
		described[d.InstanceUUID] = d
		if a.Losses != losses || !reflect.DeepEqual(d, a.described[d.InstanceUUID]) {
			news.Instances = append(news.Instances, d)
		}
	}
	warnings, err := publisher.New(a.scheduler, publisher.Options{}).Publish(ctx, &news.Fleet)
	fleet.Notes = append(fleet.Notes, warnings...)
	if err == nil {
		a.described = described
	}
	return fleet, err
}
