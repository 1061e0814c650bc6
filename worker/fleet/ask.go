package fleet

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// ErrFoldRejects means that the filters and the fold disagree on whether an instance fits.
var ErrFoldRejects = errors.New("the fold rejects the node that the filters chose; this is a bug in novasched or a plug-in")

// Answer is a request and its final reply.
type Answer struct {
	// Line is the request's line in a file, or 0.
	Line int
	Time time.Time
	// Request may be incomplete if it was invalid.
	Request *messages.Request
	Reply   messages.Reply
	// Recorded is the reply in a recording, or nil. Only in a what-if does Reply differ from it.
	Recorded    *messages.Reply
	Explanation *Explanation
}

// Concerns says whether the id is the request's, or one of its instances'.
func (a *Answer) Concerns(id string) bool {
	placed := func(s messages.Selection) bool { return s.InstanceUUID == id }
	if a.Recorded != nil && slices.ContainsFunc(a.Recorded.Selections, placed) {
		return true
	}
	return a.Reply.RequestID == id || slices.Contains(a.Request.InstanceUUIDs, id) || slices.ContainsFunc(a.Reply.Selections, placed)
}

// Question is a request that no worker has decided.
type Question struct {
	Request *messages.Request
	// Invalid, unless nil, is what reading the request found wrong with it.
	Invalid error
	// Line is copied to the answer.
	Line int
	// At is where the decision is folded.
	At Position
	// Explain, unless nil, says whether the answer is to have an Explanation, which then has this Focus.
	Explain func(*Answer) bool
	Focus   Focus
}

// Schedule answers a request, and claims for it unless it is a dry run. A refusal is in the
// reply. It fails only if the settings in force need a plug-in that this program lacks.
func (f *Fleet) Schedule(request messages.Request) (messages.Reply, error) {
	answer, _, err := f.Ask(f.question(&request))
	if err != nil {
		return messages.Reply{}, err
	}
	return answer.Reply, nil
}

// Try makes a dry run and explains it, with every filter that a host fails.
func (f *Fleet) Try(request messages.Request, host string) (*Answer, error) {
	request.DryRun = true
	q := f.question(&request)
	q.Explain = func(*Answer) bool { return true }
	q.Focus.Host = host
	answer, _, err := f.Ask(q)
	return answer, err
}

// question encodes and reads a program's request, which holds it to the rules of the wire.
func (f *Fleet) question(request *messages.Request) Question {
	q := Question{Request: new(messages.Request), At: f.Next()}
	payload, err := messages.MessagePack.Marshal(request)
	if err == nil {
		err = messages.Unmarshal(payload, q.Request)
	}
	q.Invalid = err
	return q
}

// Ask decides a request and folds the decision. It also returns the claim that was made, if any.
func (f *Fleet) Ask(q Question) (*Answer, *state.Claim, error) {
	answer := &Answer{Line: q.Line, Time: q.At.Time, Request: q.Request}
	f.Identify(q.Request)
	if q.Invalid != nil {
		answer.Reply = InvalidReply(q.Request.RequestID, q.Invalid)
		return answer, nil, nil //nolint:nilerr // the error is the reply
	}
	decider, err := f.configs.current()
	if err != nil {
		return nil, nil, err
	}
	if !q.Request.DryRun {
		f.upgrade(q.At)
	}
	job := scheduler.NewJob(q.Request)
	if reply, repeat := decider.Repeat(job); repeat {
		answer.Reply = reply
		return answer, nil, nil
	}
	decision, reply := decider.Decide(job, 1)
	answer.Reply = reply
	if q.Explain != nil && q.Explain(answer) {
		answer.Explanation = f.Explain(decider, q.Request, decision, q.Focus)
	}
	if decision == nil {
		return answer, nil, nil
	}
	settled, final := scheduler.Settle(reply, f.Apply(q.At, decision))
	if !final {
		return nil, nil, ErrFoldRejects
	}
	answer.Reply = settled
	return answer, decision.Claim, nil
}

// upgrade comes before a decision that no worker has made, which follows today's rules whatever the state's format.
func (f *Fleet) upgrade(at Position) {
	if f.state.Format() < state.NewestFormat {
		f.state.Apply(&state.Record{Seq: at.Seq, Time: at.Time, Batch: state.Batch{Format: state.NewestFormat}})
	}
}

// Identify numbers a request that has no id. The id seeds the random choice, so it counts
// requests alone: it must not change when a comment or a report is added to a file.
func (f *Fleet) Identify(request *messages.Request) {
	f.asked++
	if request.RequestID == "" {
		request.RequestID = "replay-" + strconv.Itoa(f.asked)
	}
}

// InvalidReply is the reply that a worker gives to a request that it cannot read or accept.
func InvalidReply(requestID string, err error) messages.Reply {
	cause, ok := errors.AsType[*messages.Error](err)
	if !ok {
		cause = messages.Errorf(messages.InvalidRequest, "%v", err)
	}
	return messages.Reply{RequestID: requestID, Error: cause}
}
