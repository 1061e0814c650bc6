// Package rules says what filtering and weighing mean for one request. A Prepared holds the
// plug-ins, and a Scan applies them node by node. The index must give the Scan's answers.
package rules

import (
	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/weighers"
)

// Prepared is the plug-ins as they are set up for one request.
type Prepared struct {
	Spec *plugin.RequestSpec
	// Narrowing holds the rules that the request itself sets, such as ignore_hosts. They run before the filters.
	Narrowing []Step
	// Steps holds the filters, in the order in which they run.
	Steps    []Step
	Weighers []*Weigher
	Scores   []weighers.Score // by weigher
	// Costliest names the plug-in that was running when the request's budget ran out.
	Costliest string

	// GroupKey sets these. ownHosts lists, by name, the hosts where the request's instances run already.
	groupKey string
	ownHosts []string
}

// callSteps is what the budget is charged for calling a plug-in on one node, beyond its declared cost. It is
// less than a call takes, because the operator chose the plug-ins: only what a request adds should get it refused.
const callSteps = 1

// Step is one filter's check, or one rule of narrowing.
type Step struct {
	filters.Check
	Name string
	// ID tells one filter's keys from another's in the index's caches.
	ID int
	// Once says that the step runs only for a request's first instance.
	Once bool
}

// Accepts says whether a node has room for the needs and passes the check. It charges no budget, unlike Prepared.Accepts.
func (s *Step) Accepts(h *state.HostState) bool {
	for _, need := range s.Needs {
		if h.Room(need.Limit) < need.Amount {
			return false
		}
	}
	return s.Passes == nil || s.Passes(h)
}

// Exhausted says whether the request has used up its budget. From then on no check runs, nor
// any weigher that reads the request, so all loops end quickly. Nothing that was found since may be kept.
func (p *Prepared) Exhausted() bool { return p.Spec.Budget.Exhausted() }

// Spend charges the budget for the work of a plug-in, and says whether the request may go on.
func (p *Prepared) Spend(name string, steps int64) bool {
	within := p.Spec.Budget.Spend(steps)
	if !within && p.Costliest == "" {
		p.Costliest = name
	}
	return within
}

// Accepts judges a node by one step, and charges the budget for it.
func (p *Prepared) Accepts(s *Step, h *state.HostState) bool {
	if s.Passes == nil && len(s.Needs) == 0 {
		return true
	}
	if p.Exhausted() {
		return false
	}
	accepts := s.Accepts(h)
	return p.Spend(s.Name, callSteps+s.Cost) && accepts
}

// Passes runs a step's check on a node.
func (p *Prepared) Passes(s *Step, h *state.HostState) bool {
	if p.Exhausted() {
		return false
	}
	passes := s.Passes(h)
	return p.Spend(s.Name, callSteps+s.Cost) && passes
}

// Value is the figure that one weigher gives a node, before it is scaled.
func (p *Prepared) Value(i int, h *state.HostState) float64 {
	w, score := p.Weighers[i], &p.Scores[i]
	if w.Raw != nil {
		return w.Value(w.Raw(h)) // it does not read the request
	}
	if p.Exhausted() {
		return 0
	}
	raw := score.Raw(h)
	p.Spend(w.Name, callSteps+score.Cost)
	return w.Value(raw)
}

// Why puts into words why the step does not accept a node.
func (s *Step) Why(h *state.HostState) string {
	if s.Reason == nil {
		return "does not pass " + s.Name
	}
	return s.Reason(h)
}

// Static says whether the step gives the same verdict until a node's identity changes.
func (s *Step) Static() bool { return s.Passes != nil && s.Reads >= filters.ReadsIdentity }

// Checks yields the narrowing and then the filters.
func (p *Prepared) Checks(yield func(*Step) bool) {
	for _, list := range [2][]Step{p.Narrowing, p.Steps} {
		for i := range list {
			if !yield(&list[i]) {
				return
			}
		}
	}
}

// Conditions returns what the fold must check again.
func (p *Prepared) Conditions() (needs []state.Need, enforceGroup bool) {
	needs = make([]state.Need, 0, len(p.Spec.Demand))
	for i := range p.Steps {
		needs, enforceGroup = append(needs, p.Steps[i].Needs...), enforceGroup || p.Steps[i].EnforcesGroup
	}
	return needs, enforceGroup
}

// Share is one weigher's part of a node's weight.
func (p *Prepared) Share(i int, s Scale, h *state.HostState) float64 {
	if s.Span == 0 {
		return 0
	}
	return s.Share(p.Weighers[i].MultiplierOf(h), p.Value(i, h))
}

// Weight adds up a node's shares. The order of the sum decides the last bit, so the index keeps it too.
func (p *Prepared) Weight(scales []Scale, h *state.HostState) (weight float64) {
	for i, s := range scales {
		weight += p.Share(i, s, h)
	}
	return weight
}

// Narrow returns, in a new slice, the nodes that the request leaves to the filters.
func (p *Prepared) Narrow(nodes []*state.HostState) []*state.HostState {
	kept := make([]*state.HostState, 0, len(nodes))
nodes:
	for _, h := range nodes {
		for i := range p.Narrowing {
			if !p.Passes(&p.Narrowing[i], h) {
				continue nodes
			}
		}
		kept = append(kept, h)
	}
	return kept
}
