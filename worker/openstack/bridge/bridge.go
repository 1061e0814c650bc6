// Package bridge answers Nova's select_destinations. The scheduler chooses a
// node, and Placement has the last word: a node on which the claim fails there is
// vetoed, and the scheduler chooses again.
package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/neutron"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/oslo"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// Patience is how long a call waits for a service that is away. Its caller gets heartbeats meanwhile.
const Patience = 2 * time.Minute

// claimPrefix begins the id of each request that is also claimed in Placement.
const claimPrefix = messages.BridgePrefix

// Bridge is safe for concurrent use.
type Bridge struct {
	// Mirror also gives the clients of the scheduler and of Placement.
	Mirror  *mirror.Mirror
	Sweeper *Sweeper
	// Neutron is nil unless Nova's query_placement_for_routed_network_aggregates is on.
	Neutron *neutron.Client

	rules atomic.Pointer[rules]
}

// Job is the work on one call. Only one goroutine may use it.
type Job struct {
	// ID begins the id of each request that the job makes. It holds Nova's request id, so that the two can be matched.
	ID string
	// Vetoes counts the nodes that Placement turned down.
	Vetoes int
	// Ignored lists the constraints that Nova would not heed either.
	Ignored []string

	bridge *Bridge
	call   *objects.Call
	owner  placement.Owner
	asked  int
	// unconfirmed says that the view may be older than the call, so that each choice must be confirmed.
	unconfirmed bool

	phase atomic.Int32

	translation
	// surveyed holds the candidates of the last survey, by node. A claim makes them stale.
	surveyed map[messages.NodeName][]*placement.Allocation
}

var novaRequestID = regexp.MustCompile(`^req-[0-9a-f-]{36}$`)

// NewJob begins the work on a call.
func (b *Bridge) NewJob(m *oslo.Message, call *objects.Call) *Job {
	return &Job{
		ID: claimPrefix + cmp.Or(novaRequestID.FindString(m.RequestID), "req") + "-" + strings.ToLower(rand.Text()[:8]), bridge: b, call: call,
		owner: placement.Owner{ProjectID: call.Spec.ProjectID, UserID: cmp.Or(call.Spec.UserID, m.UserID)},
	}
}

// LastRequest is the id under which the journal has the job's newest decision.
func (j *Job) LastRequest() string { return fmt.Sprintf("%s-%d", j.ID, j.asked) }

// Select claims a node for each instance, or for none, and returns each one's
// selection followed by its alternates. The error is a *Refusal unless a service failed.
func (j *Job) Select(ctx context.Context) ([][]objects.Selection, error) {
	answered := j.bridge.Sweeper.begin(j.ID, j.call.Instances)
	selections, err := j.decide(ctx)
	j.phase.CompareAndSwap(phaseClean, phaseCommitted)
	if j.Recalled() {
		j.releaseLast(ctx)
	}
	answered(err == nil)
	return selections, err
}

// releaseLast ends the claim that a recalled job may have, if the scheduler answers soon. Otherwise the sweeper ends it.
func (j *Job) releaseLast(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if j.asked > 0 {
		_ = j.release(ctx, j.LastRequest(), j.call.Instances...)
	}
}

// retry repeats a step until it works or gives a refusal. If the context ends first, it returns the last real cause.
func retry(ctx context.Context, step func() error) (cause error) {
	for {
		err := step()
		if _, refused := errors.AsType[*Refusal](err); err == nil || refused {
			return err
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		select {
		case <-ctx.Done():
			return cause
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// maxExcludedBytes keeps a request within its limit. If a node that is left out for that is chosen, placeAmongSurveyed takes over.
const maxExcludedBytes = messages.MaxRequestBytes / 2

// ask sends one request to the scheduler, which passes over the nodes that are unusable or vetoed.
func (j *Job) ask(ctx context.Context, r messages.Request, instances []string) (reply messages.Reply, err error) {
	j.asked++
	r.RequestID, r.InstanceUUIDs = j.LastRequest(), instances
	if !j.call.Spec.IsRebuild() {
		r.Retry = j.excluded()
	}
	_ = retry(ctx, func() error {
		reply, err = j.bridge.Mirror.Client.Schedule(ctx, r)
		if errors.Is(err, client.ErrUnavailable) {
			return err
		}
		return nil
	})
	details, _ := errors.AsType[*messages.Error](err)
	switch {
	case errors.Is(err, client.ErrNoValidHost):
		refusal := j.refusal(details.Counts())
		refusal.Explanation = reply.Explanation
		return reply, refusal
	case errors.Is(err, client.ErrInvalidRequest):
		return reply, unsupported("%s", details.Message)
	case err != nil:
		return reply, err
	}
	return reply, j.confirm(ctx, r, reply)
}

func (j *Job) excluded() *messages.Retry {
	var pairs [][2]string
	room := maxExcludedBytes
	add := func(name messages.NodeName) {
		room -= len(name.Host) + len(name.Node) + 8
		if room > 0 {
			pairs = append(pairs, [2]string{name.Host, name.Node})
		}
	}
	for name := range j.vetoed {
		add(name)
	}
	for _, name := range j.view.Unusable {
		add(name)
	}
	if pairs == nil {
		return nil
	}
	return &messages.Retry{Hosts: pairs}
}
