// Package embedded runs a NATS server with JetStream inside this process.
package embedded

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/worker/config"
)

// Server is a running NATS server.
type Server struct {
	url string
	// client holds what a worker in this process needs beside url.
	client []nats.Option

	// nats is replaced when the server is revived.
	nats atomic.Pointer[server.Server]
	lock *flock.Flock
	keys []workerKey

	// options are those of Start. port and guarded, which says whether clients
	// need credentials, are what came of them.
	options Options
	port    int
	guarded bool
	// changing keeps a reload and a revival apart.
	changing sync.Mutex

	reviver     sync.WaitGroup
	stopReviver context.CancelFunc
}

// Start returns once the server has recovered its store and accepts clients.
// An error about the options is a config.Mistakef, and comes before anything listens or is written.
func Start(o Options) (*Server, error) {
	s := &Server{options: o}
	opts, err := s.prepare()
	if err != nil {
		return nil, config.Mistakef("embedded NATS server: %w", err)
	}
	s.lock, err = lockFolder(opts.StoreDir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.stopReviver = cancel
	log := cmp.Or(o.Logger, slog.Default())
	err = s.run(opts, log)
	if err == nil {
		s.client, err = s.clientOptions(opts)
	}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("the embedded NATS server cannot start: %w", err)
	}
	host, port := opts.Host, s.nats.Load().Addr().(*net.TCPAddr).Port
	log.Info("embedded NATS server started", "listen", net.JoinHostPort(host, strconv.Itoa(port)), "data", opts.StoreDir)
	if net.ParseIP(host).IsUnspecified() {
		host = defaultHost
	}
	s.url = "nats://" + net.JoinHostPort(host, strconv.Itoa(port))
	s.port, s.guarded = port, hasCredentials(opts)
	s.reviver.Go(func() { s.revive(ctx, opts.StoreDir, log) })
	return s, nil
}

// URL reaches the server from this machine. It holds no secret.
func (s *Server) URL() string { return s.url }

// ClientOptions lets a worker or client in this process connect to URL, with every
// permission. If the configuration file gives JetStream to several accounts, or
// trusts an operator, the client has only the permissions of Options.Credentials.
func (s *Server) ClientOptions() []nats.Option { return slices.Concat(s.options.Credentials, s.client) }

// readOptions reads the configuration file anew, and keeps the port and the worker's users.
func (s *Server) readOptions() (*server.Options, error) {
	opts, err := s.options.merge()
	if err != nil {
		return nil, err
	}
	opts.Port = cmp.Or(s.port, opts.Port)
	return opts, s.admitWorker(opts)
}

// build makes a server that has not yet touched the network or its data folder.
func (s *Server) build() (*server.Server, *server.Options, error) {
	opts, err := s.readOptions()
	if err != nil {
		return nil, nil, err
	}
	next, err := server.NewServer(opts)
	if err != nil {
		return nil, nil, err
	}
	if err := checkExposure(opts); err != nil && !s.options.AllowUnauthenticated {
		return nil, nil, err
	}
	return next, opts, nil
}

// prepare builds the server that run is to start.
func (s *Server) prepare() (*server.Options, error) {
	next, opts, err := s.build()
	if err == nil {
		s.nats.Store(next)
	}
	return opts, err
}

// run starts the server that was prepared.
func (s *Server) run(opts *server.Options, log *slog.Logger) error {
	lines, prepared := &logger{log: log}, s.nats.Load()
	prepared.SetLoggerV2(lines, opts.Debug, opts.Trace, false)
	prepared.Start()
	if failure := lines.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (s *Server) shutDown() {
	s.nats.Load().Shutdown()
	s.nats.Load().WaitForShutdown()
}

// lockFolder keeps a second server out of the store, which JetStream does not.
// The lock ends with the process, however that ends.
func lockFolder(folder string) (*flock.Flock, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, fmt.Errorf("the data folder %s is unusable: %w", folder, err)
	}
	lock := flock.New(filepath.Join(folder, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("the data folder %s is unusable: %w", folder, err)
	}
	if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another process: join that one with --nats, or choose another --data", folder)
	}
	return lock, nil
}

// Stop closes the connections and the store. It may be called again.
func (s *Server) Stop() {
	s.stopReviver()
	s.reviver.Wait()
	s.shutDown()
	_ = s.lock.Unlock() // closing a file that was never written to loses nothing
}
