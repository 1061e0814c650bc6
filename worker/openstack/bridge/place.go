package bridge

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/keystone"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// surveyAfter is the number of vetoes after which it is cheaper to ask Placement about the whole fleet at once.
const surveyAfter = 3

// choice is a node for one instance, and what the instance takes there.
type choice struct {
	messages.Selection
	requestID  string
	allocation *placement.Allocation
}

func (c choice) node() messages.NodeName { return messages.NodeName{Host: c.Host, Node: c.Node} }

// place makes one attempt at the whole call.
func (j *Job) place(ctx context.Context) ([][]objects.Selection, error) {
	if err := j.prepare(); err != nil {
		return nil, err
	}
	if j.call.Spec.IsRebuild() {
		node, err := j.checkRebuild(ctx)
		if err != nil {
			return nil, err
		}
		return [][]objects.Selection{{j.selection(node.Target, nil)}}, nil
	}
	var choices []choice
	var err error
	if len(j.call.Instances) > 1 && j.query.Plain() {
		choices, err = j.placeTogether(ctx)
	}
	if choices == nil && err == nil {
		choices, err = j.placeInTurn(ctx)
	}
	if err != nil {
		return nil, err
	}
	return j.selections(ctx, choices), nil
}

// placeTogether claims for all instances in one call of Placement. If that is
// refused, Placement does not say for which, so it returns nothing and no error.
func (j *Job) placeTogether(ctx context.Context) ([]choice, error) {
	reply, err := j.ask(ctx, j.request, j.call.Instances)
	if err != nil {
		return nil, err
	}
	var choices []choice
	allocations := map[string]*placement.Allocation{}
	for _, selection := range reply.Selections {
		c := choice{Selection: selection, requestID: reply.RequestID}
		c.allocation = j.direct(c.node())
		if c.allocation == nil {
			return nil, j.release(ctx, reply.RequestID, j.call.Instances...)
		}
		choices, allocations[c.InstanceUUID] = append(choices, c), c.allocation
	}
	switch err := j.bridge.Mirror.Placement.ClaimAll(ctx, j.owner, allocations); {
	case errors.Is(err, placement.ErrNoRoom):
		return nil, j.release(ctx, reply.RequestID, j.call.Instances...)
	case errors.Is(err, placement.ErrHolds):
		return nil, j.undo(ctx, choices)
	default:
		return choices, err
	}
}

// placeInTurn claims for one instance after another, and takes all back if one finds no node.
func (j *Job) placeInTurn(ctx context.Context) (choices []choice, err error) {
	for _, instance := range j.call.Instances {
		c, err := j.placeOne(ctx, j.request, instance)
		if err != nil {
			if undoErr := j.undo(ctx, choices); undoErr != nil {
				return nil, undoErr
			}
			return nil, err
		}
		choices = append(choices, c)
	}
	return choices, nil
}

// placeOne asks the scheduler until Placement agrees. A dry run only asks Placement for a candidate.
//
// After any other error than a refusal, Placement may hold the allocation. The
// scheduler's claim is then left standing, since that is how the sweeper finds it.
func (j *Job) placeOne(ctx context.Context, r messages.Request, instance string) (choice, error) {
	var surveyed map[string]*placement.Allocation
	for vetoes := 1; ; vetoes++ {
		reply, err := j.ask(ctx, r, []string{instance})
		if err != nil {
			return choice{}, err
		}
		c := choice{Selection: reply.Selections[0], requestID: reply.RequestID}
		// A forced request passes over no node, so it may get one that has been vetoed.
		again := j.vetoed[c.node()]
		if !again {
			err = j.take(ctx, &c, surveyed, r.DryRun)
		}
		refusal, refused := errors.AsType[*Refusal](err)
		if !again && !refused && !errors.Is(err, placement.ErrNoRoom) {
			return c, err
		}
		if !r.DryRun {
			if err := j.release(ctx, c.requestID, instance); err != nil {
				return c, err
			}
		}
		if again || refused {
			return c, cmp.Or(refusal, &Refusal{Reason: "Placement has no room on the hosts that passed the filters."})
		}
		j.Vetoes++
		j.vetoed[c.node()] = true
		if vetoes == surveyAfter {
			surveyed, err = j.survey(ctx)
			if err != nil {
				return c, err
			}
		}
	}
}

