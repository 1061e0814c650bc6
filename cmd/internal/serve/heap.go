package serve

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// How far a small heap grows between collections. A worker that starts keeps
// nearly all that it allocates, so collecting would only delay it.
const (
	servingHeadroom  = 96 << 20
	startingHeadroom = 320 << 20
)

// paceHeap lets the heap grow by a fixed amount between collections while it is
// small, and by a quarter once it is large. Go's default, a doubling, would
// collect a small fleet's heap many times a second, and make a large one need
// twice its size. GOGC in the environment overrides this.
func paceHeap(ctx context.Context, ready <-chan struct{}) {
	if os.Getenv("GOGC") != "" {
		return
	}
	const leastPercent, leastLive = 25, 4 << 20
	ticker := time.NewTicker(50 * time.Millisecond)
	defer ticker.Stop()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for headroom, set := uint64(startingHeadroom), uint64(0); ; {
		metrics.Read(live)
		if percent := max(leastPercent, 100*headroom/max(leastLive, live[0].Value.Uint64())); percent != set {
			set = percent
			debug.SetGCPercent(int(percent))
		}
		select {
		case <-ctx.Done():
			return
		case <-ready:
			ready, headroom = nil, servingHeadroom
		case <-ticker.C:
		}
	}
}
