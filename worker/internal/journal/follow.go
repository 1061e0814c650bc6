package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// pollInterval is how long the head may go unread.
	pollInterval = 250 * time.Millisecond
	// tailPatience is how long the tail may lack an entry that is known to exist.
	tailPatience = 20 * time.Millisecond
	// behindPatience is how long the journal may be missing, or end before what was
	// read from it. A server that starts, stops or was just deposed says so for a moment.
	behindPatience = 2 * time.Second
	// hiccup is how long the head may be unreadable before that counts as trouble.
	hiccup = 800 * time.Millisecond

	tailEntries = 32 << 10
	tailBytes   = 64 << 20
)

// Follower delivers the journal's entries in order, each once. It listens to
// the stream's republished tail, repairs gaps by reading, and checks that the
// stream still is the one it has read whenever that could have changed.
type Follower struct {
	journal *Journal
	wanted  atomic.Uint64
	failed  chan error

	mu       sync.Mutex
	last     Mark
	anchor   Mark // what last was when the stream was last found sound
	epoch    epoch
	headAt   time.Time
	behindAt time.Time
	headErr  error
	soundAt  time.Time
	first    uint64
	// endAppend ends the wait for the last batch's acknowledgement.
	endAppend context.CancelFunc
}

// epoch changes with everything that may come with another history.
type epoch struct {
	created    int64
	leader     string
	reconnects uint64
	doubted    bool
}

// Follow prepares to deliver the entries after a mark that was verified against head.
func (j *Journal) Follow(after Mark, head Head) *Follower {
	f := &Follower{journal: j, failed: make(chan error, 1), last: after, anchor: after, endAppend: func() {}}
	f.epoch = epoch{head.Created.UnixNano(), head.Leader, j.nc.Stats().Reconnects, true}
	f.want(max(head.Last, after.Seq))
	return f
}

// want says that an entry is known to exist.
func (f *Follower) want(seq uint64) {
	for old := f.wanted.Load(); old < seq && !f.wanted.CompareAndSwap(old, seq); {
		old = f.wanted.Load()
	}
}

// Wanted is the last entry that is known to exist.
func (f *Follower) Wanted() uint64 { return f.wanted.Load() }

// Head reads the head of the very history that has been delivered. If there is
// no such history any more, Run ends too.
func (f *Follower) Head(ctx context.Context) (Head, error) {
	f.mu.Lock()
	last := f.last
	anchor := f.anchor
	known := f.epoch
	f.mu.Unlock()

	reconnects := f.journal.nc.Stats().Reconnects
	head, err := f.journal.Head(ctx)
	now := epoch{head.Created.UnixNano(), head.Leader, reconnects, false}
	if err == nil && (now != known || head.Last < last.Seq || head.Last == last.Seq && head.LastTime.UnixNano() != last.Stamp) {
		created := time.Unix(0, known.created)
		err = f.journal.Verify(ctx, head, last, created)
		if err == nil && anchor != last && anchor.Seq >= head.First {
			err = f.journal.Verify(ctx, head, anchor, created)
		}
	}
	if err == nil && f.journal.nc.Stats().Reconnects != reconnects {
		err = nats.ErrConnectionReconnecting
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	interrupted := f.headErr != nil
	f.headAt, f.headErr = time.Now(), err
	if err != nil {
		f.epoch.doubted = true
		return Head{}, f.judge(err)
	}
	if now.leader != f.epoch.leader || now.reconnects != f.epoch.reconnects || interrupted {
		f.endAppend()
	}
	f.anchor = last
	f.epoch = now
	f.behindAt = time.Time{}
	f.soundAt = f.headAt
	f.first = head.First
	f.want(head.Last)
	return head, nil
}

// First is where the journal began when the head was last read.
func (f *Follower) First() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.first
}

// Trouble says why the head cannot be read, if that has lasted longer than a hiccup.
func (f *Follower) Trouble() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.headErr != nil && time.Since(f.soundAt) > hiccup {
		return fmt.Errorf("the journal cannot be read: %w", f.headErr)
	}
	return nil
}

