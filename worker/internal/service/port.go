package service

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/worker/internal/journal"
)

// callPause separates the tries of a call that failed at once.
const callPause = 25 * time.Millisecond

type outgoing struct {
	number  uint64
	payload []byte
	// pauses is how often the process had been paused when the round that made the batch began.
	pauses int
}

// ReadHead implements core.Port.
func (ss *session) ReadHead() { ss.headAsked <- struct{}{} }

// Append implements core.Port.
func (ss *session) Append(number uint64, payload []byte) {
	ss.outstanding.Store(number)
	select {
	case <-ss.batches: // one that was given up before it was sent
	default:
	}
	ss.batches <- outgoing{number: number, payload: payload, pauses: ss.pauses}
}

// Lost implements core.Port.
func (ss *session) Lost() { ss.Metrics.LostRaces.Inc() }

// Panicked implements core.Port.
func (ss *session) Panicked(requestID string, cause any) {
	ss.complain(slog.LevelError, "a filter or weigher panicked", "request_id", requestID, "cause", cause, "stack", string(debug.Stack()))
}

// offload sends a listing from another goroutine. While this worker is deciding, it
// then keeps the next listing waiting, so that listings take at most a fifth of the loop's time.
func (ss *session) offload(send func()) {
	next := time.Now()
	if next.Sub(ss.watch.decidedAt) < time.Second {
		next = next.Add(4 * min(next.Sub(ss.now), watchInterval))
	}
	ss.helpers.Go(func() {
		send()
		pause(ss.ctx, time.Until(next))
		ss.post(ss.core.ListingSent)
	})
}

func (ss *session) readHeads() {
	for {
		select {
		case <-ss.ctx.Done():
			return
		case <-ss.headAsked:
		}
		head, err := ss.feed.Head(ss.ctx)
		for ; err != nil && ss.ctx.Err() == nil; head, err = ss.feed.Head(ss.ctx) {
			ss.complain(slog.LevelWarn, "the journal cannot be read", "cause", err)
			pause(ss.ctx, callPause)
		}
		if err == nil {
			ss.post(func() { ss.core.HeadRead(head.Last, head.Now.Sub(head.LastTime)) })
		}
	}
}

// appendBatches does not wait for one batch's acknowledgement before it sends
// the next: the fold may have met the batch though its acknowledgement was lost.
func (ss *session) appendBatches() {
	for {
		select {
		case <-ss.ctx.Done():
			return
		case batch := <-ss.batches:
			ss.helpers.Go(func() { ss.store(batch) })
		}
	}
}

// store sends a batch until it is stored, refused, no longer waited for, or too late.
func (ss *session) store(batch outgoing) {
	var err error
	wanted := func() bool {
		return ss.ctx.Err() == nil && ss.outstanding.Load() == batch.number && ss.pauseDetector.Count(time.Now()) == batch.pauses
	}
	for deadline := time.Now().Add(taskPatience); wanted() && time.Now().Before(deadline); pause(ss.ctx, callPause) {
		var seq uint64
		seq, err = ss.feed.Append(ss.ctx, batch.payload)
		if err == nil {
			ss.appendErr.Store(nil)
			ss.post(func() { ss.watch.stored(batch.number, seq) })
			return
		}
		if refusal, refused := errors.AsType[*journal.Refusal](err); refused {
			if refusal.Full() {
				signal(ss.storeFull)
			}
			break
		}
		if errors.Is(err, nats.ErrMaxPayload) {
			break // the server's limit has shrunk since the batch was made
		}
	}
	if !wanted() {
		return
	}
	err = fmt.Errorf("the journal cannot be written: %w", err)
	ss.appendErr.Store(&err)
	ss.complain(slog.LevelError, "the journal cannot be written", "cause", errors.Unwrap(err))
	ss.post(func() { ss.core.AppendFailed(batch.number, err.Error()) })
}

// journalTrouble says why the journal is of no use now, if it is not.
func (ss *session) journalTrouble() error {
	if err := ss.appendErr.Load(); err != nil {
		return *err
	}
	return ss.feed.Trouble()
}
