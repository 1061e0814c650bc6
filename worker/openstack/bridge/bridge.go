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
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/oslo"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// Patience is how long a call waits for a service that is away. Its caller gets heartbeats meanwhile.
const Patience = 2 * time.Minute

// claimPrefix begins the id of each request that is also claimed in Placement.
const claimPrefix = "openstack-"

// Bridge is safe for concurrent use.
type Bridge struct {
	// Mirror also gives the clients of the scheduler and of Placement.
	Mirror   *mirror.Mirror
	Sweeper  *Sweeper
	Settings plugin.Settings
	Demands  *Demands
	// RoutedNetworks is Nova's query_placement_for_routed_network_aggregates.
	RoutedNetworks bool
}

// Refusal says why a call gets no host. It is worded for the server's owner, so it names no host.
type Refusal struct {
	Reason string
	// Unsupported says that the request cannot be honoured on any fleet.
	Unsupported bool
	// Explanation is the scheduler's, if one was asked for.
	Explanation *messages.Explanation
}

func (r *Refusal) Error() string { return r.Reason }

func unsupported(format string, args ...any) *Refusal {
	return &Refusal{Reason: "The request cannot be honoured: " + fmt.Sprintf(format, args...) + ".", Unsupported: true}
}

// Job is the work on one call. Only one goroutine may use it.
type Job struct {
	// ID begins the id of each request that the job makes. It holds Nova's request id, so that the two can be matched.
	ID string
	// Vetoes counts the nodes that Placement turned down.
	Vetoes int

	bridge *Bridge
	call   *objects.Call
	owner  placement.Owner
	asked  int

	// These are set by prepare, for the fleet of that moment.
	view    *mirror.View
	request messages.Request
	query   placement.Query
	// vetoed holds the nodes on which Placement has no room.
	vetoed map[messages.NodeName]bool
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
	answered(err == nil)
	return selections, err
}

func (j *Job) decide(ctx context.Context) ([][]objects.Selection, error) {
	m, spec := j.bridge.Mirror, j.call.Spec
	err := retry(ctx, func() error {
		// Where other instances are matters to these requests, and another scheduler may just have placed one.
		if spec.Group.Name != "" || len(spec.Hints["same_host"])+len(spec.Hints["different_host"]) > 0 {
			return m.Refresh(ctx, mirror.Rows)
		}
		return m.CatchUp(ctx)
	})
	if err != nil {
		return nil, err
	}
	selections, err := j.place(ctx)
	if refusal, ok := errors.AsType[*Refusal](err); ok && !refusal.Unsupported {
		// Nova reads the cloud anew for every call. We do so before we say no.
		if err := retry(ctx, func() error { return m.Refresh(ctx, mirror.RowsAndPlacement) }); err != nil {
			return nil, err
		}
		if m.View().Changes != j.view.Changes {
			return j.place(ctx)
		}
	}
	return selections, err
}

