package service

import (
	"log/slog"
	"math"
	"math/rand/v2"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/internal/options"
)

// unsaved measures the journal since the last snapshot that this worker knows of.
type unsaved struct {
	mark       journal.Mark
	since      time.Time
	ops, bytes float64
	// unusable snapshots do not count as saved.
	unusable map[journal.Mark]bool

	mostOps, mostBytes float64
	interval           time.Duration
}

// newUnsaved gives each worker its own thresholds, so that one saves and the others see that it has.
func newUnsaved(settings plugin.Settings, feed *journal.Feed) unsaved {
	stretch := 1 + rand.Float64()/4
	return unsaved{
		mark: feed.Mark, since: time.Now(),
		mostOps:   math.Floor(stretch * float64(settings.Int(options.SnapshotRecords))),
		mostBytes: stretch * float64(journalBytes(settings, feed.Start)/8),
		interval:  time.Duration(stretch * float64(settings.Seconds(options.SnapshotInterval))),
	}
}

// journalBytes is the size to keep the journal at. A stream with a limit of its own is kept half empty.
func journalBytes(settings plugin.Settings, head journal.Head) int64 {
	size := settings.Int(options.JournalMaxMB) << 20
	if head.MaxBytes > 0 {
		size = min(size, head.MaxBytes/2)
	}
	return size
}

// add counts a heartbeat as a tenth of an operation, which is about what it costs a restart.
func (u *unsaved) add(ops []state.Op, bytes int) {
	count := float64(max(len(ops), 1))
	for _, op := range ops {
		if _, isHeartbeat := op.(*messages.Heartbeat); isHeartbeat {
			count -= 0.9
		}
	}
	u.ops, u.bytes = u.ops+count, u.bytes+float64(bytes)
}

func (u *unsaved) due(now time.Time) bool {
	return u.ops >= u.mostOps || u.bytes >= u.mostBytes || u.ops > 0 && now.Sub(u.since) >= u.interval
}

// stranded says whether the journal, which begins at first, no longer goes on from that snapshot.
func (u *unsaved) stranded(first uint64) bool { return u.mark.Seq+1 < first }

func (u *unsaved) reset() {
	u.since = time.Now()
	u.ops = 0
	u.bytes = 0
}

func (ss *session) keepSnapshots() {
	for {
		select {
		case <-ss.ctx.Done():
			return
		case <-ss.storeFull:
			ss.makeRoom()
			pause(ss.ctx, time.Second)
		case <-ss.snapshotDue:
			if err := ss.saveSnapshot(); err != nil && ss.ctx.Err() == nil {
				ss.complain(slog.LevelError, "saving a snapshot failed; the journal grows until that works", "cause", err)
				pause(ss.ctx, time.Second)
			}
		}
	}
}

// makeRoom gives up the replay window. A full store takes no snapshot, so nothing else would ever shrink the journal.
func (ss *session) makeRoom() {
	ss.complain(slog.LevelWarn, "JetStream's store is full: purging the journal up to the last two snapshots; raise the limit, or lower journal_max_mb")
	if err := ss.journal.Prune(ss.ctx, journal.Retention{}); err != nil && ss.ctx.Err() == nil {
		ss.complain(slog.LevelError, "purging the journal failed", "cause", err)
	}
}

func (ss *session) saveSnapshot() error {
	stored, err := ss.journal.Snapshots(ss.ctx)
	if err == nil && len(stored) == 0 {
		err = ss.ensureJournal(ss.ctx) // the bucket may have been deleted
	}
	if err != nil {
		return err
	}
	var snapshot *state.Snapshot
	var mark journal.Mark
	if !ss.inLoop(ss.ctx, func() { snapshot, mark = ss.captureUnlessSaved(stored) }) || snapshot == nil {
		return nil
	}
	began := time.Now()
	if err := ss.journal.Save(ss.ctx, snapshot, mark, ss.feed.Start.Created); err != nil {
		return err
	}
	ss.post(func() { ss.watch.unsaved.mark = mark })
	ss.Metrics.Snapshots.Inc()
	ss.Log.Info("saved a snapshot", "seq", mark.Seq, "took", time.Since(began).Round(time.Millisecond).String())
	return ss.journal.Prune(ss.ctx, journal.Retention{
		Window: ss.Settings.Seconds(options.ReplayWindow), MaxBytes: uint64(journalBytes(ss.Settings, ss.feed.Start)),
	})
}

// captureUnlessSaved returns nil if no snapshot is due, or another worker has just saved one.
func (ss *session) captureUnlessSaved(stored []journal.SnapshotInfo) (*state.Snapshot, journal.Mark) {
	u, first := &ss.watch.unsaved, ss.feed.First()
	due, saved := u.due(time.Now()), false
	for _, info := range stored {
		if info.Mark.Seq > u.mark.Seq && info.Mark.Stamp > u.mark.Stamp && info.Created.Equal(ss.feed.Start.Created) && !u.unusable[info.Mark] {
			u.mark, saved = info.Mark, true
		}
	}
	if due || saved {
		u.reset()
	}
	if due && !saved || u.stranded(first) && ss.mark.Seq+1 >= first {
		return ss.core.Fleet().Snapshot(), ss.mark
	}
	return nil, journal.Mark{}
}