// take finds the allocation for a choice and, unless this is a dry run, claims it.
func (j *Job) take(ctx context.Context, c *choice, surveyed map[string]*placement.Allocation, dryRun bool) (err error) {
	c.allocation = surveyed[j.view.Nodes[c.node()].UUID]
	if c.allocation == nil && !dryRun {
		c.allocation = j.direct(c.node())
	}
	if c.allocation == nil {
		c.allocation, err = j.candidate(ctx, c.node())
	}
	if err != nil || dryRun {
		return err
	}
	return j.bridge.Mirror.Placement.Claim(ctx, c.InstanceUUID, j.owner, c.allocation)
}

// direct returns the allocation on a node if it is plain without asking Placement. A claim
// checks amounts, but no traits or aggregates, so only a request without those has one.
func (j *Job) direct(name messages.NodeName) *placement.Allocation {
	if !j.query.Plain() {
		return nil
	}
	return j.view.Nodes[name].Tree.Direct(j.query.Groups[0].Resources)
}

// candidate asks Placement for a way to serve the request on one node.
func (j *Job) candidate(ctx context.Context, name messages.NodeName) (*placement.Allocation, error) {
	node, known := j.view.Nodes[name]
	if !known {
		return nil, placement.ErrNoRoom
	}
	limit := 0
	query, only := j.query.Within(node.UUID, node.Tree)
	if only {
		limit = 1
	}
	found, err := j.candidates(ctx, query, limit)
	if err == nil && found[node.UUID] == nil {
		err = placement.ErrNoRoom
	}
	return found[node.UUID], err
}

func (j *Job) candidates(ctx context.Context, query placement.Query, limit int) (map[string]*placement.Allocation, error) {
	found, err := j.bridge.Mirror.Placement.Candidates(ctx, query, limit)
	if keystone.Is(err, http.StatusBadRequest) {
		_, detail := placement.Fault(err)
		return nil, unsupported("Placement says: %.300s", detail)
	}
	return found, err
}

// survey vetoes every node for which Placement has no candidate, and returns the others' by their uuids.
func (j *Job) survey(ctx context.Context) (map[string]*placement.Allocation, error) {
	found, err := j.candidates(ctx, j.query, 0)
	for name, node := range j.view.Nodes {
		if found[node.UUID] == nil {
			j.vetoed[name] = true
		}
	}
	return found, err
}

// release ends claims of the scheduler's. A failure matters only if the call is out of time: the sweeper ends them too.
func (j *Job) release(ctx context.Context, requestID string, instances ...string) error {
	_, _ = j.bridge.Mirror.Client.Release(ctx, messages.Release{InstanceUUIDs: instances, RequestID: requestID})
	return ctx.Err()
}

// undo takes back the claims of new instances: first in Placement, so that a failure leaves the sweeper its record.
func (j *Job) undo(ctx context.Context, choices []choice) error {
	for _, c := range choices {
		if err := j.bridge.Mirror.Placement.Delete(ctx, c.InstanceUUID); err != nil {
			return err
		}
		if err := j.release(ctx, c.requestID, c.InstanceUUID); err != nil {
			return err
		}
	}
	return nil
}

// alternatesPatience is short, because a call that has its claims can do without alternates.
const alternatesPatience = 10 * time.Second

// selections adds the alternates. Nothing is claimed on them, and one that Placement has no candidate for is left out.
func (j *Job) selections(ctx context.Context, choices []choice) [][]objects.Selection {
	ctx, cancel := context.WithTimeout(ctx, alternatesPatience)
	defer cancel()
	var names []messages.NodeName
	for _, c := range choices {
		for _, name := range c.Alternates {
			chosen := slices.ContainsFunc(choices, func(other choice) bool { return other.node() == name })
			if j.call.Alternates && !chosen && !j.vetoed[name] && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	allocations := make([]*placement.Allocation, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		allocations[i] = j.direct(name)
		if allocations[i] == nil {
			asking.Go(func() { allocations[i], _ = j.candidate(ctx, name) })
		}
	}
	asking.Wait()
	all := make([][]objects.Selection, len(choices))
	for i, c := range choices {
		all[i] = []objects.Selection{j.selection(j.view.Nodes[c.node()].Target, c.allocation)}
		for _, name := range c.Alternates {
			if at := slices.Index(names, name); at >= 0 && allocations[at] != nil {
				all[i] = append(all[i], j.selection(j.view.Nodes[name].Target, allocations[at]))
			}
		}
	}
	return all
}

func (j *Job) selection(target objects.Target, allocation *placement.Allocation) objects.Selection {
	target.Zone = cmp.Or(target.Zone, j.bridge.Settings.DefaultZone())
	return j.call.Spec.Select(target, allocation)
}
