package console

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// busyRate is in requests a second, and frame.html names it. Following that many takes about a thirtieth of a core.
	busyRate     = 1000
	busyInterval = 250 * time.Millisecond
)

// brake holds the follower back while the worker in the same process is busy,
// because folding each record a second time would take CPU time from placements.
type brake struct {
	ctx context.Context
	// requests counts what the worker has answered. Without a worker it is nil, and the brake does nothing.
	requests func() uint64
	applied  atomic.Bool

	// counted is what requests returned at countedAt. Only the follower's goroutine uses them.
	counted   uint64
	countedAt time.Time
}

// wait returns once the worker is not busy, or ctx has ended.
func (b *brake) wait() {
	for b.requests != nil && b.ctx.Err() == nil && time.Since(b.countedAt) >= busyInterval {
		count, now := b.requests(), time.Now()
		busy := float64(count-b.counted) > busyRate*now.Sub(b.countedAt).Seconds()
		b.counted, b.countedAt = count, now
		b.applied.Store(busy)
		if busy {
			time.Sleep(busyInterval)
		}
	}
}
