package bridge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/novasched/novasched/messages"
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
	if err := j.prepare(ctx); err != nil {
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
	if len(j.call.Instances) > 1 && j.query.Plain() && j.devices == nil {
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
	err = j.claim(ctx, func() error { return j.bridge.Mirror.Placement.ClaimAll(ctx, j.owner, allocations) })
	switch {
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
	j.surveyed = nil
	for vetoes := 0; ; vetoes++ {
		// Few hosts may reach a segment. Asking first also keeps the alternates to those.
		if j.surveyed == nil && (vetoes == surveyAfter || j.routed) {
			if err := j.survey(ctx); err != nil {
				return choice{}, err
			}
		}
		c, err := j.try(ctx, r, instance)
		switch {
		case errors.Is(err, errVetoedBefore) && !j.isForced():
			return j.placeAmongSurveyed(ctx, r, instance)
		case errors.Is(err, errVetoedBefore):
			return c, j.vetoedAll()
		case !errors.Is(err, errVetoed):
			return c, err
		}
	}
}

// placeAmongSurveyed is for a fleet with more vetoed nodes than a request can list. It names
// the remaining nodes one by one, so the instance gets a node that will do, if not the best one.
func (j *Job) placeAmongSurveyed(ctx context.Context, r messages.Request, instance string) (choice, error) {
	if j.surveyed == nil {
		if err := j.survey(ctx); err != nil {
			return choice{}, err
		}
	}
	asked := cmp.Or(r.RequestedDestination, new(messages.Destination))
	for name := range j.surveyed {
		if j.vetoed[name] || slices.Contains(j.view.Unusable, name) || cmp.Or(asked.Host, name.Host) != name.Host || cmp.Or(asked.Node, name.Node) != name.Node {
			continue
		}
		r.RequestedDestination = &messages.Destination{Host: name.Host, Node: name.Node, Cell: asked.Cell, AllowCrossCellMove: asked.AllowCrossCellMove}
		c, err := j.try(ctx, r, instance)
		if _, refused := errors.AsType[*Refusal](err); !refused && !errors.Is(err, errVetoed) {
			return c, err
		}
	}
	return choice{}, j.vetoedAll()
}

func (j *Job) vetoedAll() *Refusal {
	if j.vetoer == devicesVetoer {
		return &Refusal{Reason: "The hosts that passed the filters have no PCI devices that fit."}
	}
	return &Refusal{Reason: "Placement has no room on the hosts that passed the filters."}
}

// With these errors, try has taken back its claim.
var (
	errVetoed = errors.New("the node is vetoed now")
	// errVetoedBefore is for a forced request, which passes over no node, and for one that could not list all vetoed nodes.
	errVetoedBefore = errors.New("the node was vetoed before")
)

// try asks the scheduler once, and then has Placement judge the node.
func (j *Job) try(ctx context.Context, r messages.Request, instance string) (choice, error) {
	reply, err := j.ask(ctx, r, []string{instance})
	if err != nil {
		return choice{}, err
	}
	c := choice{Selection: reply.Selections[0], requestID: reply.RequestID}
	err = errVetoedBefore
	if !j.vetoed[c.node()] {
		err = j.take(ctx, &c, r.DryRun)
	}
	_, refused := errors.AsType[*Refusal](err)
	turnedDown := refused || errors.Is(err, errVetoed) || errors.Is(err, errVetoedBefore)
	if turnedDown && !r.DryRun {
		if err := j.release(ctx, c.requestID, instance); err != nil {
			return c, err
		}
	}
	return c, err
}

// take finds the allocation for a choice and, unless this is a dry run, claims it. If there is none, it vetoes the node.
func (j *Job) take(ctx context.Context, c *choice, dryRun bool) (err error) {
	c.allocation, err = j.allocationOn(ctx, c.node(), c.NUMA, dryRun)
	if err == nil && !dryRun {
		err = j.claim(ctx, func() error { return j.bridge.Mirror.Placement.Claim(ctx, c.InstanceUUID, j.owner, c.allocation) })
	}
	switch {
	case errors.Is(err, placement.ErrNoRoom):
		j.veto(c.node(), j.placementVetoer())
	case errors.Is(err, errNoDevices):
		j.veto(c.node(), devicesVetoer)
	case err == nil && j.devices != nil && !dryRun:
		j.devices.note(j.view.Nodes[c.node()], c.allocation)
		return nil
	default:
		return err
	}
	j.Vetoes++
	return errVetoed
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
	// A survey changes the job, so it must come before the questions that run side by side.
	names = slices.DeleteFunc(names, func(name messages.NodeName) bool { return j.surveyIfNeeded(ctx, name, false) != nil })
	allocations := make([]*placement.Allocation, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() { allocations[i], _ = j.allocationOn(ctx, name, nil, false) })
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
	target.Zone = cmp.Or(target.Zone, j.rules.settings.DefaultZone())
	target.NUMAChecked = !j.ignoresNUMA
	return j.call.Spec.Select(target, allocation)
}
