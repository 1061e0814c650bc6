package scheduler

import (
	"slices"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/weighers"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// prepare sets the plug-ins up for a job. They hold until the next call, and their work is not counted.
func (s *Scheduler) prepare(j *Job, draft state.Draft) (*rules.Prepared, error) {
	return s.prepareWithin(nil, j, draft)
}

// prepareWithin is prepare for plug-ins that charge their work to a budget.
func (s *Scheduler) prepareWithin(budget *plugin.Budget, j *Job, draft state.Draft) (*rules.Prepared, error) {
	r := s.specs.WithDefaultZone(j.Request, s.fleet)
	spec, err := s.specs.Build(r)
	if err != nil {
		return nil, err
	}
	ch := s.enabled
	if r.Filters != nil {
		ch, err = s.catalog.chain(*r.Filters)
		if err != nil {
			return nil, err
		}
	}
	spec.ListedFilters = ch.listed
	spec.Fleet = s.fleet
	spec.Group = draft.Census()
	spec.Instance = r.InstanceUUIDs[0]
	spec.Budget = budget
	if j.asItIs {
		ch, err = s.chainForMove(ch, spec)
		if err != nil {
			return nil, err
		}
	}
	forced := len(r.ForceHosts) > 0 || len(r.ForceNodes) > 0
	if err := s.catalog.checkHonoured(ch, spec, forced); err != nil {
		return nil, err
	}
	running := ch.filters
	if r.Retry != nil && !ch.covers(retryFilter) {
		retry, err := s.catalog.lookup(retryFilter)
		if err != nil {
			return nil, err
		}
		running = append(running[:len(running):len(running)], retry)
	}

	p := &s.prepared
	*p = rules.Prepared{Spec: spec, Narrowing: appendNarrowing(p.Narrowing[:0], r), Steps: p.Steps[:0], Weighers: s.weighers, Scores: p.Scores[:0]}
	for _, f := range running {
		if forced && !f.Forced {
			continue
		}
		// A step is large, so it is filled in where it stays.
		p.Steps = slices.Grow(p.Steps, 1)[:len(p.Steps)+1]
		step := &p.Steps[len(p.Steps)-1]
		step.Name = f.Name
		step.ID = f.id
		step.Once = f.Once
		step.Check, err = f.prepare(spec)
		if err != nil {
			return nil, err
		}
		if j.forSlots && slices.ContainsFunc(step.Needs, limitsIOOps) {
			step.Check = filters.Check{} // a slot does no I/O
		}
		s.heedPools(&step.Check, spec, j.takesSlots)
	}
	// The host of a project's slot has been counted with that slot all along.
	if s.fleet.GuardsFailover() && !j.takesSlots {
		p.Steps = append(p.Steps, coverCheck(spec))
	}
	for _, w := range s.weighers {
		score := weighers.Score{Raw: w.Raw}
		if w.Raw == nil && w.Prepare != nil {
			score = w.Prepare(spec)
		}
		p.Scores = append(p.Scores, score)
	}
	return p, nil
}

func limitsIOOps(need state.Need) bool { return need.Limit.Kind == state.LimitIOOps }
