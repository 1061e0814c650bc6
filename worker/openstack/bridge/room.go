package bridge

import (
	"context"
	"net/http"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// blindToPlacement lists the filters that are known to read nothing that comes from Placement.
var blindToPlacement = []string{
	"AvailabilityZoneFilter", "TenantAggregateFilter", "ComputeFilter", "ImagePropertiesFilter", "AggregateInstanceExtraSpecsFilter",
	"ServerGroupAffinityFilter", "ServerGroupAntiAffinityFilter", "SameHostFilter", "DifferentHostFilter",
}

// mayLackRoom says whether Placement's figures had a part in a refusal. The counts tell that only for a single instance.
func (j *Job) mayLackRoom(counts []messages.FilterCount) bool {
	if j.call.Spec.IsRebuild() {
		return false
	}
	return len(j.call.Instances) > 1 || slices.ContainsFunc(counts, func(count messages.FilterCount) bool {
		return count.End < count.Start && !slices.Contains(blindToPlacement, count.Name)
	})
}

// findRoom has the mirror learn where Placement has room for one instance.
func (j *Job) findRoom(ctx context.Context) error {
	for _, query := range j.roomQueries() {
		err := retry(ctx, func() error {
			err := j.bridge.Mirror.FindRoom(ctx, query)
			// Placement refuses a query with a class or a trait that it does not know. No node has room for that.
			if keystone.Is(err, http.StatusBadRequest) {
				return nil
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// roomQueries are narrowed to the request's one node or its zone, where that hides nothing.
// Placement's time grows with the nodes that have room, and those elsewhere are of no use.
func (j *Job) roomQueries() []placement.Query {
	var within []mirror.Node
	host, shared := j.onlyHost(), false
	for _, node := range j.view.Nodes {
		if node.Host == host {
			within = append(within, node)
		}
		shared = shared || slices.ContainsFunc(node.Tree, func(p *placement.Provider) bool { return p.Root != node.UUID })
	}
	if len(within) == 1 {
		query, _ := j.queryFor(within[0]).Within(within[0].UUID, within[0].Tree)
		return []placement.Query{query}
	}
	queries := []placement.Query{j.query}
	if j.onVCPUs != nil {
		queries = append(queries, *j.onVCPUs)
	}
	// A pool may be outside the zone's aggregates, and so may a forced host or one of the default zone.
	zone := j.request.AvailabilityZone
	if shared || j.isForced() || zone == "" || zone == j.rules.settings.DefaultZone() {
		return queries
	}
	for i := range queries {
		queries[i].Groups = slices.Clone(queries[i].Groups)
		first := &queries[i].Groups[0]
		if len(first.Resources) > 0 {
			first.Aggregates = append(slices.Clip(first.Aggregates), j.view.AggregatesOf(zone))
		}
	}
	return queries
}

// onlyHost is the one host that the request may get, or "" if there may be several.
func (j *Job) onlyHost() string {
	r := j.request
	switch {
	case len(r.ForceHosts) == 1:
		return r.ForceHosts[0]
	case j.isForced():
		return ""
	case r.RequestedDestination != nil && r.RequestedDestination.Host != "":
		return r.RequestedDestination.Host
	case r.InstanceGroup == nil || r.InstanceGroup.Policy != messages.Affinity:
		return ""
	}
	var hosts []string
	for _, member := range r.InstanceGroup.Members {
		// The instance that is being moved does not bind itself.
		if !slices.Contains(j.call.Instances, member) {
			hosts = append(hosts, j.bridge.Mirror.HostOf(member))
		}
	}
	hosts = slices.Compact(hosts)
	if len(hosts) == 1 {
		return hosts[0]
	}
	return ""
}
