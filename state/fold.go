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

// Batch is what a worker appends.
type Batch struct {
	// Worker and Number, which counts from 1, identify a batch. They are empty for a report.
	Worker string
	Number uint64
	// Config is the ID of the Config that the worker decides by.
	Config uint64
	// Opened is the fold's clock when the worker began the batch, or 0.
	Opened int64
	Ops    []Op
}

// Op is a *Decision, *DroppedEvent, *DeadNode or *Config; or, from package
// messages, a *NodeReport, *Heartbeat, *Release, *UpdateAggregates,
// *DeleteAggregate, *UpdateService or *DeleteNode.
type Op any

// DroppedEvent is a report or heartbeat that was not valid.
type DroppedEvent struct {
	Host  string `json:"host"`
	Cause string `json:"cause"`
}

// DeadNode proposes to remove a node. It is void if a newer report came, if
// the node holds a claim, or if it has not been silent for that long.
type DeadNode struct {
	Host      string        `json:"host"`
	Node      string        `json:"node"`
	ReportSeq uint64        `json:"report_seq"`
	Silence   time.Duration `json:"silence_ns"`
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
	// Repeated: the request was placed before, and that still stands.
	Repeated Status = "repeated"
	// Superseded: the request was placed before, and that no longer stands.
	Superseded Status = "superseded"
	// Conflict: the request's id was used for other content.
	Conflict Status = "conflict"
)

// Outcome is the result of one operation.
type Outcome struct {
	Status Status
	// Selections come with Placed and Repeated.
	Selections []messages.Selection
	// Rank, with Placed, counts the better candidates that no longer held.
	Rank int
	// Released comes with a release.
	Released []string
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
	m.seq, m.stamp = r.Seq, stamp
	expired = m.expireClaims()
	m.forgetEndedRequests()
	m.sweep()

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

func (m *HostStateMap) applyOp(op Op) Outcome {
	outcome := Outcome{Status: Done}
	switch op := op.(type) {
	case *Decision:
		return m.applyDecision(op)
	case *messages.Release:
		outcome.Released = m.release(op)
	case *messages.Heartbeat:
		m.heartbeat(op.Host)
	case *messages.NodeReport:
		m.applyReport(op)
	case *DroppedEvent:
		m.noteDropped(op)
	case *messages.UpdateAggregates:
		m.updateAggregates(op.Aggregates)
	case *messages.DeleteAggregate:
		m.replaceAggregates(map[string]*messages.Aggregate{op.Name: nil})
	case *messages.UpdateService:
		m.updateService(op)
	case *messages.DeleteNode:
		m.deleteNodes(op)
	case *DeadNode:
		outcome.Status = m.removeDeadNode(op)
	case *Config:
		m.storeConfig(op)
	default:
		outcome.Status = Void
	}
	return outcome
}

// ReportOp reads the report that came on a host's subject. It returns a
// *messages.NodeReport, or a *DroppedEvent that says what is wrong with it.
func ReportOp(host string, payload []byte) Op {
	report, err := messages.UnmarshalFormat1Report(host, payload)
	if err != nil {
		return Dropped(host, err)
	}
	return report
}

// Dropped describes an event that failed validation.
func Dropped(host string, err error) *DroppedEvent {
	event := &DroppedEvent{Host: host[:min(len(host), messages.MaxNameBytes+1)], Cause: err.Error()}
	if invalid, ok := err.(*messages.Error); ok { //nolint:errorlint // a wrapped error keeps its whole text
		event.Cause = invalid.Message
	}
	return event
}
