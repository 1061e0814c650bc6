package scheduler

import (
	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/weighers"
)

// plan is the plug-ins as prepared for one request.
type plan struct {
	spec      *plugin.RequestSpec
	narrowing []step
	steps     []step
	weighers  []*weigher
	scores    []weighers.Score // by weigher
}

// step is one filter's check, or one rule of narrowing.
type step struct {
	filters.Check
	name string
	id   int // tells one filter's keys from another's
	once bool
}

func (s *step) passes(h *state.HostState) bool {
	for _, need := range s.Needs {
		if h.Room(need.Limit) < need.Amount {
			return false
		}
	}
	return s.Passes == nil || s.Passes(h)
}

func (s *step) reason(h *state.HostState) string {
	if s.Reason == nil {
		return "does not pass " + s.name
	}
	return s.Reason(h)
}

// static steps give the same verdict until a node's identity changes.
func (s *step) static() bool { return s.Passes != nil && s.Reads >= filters.ReadsIdentity }

// prepare returns a plan that holds until the next call.
func (s *Scheduler) prepare(j *Job, draft state.Draft) (*plan, error) {
	r := j.Request
	spec, err := s.specs.Build(r)
	if err != nil {
		return nil, err
	}
	ch := s.enabled
	if r.Filters != nil {
		if ch, err = s.catalog.chain(*r.Filters); err != nil {
			return nil, err
		}
	}
	spec.ListedFilters, spec.Fleet, spec.Group, spec.Instance = ch.listed, s.fleet, draft.Census(), r.InstanceUUIDs[0]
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

	p := &s.plan
	*p = plan{spec, appendNarrowing(p.narrowing[:0], r), p.steps[:0], s.weighers, p.scores[:0]}
	for _, f := range running {
		if forced && !f.Forced {
			continue
		}
		check, err := f.prepare(spec)
		if err != nil {
			return nil, err
		}
		p.steps = append(p.steps, step{check, f.Name, f.id, f.Once})
	}
	for _, w := range s.weighers {
		score := weighers.Score{Raw: w.Raw}
		if w.Raw == nil && w.Prepare != nil {
			score = w.Prepare(spec)
		}
		p.scores = append(p.scores, score)
	}
	return p, nil
}

// checks yields the narrowing and then the filters.
func (p *plan) checks(yield func(*step) bool) {
	for _, list := range [2][]step{p.narrowing, p.steps} {
		for i := range list {
			if !yield(&list[i]) {
				return
			}
		}
	}
}

// conditions are what the fold must check again.
func (p *plan) conditions() (needs []state.Need, enforceGroup bool) {
	needs = make([]state.Need, 0, len(p.spec.Demand))
	for i := range p.steps {
		needs, enforceGroup = append(needs, p.steps[i].Needs...), enforceGroup || p.steps[i].EnforcesGroup
	}
	return needs, enforceGroup
}

// share is one weigher's part of a node's weight.
func (p *plan) share(i int, s scale, h *state.HostState) float64 {
	if s.span == 0 {
		return 0
	}
	w := p.weighers[i]
	return s.share(w.multiplier(h), w.value(p.scores[i].Raw(h)))
}

func (p *plan) weight(scales []scale, h *state.HostState) (weight float64) {
	for i, s := range scales {
		weight += p.share(i, s, h)
	}
	return weight
}
