package fleet

import (
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Focus says what an Explanation is about.
type Focus struct {
	// Instance is the instance to explain, in a request that places it among others. The default is the first.
	Instance string
	// Host is the host, or host/node, whose failures are listed.
	Host string
	// Further is how many of the instances after a request's first get an Explanation of their own.
	Further int
}

// Explanation says why a request got its answer, on the state that it was decided on.
type Explanation struct {
	messages.Explanation
	// Later is the instance that it is about, if that is not the one that messages.Explanation names.
	Later string `json:"instance_uuid,omitempty"`
	// HostNodes counts the nodes that Focus.Host had, and HostFailures lists every filter that they failed.
	HostNodes    int                     `json:"host_nodes,omitempty"`
	HostFailures []messages.RejectedHost `json:"host_failures,omitempty"`
	// Taken counts the better choices that no longer held when the claim was stored.
	Taken int `json:"choices_taken,omitempty"`
	// Caveat says in a sentence why the explanation is inexact.
	Caveat string `json:"caveat,omitempty"`
	// Warnings are those that the request gets. The journal does not keep the ones of its reply.
	Warnings []string `json:"-"`
	// Further holds the explanations that Focus.Further asked for.
	Further []*Explanation `json:"-"`
	// Err says why the decision cannot be reproduced. The rest is then empty.
	Err error `json:"-"`
}

// Explain explains what a scheduler has just decided, before that is folded. It returns nil for an invalid request.
func (f *Fleet) Explain(decider *scheduler.Scheduler, request *messages.Request, decided *state.Decision, focus Focus) *Explanation {
	e := f.explainOne(decider, request, decided, focus)
	if e == nil || decided == nil || decided.Claim == nil {
		return e
	}
	placements := decided.Claim.Placements
	for at := 1; at < len(placements) && at <= focus.Further; at++ {
		if further := f.explainOne(decider, request, decided, Focus{Instance: placements[at].Instance}); further != nil {
			e.Further = append(e.Further, further)
		}
	}
	return e
}

func (f *Fleet) explainOne(decider *scheduler.Scheduler, request *messages.Request, decided *state.Decision, focus Focus) *Explanation {
	asked := *request
	asked.Explain = true
	later := ""
	if decided != nil && decided.Claim != nil {
		inFocus := func(of state.Placement) bool { return of.Instance == focus.Instance }
		if at := slices.IndexFunc(decided.Claim.Placements, inFocus); at > 0 {
			draft := f.skipTo(&asked, decided.Claim, at)
			defer draft.Discard()
			later = focus.Instance
		}
	}
	job := scheduler.NewJob(&asked)
	_, reply := decider.Decide(job, 1)
	if reply.Explanation == nil {
		return nil
	}
	nodes := f.NodesNamed(focus.Host)
	e := &Explanation{Explanation: *reply.Explanation, Later: later, HostNodes: len(nodes), Warnings: reply.Warnings}
	if len(nodes) > 0 {
		e.HostFailures, e.Err = decider.Diagnose(job, nodes[0].Host())
	}
	if len(nodes) == 1 {
		e.HostFailures = slices.DeleteFunc(e.HostFailures, func(h messages.RejectedHost) bool { return h.Node != nodes[0].Node() })
	}
	return e
}

// skipTo drafts a claim's instances up to one, and makes the request ask for that one alone.
func (f *Fleet) skipTo(request *messages.Request, claim *state.Claim, at int) state.Draft {
	var ids []string
	for _, placement := range claim.Placements {
		ids = append(ids, placement.Instance)
	}
	draft := f.state.Draft(ids, claim.Group)
	for _, before := range claim.Placements[:at] {
		chosen := before.Candidates[0]
		draft.Consume(before.Instance, f.state.Node(chosen.Host, chosen.Node), claim.Demand, claim.Guest)
	}
	request.InstanceUUIDs = ids[at : at+1]
	request.NumInstances = 0
	if claim.Group != nil {
		request.InstanceGroup = new(*claim.Group)
		request.InstanceGroup.Members = slices.Concat(claim.Group.Members, ids[:at])
	}
	return draft
}
