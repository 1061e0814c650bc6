package state

import (
	"container/heap"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
)

// Decision is a worker's answer to a request, as the journal holds it: a
// Claim for the fold to judge, or a Refusal.
type Decision struct {
	RequestID string
	// Digest stands for the request's content.
	Digest uint64
	// Request is the payload as it came. The fold does not read it.
	Request []byte
	// Basis is the last record that the worker had folded.
	Basis uint64
	// Serial counts the worker's claims before this decision. The last InFlight
	// of them were not folded yet, and were assumed in their order.
	Serial, InFlight uint64
	Seed             uint64

	Claim   *Claim
	Refusal *messages.Error
}

// Claim is all that the fold needs to judge a placement.
type Claim struct {
	Placements []Placement `json:"placements"`
	// Demand is what each instance takes, and Needs the limits that must hold for it.
	Demand []Amount `json:"demand,omitempty"`
	Needs  []Need   `json:"needs,omitempty"`
	// Group is remembered for each instance. Its policy must hold only with EnforceGroup.
	Group        *messages.InstanceGroup `json:"group,omitempty"`
	EnforceGroup bool                    `json:"enforce_group,omitempty"`
	Guest        *hardware.Guest         `json:"guest,omitempty"`
	// TTL is 0 for a claim that never expires.
	TTL           time.Duration `json:"ttl_ns,omitempty"`
	MaxAlternates int64         `json:"max_alternates,omitempty"`
}

// Placement ranks the nodes for one instance. It gets the first that still holds.
type Placement struct {
	Instance   string      `json:"instance"`
	Candidates []Candidate `json:"candidates"`
	// Alternates belong to the first candidate. A later one takes its own from the candidates after it.
	Alternates []messages.NodeName `json:"alternates,omitempty"`
}

// Candidate is a node and its weight.
type Candidate struct {
	Host   string  `json:"host"`
	Node   string  `json:"node"`
	Weight float64 `json:"weight"`
}

func (m *HostStateMap) applyDecision(d *Decision) Outcome {
	if outcome, known := m.Repeat(d.RequestID, d.Digest); known {
		return outcome
	}
	if d.Claim == nil {
		return Outcome{Status: Refused}
	}
	outcome := Outcome{Status: Placed, Selections: make([]messages.Selection, 0, len(d.Claim.Placements))}
	if !m.place(d.Claim, d.Basis, &outcome) {
		return Outcome{Status: Lost}
	}
	m.commit(m.remember(d, outcome.Selections), d.Claim.TTL)
	return outcome
}

// place drafts a claim whole or not at all. It describes the result in outcome, unless that is nil.
func (m *HostStateMap) place(c *Claim, basis uint64, outcome *Outcome) bool {
	ids := make([]string, 0, 4)
	for i := range c.Placements {
		ids = append(ids, c.Placements[i].Instance)
	}
	draft := m.Draft(ids, c.Group)
placements:
	for i := range c.Placements {
		p := &c.Placements[i]
		for rank, candidate := range p.Candidates {
			h := m.Node(candidate.Host, candidate.Node)
			if h == nil || h.changedSeq > basis || !c.holds(h, p.Instance, draft.census) {
				continue
			}
			if allocation, fits := draft.Consume(p.Instance, h, c.Demand, c.Guest); fits {
				if outcome != nil {
					outcome.Rank = max(outcome.Rank, rank)
					outcome.Selections = append(outcome.Selections, messages.Selection{
						InstanceUUID: p.Instance, Host: h.Host(), Node: h.Node(), Weight: candidate.Weight,
						Alternates: m.alternates(c, p, rank, h, draft.census), NUMA: allocation.NUMA, PCI: allocation.PCI,
					})
				}
				continue placements
			}
		}
		draft.Discard()
		return false
	}
	return len(ids) > 0
}

func (c *Claim) holds(h *HostState, instance string, census *Census) bool {
	for _, need := range c.Needs {
		if h.Room(need.Limit) < need.Amount {
			return false
		}
	}
	if inst := h.fleet.instances.get(instance); inst != nil && inst.claim != nil {
		return false // the claim names an instance twice
	}
	return !c.EnforceGroup || census == nil || census.Allows(h, instance)
}

func (m *HostStateMap) alternates(c *Claim, p *Placement, rank int, winner *HostState, census *Census) []messages.NodeName {
	if rank == 0 && p.Alternates != nil {
		return p.Alternates
	}
	alternates := []messages.NodeName{}
	for _, candidate := range p.Candidates[rank+1:] {
		if rank == 0 || int64(len(alternates)) >= c.MaxAlternates {
			break
		}
		h := m.Node(candidate.Host, candidate.Node)
		if h != nil && h.report.Cell == winner.report.Cell && (!c.EnforceGroup || census == nil || census.Allows(h, p.Instance)) {
			alternates = append(alternates, messages.NodeName{Host: candidate.Host, Node: candidate.Node})
		}
	}
	return alternates
}

// commit turns the only draft into pending claims of a request.
func (m *HostStateMap) commit(r *request, ttl time.Duration) {
	expiresAt := int64(never)
	if ttl > 0 && int64(ttl) < never-m.clock {
		expiresAt = m.clock + int64(ttl)
	}
	for _, step := range m.undo {
		if step.claim != nil {
			heap.Remove(&m.pending, step.claim.heapIndex)
			continue
		}
		inst := step.instance
		m.supersede(inst)
		inst.request, inst.claim.expiresAt = r, expiresAt
		m.serial = inst.claim.serial
		heap.Push(&m.pending, inst.claim)
	}
	clear(m.undo)
	m.undo = m.undo[:0]
}
