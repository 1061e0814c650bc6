package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/novasched/novasched/state"
)

// A request's budget, in the steps of plugin.Budget. It grows with the fleet and
// the request, so that no ordinary request meets it however large either is.
const (
	baseSteps        = 1 << 25
	stepsPerNode     = 1 << 11
	stepsPerInstance = 1 << 15
	// stepsPerCounted is what Capacity may spend on each instance that it counts, beyond the budget of the request.
	stepsPerCounted = 1 << 13
	// stepsPerNamedNode is charged, for each instance, for each node that is scanned because the request names its host.
	stepsPerNamedNode = 64
	// trialShare is the part of the budget that a request may spend on the shared index.
	trialShare = 4
)

var errOverBudget = errors.New("over budget")

func (s *Scheduler) budgetOf(j *Job) int64 {
	if j.Unbudgeted {
		return math.MaxInt64
	}
	return baseSteps + stepsPerNode*int64(s.fleet.Len()) + stepsPerInstance*int64(len(j.Request.InstanceUUIDs))
}

// withinBudget follows a course, and fails if that takes more work than a request may cause.
//
// How much work the shared index needs depends on what it has cached, which differs from worker to
// worker. So it gets only a part of the budget, and never causes a refusal. A request that needs
// more is decided again on an index of its own, where the count follows from the request and the state alone.
func (s *Scheduler) withinBudget(c course) (*state.Decision, error) {
	budget := s.budgetOf(c.job)
	if s.index != nil {
		c.through, c.steps = s.index, budget/trialShare
		if decision, err := s.follow(c); !errors.Is(err, errOverBudget) {
			return decision, err
		}
		c.through = s.index.Fresh()
		defer c.through.Close()
	}
	c.steps = budget
	decision, err := s.follow(c)
	if errors.Is(err, errOverBudget) {
		err = s.overBudget(c.job, s.prepared.Costliest)
	}
	return decision, err
}

func (s *Scheduler) overBudget(j *Job, costliest string) error {
	advice := "make it simpler"
	if len(j.Request.InstanceUUIDs) > 1 {
		advice = "ask for fewer instances at a time, or make it simpler"
	} else if j.Request.Explain {
		advice = "send it without explain, or make it simpler"
	}
	return fmt.Errorf("request: needs more than its work budget, a limit of %d steps on %s, which ran out in %s; %s",
		s.budgetOf(j), nodes(s.fleet.Len()), cmp.Or(costliest, "a plug-in"), advice)
}
