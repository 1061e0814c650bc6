package scheduler

import (
	"fmt"
	"testing"

	"github.com/novasched/novasched/worker/workload"
)

// BenchmarkPinned is BenchmarkCycle for dedicated CPUs on hosts of two NUMA cells.
func BenchmarkPinned(b *testing.B) {
	for _, hosts := range []int{1000, 10_000} {
		w := workload.Workload{Hosts: hosts, Pinned: true, Seed: 1}
		b.Run(fmt.Sprintf("plain-pinned/%d", hosts), func(b *testing.B) { cycle(b, loaded(b, w), w, w.Request, nil) })
	}
}
