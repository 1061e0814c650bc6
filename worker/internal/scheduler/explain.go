package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

const explainedNodes = 100

// explain describes the first instance's choice, from a plain scan.
func (a *attempt) explain() *messages.Explanation {
	s := &scan{plan: a.plan, alive: a.plan.narrow(a.fleet.Nodes())}
	s.filter(true)
	if s.weigh(); len(s.alive) == 1 {
		clear(s.scales)
	}
	explanation := &messages.Explanation{Filters: s.counts, Rejected: a.rejected()}
	for _, r := range s.best(explainedNodes, nil) {
		shares := make(map[string]float64, len(s.scales))
		for i, scale := range s.scales {
			shares[a.weighers[i].Name] += a.plan.share(i, scale, r.node)
		}
		explanation.Ranking = append(explanation.Ranking, messages.RankedHost{
			Host: r.node.Host(), Node: r.node.Node(), Weight: r.weight, Weighers: shares,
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

// rejected lists the nodes that fail a filter for the current instance, nearest misses first.
func (a *attempt) rejected() []messages.RejectedHost {
	consumed := map[string]bool{}
	for _, h := range a.chosen {
		consumed[h.Host()] = true
	}
	var misses []miss
	for _, h := range a.plan.narrow(a.fleet.Nodes()) {
		for i := range a.plan.steps {
			s := &a.plan.steps[i]
			if s.once && !s.static() && consumed[h.Host()] || s.passes(h) {
				continue
			}
			m := miss{node: h, step: i}
			for _, need := range s.Needs {
				m.shortfall = max(m.shortfall, 1-float64(h.Room(need.Limit))/float64(need.Amount))
			}
			misses = append(misses, m)
			break
		}
	}
	slices.SortStableFunc(misses, func(a, b miss) int { return cmp.Or(b.step-a.step, cmp.Compare(a.shortfall, b.shortfall)) })
	rejected := make([]messages.RejectedHost, min(len(misses), explainedNodes))
	for i := range rejected {
		rejected[i] = a.plan.steps[misses[i].step].rejection(misses[i].node)
	}
	return rejected
}

func (s *step) rejection(h *state.HostState) messages.RejectedHost {
	return messages.RejectedHost{Host: h.Host(), Node: h.Node(), Filter: s.name, Reason: s.reason(h)}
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
			for s := range a.plan.checks {
				if !s.passes(h) {
					failures = append(failures, s.rejection(h))
				}
			}
		}
	})
	return failures, err
}
