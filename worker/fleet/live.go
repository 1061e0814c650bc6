package fleet

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/journal"
)

// rebuildPause separates a Live's tries to restore its state.
const rebuildPause = time.Second

// quietTime is how long a journal may be silent before a Live looks at what the passing time has changed.
const quietTime = 2 * time.Second

// endOfTime, as Journal.Since, picks the newest snapshot whatever the clocks say.
var endOfTime = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)

// Load returns the live fleet as of now, in memory of its own.
func (j Journal) Load(ctx context.Context, options Options) (*Fleet, error) {
	j.Since = endOfTime
	j.Follow = false
	l := &Live{options: options, ready: make(chan struct{})}
	if err := j.Read(ctx, &liveSink{live: l}); err != nil {
		return nil, err
	}
	l.fleet.passTime(l.journalTime())
	return l.fleet, nil
}

// Observer is told what a Live finds in the journal, from a little before it began. Set Began and Happened
// both, or neither. They run in the Live's goroutine, so they must be quick and must not call the Live.
type Observer struct {
	// Began is called whenever a state is restored. What was told before may then be told again, or be void.
	Began func()
	// Happened is called with each record's events. The next record reuses their memory.
	Happened func([]messages.Event)
	// Pace, unless nil, is called before each record once the fleet is shown.
	// Unlike the others it may wait, and the fleet can be viewed meanwhile.
	Pace func()
}

// Live is a read-only copy of the live fleet that keeps following the journal.
// It is safe for concurrent use.
type Live struct {
	options Options
	stop    context.CancelFunc
	// ready is closed once there is a fleet, and ended when following is over.
	ready, ended chan struct{}

	mu    sync.Mutex
	fleet *Fleet
	feed  *journal.Feed
	err   error
	// aged is a fork of fleet whose clock has moved on. It is nil unless the journal has been silent since it was made.
	aged *Fleet
	// atHead says that no record is known beyond those that fleet has folded.
	atHead atomic.Bool
}

// Watch returns once it has caught up with the journal, and follows it until
// ctx ends or Close is called. If the journal is purged past it or replaced, it
// restores a new state, and shows the old one meanwhile.
func (j Journal) Watch(ctx context.Context, options Options, observer Observer) (*Live, error) {
	j.restore = (*journal.Journal).RestoreRecent
	j.Follow = true
	j.Progress = nil
	ctx, stop := context.WithCancel(ctx)
	l := &Live{options: options, stop: stop, ready: make(chan struct{}), ended: make(chan struct{})}
	go l.follow(ctx, j, &liveSink{live: l, observer: observer})
	select {
	case <-l.ready:
		return l, nil
	case <-l.ended:
		stop()
		return nil, l.err
	}
}

func (l *Live) follow(ctx context.Context, j Journal, sink *liveSink) {
	defer close(l.ended)
	for {
		err := j.Read(ctx, sink)
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		l.mu.Lock()
		l.err = err
		l.mu.Unlock()
		if l.fleet == nil || ctx.Err() != nil || errors.Is(err, state.ErrNewerFormat) {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(rebuildPause):
		}
	}
}

// View calls look with the fleet as of now, or as it was last seen if the Live is behind. Following
// waits for it. It may list, count and make dry runs, but must not claim, or keep the fleet.
func (l *Live) View(look func(*Fleet)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Only records move the fleet's clock. Without a worker there are none, and yet hosts go down and claims expire.
	now := l.now()
	if l.aged == nil && now.Sub(l.fleet.state.Time()) > max(quietTime, l.fleet.Settings().DownTime()/4) {
		l.aged, _ = l.fleet.Fork() // if that fails, the fleet of the last record is shown
	}
	if l.aged == nil {
		look(l.fleet)
		return
	}
	if now.After(l.aged.state.Time()) {
		l.aged.passTime(now)
	}
	look(l.aged)
}

// now is the time up to which the fleet is known. A Live that is behind has not
// seen the last heartbeats, so letting time pass would show every host as down.
func (l *Live) now() time.Time {
	if !l.atHead.Load() || l.err != nil || l.feed.Trouble() != nil {
		return l.fleet.state.Time()
	}
	return l.journalTime()
}

// Fork returns a copy of the fleet as of now, which the caller may change.
func (l *Live) Fork() (*Fleet, error) {
	l.mu.Lock()
	snapshot := l.fleet.state.Snapshot()
	now := l.now()
	l.mu.Unlock()
	fork, err := restore(snapshot, l.options)
	if err != nil {
		return nil, err
	}
	fork.passTime(now)
	return fork, nil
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

// show makes a state that has caught up the one that callers see.
func (l *Live) show(feed *journal.Feed) error {
	caughtUp, err := New(feed.Fleet, l.options)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fleet == nil {
		close(l.ready)
	}
	l.fleet = caughtUp
	l.aged = nil
	l.feed = feed
	l.err = nil
	return nil
}

// liveSink folds the journal for a Live. It belongs to the goroutine that follows.
type liveSink struct {
	live     *Live
	observer Observer
	feed     *journal.Feed
	// shown says that the feed's state has caught up, and that callers of the Live see it.
	shown bool
	// folder is nil unless the observer wants events.
	folder *eventFolder
}

func (s *liveSink) Begin(feed *journal.Feed) error {
	s.feed = feed
	s.shown = false
	if s.observer.Happened != nil {
		s.folder = newEventFolder(feed.Fleet)
		s.observer.Began()
	}
	return nil
}

func (s *liveSink) Committed() bool { return s.shown }

func (s *liveSink) Add(record journal.Record) error {
	s.live.atHead.Store(false)
	if s.shown {
		if s.observer.Pace != nil {
			s.observer.Pace()
		}
		s.live.mu.Lock()
		defer s.live.mu.Unlock()
		s.live.aged = nil
	}
	if s.folder != nil {
		s.observer.Happened(s.folder.fold(record.Record))
	} else {
		s.feed.Fleet.Apply(record.Record)
	}
	return nil
}

func (s *liveSink) CaughtUp() error {
	s.live.atHead.Store(true)
	if s.shown {
		return nil
	}
	err := s.live.show(s.feed)
	s.shown = err == nil
	return err
}