// judge ends Run if an error is beyond repair.
func (f *Follower) judge(err error) error {
	switch {
	case !errors.Is(err, errBehind) && !errors.Is(err, ErrNotFound):
		f.behindAt = time.Time{}
	case f.behindAt.IsZero():
		f.behindAt = time.Now()
		return err
	case time.Since(f.behindAt) < behindPatience:
		return err
	}
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%w: its stream was deleted", ErrDiverged)
	}
	if errors.Is(err, ErrDiverged) || errors.Is(err, ErrPurged) {
		select {
		case f.failed <- err:
		default:
		}
	}
	return err
}

// Run delivers entries until ctx ends, deliver fails, or the journal cannot go
// on from here: ErrPurged or ErrDiverged. It outlasts any outage.
func (f *Follower) Run(ctx context.Context, deliver func(Entry) error) error {
	tail := make(chan *nats.Msg, tailEntries)
	var queued atomic.Int64
	sub, err := f.journal.nc.Subscribe(f.journal.tailSubject(), func(msg *nats.Msg) {
		if len(tail) < cap(tail) && queued.Load() < tailBytes { // what is dropped is read later
			queued.Add(int64(msg.Size()))
			tail <- msg
		}
	})
	if err != nil {
		return err
	}
	defer sub.Unsubscribe() //nolint:errcheck // it fails only with the connection, which ends it too
	ticker := time.NewTicker(tailPatience)
	defer ticker.Stop()

	err = f.catchUp(ctx, f.Wanted(), deliver)
	for overdue := uint64(0); err == nil; {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case err = <-f.failed:
		case msg := <-tail:
			queued.Add(-int64(msg.Size()))
			err = f.receive(ctx, msg, deliver)
		case <-ticker.C:
			if f.pollDue() {
				_, _ = f.Head(ctx) // what matters of the result is kept in f
			}
			if len(tail) == 0 {
				err = f.catchUp(ctx, overdue, deliver)
			}
			overdue = f.Wanted()
		}
	}
	return err
}

func (f *Follower) pollDue() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Since(f.headAt) >= pollInterval || f.epoch.doubted && time.Since(f.headAt) >= 2*tailPatience
}

func (f *Follower) doubt() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.epoch.doubted = true
}

// trusted says whether what arrives now continues what was delivered, as far as is known.
func (f *Follower) trusted() bool {
	reconnects := f.journal.nc.Stats().Reconnects
	f.mu.Lock()
	defer f.mu.Unlock()
	f.epoch.doubted = f.epoch.doubted || f.epoch.reconnects != reconnects
	return !f.epoch.doubted
}

func (f *Follower) receive(ctx context.Context, msg *nats.Msg, deliver func(Entry) error) error {
	e, ok := f.journal.parse(msg)
	if !ok {
		return nil // the next entry or poll shows the gap
	}
	if e.Seq <= f.last.Seq {
		if e.Time.UnixNano() > f.last.Stamp {
			f.doubt() // an old place, written anew
		}
		return nil
	}
	if err := f.catchUp(ctx, e.Seq-1, deliver); err != nil || e.Seq != f.last.Seq+1 || !f.trusted() {
		return err
	}
	return f.deliver(e, deliver)
}

// catchUp reads up to an entry. It gives up quietly on what a later try may mend.
func (f *Follower) catchUp(ctx context.Context, to uint64, deliver func(Entry) error) error {
	for f.last.Seq < to && ctx.Err() == nil {
		if !f.trusted() {
			if !f.pollDue() {
				return nil
			}
			if _, err := f.Head(ctx); err != nil {
				return nil //nolint:nilerr // Head has told Run of an error that matters
			}
		}
		entries, err := f.journal.Read(ctx, f.last.Seq+1)
		if errors.Is(err, ErrPurged) {
			return err
		}
		if len(entries) == 0 {
			f.doubt()
		}
		if !f.trusted() {
			return nil
		}
		for _, e := range entries {
			if err := f.deliver(e, deliver); err != nil {
				return err
			}
		}
	}
	return nil
}

// deliver is the only writer of last, so Run's goroutine reads that without the lock.
func (f *Follower) deliver(e Entry, deliver func(Entry) error) error {
	mark := e.Mark()
	f.mu.Lock()
	f.last = mark
	f.mu.Unlock()
	f.want(e.Seq)
	return deliver(e)
}
