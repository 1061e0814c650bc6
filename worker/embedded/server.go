// Package embedded runs a NATS server with JetStream inside this process, alone or as a member of a cluster.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/worker/config"
)

// Server is a running NATS server.
type Server struct {
	options Options
	log     *slog.Logger
	// nats is replaced when the server is revived. lines outlasts that.
	nats  atomic.Pointer[server.Server]
	lines *logger
	guard peerGuard
	keys  []workerKey

	folder dataFolder
	lock   *flock.Flock

	// These are what came of the options at the start. client is what a worker in this process needs beside url.
	url    string
	port   int
	access access
	client []nats.Option

	// member and joining are nil unless the server is in a cluster. gated are the accounts on which joining's gate is closed.
	member  *membership
	joining *joining
	gated   []*server.Account

	// changing keeps a reload, a revival and the opening of the gate apart.
	changing sync.Mutex

	background     sync.WaitGroup
	stopBackground context.CancelFunc
	failure        chan error
}

// access says how a server tells its clients from strangers.
type access struct{ credentials, peerGuard, routePeerGuard bool }

func accessOf(o *server.Options) access {
	return access{hasCredentials(o), o.CustomClientAuthentication != nil, o.CustomRouterAuthentication != nil}
}

// Start returns once the server has recovered its store and accepts clients. It does not wait for the other members of a cluster.
// An error about the options is a config.Mistakef, and comes before anything listens or is written.
func Start(o Options) (*Server, error) {
	s, opts, err := newServer(o)
	if err != nil {
		return nil, config.Mistakef("embedded NATS server: %w", err)
	}
	s.lock, err = s.folder.lock()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.stopBackground = cancel
	if err := s.start(ctx, opts); err != nil {
		s.Stop()
		return nil, fmt.Errorf("the embedded NATS server cannot start: %w", err)
	}
	return s, nil
}

// newServer checks the options, and prepares a server that has touched neither the network nor the data folder.
func newServer(o Options) (*Server, *server.Options, error) {
	s := &Server{options: o, log: cmp.Or(o.Logger, slog.Default()), failure: make(chan error, 1)}
	s.lines = &logger{log: s.log}
	s.guard.running, s.guard.log = &s.nats, s.log
	merged, err := o.merge()
	if err != nil {
		return nil, nil, err
	}
	s.folder = dataFolder(merged.StoreDir)
	if err := s.findMember(); err != nil {
		return nil, nil, err
	}
	opts, err := s.prepare()
	return s, opts, err
}

// findMember works out which member of its cluster the server is, if it is not alone.
func (s *Server) findMember() error {
	if len(s.options.Cluster.Members) == 0 {
		if s.options.Cluster.Listen != "" {
			return errors.New("--cluster-listen needs --cluster")
		}
		return nil
	}
	network, err := thisMachine()
	if err != nil {
		return err
	}
	s.member, err = s.options.Cluster.resolve(network)
	return err
}

// readFolder refuses a data folder that belongs elsewhere, and learns from it how far a member has got.
func (s *Server) readFolder() error {
	if s.member == nil {
		return s.folder.checkAlone()
	}
	phase, err := s.folder.phaseOf(s.member.name)
	s.joining = newJoining(phase)
	return err
}

// start runs the prepared server, and what goes on in the background until ctx ends.
func (s *Server) start(ctx context.Context, opts *server.Options) (err error) {
	if err := s.readFolder(); err != nil {
		return config.Mistakef("%w", err)
	}
	if err := s.run(opts); err != nil {
		return err
	}
	if err := s.followAccount(opts); err != nil {
		return err
	}
	s.client, err = s.clientOptions()
	if err != nil {
		return err
	}
	s.port, s.access = s.nats.Load().Addr().(*net.TCPAddr).Port, accessOf(opts)
	host, port := opts.Host, strconv.Itoa(s.port)
	s.log.Info("embedded NATS server started", "listen", net.JoinHostPort(host, port), "data", string(s.folder))
	if net.ParseIP(host).IsUnspecified() {
		host = defaultHost
	}
	s.url = "nats://" + net.JoinHostPort(host, port)
	s.background.Go(func() { s.revive(ctx) })
	if s.member == nil {
		return nil
	}
	return s.startMember(ctx)
}

