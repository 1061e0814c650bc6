package service

import (
	"log/slog"
	"time"

	"github.com/novasched/novasched/worker/internal/journal"
)

// auditInterval is how often a worker asks whether the journal is still set up safely.
const auditInterval = time.Second

// audit keeps the worker out of the queue group for as long as serving could lose or double claims.
func (ss *session) audit() {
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
