package core

import (
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Task is one RPC or event. It has exactly one of Job, List and Op.
type Task struct {
	// Job is a select_destinations request, and Payload that request as it came.
	Job     *scheduler.Job
	Payload []byte
	// ArrivedAfter is an entry that the journal had before the request reached its first worker.
	// If another try of the request was refused in a later entry, this one claims nothing.
	ArrivedAfter uint64
	// Forwarded says that the request came from another worker, and not from its caller.
	Forwarded bool
	// List is a *HostsQuery or a *ClaimsQuery, or the payload of any other RPC that only reads.
	List any
	// Op is a change or an event.
	Op state.Op
	// ChangeID, if set, is the same for every try of a change.
	ChangeID string

	Encoding messages.Encoding
	Deadline time.Time
	// Reply, unless nil, is called once, with the message to send. An error is
	// a *messages.Reply, whatever the RPC.
	Reply func(message any)

	answered bool
	decided  messages.Reply
	losses   int
}

// The queries of the two RPCs that share a message.
type (
	// HostsQuery asks for a page of hosts.
	HostsQuery messages.Query
	// ClaimsQuery asks for a page of claims.
	ClaimsQuery messages.Query
)

// reads says whether the answer depends on the state, which must then include all that was acknowledged before the task came.
func (t *Task) reads() bool {
	_, reserves := t.Op.(*messages.Reserve)
	return t.Op == nil || reserves
}

// isProposal says that the worker itself has made the task. If the fold does not take it, it is dropped, and made anew if it is still due.
func (t *Task) isProposal() bool {
	switch t.Op.(type) {
	case *state.DeadNode, *state.HoldRoom:
		return true
	}
	return false
}

func (t *Task) isEvent() bool {
	switch t.Op.(type) {
	case *messages.Heartbeat, *state.DroppedEvent:
		return true
	}
	return false
}

// effort is a rough cost, in plain decisions.
func (t *Task) effort() int {
	const scan = 64
	switch {
	case t.Job != nil && t.Job.Request.Explain:
		return scan
	case t.Job != nil:
		return len(t.Job.Request.InstanceUUIDs)
	}
	return 1
}

func (t *Task) answer(message any) {
	if !t.answered && t.Reply != nil {
		t.Reply(message)
	}
	t.answered = true
}

// Fail answers with an error, unless the task has been answered.
func (t *Task) Fail(err *messages.Error) {
	reply := &messages.Reply{Error: err}
	if t.Job != nil {
		reply.RequestID = t.Job.Request.RequestID
	}
	t.answer(reply)
}
