package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/novasched/novasched/cmd/internal/console"
	"github.com/novasched/novasched/cmd/internal/terminal"
)

func checkHTTPAddress(address string) error {
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil && address != "" {
		return terminal.Usagef("--http: must be HOST:PORT, with a port from 0 to 65535, not %q", address)
	}
	return nil
}

// serveHTTP serves in the background until the returned server is closed.
func (r *Running) serveHTTP(ctx context.Context, address string) (*http.Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	log, monitoring := r.Log, r.Worker.Handler()
	mux := http.NewServeMux()
	mux.Handle("/", r.consoleAt(ctx, address, listener.Addr()))
	mux.Handle("GET /metrics", monitoring)
	mux.Handle("GET /healthz", monitoring)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, request *http.Request) {
		if r.ready != nil {
			if err := r.ready(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
		}
		monitoring.ServeHTTP(w, request)
	})
	server := &http.Server{
		Handler:     mux,
		ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the monitoring endpoints failed", "error", err)
		}
	}()
	log.Info("serving /metrics, /healthz and /readyz", "http", listener.Addr().String())
	return server, nil
}

// consoleAt returns the console's handler. It follows the journal on a connection of its own, and only while it is open.
func (r *Running) consoleAt(ctx context.Context, asked string, bound net.Addr) http.Handler {
	var domain string
	if values := r.Settings["novasched.jetstream_domain"]; len(values) > 0 {
		domain = values[len(values)-1]
	}
	handler, err := r.console.Handler(ctx, r.Worker, domain, r.Connect, asked, bound)
	if err != nil {
		r.Log.Info("the console is off", "cause", err)
	} else {
		r.Log.Info("serving the console", "url", console.URL(bound))
	}
	return handler
}
