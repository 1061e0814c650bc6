package scheduler

import (
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// Inspect prepares the plug-ins for a request's first instance, just as a
// decision would, and lets the planner judge nodes of its own choice by them.
// The plug-ins and the draft hold until use returns, and use must not call the scheduler.
func (s *Scheduler) Inspect(r *messages.Request, use func(*rules.Prepared, state.Draft)) error {
	return s.inspect(&Job{Request: r}, use)
}

// InspectMove is Inspect for a request that is made of a running instance's description, after DropUnreadHints.
func (s *Scheduler) InspectMove(r *messages.Request, use func(*rules.Prepared, state.Draft)) error {
	return s.inspect(&Job{Request: r, asItIs: true}, use)
}

func (s *Scheduler) inspect(j *Job, use func(*rules.Prepared, state.Draft)) error {
	r := j.Request
	j, err := s.recall(j)
	if err != nil {
		return err
	}
	draft := s.fleet.Draft(r.InstanceUUIDs, j.Request.InstanceGroup)
	defer draft.Discard()
	draft.Resize(r.InstanceUUIDs[0], j.resize)
	prepared, err := s.prepare(j, draft)
	if err == nil {
		use(prepared, draft)
	}
	return err
}

// Limit is the limit by which the meter measures a resource class.
func (m *Meter) Limit(class string) state.Limit {
	limit := m.limits[class]
	limit.Class = class
	return limit
}
