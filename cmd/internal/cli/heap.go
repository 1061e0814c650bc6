package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// PaceHeap lets the heap grow by a fixed amount between collections while it is
// small, and by a quarter once it is large. Go's default, a doubling, would
// collect a small fleet's heap many times a second, and make a large one need
// twice its size. GOGC in the environment overrides this.
func PaceHeap(headroomBytes uint64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	const leastPercent, leastLive = 25, 4 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(leastPercent, 100*headroomBytes/max(leastLive, live[0].Value.Uint64()))))
	// The cleanup runs after the next collection.
	runtime.AddCleanup(new([32]byte), PaceHeap, headroomBytes)
}
