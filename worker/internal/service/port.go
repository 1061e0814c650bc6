package service

import (
	"log/slog"
	"runtime/debug"
	"time"
)

// callPause separates the tries of a call that failed at once.
const callPause = 25 * time.Millisecond

// ReadHead implements core.Port.
func (ss *session) ReadHead() { ss.headAsked <- struct{}{} }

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
