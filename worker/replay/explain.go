package replay

import (
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Explanation says why a request got its answer, on the state that it was decided on.
type Explanation struct {
	messages.Explanation
	// Later is the instance that it is about, if that is not the one that messages.Explanation names.
	Later string `json:"instance_uuid,omitempty"`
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

// Try makes a dry run and explains it, with every filter that a host fails. It serves the novasched command.
func (p *Player) Try(request messages.Request, host string) (*Answer, error) {
	defer func(was Options) { p.options = was }(p.options)
	request.DryRun = true
	p.options.Host = host
	p.options.Explain = func(*Answer) bool { return true }
	return p.playTyped(&step{seq: p.fleet.Seq() + 1, time: p.fleet.Time()}, asReceived(&request))
}

// explain returns nil for an invalid request.
func (p *Player) explain(decider *scheduler.Scheduler, request *messages.Request, decided *state.Decision) *Explanation {
	asked, later := *request, ""
	asked.Explain = true
	if decided != nil && decided.Claim != nil {
		if at := slices.IndexFunc(decided.Claim.Placements, func(of state.Placement) bool { return of.Instance == p.options.Instance }); at > 0 {
			defer p.skipTo(&asked, decided.Claim, at).Discard()
			later = p.options.Instance
		}
	}
	job := scheduler.NewJob(&asked)
	_, reply := decider.Decide(job, 1)
	if reply.Explanation == nil {
		return nil
	}
	e := &Explanation{Explanation: *reply.Explanation, Later: later, HostNodes: len(p.fleet.NodesOf(p.options.Host))}
	if e.HostNodes > 0 {
		e.HostFailures, e.Err = decider.Diagnose(job, p.options.Host)
	}
	return e
}

// skipTo drafts a claim's instances up to one, and makes the request ask for that one alone.
func (p *Player) skipTo(request *messages.Request, claim *state.Claim, at int) state.Draft {
	ids := each(claim.Placements, func(of state.Placement) string { return of.Instance })
	draft := p.fleet.Draft(ids, claim.Group)
	for _, before := range claim.Placements[:at] {
		draft.Consume(before.Instance, p.fleet.Node(before.Candidates[0].Host, before.Candidates[0].Node), claim.Demand, claim.Guest)
	}
	request.InstanceUUIDs, request.NumInstances = ids[at:at+1], 0
	if claim.Group != nil {
		request.InstanceGroup = new(*claim.Group)
		request.InstanceGroup.Members = slices.Concat(claim.Group.Members, ids[:at])
	}
	return draft
}
