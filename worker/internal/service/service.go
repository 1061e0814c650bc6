// Package service connects a core to NATS: subscriptions on one side, the
// journal on the other.
package service

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/core"
	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/internal/metrics"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/pauses"
)

const (
	// taskPatience is how long a task may wait before its caller gets Unavailable.
	taskPatience = 5 * time.Second
	// troubledPatience replaces it while the journal is known to be away, so that callers hear why before they time out.
	troubledPatience = 2 * time.Second
	retryPause       = 100 * time.Millisecond
	// A trouble that lasts is logged this often.
	complaintInterval = 10 * time.Second
)

// Options configure a Service.
type Options struct {
	URL  string
	NATS []nats.Option
	// Embeds says that the server runs in the worker's own process.
	Embeds bool
	// Settings are those of the start. Only the options of options.Fixed may be read from them, since Reload changes the others.
	Settings plugin.Settings
	Version  string
	Log      *slog.Logger
	Metrics  *metrics.Metrics
}

// Service is a worker's life. It keeps one connection to NATS, and runs one
// session after another on it: a new one begins whenever the state must be rebuilt.
type Service struct {
	Options
	prefix  messages.Prefix
	nc      *nats.Conn
	journal *journal.Journal
	// settings are those of the last Reload.
	settings atomic.Pointer[plugin.Settings]

	// tasks (RPCs) and events (heartbeats) go from the subscriptions to the loop. They
	// outlive a session, since more still come for a moment after it has left the queue group.
	tasks, events chan *core.Task
	// queued counts the RPCs that are not yet answered, and queuedBytes their
	// payloads. No more than queueLength are admitted, so a send to tasks never blocks.
	queued, queuedBytes atomic.Int64
	queueLength         int64

	// membership guards member and the two subscriptions that come and go with it.
	membership            sync.Mutex
	member                micro.Service // nil while outside the queue group
	heartbeats, forwarded *nats.Subscription

	pauseDetector pauses.Detector
	// unreachedSince is when the journal went out of reach, or zero. Only the goroutine of Run uses it.
	unreachedSince time.Time

	current     atomic.Pointer[session]
	trouble     atomic.Pointer[error] // why it is not ready
	standingBy  atomic.Bool
	started     chan struct{}
	startedOnce sync.Once
	complaints  sync.Map // by message, when it was last logged
}

// New returns a service that is yet to Run.
func New(o Options) *Service {
	const eventQueue = 64 << 10
	s := &Service{
		Options: o, prefix: messages.Prefix(o.Settings.String(options.SubjectPrefix)),
		queueLength: min(o.Settings.Int(options.QueueLength), 1<<20),
		events:      make(chan *core.Task, eventQueue), started: make(chan struct{}),
	}
	s.tasks = make(chan *core.Task, s.queueLength)
	s.settings.Store(&o.Settings)
	s.setTrouble(errors.New("it is starting"))
	return s
}

// Prefix begins the subjects that the service uses.
func (s *Service) Prefix() messages.Prefix { return s.prefix }

// Started is closed when the service first joins the queue group.
func (s *Service) Started() <-chan struct{} { return s.started }

// Ready says why the service cannot answer now, if it cannot.
func (s *Service) Ready() error {
	if err := *s.trouble.Load(); err != nil {
		return err
	}
	if !s.nc.IsConnected() {
		return errors.New("NATS is away")
	}
	if s.pauseDetector.Stale(time.Now()) {
		return errors.New("it was paused, or is behind with what NATS has sent it")
	}
	if current := s.current.Load(); current != nil {
		return current.journalTrouble()
	}
	return nil
}

func (s *Service) setTrouble(err error) { s.trouble.Store(&err) }

// complain logs a trouble, unless it has just done so.
func (s *Service) complain(level slog.Level, message string, args ...any) {
	if last, found := s.complaints.Load(message); !found || time.Since(last.(time.Time)) >= complaintInterval {
		s.complaints.Store(message, time.Now())
		s.Log.Log(context.Background(), level, message, args...)
	}
}

// Run serves until ctx ends and what is in flight is answered, or until an
// error that waiting cannot mend.
func (s *Service) Run(ctx context.Context) error {
	if err := s.connect(ctx); err != nil || s.nc == nil {
		return err
	}
	defer s.disconnect()
	// The detector outlasts ctx, for what is answered after that has ended.
	stopDetector := s.pauseDetector.Start(s.nc)
	defer stopDetector()
	for ctx.Err() == nil {
		err := s.runSession(ctx)
		s.leave(err)
		switch {
		case err == nil || ctx.Err() != nil:
			return nil
		case errors.Is(err, state.ErrNewerFormat) || journal.Misconfigured(err):
			return err
		case s.nc.IsClosed():
			return errors.Join(nats.ErrConnectionClosed, s.nc.LastError())
		}
		s.report(err)
		s.noteReach(errors.Is(err, journal.ErrPurged) || errors.Is(err, journal.ErrSplit), time.Now())
		s.refuseQueued("the worker is rebuilding its state")
		pause(ctx, retryPause)
	}
	return nil
}

func (s *Service) report(err error) {
	served := s.current.Swap(nil) != nil
	switch {
	case served && errors.Is(err, journal.ErrDiverged):
		s.Metrics.Rebuilds.Inc()
		s.Log.Error("the journal has diverged from this worker's state: acknowledged claims may be lost; rebuilding from what the journal holds now", "cause", err)
	case served && errors.Is(err, journal.ErrPurged):
		s.Metrics.Rebuilds.Inc()
		s.Log.Warn("this worker fell behind the journal; rebuilding from a snapshot", "cause", err)
	case errors.Is(err, journal.ErrSplit):
		s.complain(slog.LevelError, "not serving, because the journal is not safe", "cause", err)
	case errors.Is(err, journal.ErrPurged):
		s.complain(slog.LevelError, "the state cannot be rebuilt: restore the snapshots, or delete the stream to start empty", "stream", s.journal.Name(), "cause", err)
	default:
		s.complain(slog.LevelWarn, "waiting for the journal; JetStream must be enabled and have a leader", "cause", err)
	}
}

func (s *Service) refuseQueued(cause string) {
	for _, queue := range [...]chan *core.Task{s.tasks, s.events} {
		takeEach(queue, func(t *core.Task) {
			t.Fail(messages.Errorf(messages.Unavailable, "%s; retry with the same request_id", cause))
		})
	}
}

// takeEach takes the tasks that a queue holds now. It never waits, even if another goroutine takes some of them.
func takeEach(queue chan *core.Task, take func(*core.Task)) {
	for range len(queue) {
		select {
		case t := <-queue:
			take(t)
		default:
			return
		}
	}
}

// signal wakes whoever waits on a channel with room for one, unless that is done already.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func pause(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
}
