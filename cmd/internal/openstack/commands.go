// Package openstack holds the commands that work with a real cloud: sync, shadow and serve.
//
// Below it, novaconf, oslo, keystone, placement, objects and database each speak
// to one part of OpenStack. Package mirror keeps a deployment equal to the cloud,
// bridge answers Nova's calls, and shadow compares Nova's answers with ours.
package openstack

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/cmd/internal/commands"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/openstack/bridge"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/novaconf"
	"github.com/novasched/novasched/worker/openstack/oslo"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// Commands returns this package's subcommands.
func Commands() []*cobra.Command {
	return []*cobra.Command{terminal.Group("openstack", "Read a real cloud, compare with its nova-scheduler, or stand in for it",
		syncCommand(), shadowCommand(), serveCommand())}
}

// databaseInterval is the default time between two readings of the databases.
const databaseInterval = 2 * time.Second

// cloud is an OpenStack cloud, as its nova.conf says to reach it.
type cloud struct {
	mirror.Cloud
	conf      config.Nova
	databases *database.Nova

	interval time.Duration
	versions []string
}

func (c *cloud) bind(command *cobra.Command, intervalHelp string) {
	command.Flags().DurationVar(&c.interval, "interval", 0, "the least `time` between two readings of the cloud (default "+intervalHelp+")")
	command.Flags().StringArrayVar(&c.versions, "allow-database-version", nil, "accept this `revision` of Nova's schema, though it is not known; repeatable")
}

// open finds the mistakes in the configuration, and connects to nothing yet.
func (c *cloud) open(files []string) (err error) {
	if len(files) == 0 {
		return terminal.Usagef("--config: must name the cloud's nova.conf")
	}
	c.conf, err = config.ReadNova(files)
	if err != nil {
		return terminal.Usagef("the configuration is not valid:\n%w", err)
	}
	c.databases, err = database.Open(c.conf, c.versions)
	if err != nil {
		return terminal.Usagef("%w", err)
	}
	own := novaconf.Section(c.conf, "placement")
	shared := novaconf.Section(c.conf, cmp.Or(own("auth_section"), "placement"))
	session, err := keystone.FromOptions(func(name string) string { return cmp.Or(own(name), shared(name)) })
	if err != nil {
		return terminal.Usagef("[placement] %w", err)
	}
	c.Cloud = mirror.Cloud{Databases: c.databases, Placement: placement.New(session), DownTime: c.defaults().Seconds("service_down_time", time.Minute)}
	return nil
}

func (c *cloud) defaults() novaconf.Options { return novaconf.Section(c.conf, "DEFAULT") }

// beside is what shadow and serve share: a worker, a mirror that feeds it, and a bridge to it.
type beside struct {
	cloud
	flags  commands.WorkerFlags
	broker *oslo.Broker
}

func (b *beside) bind(command *cobra.Command) {
	b.flags.Bind(command)
	b.cloud.bind(command, databaseInterval.String())
	command.Flag("config").Usage = "the cloud's nova.conf; repeatable, and later `file`s win"
}

// run serves until the command is stopped, and calls work once the worker has the fleet.
// freed is told of each allocation that the sweeper removes. If it is nil, the sweeper leaves Placement alone.
func (b *beside) run(command *cobra.Command, freed func(), work func(context.Context, *worker.Worker, *bridge.Bridge) error) error {
	files, _ := command.Flags().GetStringArray("config")
	err := b.open(files)
	if err != nil {
		return err
	}
	defer b.databases.Close()
	b.broker, err = oslo.NewBroker(b.conf, b.defaults()("transport_url"))
	if err != nil {
		return terminal.Usagef("[DEFAULT] transport_url: %w", err)
	}
	hasFleet := make(chan struct{})
	b.flags.Adjust = adjust
	b.flags.Ready = func() error {
		select {
		case <-hasFleet:
			return b.broker.Ready()
		default:
			return errors.New("the fleet has not been read from the cloud yet")
		}
	}
	return b.flags.Run(command, func(ctx context.Context, r *worker.Worker) error {
		if err := r.WaitReady(ctx); err != nil {
			return err
		}
		conn, err := r.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		toWorker, err := b.connect(ctx, r, client.New(conn, client.WithPrefix(r.Prefix())), freed)
		if err != nil {
			return err
		}
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return toWorker.Mirror.Run(ctx, func() { close(hasFleet) }) })
		select {
		case <-hasFleet:
			group.Go(func() error { return work(ctx, r, toWorker) })
		case <-ctx.Done():
		}
		return group.Wait()
	})
}

// adjust drops the default zone, which nova-api has applied already. It also lets claims last
// until the sweeper ends them: one that expired while no bridge ran would hide a leaked allocation.
func adjust(settings plugin.Settings) {
	delete(settings, "DEFAULT.default_schedule_zone")
	if _, set := settings["novasched.claim_ttl"]; !set {
		settings["novasched.claim_ttl"] = []string{"0"}
	}
}

func (b *beside) connect(ctx context.Context, r *worker.Worker, c *client.Client, freed func()) (*bridge.Bridge, error) {
	if status, err := c.JournalStatus(ctx); err != nil {
		return nil, err
	} else if status.Format < 2 {
		return nil, errors.New("the deployment is in stored format 1, and Nova's requests need format 2: run novasched journal upgrade")
	}
	demands, err := bridge.NewDemands(r.Settings())
	if err != nil {
		return nil, err
	}
	sweeper := &bridge.Sweeper{Databases: b.Databases, Client: c, Log: r.Log(), Grace: b.defaults().Seconds("rpc_response_timeout", time.Minute) / 2}
	if freed != nil {
		sweeper.Placement, sweeper.Freed = b.Placement, freed
	}
	m := mirror.New(mirror.Options{Cloud: b.Cloud, Client: c, Log: r.Log(), Interval: cmp.Or(max(0, b.interval), databaseInterval), Sweep: sweeper.Sweep})
	return &bridge.Bridge{Mirror: m, Sweeper: sweeper, Settings: r.Settings(), Demands: demands, RoutedNetworks: b.warnOfScheduler(r.Log())}, nil
}

// warnOfScheduler tells of the options under which nova-scheduler does what we do not, and says whether networks are routed.
func (b *beside) warnOfScheduler(log *slog.Logger) (routed bool) {
	options := novaconf.Section(b.conf, "scheduler")
	if options.Seconds("discover_hosts_in_cells_interval", 0) > 0 {
		log.Warn("novasched does not heed discover_hosts_in_cells_interval; run nova-manage cell_v2 discover_hosts after adding hosts")
	}
	routed = options.Bool("query_placement_for_routed_network_aggregates")
	if routed {
		log.Warn("query_placement_for_routed_network_aggregates is on, so novasched refuses every server that has a network")
	}
	return routed
}
