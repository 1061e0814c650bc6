package recording

import (
	"encoding/json"
	"errors"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Attempt is a worker's decision on a request, with what came of it.
type Attempt struct {
	Request messages.Request
	// Invalid is set only if the request was edited.
	Invalid  error
	Decision *state.Decision
	Outcome  state.Status
	// Reply is nil unless the attempt gave the caller a new answer.
	Reply *messages.Reply
}

// decisionData is one attempt at a request. The attempt that gave the caller a
// new answer has Reply, and follows its request's line. Any other holds its
// request itself, so that the lines on the request's subject match the replies.
type decisionData struct {
	RequestID     string          `json:"request_id"`
	Outcome       state.Status    `json:"outcome"`
	Reply         *messages.Reply `json:"reply,omitempty"`
	Request       json.RawMessage `json:"request,omitempty"`
	RequestBase64 []byte          `json:"request_base64,omitempty"`

	Basis    uint64          `json:"basis"`
	Waited   int64           `json:"waited,omitempty"`
	Serial   uint64          `json:"serial"`
	InFlight uint64          `json:"in_flight"`
	Digest   ID              `json:"digest"`
	Seed     ID              `json:"seed"`
	Claim    *claimData      `json:"claim,omitempty"`
	Refusal  *messages.Error `json:"refusal,omitempty"`
}

func newDecisionData(d *state.Decision) *decisionData {
	return &decisionData{
		RequestID: d.RequestID, Basis: d.Basis, Waited: d.Waited, Serial: d.Serial, InFlight: d.InFlight,
		Digest: ID(d.Digest), Seed: ID(d.Seed), Claim: newClaimData(d.Claim), Refusal: d.Refusal,
	}
}

func (d *decisionData) decision() *state.Decision {
	return &state.Decision{
		RequestID: d.RequestID, Basis: d.Basis, Waited: d.Waited, Serial: d.Serial, InFlight: d.InFlight,
		Digest: uint64(d.Digest), Seed: uint64(d.Seed), Claim: d.Claim.claim(), Refusal: d.Refusal,
	}
}

// claimData is a state.Claim by its own JSON names, so that a new field of a claim is recorded with
// no change here. Its two other fields hide the claim's own, which recordings spell differently.
type claimData struct {
	state.Claim
	Needs  []needData  `json:"needs,omitempty"`
	Resize *resizeData `json:"resize,omitempty"`
}

// needData has the limit's fields beside the amount.
type needData struct {
	state.Limit
	Amount int64 `json:"amount"`
}

// resizeData has From in hexadecimal.
type resizeData struct {
	state.Resize
	From ID `json:"from"`
}

func newClaimData(c *state.Claim) *claimData {
	if c == nil {
		return nil
	}
	data := &claimData{Claim: *c}
	for _, need := range c.Needs {
		data.Needs = append(data.Needs, needData{Limit: need.Limit, Amount: need.Amount})
	}
	if c.Resize != nil {
		data.Resize = &resizeData{Resize: *c.Resize, From: ID(c.Resize.From)}
	}
	return data
}

func (data *claimData) claim() *state.Claim {
	if data == nil {
		return nil
	}
	c := data.Claim
	for _, need := range data.Needs {
		c.Needs = append(c.Needs, state.Need{Limit: need.Limit, Amount: need.Amount})
	}
	if data.Resize != nil {
		c.Resize = new(data.Resize.Resize)
		c.Resize.From = uint64(data.Resize.From)
	}
	return &c
}

// AsRecorded returns a value whose JSON is the claim as a recording spells it.
func AsRecorded(c *state.Claim) any { return newClaimData(c) }

func writeDecision(w *writer, o *operation, op state.Op, outcome state.Outcome) {
	d := op.(*state.Decision)
	data := newDecisionData(d)
	data.Outcome = outcome.Status
	text := sameInJSON(d.Request, func(payload []byte) any {
		var request messages.Request
		err := messages.Unmarshal(payload, &request)
		return []any{request, err}
	})
	switch {
	case outcome.Status == state.Placed || outcome.Status == state.Refused || outcome.Status == state.Conflict:
		reply, _ := scheduler.Settle(messages.Reply{RequestID: d.RequestID, Error: d.Refusal}, outcome)
		data.Reply = &reply
		w.requests++
		w.line(topicSelect, "", text, d.Request)
	case text != nil:
		data.Request = text
	default:
		data.RequestBase64 = d.Request
	}
	w.value(o.topic, "", data)
}

// readAttempt reads a decision, and before it its request, if that has a line of its own.
func (r *Reader) readAttempt(l line) (any, error) {
	a := new(Attempt)
	apart := l.topic == topicSelect
	if apart {
		a.Invalid = messages.Unmarshal(l.data, &a.Request)
		var err error
		l, err = r.lineOfBatch()
		if err != nil {
			return nil, err
		}
		if l.topic != topicDecision {
			return nil, r.ErrorAt(l.number, errors.New("the decision of the request above should be here"))
		}
	}
	var data decisionData
	if err := r.decode(l, &data); err != nil {
		return nil, err
	}
	if apart != (data.Reply != nil) {
		return nil, r.ErrorAt(l.number, errors.New("a decision must have a reply if, and only if, it follows its request"))
	}
	if !apart {
		a.Invalid = messages.Unmarshal(append(data.Request, data.RequestBase64...), &a.Request)
	}
	a.Request.RequestID = data.RequestID
	a.Decision = data.decision()
	a.Outcome = data.Outcome
	a.Reply = data.Reply
	return a, nil
}
