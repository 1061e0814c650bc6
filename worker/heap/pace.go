// Package heap tunes Go's memory for a process that holds a fleet and makes many decisions.
package heap

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// growth is how far the heap grows between collections: by bytes, or by a percentage of what is live if that is more.
type growth struct{ bytes, percent uint64 }

var (
	// Go's default, a doubling, would collect a small fleet's heap many times a second, and make a large one need twice its size.
	servingGrowth = growth{bytes: 96 << 20, percent: 25}
	// A worker that starts keeps nearly all that it allocates, so collecting would only delay it.
	startingGrowth = growth{bytes: 320 << 20, percent: 200}
)

// Pace sets the collector's pace until ctx ends. GOGC in the environment overrides this.
func Pace(ctx context.Context, ready <-chan struct{}) {
	if os.Getenv("GOGC") != "" {
		return
	}
	const leastLive = 4 << 20
	ticker := time.NewTicker(50 * time.Millisecond)
	defer ticker.Stop()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for allowed, set := startingGrowth, uint64(0); ; {
		metrics.Read(live)
		if percent := max(allowed.percent, 100*allowed.bytes/max(leastLive, live[0].Value.Uint64())); percent != set {
			set = percent
			debug.SetGCPercent(int(percent))
		}
		select {
		case <-ctx.Done():
			return
		case <-ready:
			ready, allowed = nil, servingGrowth
		case <-ticker.C:
		}
	}
}
