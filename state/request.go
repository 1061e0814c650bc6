package state

import (
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
)

// How long, and for how many requests, a repeat is still recognised after its claims have ended.
const (
	endedRequestLife = int64(2 * time.Minute)
	maxEndedRequests = 200_000
)

// request is one that was placed. It never changes once it has ended.
type request struct {
	// receipt is only a head once any selection no longer stands.
	receipt receipt
	// instance is one of its own, while all of them stand.
	instance *instance
	placed   int64 // how many instances still stand where it put them
}

func (r *request) key() string { return r.receipt.id() }

type endedRequest struct {
	*request
	at int64
}

// Repeat says what a request gets if its id was used before: Repeated, with
// the same selections; Superseded; or Conflict.
func (m *HostStateMap) Repeat(requestID string, digest uint64) (Outcome, bool) {
	r := m.requests.get(requestID)
	switch {
	case r == nil:
		return Outcome{}, false
	case r.receipt.digest() != digest:
		return Outcome{Status: Conflict}, true
	case r.instance == nil:
		return Outcome{Status: Superseded}, true
	}
	selections := r.receipt.selections()
	if len(selections) == 1 {
		selections[0].InstanceUUID = r.instance.id
	}
	return Outcome{Status: Repeated, Selections: selections}, true
}

func (m *HostStateMap) remember(d *Decision, selections []messages.Selection) *request {
	r := &request{m.newReceipt(d, selections), m.instances.get(selections[0].InstanceUUID), int64(len(selections))}
	m.requests.put(r)
	return r
}

// supersede notes that an instance no longer stands where its request put it.
func (m *HostStateMap) supersede(inst *instance) {
	r := inst.request
	if r == nil {
		return
	}
	inst.request = nil
	if r.instance != nil {
		r.instance, r.receipt = nil, receipt(strings.Clone(string(r.receipt.head())))
	}
	r.placed--
	if r.placed == 0 {
		m.ended = append(m.ended, endedRequest{r, m.clock})
		m.forgetEndedRequests()
	}
}

func (m *HostStateMap) forgetEndedRequests() {
	for len(m.ended) > maxEndedRequests || len(m.ended) > 0 && m.clock-m.ended[0].at > endedRequestLife {
		m.requests.delete(m.ended[0].key())
		m.ended[0], m.ended = endedRequest{}, m.ended[1:]
	}
}