// retry repeats a step until it works or the context ends, and then returns the last real cause.
func retry(ctx context.Context, step func() error) (cause error) {
	for {
		err := step()
		if err == nil {
			return nil
		} else if cause == nil || ctx.Err() == nil {
			cause = err
		}
		select {
		case <-ctx.Done():
			return cause
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// prepare translates the call for the fleet as it is now.
func (j *Job) prepare() (err error) {
	spec := j.call.Spec
	j.view, j.vetoed = j.bridge.Mirror.View(), map[messages.NodeName]bool{}
	j.request, err = spec.Request()
	if err != nil && !spec.IsRebuild() {
		return unsupported("%v", err)
	}
	if spec.IsRebuild() {
		j.narrowToRebuild()
		return nil
	}
	if j.bridge.RoutedNetworks && spec.HasNetworks() {
		return unsupported("novasched does not ask Neutron for the segments that query_placement_for_routed_network_aggregates needs")
	}
	flavorAlone := j.request
	flavorAlone.RequestedResources = nil
	demand, err := j.bridge.Demands.Of(&flavorAlone)
	if err != nil {
		return unsupported("%v", err)
	}
	j.query = spec.Query(demand)
	if forbidden := j.forbiddenTraits(); len(forbidden) > 0 {
		j.request.RequestedResources = append(j.request.RequestedResources, messages.RequestGroup{RequesterID: "nova", ForbiddenTraits: forbidden})
	}
	return nil
}

// forbiddenTraits keeps a request off disabled hosts and cells, where no filter would.
func (j *Job) forbiddenTraits() (traits []string) {
	if len(j.request.ForceHosts)+len(j.request.ForceNodes) > 0 || !slices.Contains(j.bridge.Demands.EnabledFilters, "ComputeFilter") {
		traits = append(traits, mirror.DisabledTrait)
	}
	to := cmp.Or(j.request.RequestedDestination, new(messages.Destination))
	for _, cell := range j.view.Cells {
		if cell.Disabled && (to.Cell == "" || to.AllowCrossCellMove) {
			return append(traits, mirror.DisabledCellTrait)
		}
	}
	return traits
}

// rebuildFilters are the only ones that Nova runs for a rebuild.
var rebuildFilters = []string{"ImagePropertiesFilter", "AggregateImagePropertiesIsolation", "IsolatedHostsFilter"}

// narrowToRebuild names the node as a destination, since forcing it would skip
// the filters. Those of a rebuild come first, and a refusal by any later one does not count.
func (j *Job) narrowToRebuild() {
	r := &j.request
	r.RequestedDestination = new(messages.Destination)
	if len(r.ForceHosts) > 0 && len(r.ForceNodes) > 0 {
		r.RequestedDestination = &messages.Destination{Host: r.ForceHosts[0], Node: r.ForceNodes[0]}
	}
	r.ForceHosts = nil
	r.ForceNodes = nil
	r.IgnoreHosts = nil
	r.SchedulerHints = nil
	r.DryRun = true
	enabled := j.bridge.Demands.EnabledFilters
	first := slices.DeleteFunc(slices.Clone(rebuildFilters), func(name string) bool { return !slices.Contains(enabled, name) })
	// The scheduler refuses a request whose constraints have no filter, so these are listed too.
	needed := []string{"NUMATopologyFilter", "PciPassthroughFilter", "ServerGroupAffinityFilter", "ServerGroupAntiAffinityFilter"}
	r.Filters = new(slices.Concat(first, enabled, needed))
}

// checkRebuild returns the instance's own node if that can run the new image.
func (j *Job) checkRebuild(ctx context.Context) (mirror.Node, error) {
	to := j.request.RequestedDestination
	node, known := j.view.Nodes[messages.NodeName{Host: to.Host, Node: to.Node}]
	if !known {
		return node, &Refusal{Reason: "The server's host is not among the compute nodes."}
	}
	reply, err := j.ask(ctx, j.request, j.call.Instances)
	if reply.Error != nil && len(reply.Error.Filters) > 0 && !slices.Contains(rebuildFilters, reply.Error.Filters[len(reply.Error.Filters)-1].Name) {
		return node, nil
	}
	return node, err
}

// maxExcludedBytes keeps a request within its limit. A node that is left out for that is vetoed again if it is chosen.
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
		reply.Error = details
		return reply, &Refusal{Reason: j.reason(details.Message), Explanation: reply.Explanation}
	case errors.Is(err, client.ErrInvalidRequest):
		return reply, unsupported("%s", details.Message)
	}
	return reply, err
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

// reason rewords the scheduler's message to follow Nova's own first sentence. The
// owner of the server never asked for a retry, so RetryFilter is named for what it does here.
func (j *Job) reason(message string) string {
	message = strings.TrimPrefix(message, "No valid host was found")
	if rest, found := strings.CutPrefix(message, " for "); found {
		message = "For " + rest
	}
	step := "the check for hosts that are down"
	if len(j.vetoed) > 0 {
		step = "Placement"
	}
	message = strings.ReplaceAll(strings.TrimPrefix(message, ": "), "RetryFilter", step)
	// Nova cuts a fault at 255 characters, and the last filter is the one that matters.
	for more := true; more && len(message) > 225; {
		var rest string
		_, rest, more = strings.Cut(message, ", then ")
		if more {
			message = rest
		}
	}
	return message
}
