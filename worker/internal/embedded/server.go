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
	"strconv"
	"sync"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// Server is a running NATS server.
type Server struct {
	// URL reaches the server from this machine.
	URL string
	// Client holds what a worker in this process needs beside URL.
	Client []nats.Option

	nats *server.Server
	lock *flock.Flock
	keys []workerKey

	reviver     sync.WaitGroup
	stopReviver context.CancelFunc
}

// Start returns once the server has recovered its store and accepts clients.
func Start(o Options) (*Server, error) {
	s, opts, err := prepare(o)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrOptions, err)
	}
	if s.lock, err = lockFolder(opts.StoreDir); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.stopReviver = cancel
	log := &logger{log: cmp.Or(o.Logger, slog.Default())}
	s.nats.SetLoggerV2(log, opts.Debug, opts.Trace, false)
	s.nats.Start()
	if failure := log.failure.Load(); failure != nil {
		err = *failure
	} else {
		s.Client, err = s.clientOptions(opts)
	}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("the embedded NATS server cannot start: %w", err)
	}
	host, port := opts.Host, strconv.Itoa(s.nats.Addr().(*net.TCPAddr).Port)
	log.log.Info("embedded NATS server started", "listen", net.JoinHostPort(host, port), "data", opts.StoreDir)
	if net.ParseIP(host).IsUnspecified() {
		host = defaultHost
	}
	s.URL = "nats://" + net.JoinHostPort(host, port)
	s.reviver.Go(func() { s.revive(ctx, opts.StoreDir, log.log) })
	return s, nil
}

// prepare makes a server that has not yet touched the network or its data folder.
func prepare(o Options) (*Server, *server.Options, error) {
	opts, err := o.merge()
	if err != nil {
		return nil, nil, err
	}
	s := new(Server)
	if s.keys, err = admitWorker(opts); err != nil {
		return nil, nil, err
	}
	if s.nats, err = server.NewServer(opts); err != nil {
		return nil, nil, err
	}
	if err := checkExposure(opts); err != nil && !o.AllowUnauthenticated {
		return nil, nil, err
	}
	return s, opts, nil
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
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	_ = s.lock.Unlock() // closing a file that was never written to loses nothing
}
