package bridge

import (
	"context"
	"errors"
	"net/http"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/mirror"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// mostDeviceCandidates is Nova's own default limit for one query.
const mostDeviceCandidates = 1000

// errNoDevices says that Placement has room on a node, but not with devices that the guest can use.
var errNoDevices = errors.New("the devices do not fit")

// usable is false for a node that is not known. It is false for a disabled one too, which
// the scheduler chooses only if its store was restored, or a slower mirror has just written there.
func (j *Job) usable(name messages.NodeName) (mirror.Node, bool) {
	node, known := j.view.Nodes[name]
	return node, known && !node.Service.Disabled
}

// direct returns the allocation on a node if it is plain without asking Placement. A claim
// checks amounts, but no traits or aggregates, so only a request without those has one.
func (j *Job) direct(name messages.NodeName) *placement.Allocation {
	node, usable := j.usable(name)
	query := j.queryFor(node)
	if !usable || !query.Plain() {
		return nil
	}
	return node.Tree.Direct(query.Groups[0].Resources)
}

// allocationOn finds a way to serve the request on one node. Unless sure is set, it may return one for which only
// a claim will tell whether there is room. cells are those that the scheduler chose there, or nil.
func (j *Job) allocationOn(ctx context.Context, name messages.NodeName, cells *messages.NUMAClaim, sure bool) (*placement.Allocation, error) {
	ways, err := j.waysOn(ctx, name, sure)
	switch {
	case err != nil:
		return nil, err
	case len(ways) == 0:
		return nil, placement.ErrNoRoom
	case j.devices == nil:
		return ways[0], nil
	}
	if chosen := j.devices.choose(j.view.Nodes[name], ways, cells); chosen != nil {
		return chosen, nil
	}
	return nil, errNoDevices
}

func (j *Job) waysOn(ctx context.Context, name messages.NodeName, sure bool) ([]*placement.Allocation, error) {
	node, usable := j.usable(name)
	if !usable {
		return nil, nil
	}
	if err := j.surveyIfNeeded(ctx, name, sure); err != nil {
		return nil, err
	}
	if j.surveyed != nil {
		return j.surveyed[name], nil
	}
	if plain := j.direct(name); plain != nil && !sure {
		return []*placement.Allocation{plain}, nil
	}
	limit := 1
	if j.devices != nil {
		limit = mostDeviceCandidates
	}
	query, pools, _ := j.queryOn(node, sure)
	found, err := j.candidates(ctx, query, limit)
	for _, way := range found[node.UUID] {
		way.AddPools(pools)
	}
	return found[node.UUID], err
}

// queryOn narrows the query to one node, and says whether it could. Unless sure is set, it leaves the shares of the node's pools to the claim.
func (j *Job) queryOn(node mirror.Node, sure bool) (query placement.Query, pools map[string]placement.Share, narrowed bool) {
	query = j.queryFor(node)
	if !sure {
		query, pools = query.WithoutPools(node.UUID, node.Tree)
	}
	query, narrowed = query.Within(node.UUID, node.Tree)
	return query, pools, narrowed
}

// surveyIfNeeded is for a node that Placement cannot be asked about alone. One survey then serves it and all the alternates.
func (j *Job) surveyIfNeeded(ctx context.Context, name messages.NodeName, sure bool) error {
	node, usable := j.usable(name)
	if !usable || j.surveyed != nil || !sure && j.direct(name) != nil {
		return nil
	}
	if _, _, narrowed := j.queryOn(node, sure); narrowed {
		return nil
	}
	return j.survey(ctx)
}

func (j *Job) candidates(ctx context.Context, query placement.Query, limit int) (map[string][]*placement.Allocation, error) {
	found, err := j.bridge.Mirror.Placement.Candidates(ctx, query, limit)
	if keystone.Is(err, http.StatusBadRequest) {
		_, detail := placement.Fault(err)
		return nil, unsupported("Placement says: %.300s", detail)
	}
	return found, err
}

// survey asks Placement about the whole fleet. It vetoes every node that has no candidate, and keeps the others' in surveyed.
func (j *Job) survey(ctx context.Context) error {
	found, err := j.candidates(ctx, j.query, 0)
	if err != nil {
		return err
	}
	foundOnVCPUs := found
	if j.onVCPUs != nil {
		foundOnVCPUs, err = j.candidates(ctx, *j.onVCPUs, 0)
		if err != nil {
			return err
		}
	}
	j.surveyed = map[messages.NodeName][]*placement.Allocation{}
	for name, node := range j.view.Nodes {
		ways := found[node.UUID]
		if node.PinsOnVCPUs {
			ways = foundOnVCPUs[node.UUID]
		}
		if ways == nil {
			j.veto(name, j.placementVetoer())
		} else {
			j.surveyed[name] = ways
		}
	}
	return nil
}

func (j *Job) placementVetoer() string {
	if j.routed {
		return "Placement (for the segments of the server's networks)"
	}
	return "Placement"
}
