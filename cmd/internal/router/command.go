package router

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/cmd/internal/flags"
	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
)

type routeFlags struct {
	cells    []string
	timeout  time.Duration
	http     string
	settings flags.Settings
	log      flags.Log
	nats     flags.Connection
}

// Commands returns this package's subcommands.
func Commands() []*cobra.Command {
	var f routeFlags
	command := &cobra.Command{
		Use:   "route",
		Short: "Serve several cells as one scheduler",
		Long: `Serve the scheduler's subjects for several cells, until SIGTERM or Ctrl-C. A cell is a deployment with its
own subject prefix, workers and nodes, and holds whole availability zones.

A request goes to the cell that it names, else to its zone's, else to that of default_schedule_zone,
which is the only setting that the router uses. Listings are merged, and changes reach the cell that
has the host or the instance. A router stores nothing: run several, all with the same flags.`,
		Example: `  novasched serve --nats nats://n1:4222 --subject-prefix cell1
  novasched serve --nats nats://n1:4222 --subject-prefix cell2
  novasched route --nats nats://n1:4222 --cell cell1=east,north --cell cell2=west --set DEFAULT.default_schedule_zone=east`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return f.run(command) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.cells, "cell", nil, "a cell's subject prefix and its zones, as `PREFIX=ZONE,ZONE`; once for each cell")
	f.settings.Bind(command)
	flags.DurationVar(&f.timeout, "timeout", 2*time.Second, "how long to wait for a cell; keep it below the callers' own time-out")
	flags.StringVar(&f.http, "http", "", "serve /metrics, /healthz and /readyz on this `HOST:PORT`")
	f.log.Bind(command)
	f.nats.Bind(command)
	return []*cobra.Command{command}
}

// newRouter finds the mistakes in flags and settings, before anything connects.
func (f *routeFlags) newRouter(command *cobra.Command) (r *router, err error) {
	r = &router{prefix: f.nats.Prefix(), timeout: f.timeout, waiting: make(chan struct{}, mostWaiting)}
	if f.timeout <= 0 {
		return nil, terminal.Usagef("--timeout must be above 0")
	}
	r.log, err = f.log.Logger(command.ErrOrStderr())
	if err != nil {
		return nil, err
	}
	f.settings.Logger = r.log
	loaded, err := f.settings.Load(command)
	if err != nil {
		return nil, err
	}
	r.layout, err = newLayout(f.cells, r.prefix, loaded.ScheduleZone())
	if err != nil {
		return nil, terminal.Usagef("%w", err)
	}
	return r, nil
}

func (f *routeFlags) run(command *cobra.Command) error {
	r, err := f.newRouter(command)
	if err != nil {
		return err
	}
	closed := make(chan struct{})
	// Without a buffer, nothing is held through an outage and sent long after its caller gave up.
	r.conn, err = f.nats.Connect(nats.ReconnectBufSize(-1), nats.ReconnectWait(250*time.Millisecond), nats.IgnoreAuthErrorAbort(),
		nats.ClosedHandler(func(*nats.Conn) { close(closed) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { r.log.Warn("NATS reports an error", "cause", err) }))
	if err != nil {
		return err
	}
	defer r.conn.Close()
	// The watchers go on while the router answers its last messages.
	watching, stop := context.WithCancel(context.WithoutCancel(command.Context()))
	defer stop()
	if err := r.start(watching); err != nil {
		return err
	}
	defer r.leave()
	if f.http != "" {
		listener, err := net.Listen("tcp", f.http)
		if err != nil {
			return fmt.Errorf("--http: %w", err)
		}
		server := &http.Server{Handler: r.monitoring(), ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute}
		defer func() { _ = server.Close() }()
		go func() { _ = server.Serve(listener) }() // it ends when it is closed
	}
	r.log.Info("routing", "subject_prefix", r.prefix, "cells", len(r.cells), "servers", f.nats.Servers())
	select {
	case <-command.Context().Done():
		return nil
	case <-closed:
		return fmt.Errorf("NATS closed the connection: %w", r.conn.LastError())
	}
}

func (r *router) start(ctx context.Context) error {
	if r.workerServesPrefix(ctx) {
		return fmt.Errorf("a worker serves the subject prefix %s, and would get some of the router's requests; stop it, or give the router another --subject-prefix", r.prefix)
	}
	r.began = time.Now()
	go every(ctx, markEvery, r.mark)
	for _, c := range r.cells {
		go r.watch(ctx, c)
	}
	return r.join()
}

// workerServesPrefix says whether RPCs are answered by something that is no router. It
// looks for routers before and after, since one may be starting or stopping just now.
func (r *router) workerServesPrefix(ctx context.Context) bool {
	noRouter := func() bool { return len(flags.Cells(ctx, r.conn, r.prefix).Cells) == 0 }
	if !noRouter() {
		return false
	}
	_, err := r.conn.Request(r.prefix.RPC(messages.MethodAggregates), []byte(probe), r.timeout)
	return err == nil && noRouter()
}
