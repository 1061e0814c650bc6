package console

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"sync"
	"time"

	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
)

// idleTime is how long the journal is followed after the last request.
const idleTime = 2 * time.Minute

var errLoading = errors.New("the fleet is still loading")

// source is a live deployment or a file.
type source interface {
	name() string
	// open returns errLoading if the fleet is not there within the wait.
	open(ctx context.Context, wait time.Duration) (*replica, error)
	// play hands use a player that passes the decisions of a moment, or all if that is the zero time.
	play(ctx context.Context, at time.Time, options replay.Options, use func(*replay.Player) error) error
}

// replica is the console's own copy of the fleet, and what has happened to it lately.
type replica struct {
	viewer
	recent   *recent
	changing bool
	brake    *brake // nil for a file
}

// viewer is what the views need of a fleet.Live.
type viewer interface {
	View(look func(*fleet.Fleet))
	Fork() (*fleet.Fleet, error)
	Err() error
}

// follower is the source of a live deployment. It holds no connection and no fleet while nobody looks.
type follower struct {
	// ctx is the console's life.
	ctx context.Context
	// journal has no Conn: each use dials one of its own.
	journal fleet.Journal
	dial    Connect
	options replay.Options
	// requests is nil unless the console shares its process with a worker.
	requests func() uint64

	mu      sync.Mutex
	current *following
}

// following is one spell of following the journal. Its replica or its err is set when loaded is closed.
type following struct {
	ctx     context.Context
	idle    *time.Timer
	loaded  chan struct{}
	replica *replica
	err     error
}

func (f *follower) name() string { return string(f.journal.Prefix) }

func (f *follower) connect() (journal fleet.Journal, err error) {
	journal = f.journal
	journal.Conn, err = f.dial()
	return journal, err
}

func (f *follower) open(ctx context.Context, wait time.Duration) (*replica, error) {
	f.mu.Lock()
	if f.current == nil || f.current.ctx.Err() != nil {
		spell, stop := context.WithCancel(f.ctx)
		f.current = &following{ctx: spell, idle: time.AfterFunc(idleTime, stop), loaded: make(chan struct{})}
		go f.follow(f.current)
	}
	current := f.current
	current.idle.Reset(idleTime)
	f.mu.Unlock()

	select {
	case <-current.loaded:
		if current.err != nil {
			f.forget(current) // the next request tries again
		}
		return current.replica, current.err
	case <-time.After(wait):
		return nil, errLoading
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *follower) forget(spell *following) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == spell {
		f.current = nil
	}
}

func (f *follower) follow(spell *following) {
	journal, err := f.connect()
	if err != nil {
		spell.err = err
		close(spell.loaded)
		return
	}
	defer journal.Conn.Close()
	happened, b := new(recent), &brake{ctx: spell.ctx, requests: f.requests}
	live, err := journal.Watch(spell.ctx, f.options.ForFleet(), fleet.Observer{Began: happened.clear, Happened: happened.add, Pace: b.wait})
	if err != nil {
		spell.err = journal.Advise(spell.ctx, err)
		close(spell.loaded)
		return
	}
	spell.replica = &replica{viewer: live, recent: happened, changing: true, brake: b}
	close(spell.loaded)
	<-spell.ctx.Done()
	live.Close()
	f.forget(spell)
}

func (f *follower) play(ctx context.Context, at time.Time, options replay.Options, use func(*replay.Player) error) error {
	journal, err := f.connect()
	if err != nil {
		return err
	}
	defer journal.Conn.Close()
	if !at.IsZero() {
		// The state that a worker decided on is a moment older than the entry of its decision.
		journal.Since, options.Until = at.Add(-time.Second), at
	}
	player, err := replay.OpenJournal(ctx, journal, options)
	if err != nil {
		return err
	}
	return errors.Join(use(player), player.Close())
}

// file is the source of a scenario or a recording, which is played to its end once.
type file struct {
	path    string
	options replay.Options
	replica *replica

	mu     sync.Mutex
	player *replay.Player
}

func loadFile(ctx context.Context, path string, options replay.Options) (*file, error) {
	player, err := replay.Open(path, options)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, options: options, player: player}
	f.options.Warn, f.options.Progress = nil, nil
	f.replica = &replica{viewer: f, recent: new(recent)}
	err = eachAnswer(ctx, player, func(a *fleet.Answer) { f.replica.recent.add(a.Events()) })
	return f, errors.Join(err, player.Close())
}

func eachAnswer(ctx context.Context, player *replay.Player, visit func(*fleet.Answer)) error {
	for {
		answer, err := player.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		visit(answer)
	}
}

func (f *file) name() string { return filepath.Base(f.path) }

func (f *file) open(context.Context, time.Duration) (*replica, error) { return f.replica, nil }

func (f *file) play(_ context.Context, _ time.Time, options replay.Options, use func(*replay.Player) error) error {
	options.Settings = f.options.Settings
	options.Amend = f.options.Amend
	options.Confirm = f.options.Confirm
	player, err := replay.Open(f.path, options)
	if err != nil {
		return err
	}
	return errors.Join(use(player), player.Close())
}

func (f *file) View(look func(*fleet.Fleet)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	look(f.player.Fleet())
}

func (f *file) Fork() (fork *fleet.Fleet, err error) {
	f.View(func(p *fleet.Fleet) { fork, err = p.Fork() })
	return fork, err
}

func (f *file) Err() error { return nil }
