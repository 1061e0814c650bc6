package service

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/novasched/novasched/messages"
)

const (
	// staleAge is how long a message may have waited before the worker no longer
	// acts on it. It is less than the time after which the client tries again,
	// since a first try that is carried out late can undo what followed the second.
	staleAge      = 2 * time.Second
	vigilInterval = 100 * time.Millisecond
	// quarantine is how long the worker goes on refusing after a pause. A server
	// that was paused with it is then still reading what waited in its own sockets.
	quarantine = 250 * time.Millisecond
	// stuckAfter is how long the loop may make no progress before the worker leaves the queue group.
	stuckAfter = 3 * time.Second
)

var errStale = messages.Errorf(messages.Unavailable,
	"the worker was paused, cut off or overloaded, and the message may have waited too long; nothing changed, so retry")

// vigil notices that the process was paused, and that what it reads is old.
// Messages carry no time, and senders' clocks could not be trusted. So the worker
// keeps proving that it has handled everything that the server had for it at a recent moment.
type vigil struct {
	// fresh is the newest such proof, or nil before the first.
	fresh atomic.Pointer[proof]

	mu sync.Mutex
	// awakeAt is when the process was last seen to run, and pauses counts the long gaps in that.
	awakeAt time.Time
	pauses  int
}

// proof says that no message which is handled from now on reached the server before asOf.
// It counts only from validFrom.
type proof struct{ asOf, validFrom time.Time }

// elapsed also reads the wall clock, because the monotonic one stands still while the machine is suspended.
func elapsed(from, to time.Time) time.Duration {
	return max(to.Sub(from), to.Round(0).Sub(from.Round(0)))
}

// stale says whether a message that is handled now may be too old to act on.
func (v *vigil) stale(now time.Time) bool {
	p := v.fresh.Load()
	return p == nil || elapsed(p.asOf, now) > staleAge || now.Before(p.validFrom)
}

// countPauses notes that the process runs, and says how often it has been paused.
func (v *vigil) countPauses(now time.Time) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.awakeAt.IsZero() && elapsed(v.awakeAt, now) > staleAge {
		v.pauses++
	}
	if now.After(v.awakeAt) {
		v.awakeAt = now
	}
	return v.pauses
}

func (v *vigil) prove(asOf, now time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	next := proof{asOf: asOf}
	switch last := v.fresh.Load(); {
	case last == nil:
	case asOf.Before(last.asOf):
		return
	case elapsed(last.asOf, now) > staleAge:
		next.validFrom = now.Add(quarantine)
	default:
		next.validFrom = last.validFrom
	}
	v.fresh.Store(&next)
}

// keepVigil runs until ctx ends. Its proofs overlap, so that a backlog delays each by no more than the backlog's own length.
func (s *Service) keepVigil(ctx context.Context) {
	var proving sync.WaitGroup
	defer proving.Wait()
	for ; ctx.Err() == nil; pause(ctx, vigilInterval) {
		began := time.Now()
		s.vigil.countPauses(began)
		proving.Go(func() {
			if s.handleDelivered(ctx) == nil {
				s.vigil.prove(began, time.Now())
			}
		})
	}
}

// watchLoop takes the worker out of the queue group while its loop is stuck, as
// in a plug-in that does not return. It counts its own rounds instead of time, so a pause of the whole process is no alarm.
func (ss *session) watchLoop() {
	var seen uint64
	for still := time.Duration(0); ss.ctx.Err() == nil; pause(ss.ctx, vigilInterval) {
		if progress := ss.progress.Load(); progress != seen {
			seen, still = progress, 0
			continue
		}
		still += vigilInterval
		if still == stuckAfter {
			ss.leave(errors.New("its loop is stuck"))
			ss.evicted.Store(true)
			// The log may be what the loop waits for.
			go ss.Log.Error("the worker's loop is stuck: leaving the queue group until it moves again", "for", still.String())
		}
		if still >= taskPatience {
			ss.refuseQueued("the worker is stuck")
		}
	}
}
