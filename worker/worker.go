// Package worker runs novasched on NATS: a worker of the queue group, and the
// embedded server for a deployment of one.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/metrics"
	"github.com/novasched/novasched/worker/internal/scheduler"
	"github.com/novasched/novasched/worker/internal/service"
)

// Options configure a worker.
type Options struct {
	// URL names one or more NATS servers, separated by commas.
	URL string
	// NATS holds credentials and TLS. The worker sets its own inboxes, reconnection and handlers.
	NATS     []nats.Option
	Settings plugin.Settings
	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// Version is shown by NATS service discovery.
	Version string
}

// Worker is a running worker.
type Worker struct {
	service *service.Service
	metrics *metrics.Metrics
	stop    context.CancelFunc
	done    chan struct{}
	err     error
}

// Start checks the settings. In the background it then connects, catches up
// with the journal and serves; it waits for NATS for as long as that is away.
func Start(o Options) (*Worker, error) {
	if _, err := scheduler.New(o.Settings, state.New()); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &Worker{metrics: metrics.New(), stop: stop, done: make(chan struct{})}
	w.service = service.New(service.Options{
		URL: o.URL, NATS: o.NATS, Settings: o.Settings, Version: o.Version,
		Log: cmp.Or(o.Logger, slog.Default()), Metrics: w.metrics,
	})
	go func() {
		defer close(w.done)
		w.err = w.service.Run(ctx)
	}()
	return w, nil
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

// Done is closed when the worker has ended: after Stop, or on an error that waiting cannot mend.
func (w *Worker) Done() <-chan struct{} { return w.done }

// Stop leaves the queue group, answers what is in flight, and disconnects. It
// returns the error that had ended the worker, if any.
func (w *Worker) Stop() error {
	w.stop()
	<-w.done
	return w.err
}

// Prefix is the subject prefix of the worker's settings.
func (w *Worker) Prefix() messages.Prefix { return w.service.Prefix() }

// Registerer takes further metrics, which Handler then serves under the very names that they have.
func (w *Worker) Registerer() prometheus.Registerer { return w.metrics.Registerer() }

// Requests counts the requests for hosts that the worker has answered. It serves the novasched command.
func (w *Worker) Requests() uint64 { return w.metrics.Requests.Load() }

// Handler serves /metrics, /healthz (the worker runs) and /readyz (it is
// caught up, in the queue group, and can reach the journal).
func (w *Worker) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", w.metrics.Handler(w.service.Measure))
	mux.Handle("GET /readyz", probe(w.service.Ready))
	mux.Handle("GET /healthz", probe(func() error {
		select {
		case <-w.done:
			return errors.New("the worker has ended")
		default:
			return nil
		}
	}))
	return mux
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
