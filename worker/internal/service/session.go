package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/worker/internal/core"
	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/internal/metrics"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/pauses"
	"github.com/novasched/novasched/worker/internal/violation"
)

// A session is the life of one state: from its restoring until the worker
// stops, or the journal no longer continues it.
//
// One goroutine, the loop, owns the core and with it the fleet. The other
// goroutines never touch either: they send the loop records and tasks, or post
// it a function to call. The loop in turn never waits for the network.
type session struct {
	*Service
	ctx     context.Context
	helpers sync.WaitGroup
	core    *core.Core
	feed    *journal.Feed

	// These carry work to the loop.
	records chan journal.Record
	calls   chan func()
	// These carry work from the loop. Each has room for one item, and the loop
	// never has more than one under way, so it never blocks on them.
	headAsked   chan struct{}
	snapshotDue chan struct{}
	// storeFull tells the goroutine that keeps the snapshots that a batch found no room.
	storeFull chan struct{}

	// outstanding is the number of the batch that the core waits for, or 0. The
	// goroutine that sends a batch reads it to learn when it may stop trying.
	outstanding atomic.Uint64
	// lastStored is nil until a batch has been acknowledged.
	lastStored atomic.Pointer[acknowledgement]
	// appendErr is why the last batch was not stored, or nil if it was.
	appendErr atomic.Pointer[error]
	// progress grows whenever the loop has done something. evicted tells the loop
	// that it made none for so long that the worker has left the queue group.
	progress atomic.Uint64
	evicted  atomic.Bool
	// gauges are the last that the loop measured.
	gauges atomic.Pointer[metrics.Gauges]
	// misplaced belongs to the loop.
	misplaced violation.Tally

	// Only the loop reads or writes the fields below.

	// now is when the loop's round began, and pauses is how many of the process's pauses it had dealt with by then.
	now    time.Time
	pauses int
	// mark identifies the last record that was folded, and foldedAt is when that happened.
	mark     journal.Mark
	foldedAt time.Time
	// liveFrom is the first record that was stored after this session began.
	// Earlier ones are folded without being logged or counted, since a worker did that when they were new.
	liveFrom uint64
	// adopted are the settings that the core has.
	adopted   *plugin.Settings
	watch     watch
	publisher eventPublisher
}

// runSession returns nil once stop has ended and all is answered.
func (s *Service) runSession(stop context.Context) error {
	unusable := map[journal.Mark]bool{}
	feed, err := s.restore(stop, unusable)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	ss := &session{
		Service: s, ctx: ctx, feed: feed, adopted: s.settings.Load(),
		records: make(chan journal.Record, 256), calls: make(chan func(), 16),
		headAsked:   make(chan struct{}, 1),
		snapshotDue: make(chan struct{}, 1), storeFull: make(chan struct{}, 1),
		mark: feed.Mark, foldedAt: time.Now(), liveFrom: feed.Start.Last + 1, pauses: s.pauseDetector.Count(time.Now()),
	}
	defer ss.helpers.Wait()
	defer cancel(nil)
	ss.core, err = core.New(ss.coreOptions(), feed.Fleet, ss)
	if err != nil {
		return err
	}
	answers, err := s.nc.Subscribe(s.answersPrefix(ss.core.ID)+"*", ss.receiveAnswers)
	if err != nil {
		return err
	}
	defer answers.Unsubscribe() //nolint:errcheck // it fails only with the connection, which ends it too
	resignations, err := s.nc.Subscribe(s.resignationSubject(), ss.receiveResignation)
	if err != nil {
		return err
	}
	defer resignations.Unsubscribe() //nolint:errcheck // it fails only with the connection, which ends it too
	ss.watch, ss.publisher = newWatch(*ss.adopted, feed), newEventPublisher(*ss.adopted, feed.Fleet)
	ss.watch.unsaved.unusable = unusable
	s.setTrouble(errors.New("it is catching up with the journal"))
	s.pauseDetector.Position.Store(feed.Start.Last)
	s.current.Store(ss)
	ss.helpers.Go(func() { cancel(feed.Run(ctx, ss.receiveRecord)) })
	ss.helpers.Go(ss.readHeads)
	ss.helpers.Go(ss.keepSnapshots)
	ss.helpers.Go(ss.audit)
	ss.helpers.Go(func() { ss.publishEvents(ss.publisher.outbox) })
	ss.helpers.Go(ss.watchLoop)

	err = ss.loop(stop.Done(), false)
	if err == nil {
		err = ss.finish()
	}
	ss.core.Abandon("the worker is stopping, or rebuilding its state")
	return err
}

