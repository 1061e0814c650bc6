package service

import (
	"log/slog"
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/core"
	"github.com/novasched/novasched/worker/internal/journal"
)

// fold applies a record, and tells operators what they should know of it.
func (ss *session) fold(r journal.Record) {
	outcomes, expired := ss.core.Fold(r.Record)
	ss.outstanding.Store(ss.core.Outstanding())
	ss.mark, ss.foldedAt = r.Mark, time.Now()
	ss.watch.unsaved.add(r.Ops, len(r.Entry.Payload))
	ss.progress.Add(1)
	ss.countOverLimit(r.Record, outcomes)
	ss.noteEvents(r.Record, outcomes)
	if r.Seq < ss.liveFrom {
		return
	}
	if expired > 0 {
		ss.Metrics.ExpiredClaims.Add(float64(expired))
	}
	if r.Worker != "" && r.Worker != ss.core.ID && r.Config != ss.core.Config().ID {
		ss.warnOfConfig(r.Record)
	}
	for i, op := range r.Ops {
		switch op := op.(type) {
		case *state.Decision:
			if r.Worker == ss.core.ID {
				ss.watch.decidedAt = ss.foldedAt
			}
			ss.watch.rush.count(r.Worker)
		case *state.DroppedEvent:
			if r.Worker == "" {
				ss.Metrics.DroppedReports.Inc()
				ss.Log.Warn("dropped a report", "host", op.Host, "cause", op.Cause, "seq", r.Seq)
			}
		case *state.DeadNode:
			if outcomes[i].Status == state.Done {
				ss.Log.Info("removed a dead node", "host", op.Host, "node", op.Node, "silent_for", op.Silence.String())
			}
		}
	}
}

// countOverLimit shows what the fold's limits have refused. Nobody else would tell
// of a report or a heartbeat, whose sender has been told that it is stored.
func (ss *session) countOverLimit(r *state.Record, outcomes []state.Outcome) {
	first := slices.IndexFunc(outcomes, func(o state.Outcome) bool { return o.Status == state.OverLimit })
	if first < 0 {
		return
	}
	before := ss.watch.overLimit
	ss.watch.overLimit = ss.core.Fleet().OverLimit()
	if r.Seq < ss.liveFrom {
		return
	}
	for limit, count := range ss.watch.overLimit {
		ss.Metrics.OverLimit.WithLabelValues(limit).Add(float64(count - before[limit]))
	}
	about := []any{"seq", r.Seq}
	switch op := r.Ops[first].(type) {
	case *messages.NodeReport:
		about = append(about, "host", op.Host)
	case *messages.Heartbeat:
		about = append(about, "host", op.Host)
	case *state.DroppedEvent:
		about = append(about, "host", op.Host)
	}
	ss.complain(slog.LevelWarn, "refused what exceeds a limit: "+outcomes[first].Limit, about...)
}

// warnOfConfig warns once of each other worker that decides by other settings, and again if those change.
// It answers with a batch, so that the other worker learns of it too.
func (ss *session) warnOfConfig(r *state.Record) {
	const mostRemembered = 1024
	if ss.watch.warnedOf[r.Worker] == r.Config {
		return
	}
	if len(ss.watch.warnedOf) >= mostRemembered {
		clear(ss.watch.warnedOf)
	}
	ss.watch.warnedOf[r.Worker] = r.Config
	ss.core.Announce()

	text, _ := ss.core.Fleet().Config(r.Config)
	ss.Log.Warn("another worker's configuration differs: the state is the same, but the choices may not be",
		"worker", r.Worker, "options", core.DifferingOptions(ss.core.Config(), state.Config{Text: text}))
}
