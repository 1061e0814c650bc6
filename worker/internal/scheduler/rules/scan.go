package rules

import (
	"math"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// Scan filters and weighs node by node, as Nova does.
type Scan struct {
	Prepared *Prepared
	// Alive holds the nodes that have passed every filtering so far. The scan owns the slice.
	Alive  []*state.HostState
	counts []messages.FilterCount // of the last filtering
	// Scales holds what Weigh last found, by weigher.
	Scales []Scale
}

// Filter drops the nodes that cannot take the current instance, and says whether any is left.
func (s *Scan) Filter(first bool) bool {
	s.counts = nil
	for i := range s.Prepared.Steps {
		step := &s.Prepared.Steps[i]
		if start := len(s.Alive); start > 0 && (first || !step.Once) {
			s.Alive = slices.DeleteFunc(s.Alive, func(h *state.HostState) bool { return !s.Prepared.Accepts(step, h) })
			s.counts = append(s.counts, messages.FilterCount{Name: step.Name, Start: start, End: len(s.Alive)})
		}
	}
	return len(s.Alive) > 0
}

// Counts says how many nodes each filter left in the last filtering.
func (s *Scan) Counts() []messages.FilterCount { return s.counts }

// Weigh sets the scales over the survivors.
func (s *Scan) Weigh() {
	s.Scales = make([]Scale, len(s.Prepared.Scores))
	for i, score := range s.Prepared.Scores {
		if score.Raw == nil {
			continue
		}
		w := s.Prepared.Weighers[i]
		least := math.Inf(1)
		most := math.Inf(-1)
		for _, h := range s.Alive {
			value := s.Prepared.Value(i, h)
			least, most = min(least, value), max(most, value)
		}
		s.Scales[i] = w.ScaleOver(least, most)
	}
}

// Weight is a survivor's weight under the scales that Weigh set.
func (s *Scan) Weight(h *state.HostState) float64 { return s.Prepared.Weight(s.Scales, h) }

// Survivors lists the nodes that passed the last filtering. The caller must not change the slice.
func (s *Scan) Survivors() []*state.HostState { return s.Alive }

// Best ranks the first k of the survivors that keep accepts. A nil keep accepts all.
func (s *Scan) Best(k int, keep func(*state.HostState) bool) []Ranked {
	top := NewPodium(k)
	for _, h := range s.Alive {
		if keep == nil || keep(h) {
			if r := (Ranked{Node: h, Weight: s.Weight(h)}); top.Admits(r) {
				top.Add(r)
			}
		}
	}
	return top.List
}

// BestAmong ranks the first k of the survivors that pass a further step.
func (s *Scan) BestAmong(step *Step, k int) []Ranked {
	return s.Best(k, func(h *state.HostState) bool { return s.Prepared.Passes(step, h) })
}

// Consuming does nothing, since a scan judges every survivor again.
func (*Scan) Consuming(*state.HostState) {}
