package console

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/novasched/novasched/worker/config"
)

// UsualAddress is where the console listens unless it is told otherwise.
const UsualAddress = "127.0.0.1:8642"

// Listen opens the address of --http.
func Listen(address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, config.Mistakef("--http: must be HOST:PORT, not %q", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --http", err)
	}
	return listener, nil
}

// Serve serves a console until ctx ends.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	forget := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer forget()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// URL is where a browser on this machine finds a console.
func URL(bound net.Addr) string {
	if address, ok := bound.(*net.TCPAddr); ok && address.IP.IsUnspecified() {
		return fmt.Sprintf("http://localhost:%d/", address.Port)
	}
	return "http://" + bound.String() + "/"
}

// Off stands in for a console that must stay off, and tells every visitor why.
func Off(cause error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "Off: "+cause.Error()+".", http.StatusForbidden)
	})
}
