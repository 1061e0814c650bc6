package openstack

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/openstack/bridge"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/neutron"
	"github.com/novasched/novasched/worker/openstack/oslo"
)

// StandIn does nova-scheduler's work with a worker: for real in Serve, or only for comparison in Shadow.
// The worker's process must use its Adjust and its Ready, and run one of those two as a companion.
type StandIn struct {
	cloud  *Cloud
	how    Following
	broker *oslo.Broker
	// neutron is nil unless Nova asks it for the segments of routed networks.
	neutron *neutron.Client

	// release is Nova's, as the cloud last showed it, or 0.
	release atomic.Int64
	// followed is the release of the mirror's last reading. Only its refreshes touch it.
	followed int
	// worker is nil until the companion has begun, and hasFleet is closed once the worker holds the cloud's fleet.
	worker   atomic.Pointer[worker.Worker]
	hasFleet chan struct{}
}

// attached is what Serve and Shadow work with, once the worker holds the fleet.
type attached struct {
	worker *worker.Worker
	conn   *nats.Conn
	bridge *bridge.Bridge
}

// NewStandIn needs a cloud that was opened with Nova's configuration. It connects to nothing yet.
func NewStandIn(cloud *Cloud, how Following) (*StandIn, error) {
	broker, err := cloud.newBroker()
	if err != nil {
		return nil, err
	}
	s := &StandIn{cloud: cloud, how: how, broker: broker, hasFleet: make(chan struct{})}
	if cloud.section("scheduler").Bool("query_placement_for_routed_network_aggregates") {
		session, err := keystone.FromSection(cloud.conf, "neutron")
		if err != nil {
			return nil, err
		}
		s.neutron = neutron.New(session)
	}
	return s, nil
}

func (c *Cloud) newBroker() (*oslo.Broker, error) {
	broker, err := oslo.NewBroker(c.conf, c.section("DEFAULT")("transport_url"))
	if err != nil {
		return nil, config.Mistakef("[DEFAULT] transport_url: %w", err)
	}
	return broker, nil
}

// LearnRelease asks the databases for Nova's release before the worker starts, so that the worker decides
// as those of the other bridges do from its first request on. If they do not answer soon, the mirror learns it later.
func (s *StandIn) LearnRelease(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if release, err := s.cloud.databases.Release(ctx); err == nil {
		s.release.Store(int64(release))
	}
}

// Adjust makes a worker's settings fit for Nova's calls.
func (s *StandIn) Adjust(settings plugin.Settings) {
	// nova-api has applied the default zone already.
	delete(settings, "DEFAULT.default_schedule_zone")
	// Claims last until the sweeper ends them. One that expired while no bridge ran would hide a leaked allocation.
	if _, set := settings[options.ClaimTTL.Key()]; !set {
		settings[options.ClaimTTL.Key()] = []string{"0"}
	}
	settings.AssumeRelease(plugin.Release(s.release.Load()))
	s.cloud.learnHints(settings)
}

// Ready returns nil while calls are taken, and while the worker stands by for an older one, whose bridge takes them.
func (s *StandIn) Ready() error {
	if w := s.worker.Load(); w != nil && w.StandingBy() {
		return nil
	}
	select {
	case <-s.hasFleet:
		return s.broker.Ready()
	default:
		return errors.New("the fleet has not been read from the cloud yet")
	}
}

// run feeds the worker until the context ends, and calls work once the worker has the fleet.
// freed is told of each allocation that the sweeper removes. If it is nil, the sweeper leaves Placement alone.
func (s *StandIn) run(ctx context.Context, w *worker.Worker, freed func(), work func(context.Context, attached) error) error {
	s.worker.Store(w)
	if err := w.WaitReady(ctx); err != nil {
		return err
	}
	conn, err := w.Connect(nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond))
	if err != nil {
		return err
	}
	defer conn.Close()
	toWorker, err := s.newBridge(w, client.New(conn, client.WithPrefix(w.Prefix())), freed)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return toWorker.Mirror.Run(ctx, func() { close(s.hasFleet) }) })
	select {
	case <-s.hasFleet:
		group.Go(func() error { return work(ctx, attached{worker: w, conn: conn, bridge: toWorker}) })
	case <-ctx.Done():
	}
	return group.Wait()
}

func (s *StandIn) newBridge(w *worker.Worker, deployment *client.Client, freed func()) (*bridge.Bridge, error) {
	sweeper := &bridge.Sweeper{
		Databases: s.cloud.rows.Databases, Client: deployment, Log: w.Log(),
		Grace: s.cloud.section("DEFAULT").Seconds("rpc_response_timeout", time.Minute) / 2,
	}
	if freed != nil {
		sweeper.Placement, sweeper.Freed = s.cloud.rows.Placement, freed
	}
	mirroring := s.cloud.mirrorOptions(deployment, w.Log(), s.how)
	mirroring.Sweep = sweeper.Sweep
	mirroring.Release = func(release int) { s.followRelease(w, release) }
	b := &bridge.Bridge{Mirror: mirror.New(mirroring), Sweeper: sweeper, Neutron: s.neutron}
	w.OnReload(func(settings plugin.Settings) {
		if err := b.Configure(settings); err != nil {
			w.Log().Error("the bridge keeps its settings", "cause", err)
		}
		s.nameChangedOptions(w)
	})
	return b, b.Configure(w.Settings())
}

// followRelease has the worker take up the release that a reading of the cloud shows, unless its settings name one.
func (s *StandIn) followRelease(w *worker.Worker, release int) {
	if s.followed == release {
		return
	}
	s.followed = release
	if s.release.Swap(int64(release)) != int64(release) {
		if err := w.Reload(); err != nil {
			w.Log().Error("cannot follow the cloud's release of Nova until the settings are mended and reloaded", "release", release, "cause", err)
			return
		}
	}
	w.Log().Info("learnt the cloud's release of Nova", "release", release, "following", int(w.Settings().NovaRelease()))
}

// startOptions are the options of nova.conf, by section, that are read only at the start.
var startOptions = map[string][]string{
	"DEFAULT":               {"transport_url", "control_exchange", "host", "report_interval", "rpc_response_timeout"},
	"api_database":          {"connection"},
	"database":              {"connection"},
	"oslo_messaging_rabbit": {"ssl", "ssl_ca_file", "ssl_cert_file", "ssl_key_file"},
	notificationsSection:    {"driver", "transport_url", "topics"},
	"notifications":         {"notification_format", "versioned_notifications_topics"},
	"placement":             accountOptions,
	"neutron":               accountOptions,
	"scheduler":             {"discover_hosts_in_cells_interval", "query_placement_for_routed_network_aggregates"},
	"workarounds":           {"disable_fallback_pcpu_query"},
}

var accountOptions = []string{"auth_url", "username", "password", "project_name", "application_credential_secret", "region_name", "endpoint_override", "cafile"}

func (s *StandIn) nameChangedOptions(w *worker.Worker) {
	now, err := config.ReadNova(s.cloud.source.ConfigFiles, os.Environ())
	if err != nil {
		return // the worker has just read the same files, and tells of their mistakes
	}
	for section, names := range startOptions {
		for _, name := range names {
			if !slices.Equal(now.All(section, name), s.cloud.conf.All(section, name)) {
				w.Log().Warn("an option has changed that takes a restart", "option", section+"."+name)
			}
		}
	}
}
