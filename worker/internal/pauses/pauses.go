// Package pauses notices that a process was paused or cut off, and that the
// messages which it now reads from NATS may be too old to act on.
package pauses

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
)

const (
	// staleAge is how long a message may have waited before it is no longer acted
	// on. It is less than the time after which the client tries again, since a
	// first try that is carried out late can undo what followed the second.
	staleAge      = 2 * time.Second
	proofInterval = 100 * time.Millisecond
	// quarantine is how long messages still count as stale after a pause. A server
	// that was paused with this process is then still reading what waited in its own sockets.
	quarantine = 250 * time.Millisecond
)

// ErrStale is the answer to a message that was not acted on because it may be old.
var ErrStale = messages.Errorf(messages.Unavailable,
	"the worker was paused, cut off or overloaded, and the message may have waited too long; nothing changed, so retry")

// Detector watches one connection. Messages carry no time, and senders' clocks
// could not be trusted. So it keeps proving that the subscriptions have handled
// everything that the server had for them at a recent moment.
// The zero value is ready for Start, and is safe for concurrent use.
type Detector struct {
	// Position, which the owner may advance, is how far it knows some sequence of events to have got. See ArrivedAfter.
	Position atomic.Uint64

	// newest is the last such proof, or nil before the first.
	newest atomic.Pointer[proof]

	mu sync.Mutex
	// awakeAt is when the process was last seen to run, and pauses counts the long gaps in that.
	awakeAt time.Time
	pauses  int
}

// proof says that no message which is handled from now on reached the server before asOf.
// It counts only from validFrom.
type proof struct {
	asOf, validFrom time.Time
	// position is the detector's Position at asOf.
	position uint64
}

// Start watches a connection until stop is called. Call it before anything is
// subscribed, since it assumes that no message is waiting yet.
func (d *Detector) Start(conn *nats.Conn) (stop func()) {
	d.prove(proof{asOf: time.Now()}, time.Now())
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(proofInterval)
		defer ticker.Stop()
		for {
			began := proof{position: d.Position.Load(), asOf: time.Now()}
			d.Count(began.asOf)
			// The proofs overlap, so that a backlog delays each by no more than the backlog's own length.
			running.Go(func() {
				if WaitHandled(ctx, conn) == nil {
					d.prove(began, time.Now())
				}
			})
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// Stale says whether a message that is handled now may be too old to act on.
func (d *Detector) Stale(now time.Time) bool {
	p := d.newest.Load()
	return p == nil || elapsed(p.asOf, now) > staleAge || now.Before(p.validFrom)
}

// ArrivedAfter returns a Position that had been reached when a message which is handled now came to the server.
// While the process runs smoothly, a message is handled as it comes. After even a short pause, it may be as old as the last proof.
func (d *Detector) ArrivedAfter(now time.Time) uint64 {
	const smooth = 3 * proofInterval
	if p := d.newest.Load(); p != nil && elapsed(p.asOf, now) > smooth {
		return p.position
	}
	return d.Position.Load()
}

// Count notes that the process runs, and says how often it has been paused.
func (d *Detector) Count(now time.Time) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.awakeAt.IsZero() && elapsed(d.awakeAt, now) > staleAge {
		d.pauses++
	}
	if now.After(d.awakeAt) {
		d.awakeAt = now
	}
	return d.pauses
}

func (d *Detector) prove(next proof, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch last := d.newest.Load(); {
	case last == nil:
	case next.asOf.Before(last.asOf):
		return
	case elapsed(last.asOf, now) > staleAge:
		next.validFrom = now.Add(quarantine)
	default:
		next.validFrom = last.validFrom
	}
	d.newest.Store(&next)
}

// elapsed also reads the wall clock, because the monotonic one stands still while the machine is suspended.
func elapsed(from, to time.Time) time.Duration {
	return max(to.Sub(from), to.Round(0).Sub(from.Round(0)))
}

// WaitHandled returns once the connection's subscriptions have handled every
// message that the server had queued for them when it was called.
func WaitHandled(ctx context.Context, conn *nats.Conn) error {
	if !conn.IsConnected() {
		return nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, staleAge)
	defer cancel()
	// The server answers a ping after all that it had queued, and a barrier passes each subscription after all that was read.
	if err := conn.FlushWithContext(ctx); err != nil {
		return err
	}
	passed := make(chan struct{})
	if err := conn.Barrier(func() { close(passed) }); err != nil {
		return err
	}
	select {
	case <-passed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
