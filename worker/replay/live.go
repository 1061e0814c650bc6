package replay

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/journal"
)

// rebuildPause separates a Live's tries to restore its state.
const rebuildPause = time.Second

// endOfTime, as Journal.Since, picks the newest snapshot whatever the clocks say.
var endOfTime = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)

// Load returns a Player at the end of the journal: its fleet is the live one as
// of now, in memory of its own. It needs no Finish and no Close. Of the options,
// those about a file's history do not apply. Load serves the novasched command.
func (j Journal) Load(ctx context.Context, options Options) (*Player, error) {
	j.Since = endOfTime
	j.Follow = false
	j.Warn = options.Warn
	j.Progress = options.Progress
	l := &Live{options: options, ready: make(chan struct{})}
	if err := j.read(ctx, l); err != nil {
		return nil, err
	}
	l.player.passTime(l.journalTime())
	return l.player, nil
}

// Fork returns a Player with the same settings on a copy of the fleet, at the
// end of its file. Neither sees what the other does afterwards. Fork serves the novasched command.
func (p *Player) Fork() (*Player, error) { return p.forker()() }

// forker does the part of Fork that reads p, which is quick. The function that it returns does the rest.
func (p *Player) forker() func() (*Player, error) {
	snapshot, options := p.fleet.Snapshot(), p.options
	options.Amend = p.schedulers.given == nil
	return func() (*Player, error) {
		in, out := io.Pipe()
		defer in.Close() //nolint:errcheck // closing a pipe never fails
		go func() { out.CloseWithError(snapshot.Encode(out)) }()
		fleet, err := state.Restore(in)
		if err != nil {
			return nil, err
		}
		return playerOn(fleet, options)
	}
}

// playerOn returns a Player that stands at the end of a recording of a fleet.
func playerOn(fleet *state.HostStateMap, options Options) (*Player, error) {
	options.Progress, options.Verify = nil, false
	p := &Player{
		options: options, fleet: fleet, file: &file{name: "the fleet"},
		reader: &reader{start: &startData{Seq: fleet.Seq()}, end: io.EOF},
	}
	return p, p.schedulers.init(fleet, options.Settings, options.Amend)
}

// passTime moves the clock as a worker does before it answers, since the journal may have been quiet.
func (p *Player) passTime(now time.Time) {
	p.apply(&step{seq: p.fleet.Seq() + 1, time: now}, nil)
}

// Observer is told what a Live finds in the journal, from a little before it began. Set Began and Happened
// both, or neither. They run in the Live's goroutine, so they must be quick and must not call the Live.
type Observer struct {
	// Began is called whenever a state is restored. What was told before may then be told again, or be void.
	Began func()
	// Happened is called with each record's events. The next record reuses their memory.
	Happened func([]messages.Event)
	// Pace, unless nil, is called before each record once the fleet is shown. Unlike the others it may wait, and the fleet can be viewed meanwhile.
	Pace func()
}

// Live is a read-only copy of the live fleet that keeps following the journal.
// It is safe for concurrent use. It serves the novasched command.
type Live struct {
	options  Options
	observer Observer
	stop     context.CancelFunc
	// ready is closed once there is a player, and ended when following is over.
	ready, ended chan struct{}

	// restored belongs to the goroutine that follows. It is the state that
	// is catching up, and is nil once that has become the player's.
	restored *journal.Feed
	// folder belongs to it too, and is nil if there is no observer.
	folder *eventFolder

	mu     sync.Mutex
	player *Player
	feed   *journal.Feed
	err    error
}

// Watch returns once it has caught up with the journal, and follows it until
// ctx ends or Close is called. If the journal is purged past it or replaced, it
// restores a new state, and shows the old one meanwhile.
func (j Journal) Watch(ctx context.Context, options Options, observer Observer) (*Live, error) {
	j.restore = (*journal.Journal).RestoreRecent
	j.Follow = true
	j.Warn = options.Warn
	j.Progress = nil
	ctx, stop := context.WithCancel(ctx)
	l := &Live{options: options, observer: observer, stop: stop, ready: make(chan struct{}), ended: make(chan struct{})}
	go l.follow(ctx, j)
	select {
	case <-l.ready:
		return l, nil
	case <-l.ended:
		stop()
		return nil, l.err
	}
}

func (l *Live) follow(ctx context.Context, j Journal) {
	defer close(l.ended)
	for {
		err := j.read(ctx, l)
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		l.mu.Lock()
		l.err = err
		l.mu.Unlock()
		if l.player == nil || ctx.Err() != nil || errors.Is(err, state.ErrNewerFormat) {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(rebuildPause):
		}
	}
}

// View calls look with the fleet as of the last record. Following waits for
// it. It may list, count and make dry runs, but must not claim, or keep the Player.
func (l *Live) View(look func(*Player)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	look(l.player)
}

// Fork returns a Player on a copy of the fleet as of now, which the caller may change.
func (l *Live) Fork() (*Player, error) {
	l.mu.Lock()
	fork, now := l.player.forker(), l.journalTime()
	l.mu.Unlock()
	p, err := fork()
	if err == nil {
		p.passTime(now)
	}
	return p, err
}

// Err says why the fleet may be out of date, or is nil while the journal can be read.
func (l *Live) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return l.err
	}
	return l.feed.Trouble()
}

// Close stops following. The last state can still be viewed.
func (l *Live) Close() {
	l.stop()
	<-l.ended
}

func (l *Live) journalTime() time.Time { return l.feed.Start.Clock() }

func (l *Live) begin(feed *journal.Feed) error {
	l.restored = feed
	if l.observer.Happened != nil {
		l.folder = newEventFolder(feed.Fleet)
		l.observer.Began()
	}
	return nil
}

func (l *Live) committed() bool { return l.restored == nil && l.player != nil }

func (l *Live) add(record journal.Record) error {
	if l.restored == nil {
		if l.observer.Pace != nil {
			l.observer.Pace()
		}
		l.mu.Lock()
		defer l.mu.Unlock()
	}
	switch {
	case l.folder != nil:
		l.observer.Happened(l.folder.fold(record.Record))
	case l.restored != nil:
		l.restored.Fleet.Apply(record.Record)
	default:
		l.player.fleet.Apply(record.Record)
	}
	return nil
}

// caughtUp shows the restored state, the first time that it has caught up.
func (l *Live) caughtUp() error {
	if l.restored == nil {
		return nil
	}
	player, err := playerOn(l.restored.Fleet, l.options)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.player == nil {
		close(l.ready)
	}
	l.player = player
	l.feed = l.restored
	l.err = nil
	l.restored = nil
	return nil
}
