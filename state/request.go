package state

import (
	"time"

	"github.com/novasched/novasched/messages"
)

// How long, and for how many requests, a repeat is still recognised after its claims have ended.
const (
	endedRequestLife = int64(2 * time.Minute)
	maxEndedRequests = 200_000
)

// request is what a repeat needs. It never changes once it has ended.
type request struct {
	id      string
	digest  uint64
	answer  string // the encoded selections; empty once any of them no longer stands
	placed  int64  // how many instances still stand where it put them
	endedAt int64
}

// Repeat says what a request gets if its id was used before: Repeated, with
// the same selections; Superseded; or Conflict.
func (m *HostStateMap) Repeat(requestID string, digest uint64) (Outcome, bool) {
	r := m.requests[requestID]
	switch {
	case r == nil:
		return Outcome{}, false
	case r.digest != digest:
		return Outcome{Status: Conflict}, true
	case r.answer == "":
		return Outcome{Status: Superseded}, true
	}
	outcome := Outcome{Status: Repeated}
	c := codec{reading: true, buf: []byte(r.answer)}
	list(&c, &outcome.Selections, (*codec).selection)
	return outcome, true
}

func (m *HostStateMap) remember(d *Decision, selections []messages.Selection) *request {
	c := codec{buf: m.scratch[:0]}
	list(&c, &selections, (*codec).selection)
	m.scratch = c.buf
	r := &request{id: d.RequestID, digest: d.Digest, answer: string(c.buf), placed: int64(len(selections))}
	m.requests[r.id] = r
	return r
}

// supersede notes that an instance no longer stands where its request put it.
func (m *HostStateMap) supersede(inst *instance) {
	r := inst.request
	if r == nil {
		return
	}
	inst.request, r.answer = nil, ""
	if r.placed--; r.placed == 0 {
		r.endedAt = m.clock
		m.ended = append(m.ended, r)
		m.forgetEndedRequests()
	}
}

func (m *HostStateMap) forgetEndedRequests() {
	for len(m.ended) > maxEndedRequests || len(m.ended) > 0 && m.clock-m.ended[0].endedAt > endedRequestLife {
		delete(m.requests, m.ended[0].id)
		m.ended[0], m.ended = nil, m.ended[1:]
	}
}
