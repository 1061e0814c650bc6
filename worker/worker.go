// Package worker runs novasched on NATS. A Worker is one member of the queue
// group, on its own embedded server or on another. A Process adds the HTTP
// endpoints, the signals and the companions of a program that does nothing else.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/embedded"
	"github.com/novasched/novasched/worker/internal/endpoints"
	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/internal/metrics"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/scheduler"
	"github.com/novasched/novasched/worker/internal/service"
)

// Options configure a worker.
type Options struct {
	// URL names one or more NATS servers, separated by commas.
	URL string
	// Embedded, unless nil, has the worker start a server of its own and use that in place of URL.
	Embedded *embedded.Options
	// NATS holds credentials and TLS. The worker sets its own inboxes, reconnection and handlers.
	NATS     []nats.Option
	Settings plugin.Settings
	// Reread, unless nil, returns the settings as they are now, for Reload.
	Reread func() (plugin.Settings, error)
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// Version is shown by NATS service discovery.
	Version string
}

// Worker is a running worker.
type Worker struct {
	service *service.Service
	// server is nil unless the worker has one of its own.
	server  *embedded.Server
	log     *slog.Logger
	metrics *metrics.Metrics
	stop    context.CancelFunc
	done    chan struct{}
	err     error

	// reloading guards onReload, and keeps reloads apart.
	reloading sync.Mutex
	reread    func() (plugin.Settings, error)
	onReload  []func(plugin.Settings)
}

// Start checks the settings, and starts the embedded server if there is to be one.
// In the background it then connects, catches up with the journal and serves; it
// waits for NATS for as long as that is away.
func Start(o Options) (*Worker, error) {
	if _, err := scheduler.New(o.Settings, state.New()); err != nil {
		return nil, config.Mistakef("%w", err)
	}
	w := &Worker{log: cmp.Or(o.Logger, slog.Default()), metrics: metrics.New(), reread: o.Reread, done: make(chan struct{})}
	if o.Embedded != nil {
		serverOptions := *o.Embedded
		serverOptions.Credentials = o.NATS
		serverOptions.Logger = w.log
		server, err := embedded.Start(serverOptions)
		if err != nil {
			return nil, err
		}
		w.server = server
		o.URL, o.NATS = server.URL(), server.ClientOptions()
	}
	w.service = service.New(service.Options{
		URL: o.URL, NATS: o.NATS, Embeds: w.server != nil, Settings: o.Settings, Version: o.Version, Log: w.log, Metrics: w.metrics,
	})
	ctx, stop := context.WithCancel(context.Background())
	w.stop = stop
	go func() {
		defer close(w.done)
		w.err = w.run(ctx)
	}()
	return w, nil
}

// run serves until ctx ends, or until the service or the embedded server fails.
func (w *Worker) run(ctx context.Context) error {
	if w.server == nil {
		return w.service.Run(ctx)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return w.service.Run(ctx) })
	group.Go(func() error {
		select {
		case err := <-w.server.Failure():
			return err
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait()
}

// WaitReady returns once the worker has begun to serve.
func (w *Worker) WaitReady(ctx context.Context) error {
	select {
	case <-w.service.Started():
		return nil
	case <-w.done:
		return cmp.Or(w.err, errors.New("the worker was stopped"))
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ctx.Err(), w.service.Ready())
	}
}

// Ready says why the worker cannot answer now, or returns nil. It does not wait.
func (w *Worker) Ready() error { return w.service.Ready() }

// Done is closed when the worker has ended: after Stop, or on an error that waiting cannot mend.
func (w *Worker) Done() <-chan struct{} { return w.done }

// Stop leaves the queue group, answers what is in flight, and stops the embedded
// server. It returns the error that had ended the worker, if any.
func (w *Worker) Stop() error {
	w.stop()
	<-w.done
	if w.server != nil {
		w.server.Stop()
	}
	return w.err
}

// Prefix is the subject prefix of the worker's settings.
func (w *Worker) Prefix() messages.Prefix { return w.service.Prefix() }

// Domain is the JetStream domain of the worker's journal, or "" for the server's own.
func (w *Worker) Domain() string { return w.Settings().String(options.JetStreamDomain) }

// Registerer takes further metrics, which Handler then serves under the very names that they have.
func (w *Worker) Registerer() prometheus.Registerer { return w.metrics.Registerer() }

// Requests counts the requests for hosts that the worker has answered.
func (w *Worker) Requests() uint64 { return w.metrics.Requests.Load() }

// Settings are those by which the worker decides now. The caller must not change them.
func (w *Worker) Settings() plugin.Settings { return w.service.CurrentSettings() }

// Log is the worker's logger.
func (w *Worker) Log() *slog.Logger { return w.log }

// Connect opens another connection to the worker's NATS, with the worker's
// credentials and an inbox that its role may use. The caller closes it.
// It fails if NATS is away, so wait for the worker to be ready first.
func (w *Worker) Connect(extra ...nats.Option) (*nats.Conn, error) {
	inbox := nats.CustomInboxPrefix(journal.InboxPrefix(w.Prefix()) + ".companion")
	return nats.Connect(w.service.URL, slices.Concat(w.service.NATS, []nats.Option{inbox, nats.IgnoreAuthErrorAbort()}, extra)...)
}

// Handler serves /metrics, /healthz (the worker runs) and /readyz (it is
// caught up, in the queue group, and can reach the journal).
func (w *Worker) Handler() http.Handler { return endpoints.Handler(w.endpoints()) }

func (w *Worker) endpoints() endpoints.Options {
	return endpoints.Options{Metrics: w.metrics.Handler(w.service.Measure), Healthy: w.healthy, Ready: w.service.Ready, Log: w.log}
}

func (w *Worker) healthy() error {
	select {
	case <-w.done:
		return errors.New("the worker has ended")
	default:
		return nil
	}
}
