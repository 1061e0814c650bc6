package scheduler

import (
	"crypto/sha256"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// Job is a request with all that follows from it alone. Ids, digests and seeds
// are stored in the journal, so how they are derived must never change.
type Job struct {
	// Request has its InstanceUUIDs filled in.
	Request *messages.Request
	// Digest is the same for the same content, whatever its encoding or the order of its keys.
	Digest uint64
	Seed   uint64
	// Unbudgeted lifts the budget of work. It is for a decision that a worker has made already, perhaps one that had no budget.
	Unbudgeted bool

	// forSlots says that the instances are made up, to find nodes for a reservation's slots. takesSlots says that they are to take such slots.
	forSlots, takesSlots bool
	// asItIs says that the request is for a running instance, and has only the constraints that it runs with.
	asItIs bool
	// resize and doubts are set only in a job that recall returned. The doubts are warnings for the reply.
	resize *state.Resize
	doubts []string
}

// NewJob takes a request that has a RequestID, and leaves it unchanged. The caller must not change it while the job is in use.
func NewJob(r *messages.Request) *Job {
	if len(r.InstanceUUIDs) == 0 {
		r = new(*r)
		r.InstanceUUIDs = deriveIDs(r.RequestID, max(1, r.NumInstances))
	}
	return &Job{Request: r, Digest: digest(r), Seed: xxhash.Sum64String(r.RequestID)}
}

// deriveIDs makes version 8 UUIDs.
func deriveIDs(requestID string, count int64) []string {
	ids := make([]string, count)
	for i := range ids {
		b := sha256.Sum256(fmt.Appendf(nil, "%d:%s", i, requestID))
		b[6], b[8] = b[6]&0x0f|0x80, b[8]&0x3f|0x80
		ids[i] = fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
	}
	return ids
}

// Repeat answers a request whose id the folded state knows.
func (s *Scheduler) Repeat(j *Job) (messages.Reply, bool) {
	outcome, known := s.fleet.Repeat(j.Request.RequestID, j.Digest)
	if !known || j.Request.DryRun {
		return messages.Reply{}, false
	}
	if len(outcome.Selections) == 1 {
		// The map may know the instance's UUID in another case than the caller's.
		outcome.Selections[0].InstanceUUID = j.Request.InstanceUUIDs[0]
	}
	return Settle(messages.Reply{RequestID: j.Request.RequestID}, outcome)
}

// Settle gives the reply to a decision once the fold has judged it. If it is
// not final, the request must be decided again.
func Settle(decided messages.Reply, outcome state.Outcome) (reply messages.Reply, final bool) {
	reply.RequestID = decided.RequestID
	switch outcome.Status {
	case state.Refused:
		return decided, true
	case state.Placed:
		reply.Selections = outcome.Selections
		reply.Explanation = decided.Explanation
		reply.Warnings = decided.Warnings
	case state.Repeated:
		reply.Selections = outcome.Selections
	case state.Superseded:
		reply.Error = messages.Errorf(messages.Superseded,
			"request %q was placed before, and its claims have since been replaced or ended; use a new request_id", reply.RequestID)
	case state.Conflict:
		reply.Error = messages.Errorf(messages.InvalidRequest,
			"request_id: %q was used for other content; a repeat must be the same request", reply.RequestID)
	case state.Overtaken:
		reply.Error = messages.Errorf(messages.Unavailable,
			"another try of request %q was refused while this one was under way, so this one claims nothing; retry to have it decided again", reply.RequestID)
	case state.OverLimit:
		reply.Error = messages.Errorf(messages.Unavailable, "%s; nothing changed", outcome.Limit)
	default:
		return reply, false
	}
	return reply, true
}
