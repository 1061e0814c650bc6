package scheduler

import (
	"math"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// scan is the finder that does as the rules say, node by node.
type scan struct {
	plan   *plan
	alive  []*state.HostState
	counts []messages.FilterCount // of the last filtering
	scales []scale
}

func (s *scan) filter(first bool) bool {
	s.counts = nil
	for i := range s.plan.steps {
		step := &s.plan.steps[i]
		if start := len(s.alive); start > 0 && (first || !step.once) {
			s.alive = slices.DeleteFunc(s.alive, func(h *state.HostState) bool { return !step.passes(h) })
			s.counts = append(s.counts, messages.FilterCount{Name: step.name, Start: start, End: len(s.alive)})
		}
	}
	return len(s.alive) > 0
}

func (s *scan) weigh() {
	s.scales = make([]scale, len(s.plan.scores))
	for i, score := range s.plan.scores {
		if score.Raw == nil {
			continue
		}
		w, least, most := s.plan.weighers[i], math.Inf(1), math.Inf(-1)
		for _, h := range s.alive {
			value := w.value(score.Raw(h))
			least, most = min(least, value), max(most, value)
		}
		s.scales[i] = w.scale(least, most)
	}
}

func (s *scan) best(k int, keep func(*state.HostState) bool) []ranked {
	top := newPodium(k)
	for _, h := range s.alive {
		if keep == nil || keep(h) {
			if r := (ranked{h, s.plan.weight(s.scales, h)}); top.admits(r) {
				top.add(r)
			}
		}
	}
	return top.list
}

func (*scan) consuming(*state.HostState) {}