func (ss *session) coreOptions() core.Options {
	o := core.Options{
		ID: ss.newWorkerID(), Settings: *ss.adopted, MaxPayload: int(ss.nc.MaxPayload()),
		Head: ss.feed.Start.Last, Replicated: ss.feed.Start.Replicas > 1, Offload: ss.offload,
	}
	if ss.Settings.Bool(options.SingleDecider) {
		o.Relay = ss
	}
	return o
}

// restore notes the snapshots that it had to skip in unusable.
func (s *Service) restore(ctx context.Context, unusable map[journal.Mark]bool) (*journal.Feed, error) {
	if err := s.ensureJournal(ctx); err != nil {
		return nil, err
	}
	return s.journal.Restore(ctx, func(info journal.SnapshotInfo, err error) {
		unusable[info.Mark] = true
		s.complain(slog.LevelError, fmt.Sprintf("cannot use the snapshot of entry %d; trying the one before", info.Mark.Seq), "cause", err)
	})
}

func (s *Service) ensureJournal(ctx context.Context) error {
	return s.journal.Ensure(ctx, int(s.Settings.Int(options.Replicas)))
}

// receiveRecord runs in the feed's goroutine, which decodes the next records while the loop folds.
func (ss *session) receiveRecord(r journal.Record) error {
	if r.Damage != nil {
		ss.complain(slog.LevelError, "skipped an entry of the journal that no worker wrote", "seq", r.Seq, "cause", r.Damage)
	}
	ss.pauseDetector.Position.Store(r.Seq)
	select {
	case ss.records <- r:
		return nil
	case <-ss.ctx.Done():
		return ss.ctx.Err()
	}
}

// loop runs until stop is closed or the session fails. When finishing, it goes
// on after stop is closed until nothing is left to answer.
func (ss *session) loop(stop <-chan struct{}, finishing bool) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	busy := make(chan struct{})
	close(busy)
	for stopped := false; ; {
		// While the core has more to do, the select below must not wait.
		var more <-chan struct{}
		ss.beginRound()
		ss.takeWaiting()
		if err := ss.adoptSettings(); err != nil {
			return err
		}
		ss.core.Tick(ss.now)
		if ss.core.Step() {
			more = busy
		}
		if err := ss.watchMembership(finishing); err != nil {
			return err
		}
		if stopped && (!finishing || ss.core.Idle() && len(ss.tasks)+len(ss.events) == 0) {
			return nil
		}
		select {
		case r := <-ss.records:
			ss.fold(r)
		case t := <-ss.tasks:
			ss.submit(t)
		case t := <-ss.events:
			ss.submit(t)
		case call := <-ss.calls:
			call()
		case now := <-ticker.C:
			ss.tick(now)
		case <-stop:
			stop, stopped = nil, true
		case <-ss.ctx.Done():
			return context.Cause(ss.ctx)
		case <-more:
		}
	}
}

// beginRound gives up what has waited too long, before the core can act on it.
func (ss *session) beginRound() {
	ss.progress.Add(1)
	ss.now = time.Now()
	if count := ss.pauseDetector.Count(ss.now); count != ss.pauses {
		ss.pauses = count
		ss.Log.Warn("the worker was paused: refusing what has waited since")
		ss.core.Abandon("the worker was paused")
		ss.refuseQueued("the worker was paused")
		ss.core.Announce() // the batch that was given up may have been the journal's first
		ss.watch.giveNodesTime(ss.now)
	}
	ss.core.Expire(ss.now)
}

// takeWaiting takes what is there already, so that one batch and one reading of the head serve many.
func (ss *session) takeWaiting() {
	for range len(ss.records) {
		ss.fold(<-ss.records)
	}
	for range len(ss.calls) {
		(<-ss.calls)()
	}
	takeEach(ss.events, ss.submit)
	takeEach(ss.tasks, ss.submit)
}

func (ss *session) submit(t *core.Task) {
	if ss.now.Before(t.Deadline) {
		ss.core.Submit(t)
	} else {
		t.Fail(pauses.ErrStale)
	}
}

// finish answers what is in flight, including what the server had sent before it heard of our leaving.
func (ss *session) finish() error {
	if err := ss.resign(); err != nil {
		return err
	}
	ss.leave(nil)
	drained := make(chan struct{})
	ss.helpers.Go(func() {
		defer close(drained)
		_ = pauses.WaitHandled(ss.ctx, ss.nc) // if NATS is away, nothing more can come
	})
	return ss.loop(drained, true)
}

// post has the loop call a function, unless the session ends first.
func (ss *session) post(call func()) {
	select {
	case ss.calls <- call:
	case <-ss.ctx.Done():
	}
}

// inLoop is post that waits for the call to end, and says whether it has. ctx must
// end with the session or before. If it ends first, the call may still be made.
func (ss *session) inLoop(ctx context.Context, call func()) bool {
	done := make(chan struct{})
	select {
	case ss.calls <- func() { call(); close(done) }:
	case <-ctx.Done():
	}
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}
