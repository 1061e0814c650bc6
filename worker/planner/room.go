package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/novasched/novasched/worker/view"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// makeRoom plans the fewest moves that it can find after which the scheduler places the request. If it finds none that do, the plan has no moves.
func (s *search) makeRoom() (*Plan, error) {
	if s.task.Request == nil {
		return nil, errors.New("making room needs a request")
	}
	request := *s.task.Request
	request.DryRun, request.Explain = true, false
	job := scheduler.NewJob(&request)
	reply := s.decideOnChosen(job.Request)
	if reply.Error != nil && reply.Error.Code != messages.NoValidHost {
		return nil, reply.Error
	}
	plan := new(Plan)
	if reply.Error != nil {
		g, err := s.newGuests(job.Request)
		if err != nil {
			return nil, err
		}
		reply, plan.Stuck = g.findRoom(reply)
	}
	plan.Reached = reply.Error == nil
	plan.Selections, plan.Warnings = reply.Selections, reply.Warnings
	var nodes []*node
	for i, selection := range plan.Selections {
		plan.Selections[i].Alternates = nil
		nodes = append(nodes, s.nodeOf[s.fleet.Node(selection.Host, selection.Node)])
	}
	switch {
	case !plan.Reached:
		plan.Stuck = append(plan.Stuck, s.unknownInService()...)
		plan.Warnings = append(plan.Warnings, s.unheldInService()...)
		plan.Summary = "No moves were found that make room." + stuckSummary(plan.Stuck)
	case len(s.trail) == 0:
		plan.Summary = "The request fits already, on " + labels(nodes) + "."
	default:
		plan.Summary = fmt.Sprintf("After %s, the request fits on %s.", view.Count(s.away, "move"), labels(nodes))
	}
	s.conclude(plan, nodes)
	return plan, nil
}

// decideOnChosen asks the scheduler where a request would go, of the chosen hosts.
func (s *search) decideOnChosen(r *messages.Request) messages.Reply {
	narrowed := *r
	narrowed.IgnoreHosts = slices.Clone(r.IgnoreHosts)
	for _, n := range s.nodes {
		if !n.chosen {
			narrowed.IgnoreHosts = append(narrowed.IgnoreHosts, n.Host())
		}
	}
	_, reply := s.scheduler.Decide(scheduler.NewJob(&narrowed), 1)
	return reply
}

// unheldInService warns of the instances that the search looked at, and whose moves it could not count on to free hardware.
func (s *search) unheldInService() []string {
	var unheld []string
	for _, n := range s.nodes {
		for _, inst := range n.natives {
			if inst.shape != nil && inst.shape.guests != nil && inst.originHeld == nil {
				unheld = append(unheld, inst.id)
			}
		}
	}
	return unheldWarning(unheld)
}

func labels(nodes []*node) string {
	var names []string
	for _, n := range nodes {
		names = append(names, n.label())
	}
	slices.Sort(names)
	return some(slices.Compact(names))
}
