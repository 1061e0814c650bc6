package bridge

import (
	"context"
	"errors"
	"net/http"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// mostDeviceCandidates is Nova's own default limit for one query.
const mostDeviceCandidates = 1000

// errNoDevices says that Placement has room on a node, but not with devices that the guest can use.
var errNoDevices = errors.New("the devices do not fit")

// direct returns the allocation on a node if it is plain without asking Placement. A claim
// checks amounts, but no traits or aggregates, so only a request without those has one.
func (j *Job) direct(name messages.NodeName) *placement.Allocation {
	node := j.view.Nodes[name]
	query := j.queryFor(node)
	if !query.Plain() {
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
	node, known := j.view.Nodes[name]
	if !known {
		return nil, nil
	}
	if ways := j.surveyed[name]; ways != nil {
		return ways, nil
	}
	if plain := j.direct(name); plain != nil && !sure {
		return []*placement.Allocation{plain}, nil
	}
	limit := 0
	query, only := j.queryFor(node).Within(node.UUID, node.Tree)
	if only && j.devices != nil {
		limit = mostDeviceCandidates
	} else if only {
		limit = 1
	}
	found, err := j.candidates(ctx, query, limit)
	return found[node.UUID], err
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
