package state

import (
	"time"

	"github.com/novasched/novasched/messages"
)

// Record is one entry of the journal: a worker's batch, or a node's report as
// a batch of one. One with no operations only moves the clock.
type Record struct {
	Seq  uint64
	Time time.Time
	Batch
}

// Status is the fold's verdict on an operation.
type Status string

// The verdicts.
const (
	// Done is that of every operation that has no other.
	Done Status = "done"
	// Void: the operation came too late, and changed nothing.
	Void Status = "void"
	// Placed: a claim was accepted.
	Placed Status = "placed"
	// Lost: no candidate still held, so the request must be decided again.
	Lost Status = "lost"
	// Refused: a refusal was recorded.
	Refused Status = "refused"
	// Overtaken: another try of the request was refused after this one had arrived, so this one claims nothing.
	Overtaken Status = "overtaken"
	// Repeated: the request was placed before, and that still stands; or the change was made before.
	Repeated Status = "repeated"
	// Superseded: the request was placed before, and that no longer stands.
	Superseded Status = "superseded"
	// Conflict: the request's id was used for other content.
	Conflict Status = "conflict"
	// OverLimit: the operation would have passed a stated limit, and changed nothing.
	OverLimit Status = "over_limit"
)

var done = Outcome{Status: Done}

// Outcome is the result of one operation.
type Outcome struct {
	Status Status
	// Selections come with Placed and Repeated.
	Selections []messages.Selection
	// Rank, with Placed, counts the better candidates that no longer held.
	Rank int
	// Released comes with a release.
	Released []string
	// WasShort, with a HoldRoom, is how short its reservation was before.
	WasShort int64
	// Unknown lists the instances that a description has left out, or the reservation that was not there to end.
	Unknown []string
	// Limit, with OverLimit, is the limit in words.
	Limit string
}

// Apply folds the next record, and takes over its operations' memory. It
// returns an outcome for each operation, in a slice that the next call reuses,
// and how many claims expired as the clock moved.
func (m *HostStateMap) Apply(r *Record) (outcomes []Outcome, expired int) {
	m.DiscardDrafts()
	stamp := r.Time.UnixNano()
	if m.seq == 0 {
		m.clock = stamp
	} else if stamp > m.stamp {
		m.clock += stamp - m.stamp
	}
	m.seq = r.Seq
	m.stamp = stamp
	m.raiseFormat(r.Format)
	expired = m.expireClaims()
	m.forgetEndedRequests()
	m.forgetChanges()
	m.refusals.forget(m.clock)
	m.absentees.forget(m.clock)
	m.endReservations()
	m.sweep()
	m.trimDescriptions()

	void := !m.admit(&r.Batch)
	m.outcomes = m.outcomes[:0]
	for _, op := range r.Ops {
		outcome := Outcome{Status: Void}
		if !void {
			outcome = m.applyOp(op)
		}
		m.outcomes = append(m.outcomes, outcome)
	}
	m.touchConfig(r.Config)
	return m.outcomes, expired
}
