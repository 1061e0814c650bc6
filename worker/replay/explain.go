package replay

import (
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Explanation says why a request got its answer, on the state that it was decided on.
type Explanation struct {
	messages.Explanation
	// HostNodes counts the nodes that Options.Host had, and HostFailures lists every filter that they failed.
	HostNodes    int                     `json:"host_nodes,omitempty"`
	HostFailures []messages.RejectedHost `json:"host_failures,omitempty"`
	// Taken counts the better choices that no longer held when the claim was stored.
	Taken int `json:"choices_taken,omitempty"`
	// Caveat says in a sentence why the explanation is inexact.
	Caveat string `json:"caveat,omitempty"`
	// Err says why the decision cannot be reproduced. The rest is then empty.
	Err error `json:"-"`
}

// explain returns nil for an invalid request.
func (p *Player) explain(decider *scheduler.Scheduler, request *messages.Request) *Explanation {
	asked := *request
	asked.Explain = true
	job := scheduler.NewJob(&asked)
	_, reply := decider.Decide(job, 1)
	if reply.Explanation == nil {
		return nil
	}
	e := &Explanation{Explanation: *reply.Explanation, HostNodes: len(p.fleet.NodesOf(p.options.Host))}
	if e.HostNodes > 0 {
		e.HostFailures, e.Err = decider.Diagnose(job, p.options.Host)
	}
	return e
}
