package bridge

import (
	"context"
	"strings"

	"github.com/novasched/novasched/messages"
)

// These methods serve shadow mode. None of them writes to Placement.

// Rehearse prepares a job whose requests the sweeper will not take for claims in Placement.
// The methods below may be called once it has returned nil.
func (j *Job) Rehearse(ctx context.Context) error {
	j.ID = messages.ShadowPrefix + strings.TrimPrefix(j.ID, claimPrefix)
	return j.prepare(ctx)
}

// Try is a dry run with an explanation. change, if not nil, may alter the request first.
// For a rebuild that passes, the reply has a selection and no more.
func (j *Job) Try(ctx context.Context, instances []string, change func(*messages.Request)) (messages.Reply, error) {
	if j.call.Spec.IsRebuild() {
		j.request.Explain = true
		node, err := j.checkRebuild(ctx)
		return messages.Reply{Selections: []messages.Selection{{Host: node.Host, Node: node.Node}}}, err
	}
	r := j.request
	r.DryRun, r.Explain = true, true
	if change != nil {
		change(&r)
	}
	return j.ask(ctx, r, instances)
}

// Verify vetoes the nodes that rank above the first one on which Placement has room for an instance.
func (j *Job) Verify(ctx context.Context, instance string) error {
	if j.call.Spec.IsRebuild() {
		return nil
	}
	r := j.request
	r.DryRun = true
	_, err := j.placeOne(ctx, r, instance)
	return err
}

// Follow claims for an instance, in the scheduler alone, on the host that Nova
// chose. So the next comparison counts the instance before its host has reported it.
func (j *Job) Follow(ctx context.Context, instance, host, node string) {
	if j.call.Spec.IsRebuild() {
		return
	}
	r := j.request
	r.RequestedDestination = nil
	r.ForceHosts = []string{host}
	r.ForceNodes = nil
	if node != "" {
		r.ForceNodes = []string{node}
	}
	answered := j.bridge.Sweeper.begin(j.ID, []string{instance})
	_, err := j.ask(ctx, r, []string{instance}) // if it does not fit by our count, the host's report will still tell
	answered(err == nil)
}
