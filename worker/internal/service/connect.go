package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/internal/options"
)

// connect leaves nc nil if ctx ends first.
func (s *Service) connect(ctx context.Context) error {
	opts := slices.Concat([]nats.Option{nats.Name("novasched worker")}, s.NATS, []nats.Option{
		nats.CustomInboxPrefix(journal.InboxPrefix(s.prefix)),
		nats.MaxReconnects(-1), nats.ReconnectWait(retryPause), nats.ReconnectJitter(retryPause/2, retryPause/2),
		nats.IgnoreAuthErrorAbort(), nats.RetryOnFailedConnect(false),
		nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(3),
		// What cannot be sent now must fail now, and not arrive after its caller has given up.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				s.Log.Warn("lost NATS; reconnecting", "cause", err)
			}
		}),
		nats.ReconnectHandler(func(nc *nats.Conn) { s.Log.Info("reconnected to NATS", "server", nc.ConnectedAddr()) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				if strings.Contains(err.Error(), `Publish to "`+s.forwardSubject("")) {
					s.forwardingDenied()
				}
				s.complain(slog.LevelError, "NATS denies a subject: give this user the worker role of this release's nats-roles.conf", "cause", err)
				return
			}
			s.complain(slog.LevelError, "NATS reports an error", "cause", err)
		}),
	})
	for ctx.Err() == nil {
		nc, err := nats.Connect(s.URL, opts...)
		if err == nil {
			s.nc = nc
			s.journal, err = journal.Open(nc, s.prefix, journal.Options{
				Domain: s.Settings.String(options.JetStreamDomain), ReserveBytes: 2 * s.Settings.Int(options.JournalMaxMB) << 20,
			})
			return err
		}
		dial, isDial := errors.AsType[*net.OpError](err)
		if isDial && dial.Op == "remote error" || !isDial && !errors.Is(err, nats.ErrNoServers) && !errors.Is(err, io.EOF) {
			return fmt.Errorf("connecting to NATS: %w", err)
		}
		s.setTrouble(fmt.Errorf("NATS cannot be reached: %w", err))
		s.complain(slog.LevelWarn, "waiting for NATS", "cause", err)
		pause(ctx, retryPause)
	}
	return nil
}

func (s *Service) disconnect() {
	s.refuseQueued("the worker is stopping")
	if s.nc.IsConnected() {
		_ = s.nc.FlushTimeout(time.Second) // callers whose reply is lost retry
	}
	s.nc.Close()
}

// isolationPatience is how long the journal may be out of reach before the worker tries
// another server. It is longer than an election, which no other server would shorten.
const isolationPatience = 10 * time.Second

// noteReach moves the worker off a server that is cut off from its peers. Such a
// server keeps its clients, who would wait on it while the others serve.
func (s *Service) noteReach(reached bool, now time.Time) {
	switch {
	case reached || !s.nc.IsConnected():
		s.unreachedSince = time.Time{}
	case s.unreachedSince.IsZero():
		s.unreachedSince = now
	case now.Sub(s.unreachedSince) > isolationPatience && len(s.nc.Servers()) > 1:
		s.unreachedSince = time.Time{}
		s.Log.Warn("the journal cannot be reached through this NATS server; trying another", "server", s.nc.ConnectedAddr())
		go s.nc.ForceReconnect() //nolint:errcheck // it fails only once the connection is closed
	}
}
