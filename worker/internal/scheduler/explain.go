package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

const explainedNodes = 100

// explain describes the first instance's choice among these nodes, from a plain scan.
func (a *attempt) explain(among []*state.HostState) *messages.Explanation {
	s := &rules.Scan{Prepared: a.prepared, Alive: a.prepared.Narrow(among)}
	s.Filter(true)
	s.Weigh()
	tiers := newTiers(a.prepared)
	if len(s.Alive) == 1 {
		clear(s.Scales)
		tiers = nil
	}
	explanation := &messages.Explanation{Filters: s.Counts(), Rejected: a.rejected(noStep)}
	for _, r := range tiers.best(s, explainedNodes, nil) {
		shares := make(map[string]float64, len(s.Scales))
		for i, scale := range s.Scales {
			shares[a.weighers[i].Name] += a.prepared.Share(i, scale, r.Node)
		}
		if tiers != nil {
			shares[softAntiAffinityWeigher] += tiers.share(r.Node)
		}
		explanation.Ranking = append(explanation.Ranking, messages.RankedHost{
			Host: r.Node.Host(), Node: r.Node.Node(), Weight: r.Weight, Weighers: shares,
		})
	}
	return explanation
}

// miss is a node and the first filter that it fails.
type miss struct {
	node *state.HostState
	step int
	// shortfall is the largest part of a need that the node lacks.
	shortfall float64
}

// misses lists the nodes that fail a filter for the current instance, and counts all that the filters were given.
func (a *attempt) misses() (misses []miss, judged int) {
	consumed := map[string]bool{}
	for _, h := range a.chosen {
		consumed[h.Host()] = true
	}
	nodes := a.prepared.Narrow(a.fleet.Nodes())
	for _, h := range nodes {
		for i := range a.prepared.Steps {
			s := &a.prepared.Steps[i]
			if s.Once && !s.Static() && consumed[h.Host()] || a.prepared.Accepts(s, h) {
				continue
			}
			m := miss{node: h, step: i}
			if !a.prepared.Spend(s.Name, int64(len(s.Needs))) {
				return nil, 0
			}
			for _, need := range s.Needs {
				m.shortfall = max(m.shortfall, 1-float64(h.Room(need.Limit))/float64(need.Amount))
			}
			misses = append(misses, m)
			break
		}
	}
	return misses, len(nodes)
}

// noStep is the index of no filter.
const noStep = -1

// postpone changes misses as if one filter ran after the others that remove any node.
func (a *attempt) postpone(step int, misses []miss) {
	if step == noStep {
		return
	}
	removes := make([]bool, len(a.prepared.Steps))
	for _, m := range misses {
		removes[m.step] = true
	}
	for i := range misses {
		m := &misses[i]
		for later := step + 1; later < len(removes) && m.step == step; later++ {
			if removes[later] && !a.prepared.Accepts(&a.prepared.Steps[later], m.node) {
				m.step = later
			}
		}
	}
}

// rejected lists the nearest misses, with their reasons. The filter last, unless it is noStep, counts as the last to run.
func (a *attempt) rejected(last int) []messages.RejectedHost {
	misses, _ := a.misses()
	a.postpone(last, misses)
	passed := func(m miss) int {
		if m.step == last {
			return len(a.prepared.Steps)
		}
		return m.step
	}
	slices.SortStableFunc(misses, func(a, b miss) int { return cmp.Or(passed(b)-passed(a), cmp.Compare(a.shortfall, b.shortfall)) })
	rejected := make([]messages.RejectedHost, min(len(misses), explainedNodes))
	for i := range rejected {
		rejected[i] = a.rejection(&a.prepared.Steps[misses[i].step], misses[i].node)
	}
	return rejected
}

func (a *attempt) rejection(s *rules.Step, h *state.HostState) messages.RejectedHost {
	if !a.prepared.Spend(s.Name, s.Cost) {
		return messages.RejectedHost{}
	}
	return messages.RejectedHost{Host: h.Host(), Node: h.Node(), Filter: s.Name, Reason: s.Why(h)}
}

// Diagnose lists every rule of narrowing and every filter that a host's nodes
// fail, for the instance that an explanation would be about.
func (s *Scheduler) Diagnose(j *Job, host string) ([]messages.RejectedHost, error) {
	nodes := s.fleet.NodesOf(host)
	if len(nodes) == 0 {
		return nil, fmt.Errorf("no node of the host %q has reported", host)
	}
	var failures []messages.RejectedHost
	_, _, err := s.decide(j, 1, func(a *attempt) {
		failures = failures[:0]
		for _, h := range nodes {
			for s := range a.prepared.Checks {
				if !a.prepared.Accepts(s, h) {
					failures = append(failures, a.rejection(s, h))
				}
			}
		}
	})
	return failures, err
}
