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
	j, err := s.recall(&Job{Request: r})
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