func (s *Server) startMember(ctx context.Context) error {
	const shortToken = 16
	s.log.Info("listening for the other members", "member", s.member.name, "listen", s.nats.Load().ClusterAddr().String())
	if len(s.member.members) == 2 {
		s.log.Warn("a cluster of two stops while either member is away; it takes three to outlast the loss of one")
	}
	if len(s.options.Cluster.Token) < shortToken {
		s.log.Warn(TokenVariable + " is short enough to be guessed; 'openssl rand -hex 32' makes a good one")
	}
	conn, err := s.connectMember()
	if err != nil {
		return err
	}
	s.background.Go(func() {
		defer conn.Close()
		if err := s.join(ctx, conn); err != nil {
			s.failure <- err
		}
		<-ctx.Done()
	})
	return nil
}

// URL reaches the server from this machine. It holds no secret.
func (s *Server) URL() string { return s.url }

// ClientOptions lets a worker or client in this process connect to URL, with every
// permission. If the configuration file gives JetStream to several accounts, or
// trusts an operator, the client has only the permissions of Options.Credentials.
func (s *Server) ClientOptions() []nats.Option { return slices.Concat(s.options.Credentials, s.client) }

// Failure gives one error if the server finds that it can never join its cluster. The caller should then stop it.
func (s *Server) Failure() <-chan error { return s.failure }

// readOptions reads the configuration file anew, and keeps the port and the worker's users.
func (s *Server) readOptions() (*server.Options, error) {
	opts, err := s.options.merge()
	if err != nil {
		return nil, err
	}
	opts.Port = cmp.Or(s.port, opts.Port)
	if s.member != nil {
		if err := s.member.configure(opts); err != nil {
			return nil, err
		}
	}
	if !s.options.AllowUnauthenticated {
		s.guard.install(opts)
	}
	return opts, s.admitWorker(opts)
}

// build makes a server that has not yet touched the network or its data folder.
func (s *Server) build() (*server.Server, *server.Options, error) {
	opts, err := s.readOptions()
	if err != nil {
		return nil, nil, err
	}
	guest := opts.NoAuthUser
	next, err := server.NewServer(opts)
	if err != nil {
		return nil, nil, err
	}
	if err := checkExposure(opts, guest); err != nil && !s.options.AllowUnauthenticated {
		return nil, nil, err
	}
	return next, opts, nil
}

// prepare builds the server that run is to start.
func (s *Server) prepare() (*server.Options, error) {
	next, opts, err := s.build()
	if err != nil {
		return nil, err
	}
	s.nats.Store(next)
	return opts, nil
}

// run starts the server that was prepared.
func (s *Server) run(opts *server.Options) error {
	prepared := s.nats.Load()
	if !s.hasJoined() {
		if err := s.closeGate(prepared, opts); err != nil {
			return err
		}
	}
	s.lines.reset()
	prepared.SetLoggerV2(s.lines, opts.Debug, opts.Trace, false)
	prepared.Start()
	// The port for routes opens in the background.
	for opts.Cluster.Port != 0 && s.lines.failure.Load() == nil && prepared.ClusterAddr() == nil {
		time.Sleep(time.Millisecond)
	}
	if failure := s.lines.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

func (s *Server) shutDown() {
	s.nats.Load().Shutdown()
	s.nats.Load().WaitForShutdown()
}

// Stop closes the connections and the store. It may be called again.
func (s *Server) Stop() {
	s.stopBackground()
	s.background.Wait()
	s.shutDown()
	_ = s.lock.Unlock() // closing a file that was never written to loses nothing
}
