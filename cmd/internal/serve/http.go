package serve

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/novasched/novasched/cmd/internal/cli"
)

func checkHTTPAddress(address string) error {
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil && address != "" {
		return cli.Usagef("--http: must be HOST:PORT, with a port from 0 to 65535, not %q", address)
	}
	return nil
}

// serveHTTP serves in the background until the returned server is closed.
func (r *Running) serveHTTP(address string) (*http.Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	log, monitoring := r.Log, r.Worker.Handler()
	r.Mux, r.Address = http.NewServeMux(), listener.Addr()
	r.Mux.Handle("GET /metrics", monitoring)
	r.Mux.Handle("GET /healthz", monitoring)
	r.Mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, request *http.Request) {
		if r.ready != nil {
			if err := r.ready(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
		}
		monitoring.ServeHTTP(w, request)
	})
	server := &http.Server{
		Handler:     r.Mux,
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
