package bridge

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/objects"
)

// Nova reads the cloud anew for every call. We decide on a copy that may be some seconds old, and then check what
// the answer rests on. A choice rests on a few hosts. A refusal rests on all, so it costs a search for changes.

// errStale says that the cloud has changed in a way that may rule a choice out. The choice has been taken back.
var errStale = errors.New("the cloud has changed")

// attempts holds the answer of a job's latest attempt.
type attempts struct {
	*Job
	began      time.Time
	selections [][]objects.Selection
	err        error
}

func (j *Job) decide(ctx context.Context) ([][]objects.Selection, error) {
	arrived := time.Now()
	m, spec := j.bridge.Mirror, j.call.Spec
	// Where these instances are matters to the request, and another scheduler may just have placed one.
	others := slices.Concat(spec.Group.Data.Members, spec.Hints["same_host"], spec.Hints["different_host"])
	if err := retry(ctx, func() error { return m.Locate(ctx, others) }); err != nil {
		return nil, err
	}
	// Placement does not check NUMA cells and devices. And a host takes an instance a moment before it records what
	// that uses, so a copy from between the two has ended the instance's claim, and still shows its hardware as free.
	if spec.NUMA.Name != "" || len(spec.Devices()) > 0 {
		if err := retry(ctx, func() error { return m.CatchUp(ctx, arrived) }); err != nil {
			return nil, err
		}
	}
	a := attempts{Job: j}
	j.unconfirmed = true
	a.attempt(ctx)
	if a.refusal() == nil && !errors.Is(a.err, errStale) {
		return a.selections, a.err
	}
	if err := retry(ctx, func() error { return m.CatchUp(ctx, arrived) }); err != nil {
		return nil, err
	}
	j.unconfirmed = false
	a.attemptIfChanged(ctx)
	if refusal := a.refusal(); refusal != nil && refusal.mayLackRoom {
		if err := j.findRoom(ctx); err != nil {
			return nil, err
		}
		a.attemptIfChanged(ctx)
	}
	return a.selections, a.err
}

func (a *attempts) attempt(ctx context.Context) {
	a.began = time.Now()
	a.selections, a.err = a.place(ctx)
}

func (a *attempts) attemptIfChanged(ctx context.Context) {
	// During a reload, the call may have been translated by other settings than those that decided it.
	reloaded := a.bridge.rules.Load().since.After(a.began.Add(-time.Second))
	if reloaded || errors.Is(a.err, errStale) || a.bridge.Mirror.View().Changes != a.view.Changes {
		a.attempt(ctx)
	}
}

// refusal is nil unless the latest attempt was refused.
func (a *attempts) refusal() *Refusal {
	refusal, _ := errors.AsType[*Refusal](a.err)
	return refusal
}

// confirm returns errStale unless the databases still allow a reply's hosts and alternates.
func (j *Job) confirm(ctx context.Context, r messages.Request, reply messages.Reply) error {
	if !j.unconfirmed {
		return nil
	}
	var hosts []string
	for _, selection := range reply.Selections {
		hosts = append(hosts, selection.Host)
		for _, alternate := range selection.Alternates {
			hosts = append(hosts, alternate.Host)
		}
	}
	slices.Sort(hosts)
	if j.bridge.Mirror.StillHolds(ctx, j.view, slices.Compact(hosts)) {
		return nil
	}
	if !r.DryRun {
		if err := j.release(ctx, r.RequestID, r.InstanceUUIDs...); err != nil {
			return err
		}
	}
	return errStale
}
