package service

import (
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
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
	if r.Worker != "" && r.Config != ss.core.Config().ID {
		ss.warnOfConfig(r.Record)
	}
	for i, op := range r.Ops {
		switch op := op.(type) {
		case *state.Decision:
			if r.Worker == ss.core.ID {
				ss.watch.decidedAt = ss.foldedAt
			}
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

// warnOfConfig warns once of each other worker that decides by other settings.
// It answers with a batch, so that the other worker learns of it too.
func (ss *session) warnOfConfig(r *state.Record) {
	const mostRemembered = 1024
	if ss.watch.warnedOf[r.Worker] {
		return
	}
	if len(ss.watch.warnedOf) >= mostRemembered {
		clear(ss.watch.warnedOf)
	}
	ss.watch.warnedOf[r.Worker] = true
	ss.core.Announce()

	var ours, theirs plugin.Settings
	text, _ := ss.core.Fleet().Config(r.Config)
	_ = json.Unmarshal([]byte(text), &theirs) // what cannot be read differs in every option
	_ = json.Unmarshal([]byte(ss.core.Config().Text), &ours)
	var differing []string
	for _, key := range slices.Concat(slices.Collect(maps.Keys(ours)), slices.Collect(maps.Keys(theirs))) {
		if !slices.Equal(ours[key], theirs[key]) {
			differing = append(differing, key)
		}
	}
	slices.Sort(differing)
	ss.Log.Warn("another worker's configuration differs: the state is the same, but the choices may not be",
		"worker", r.Worker, "options", slices.Compact(differing))
}
