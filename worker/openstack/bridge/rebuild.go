package bridge

import (
	"context"
	"errors"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/mirror"
)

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
	j.dropDevices()
	first := slices.DeleteFunc(slices.Clone(rebuildFilters), func(name string) bool { return !j.rules.enables(name) })
	// The scheduler refuses a request whose constraints have no filter, so these are listed too.
	needed := []string{numaFilter, groupFilters[messages.Affinity], groupFilters[messages.AntiAffinity]}
	r.Filters = new(slices.Concat(first, j.rules.enabled, needed))
}

// checkRebuild returns the instance's own node if that can run the new image.
func (j *Job) checkRebuild(ctx context.Context) (mirror.Node, error) {
	to := j.request.RequestedDestination
	node, known := j.view.Nodes[messages.NodeName{Host: to.Host, Node: to.Node}]
	if !known {
		return node, &Refusal{Reason: "The server's host is not among the compute nodes."}
	}
	_, err := j.ask(ctx, j.request, j.call.Instances)
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Filter != "" && !slices.Contains(rebuildFilters, refusal.Filter) {
		return node, nil
	}
	return node, err
}
