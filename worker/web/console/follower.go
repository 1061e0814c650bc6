package console

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
)

// idleTime is how long the journal is followed after the last request.
const idleTime = 2 * time.Minute

// Deployment says how to reach a live deployment.
type Deployment struct {
	Prefix messages.Prefix
	// Domain is the JetStream domain that holds the journal, if that is not the connected server's own.
	Domain string
	// Connect opens a connection to NATS, which the console closes.
	Connect func(...nats.Option) (*nats.Conn, error)
	// Requests counts what a worker in the same process has answered, so that the console can give way to it. It may be nil.
	Requests func() uint64
	// Options gives the settings for dry runs and plans. The zero value takes those that the workers recorded.
	Options fleet.Options
}

// Follow returns the source of a live deployment, which lives until ctx ends.
// It holds no connection and no fleet while nobody looks.
func Follow(ctx context.Context, d Deployment) Source { return &follower{ctx: ctx, deployment: d} }

type follower struct {
	ctx        context.Context
	deployment Deployment

	mu      sync.Mutex
	current *session
}

// session is one stretch of following the journal. Its replica or its err is set when loaded is closed.
type session struct {
	ctx     context.Context
	idle    *time.Timer
	loaded  chan struct{}
	replica *replica
	err     error
}

func (f *follower) name() string { return string(f.deployment.Prefix) }

func (f *follower) connect() (fleet.Journal, error) {
	conn, err := f.deployment.Connect()
	return fleet.Journal{Conn: conn, Prefix: f.deployment.Prefix, Domain: f.deployment.Domain}, err
}

func (f *follower) open(ctx context.Context, wait time.Duration) (*replica, error) {
	current := f.session()
	select {
	case <-current.loaded:
		if current.err != nil {
			f.forget(current) // the next request tries again
		}
		return current.replica, current.err
	case <-time.After(wait):
		return nil, ErrLoading
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// session keeps the current session alive, or starts one.
func (f *follower) session() *session {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == nil || f.current.ctx.Err() != nil {
		ctx, stop := context.WithCancel(f.ctx)
		f.current = &session{ctx: ctx, idle: time.AfterFunc(idleTime, stop), loaded: make(chan struct{})}
		go f.follow(f.current)
	}
	f.current.idle.Reset(idleTime)
	return f.current
}

func (f *follower) forget(s *session) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == s {
		f.current = nil
	}
}

func (f *follower) follow(s *session) {
	journal, err := f.connect()
	if err != nil {
		s.err = err
		close(s.loaded)
		return
	}
	defer journal.Conn.Close()
	r := &replica{recent: new(recent), given: f.deployment.Options, brake: &brake{ctx: s.ctx, requests: f.deployment.Requests}}
	live, err := journal.Watch(s.ctx, r.given, fleet.Observer{Began: r.recent.clear, Happened: r.recent.add, Pace: r.brake.wait})
	if err != nil {
		s.err = journal.Advise(s.ctx, err)
		close(s.loaded)
		return
	}
	r.viewer = live
	s.replica = r
	close(s.loaded)
	<-s.ctx.Done()
	live.Close()
	f.forget(s)
}

func (f *follower) play(ctx context.Context, since time.Time, options replay.Options, use func(*replay.Player) error) error {
	journal, err := f.connect()
	if err != nil {
		return err
	}
	defer journal.Conn.Close()
	journal.Since = since
	player, err := replay.OpenJournal(ctx, journal, options)
	if err != nil {
		return err
	}
	return errors.Join(use(player), player.Close())
}
