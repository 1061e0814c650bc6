package state

import (
	"maps"
	"time"
)

const (
	// A batch that takes longer than this to reach the journal is void. It is less
	// than endedRequestLife, so the batch of a worker that was paused cannot undo newer work.
	batchLife  = int64(time.Minute)
	sweepEvery = int64(time.Hour)
)

// writer is a worker's last batch.
type writer struct {
	worker  string
	number  uint64
	wroteAt int64
}

// admit refuses a batch that comes late, twice, or after a later one of its
// worker. So a worker may resend a batch, or give it up, without knowing
// whether it was stored.
func (m *HostStateMap) admit(b *Batch) bool {
	if b.Worker != "" {
		if last, known := m.writers[b.Worker]; known && b.Number <= last.number {
			return false
		}
		m.writers[b.Worker] = writer{b.Worker, b.Number, m.clock}
	}
	return b.Opened == 0 || m.clock-b.Opened <= batchLife
}

// sweep forgets the workers and the stray hosts that have long been silent.
func (m *HostStateMap) sweep() {
	if m.clock-m.sweptAt >= sweepEvery {
		m.sweptAt = m.clock
		maps.DeleteFunc(m.writers, func(_ string, w writer) bool { return m.clock-w.wroteAt >= sweepEvery })
		m.forgetStrayHosts()
	}
}
