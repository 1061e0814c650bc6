// Package endpoints serves /metrics, /healthz and /readyz, for a worker or a router.
package endpoints

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"
)

// Options say what the endpoints answer.
type Options struct {
	Metrics http.Handler
	// Healthy and Ready say why /healthz and /readyz must fail, or return nil. A check that is nil always passes.
	Healthy, Ready func() error
	// Pages, unless nil, makes the handler of every other path. It is told the address that the server got.
	Pages func(bound net.Addr) http.Handler
	Log   *slog.Logger
}

// Handler serves the three endpoints, and nothing else.
func Handler(o Options) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", o.Metrics)
	mux.Handle("GET /healthz", probe(o.Healthy))
	mux.Handle("GET /readyz", probe(o.Ready))
	return mux
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if check != nil {
			if err := check(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
		}
		fmt.Fprintln(w, "ok")
	}
}

// Server is an HTTP server that runs in the background.
type Server struct{ http *http.Server }

// Listen serves on a HOST:PORT until the server is closed.
func Listen(address string, o Options) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	mux := Handler(o)
	if o.Pages != nil {
		mux.Handle("/", o.Pages(listener.Addr()))
	}
	server := &http.Server{
		Handler:      mux,
		ReadTimeout:  10 * time.Second,
		WriteTimeout: time.Minute,
		IdleTimeout:  5 * time.Minute,
		ErrorLog:     slog.NewLogLogger(o.Log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			o.Log.Error("the monitoring endpoints failed", "error", err)
		}
	}()
	o.Log.Info("serving /metrics, /healthz and /readyz", "http", listener.Addr().String())
	return &Server{server}, nil
}

// Close drops the listener and every connection.
func (s *Server) Close() {
	_ = s.http.Close() // nothing can be done about a listener that does not close
}
