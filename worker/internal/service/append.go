package service

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/journal"
)

// outgoing is a batch on its way to the journal.
type outgoing struct {
	number  uint64
	payload []byte
	// pauses is how often the process had been paused when the round that made the batch began.
	pauses int
}

// acknowledgement says as which entry the journal has stored a batch.
type acknowledgement struct{ batch, seq uint64 }

// Append implements core.Port. Every request waits for a batch, so the loop sends it itself, and leaves
// only the waiting to another goroutine. The next batch does not wait for this one's acknowledgement,
// which may be lost though the fold has met the batch.
func (ss *session) Append(made state.Batch, payload []byte) {
	ss.outstanding.Store(made.Number)
	if made.Ops != nil {
		ss.feed.Expect(made, payload)
	}
	batch := outgoing{number: made.Number, payload: payload, pauses: ss.pauses}
	if ss.wanted(batch) {
		stored := ss.feed.Append(ss.ctx, payload)
		ss.helpers.Go(func() { ss.seeThrough(batch, stored) })
	}
}

// wanted says whether the core still waits for a batch, and the process has not been paused since it was made.
func (ss *session) wanted(batch outgoing) bool {
	return ss.ctx.Err() == nil && ss.outstanding.Load() == batch.number && ss.pauseDetector.Count(time.Now()) == batch.pauses
}

// seeThrough waits for a batch that was sent. It sends it again until it is stored, refused, no longer wanted, or too late.
func (ss *session) seeThrough(batch outgoing, stored func() (uint64, error)) {
	deadline := time.Now().Add(taskPatience)
	seq, err := stored()
	for worthSendingAgain(err) {
		pause(ss.ctx, callPause)
		if !ss.wanted(batch) || time.Now().After(deadline) {
			break
		}
		seq, err = ss.feed.Append(ss.ctx, batch.payload)()
	}
	if err == nil {
		ss.appendErr.Store(nil)
		ss.lastStored.Store(&acknowledgement{batch: batch.number, seq: seq})
		return
	}
	if refusal, refused := errors.AsType[*journal.Refusal](err); refused && refusal.Full() {
		signal(ss.storeFull)
	}
	if ss.wanted(batch) {
		ss.giveUp(batch, err)
	}
}

// worthSendingAgain is false for a refusal, and if the server's limit on a message has shrunk since the batch was made.
func worthSendingAgain(err error) bool {
	_, refused := errors.AsType[*journal.Refusal](err)
	return err != nil && !refused && !errors.Is(err, nats.ErrMaxPayload)
}

func (ss *session) giveUp(batch outgoing, cause error) {
	err := fmt.Errorf("the journal cannot be written: %w", cause)
	ss.appendErr.Store(&err)
	ss.complain(slog.LevelError, "the journal cannot be written", "cause", cause)
	ss.post(func() { ss.core.AppendFailed(batch.number, err.Error()) })
}

// noticeLostBatch runs in the loop. If the fold has passed the place where the outstanding
// batch was stored, and the core still waits for it, then the journal has something else there.
func (ss *session) noticeLostBatch() {
	last := ss.lastStored.Load()
	if last != nil && last.batch == ss.core.Outstanding() && ss.mark.Seq >= last.seq {
		ss.core.AppendFailed(last.batch, "the journal lost a record")
	}
}

// journalTrouble says why the journal is of no use now, if it is not.
func (ss *session) journalTrouble() error {
	if err := ss.appendErr.Load(); err != nil {
		return *err
	}
	return ss.feed.Trouble()
}
