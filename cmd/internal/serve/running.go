package serve

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/cmd/internal/console"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker"
)

// A Companion runs beside the worker, in a goroutine of its own, from before
// the worker is ready. It must return once ctx ends, and the worker serves
// until it has. If it returns an error, the command ends with that error.
type Companion func(ctx context.Context, r *Running) error

// Running is what a Companion may use.
type Running struct {
	// Worker also gives the subject prefix, and takes further metrics.
	Worker   *worker.Worker
	Settings plugin.Settings
	Log      *slog.Logger

	console *console.Access
	url     string
	nats    []nats.Option
	server  *worker.Server // nil with --nats
	ready   func() error   // nil unless the command has a condition of its own
	hangups chan os.Signal
}

// Connect opens another connection to the worker's NATS, with the worker's
// credentials and an inbox that its role may use. The caller closes it.
// It fails if NATS is away, so wait for the worker to be ready first.
func (r *Running) Connect(extra ...nats.Option) (*nats.Conn, error) {
	inbox := nats.CustomInboxPrefix(string(r.Worker.Prefix()) + ".journal.inbox.companion")
	return nats.Connect(r.url, slices.Concat(r.nats, []nats.Option{inbox, nats.IgnoreAuthErrorAbort()}, extra)...)
}

// work returns once the worker and the companions have stopped.
func (r *Running) work(ctx context.Context, address string, companions []Companion) error {
	if address != "" {
		server, err := r.serveHTTP(ctx, address)
		if err != nil {
			return errors.Join(err, r.Worker.Stop())
		}
		defer func() { _ = server.Close() }()
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var running sync.WaitGroup
	failures := make([]error, len(companions))
	for i, companion := range companions {
		running.Go(func() {
			if err := companion(ctx, r); err != nil && !errors.Is(err, ctx.Err()) {
				failures[i] = err
				stop()
			}
		})
	}
	r.wait(ctx)
	stop()
	running.Wait()
	// If the worker has failed, the companions' errors only follow from that.
	if err := r.Worker.Stop(); err != nil {
		return err
	}
	return errors.Join(failures...)
}

func (r *Running) wait(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			r.Log.Info("stopping: answering what is in flight")
			return
		case <-r.Worker.Done():
			return
		case <-r.hangups:
			r.reload()
		}
	}
}

// catchHangups keeps SIGHUP from ending the process.
func catchHangups() chan os.Signal {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	return hangups
}

func (r *Running) reload() {
	if r.server == nil {
		r.Log.Info("SIGHUP: nothing to reload without an embedded server; the scheduler's settings take a restart")
	} else if err := r.server.Reload(); err != nil {
		r.Log.Error("SIGHUP: the embedded server keeps its configuration", "cause", err)
	} else {
		r.Log.Info("SIGHUP: reloaded the embedded server's configuration; the scheduler's settings take a restart")
	}
}
