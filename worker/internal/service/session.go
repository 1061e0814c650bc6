package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/core"
	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/internal/options"
)

// session is one state, from its restoring until the journal no longer continues it.
// One goroutine, the loop, owns the core; the others talk to it through channels.
type session struct {
	*Service
	ctx      context.Context
	helpers  sync.WaitGroup
	core     *core.Core
	follower *journal.Follower
	created  time.Time // the stream's

	records   chan record
	calls     chan func()
	headAsked chan struct{}
	batches   chan outgoing
	// outstanding is the number of the batch that the core waits for.
	outstanding atomic.Uint64
	// appendErr is why the last batch was not stored, if it was not.
	appendErr   atomic.Pointer[error]
	snapshotDue chan struct{}
	storeFull   chan struct{}

	// The loop's own.
	mark     journal.Mark
	foldedAt time.Time
	liveFrom uint64 // what came before was news before this session began
	watch    watch
}

// record is an entry that is ready to be folded.
type record struct {
	*state.Record
	mark  journal.Mark
	bytes int
}

// runSession returns nil once stop has ended and all is answered.
func (s *Service) runSession(stop context.Context) error {
	unusable := map[journal.Mark]bool{}
	fleet, mark, head, err := s.restore(stop, unusable)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	ss := &session{
		Service: s, ctx: ctx, follower: s.journal.Follow(mark, head), created: head.Created,
		records: make(chan record, 256), calls: make(chan func(), 16),
		headAsked: make(chan struct{}, 1), batches: make(chan outgoing, 1),
		snapshotDue: make(chan struct{}, 1), storeFull: make(chan struct{}, 1),
		mark: mark, foldedAt: time.Now(), liveFrom: head.Last + 1,
	}
	defer ss.helpers.Wait()
	defer cancel(nil)
	if ss.core, err = core.New(core.Options{ID: newWorkerID(), Settings: s.Settings, MaxPayload: int(s.nc.MaxPayload())}, fleet, ss); err != nil {
		return err
	}
	ss.watch = newWatch(s.Settings, mark)
	ss.watch.unsaved.unusable = unusable
	s.setTrouble(errors.New("it is catching up with the journal"))
	s.current.Store(ss)
	ss.helpers.Go(func() { cancel(ss.follower.Run(ctx, ss.decode)) })
	ss.helpers.Go(ss.readHeads)
	ss.helpers.Go(ss.appendBatches)
	ss.helpers.Go(ss.keepSnapshots)

	if err = ss.loop(stop.Done(), false); err == nil {
		err = ss.finish()
	}
	ss.core.Abandon("the worker is stopping, or rebuilding its state")
	return err
}

// restore notes the snapshots that it had to skip in unusable.
func (s *Service) restore(ctx context.Context, unusable map[journal.Mark]bool) (fleet *state.HostStateMap, mark journal.Mark, head journal.Head, err error) {
	if err = s.ensureJournal(ctx); err == nil {
		head, err = s.journal.Head(ctx)
	}
	if err != nil {
		return nil, mark, head, err
	}
	fleet, mark, err = s.journal.Restore(ctx, head, func(info journal.SnapshotInfo, err error) {
		unusable[info.Mark] = true
		s.complain(slog.LevelError, fmt.Sprintf("cannot use the snapshot of entry %d; trying the one before", info.Mark.Seq), "cause", err)
	})
	return fleet, mark, head, err
}

func (s *Service) ensureJournal(ctx context.Context) error {
	return s.journal.Ensure(ctx, int(s.Settings.Int(options.Replicas)))
}

// decode runs in the follower's goroutine, beside the fold.
func (ss *session) decode(e journal.Entry) error {
	r, err := e.Record()
	if errors.Is(err, state.ErrNewerFormat) {
		return fmt.Errorf("entry %d: %w", e.Seq, err)
	}
	if err != nil {
		ss.complain(slog.LevelError, "skipped an entry of the journal that no worker wrote", "seq", e.Seq, "cause", err)
	}
	select {
	case ss.records <- record{r, e.Mark(), len(e.Payload)}:
		return nil
	case <-ss.ctx.Done():
		return ss.ctx.Err()
	}
}

// loop runs until stop is closed or the session fails. When finishing, it also
// ends as soon as stop has been closed and nothing is left to answer.
func (ss *session) loop(stop <-chan struct{}, finishing bool) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	busy := make(chan struct{})
	close(busy)
	for stopped := false; ; {
		var more <-chan struct{}
		if ss.takeWaiting(); ss.core.Step() {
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

// takeWaiting takes what is there already, so that one batch and one reading of the head serve many.
func (ss *session) takeWaiting() {
	for range len(ss.records) {
		ss.fold(<-ss.records)
	}
	for range len(ss.calls) {
		(<-ss.calls)()
	}
	for _, queue := range [...]chan *core.Task{ss.events, ss.tasks} {
		for range len(queue) {
			ss.submit(<-queue)
		}
	}
}

func (ss *session) submit(t *core.Task) {
	t.Deadline = time.Now().Add(taskPatience)
	ss.core.Submit(t)
}

// finish answers what is in flight, including what the server had sent before it heard of our leaving.
func (ss *session) finish() error {
	ss.leave(nil)
	drained := make(chan struct{})
	ss.helpers.Go(func() {
		defer close(drained)
		// What remains is the journal's own: its tail, and the inbox for replies.
		const own = 2
		for deadline := time.Now().Add(time.Second); ss.nc.NumSubscriptions() > own && time.Now().Before(deadline); {
			pause(ss.ctx, time.Millisecond)
		}
	})
	return ss.loop(drained, true)
}

// post has the loop call a function. It says whether the session was still there to take it.
func (ss *session) post(call func()) bool {
	select {
	case ss.calls <- call:
		return true
	case <-ss.ctx.Done():
		return false
	}
}

// inLoop is post that waits for the call to end.
func (ss *session) inLoop(call func()) bool {
	done := make(chan struct{})
	if ss.post(func() { call(); close(done) }) {
		select {
		case <-done:
			return true
		case <-ss.ctx.Done():
		}
	}
	return false
}
