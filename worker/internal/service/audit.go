package service

import (
	"log/slog"
	"time"

	"github.com/novasched/novasched/worker/internal/journal"
	"github.com/novasched/novasched/worker/internal/options"
)

// auditInterval is how often a worker asks whether the journal is still set up safely.
const auditInterval = time.Second

// audit keeps the worker out of the queue group for as long as serving could lose or double claims.
func (ss *session) audit() {
	ss.helpers.Go(ss.keepCopies)
	for ss.ctx.Err() == nil {
		began := time.Now()
		if err := ss.journal.Audit(ss.ctx, auditInterval); err == nil || journal.Hazard(err) {
			ss.post(func() { ss.noteHazard(err) })
		}
		pause(ss.ctx, auditInterval-time.Since(began))
	}
}

func (ss *session) noteHazard(hazard error) {
	w := &ss.watch
	if w.hazard != nil && hazard == nil {
		ss.core.Announce() // the batch that was given up may have been the journal's first
	}
	w.hazard = hazard
	if hazard == nil {
		return
	}
	ss.complain(slog.LevelError, "not serving, because the journal is not safe", "cause", hazard)
	ss.leave(hazard)
	w.member = false
	ss.core.Abandon(hazard.Error())
}

// keepCopies gives the journal more copies as the cluster gains servers, unless the settings
// name a number, and counts them. It looks often at first, while a cluster's servers may still be starting.
func (ss *session) keepCopies() {
	const longestPause = 8 * time.Second
	follow := ss.Settings.Int(options.Replicas) == 0
	known := 0
	for wait := longestPause / 32; ss.ctx.Err() == nil; wait = min(2*wait, longestPause) {
		if follow {
			if err := ss.journal.Spread(ss.ctx); err != nil {
				ss.complain(slog.LevelWarn, "the journal cannot get more copies; set [novasched] replicas to make do with those it has", "cause", err)
			}
		}
		copies, err := ss.journal.Copies(ss.ctx, ss.journal.Name())
		ss.Metrics.CurrentCopies.Set(float64(copies.Current()))
		if err == nil {
			ss.Metrics.Copies.Set(float64(copies.Wanted))
		}
		if err == nil && copies.Clustered && copies.Wanted != known {
			known = copies.Wanted
			ss.Log.Info("the journal is stored on a cluster", "replicas", known)
		}
		pause(ss.ctx, wait)
	}
}
