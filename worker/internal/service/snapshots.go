package service

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/internal/options"
)

// saveTimeout bounds listing, saving and pruning together.
const saveTimeout = 2 * time.Minute

// unsaved measures the journal since the last snapshot that this worker knows of.
type unsaved struct {
	mark       journal.Mark
	since      time.Time
	ops, bytes int64

	mostOps, mostBytes int64
	interval           time.Duration
}

// newUnsaved gives each worker its own thresholds, so that one saves and the others see that it has.
func newUnsaved(settings plugin.Settings, mark journal.Mark) unsaved {
	stretch := 1 + rand.Float64()/4
	return unsaved{
		mark: mark, since: time.Now(),
		mostOps:   int64(stretch * float64(settings.Int(options.SnapshotRecords))),
		mostBytes: int64(stretch * float64(settings.Int(options.JournalMaxMB)<<20/8)),
		interval:  time.Duration(stretch * float64(settings.Seconds(options.SnapshotInterval))),
	}
}

func (u *unsaved) add(ops, bytes int) {
	u.ops, u.bytes = u.ops+int64(max(ops, 1)), u.bytes+int64(bytes)
}

func (u *unsaved) due(now time.Time) bool {
	return u.ops >= u.mostOps || u.bytes >= u.mostBytes || u.ops > 0 && now.Sub(u.since) >= u.interval
}

func (u *unsaved) reset(mark journal.Mark) { u.mark, u.since, u.ops, u.bytes = mark, time.Now(), 0, 0 }

func (ss *session) keepSnapshots() {
	for {
		select {
		case <-ss.ctx.Done():
			return
		case <-ss.snapshotDue:
		}
		if err := ss.saveSnapshot(); err != nil && ss.ctx.Err() == nil {
			ss.complain(slog.LevelError, "saving a snapshot failed; the journal grows until that works", "cause", err)
			pause(ss.ctx, time.Second)
		}
	}
}

func (ss *session) saveSnapshot() error {
	ctx, cancel := context.WithTimeout(ss.ctx, saveTimeout)
	defer cancel()
	listCtx, cancelList := context.WithTimeout(ctx, taskPatience)
	defer cancelList()
	stored, err := ss.journal.Snapshots(listCtx)
	if err != nil {
		return err
	}
	var snapshot *state.Snapshot
	var mark journal.Mark
	if !ss.inLoop(func() { snapshot, mark = ss.captureUnlessSaved(stored) }) || snapshot == nil {
		return nil
	}
	began := time.Now()
	if err := ss.journal.Save(ctx, snapshot, mark, ss.created); err != nil {
		return err
	}
	ss.Metrics.Snapshots.Inc()
	ss.Log.Info("saved a snapshot", "seq", mark.Seq, "took", time.Since(began).Round(time.Millisecond).String())
	return ss.journal.Prune(ctx, journal.Retention{
		Window: ss.Settings.Seconds(options.ReplayWindow), MaxBytes: uint64(ss.Settings.Int(options.JournalMaxMB)) << 20,
	})
}

// captureUnlessSaved returns nil if no snapshot is due, or another worker has just saved one.
func (ss *session) captureUnlessSaved(stored []journal.SnapshotInfo) (*state.Snapshot, journal.Mark) {
	u := &ss.watch.unsaved
	if !u.due(time.Now()) {
		return nil, journal.Mark{}
	}
	last := u.mark
	u.reset(ss.mark)
	for _, info := range stored {
		if info.Mark.Seq > last.Seq && info.Mark.Stamp > last.Stamp && info.Created.Equal(ss.created) {
			return nil, journal.Mark{}
		}
	}
	return ss.core.Fleet().Snapshot(), ss.mark
}
