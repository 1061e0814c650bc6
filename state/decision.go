package state

import (
	"container/heap"
	"slices"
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
	// Waited is how many of the records up to Basis may have been stored after the request had arrived.
	Waited int64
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

	// The fields below came with format 2.

	// Description is what the request says of each instance, apart from Group.
	Description *messages.InstanceDescription `json:"description,omitempty"`
	Resize      *Resize                       `json:"resize,omitempty"`
	// Spares serve any instance whose own candidates no longer hold.
	Spares []Candidate `json:"spares,omitempty"`

	// From, since format 3, is the host that the instances must run on, with no other move under way. It may be empty.
	From string `json:"from,omitempty"`
	// Rescue says that the instances leave hosts that are down or disabled, and so may use the room of failover reservations.
	Rescue bool `json:"rescue,omitempty"`
	// Shift, unless nil, moves the slots of a failover reservation out of the instances' way first.
	Shift *HoldRoom `json:"shift,omitempty"`
}

// Placement ranks the nodes for one instance. It gets the first that still holds.
type Placement struct {
	Instance   string      `json:"instance"`
	Candidates []Candidate `json:"candidates"`
	// Alternates belong to the first candidate. A later one takes its own from the candidates after it.
	Alternates []messages.NodeName `json:"alternates,omitempty"`
	// Seats, from format 2 on, are the ids of the host cells that the guest's cells got on the first candidate.
	Seats []int64 `json:"seats,omitempty"`
	// Reservation, from format 3 on, names the one whose slot the instance takes on its candidate. It may be empty.
	Reservation string `json:"reservation,omitempty"`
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
		m.noteRefusal(d)
		return Outcome{Status: Refused}
	}
	if m.overtaken(d) {
		return Outcome{Status: Overtaken}
	}
	if limit := m.exceeded(allPendingClaims, int64(len(m.pending)), int64(len(d.Claim.Placements))); limit != nil {
		return m.overLimit(limit)
	}
	outcome := m.placeAndDescribe(d)
	if outcome.Status == Placed {
		m.commit(m.remember(d, outcome.Selections), outcome.Selections, d.Claim.TTL)
	}
	return outcome
}

// placeAndDescribe drafts a decision's claim, and returns the selections that its caller would get.
func (m *HostStateMap) placeAndDescribe(d *Decision) Outcome {
	p := placing{Claim: d.Claim, basis: d.Basis, selections: make([]messages.Selection, 0, len(d.Claim.Placements))}
	if !p.placeOn(m) {
		return Outcome{Status: Lost}
	}
	return Outcome{Status: Placed, Selections: p.selections, Rank: p.rank}
}

// place drafts a decision's claim if it still holds, for a caller that needs no selections.
func (m *HostStateMap) place(d *Decision) {
	p := placing{Claim: d.Claim, basis: d.Basis}
	p.placeOn(m)
}

// placeOn drafts the claim whole or not at all.
func (p *placing) placeOn(m *HostStateMap) bool {
	c := p.Claim
	ids := make([]string, 0, 4)
	for i := range c.Placements {
		ids = append(ids, c.Placements[i].Instance)
	}
	if len(ids) == 0 || m.overlooksGroup(c, ids) {
		return false
	}
	if c.From != "" && m.CheckMove(ids, c.From) != nil {
		return false
	}
	whole := m.Draft(nil, nil)
	if c.Shift != nil && !whole.Shift(c.Shift) {
		whole.Discard()
		return false
	}
	p.draft = m.Draft(ids, c.Group)
	if m.format >= 2 {
		p.spares = slices.Clone(c.Spares)
		p.draft.Resize(ids[0], c.Resize)
	}
	var vacated []*Slot
	if c.Rescue {
		vacated = p.draft.OpenFailover()
	}
	for i := range c.Placements {
		if !p.takeCandidate(&c.Placements[i]) && !p.takeSpare(&c.Placements[i]) {
			whole.Discard()
			return false
		}
	}
	if c.Rescue {
		p.draft.closeFailover(vacated)
	}
	if c.Description != nil && m.format >= 2 {
		g := c.Group
		if g != nil && g.UUID == "" {
			// Nothing else would tell these instances that they belong together.
			g = &messages.InstanceGroup{Policy: g.Policy, Rules: g.Rules, Members: slices.Concat(g.Members, ids)}
		}
		d := m.newDescription(*c.Description, g)
		for made := range p.draft.claims {
			made.description = d
		}
	}
	return true
}

// overlooksGroup says whether an instance has joined a group since it was decided without one.
func (m *HostStateMap) overlooksGroup(c *Claim, ids []string) bool {
	if c.Group != nil || c.Description == nil {
		return false
	}
	g, err := m.inheritedGroup(ids)
	return g != nil || err != nil
}

// placing is a Claim that is being judged.
type placing struct {
	*Claim
	basis uint64
	draft Draft
	// selections is nil if nobody needs them. rank is as in an Outcome.
	selections []messages.Selection
	rank       int
	// spares are those that have not failed yet.
	spares []Candidate
}

func (p *placing) takeCandidate(placement *Placement) bool {
	for rank, candidate := range placement.Candidates {
		if p.take(placement, candidate, rank) {
			return true
		}
	}
	return false
}

// takeSpare gives the spares their turns in a ring. The instances of a claim
// are alike, so a spare that fails once is dropped, and the fold's work stays linear.
func (p *placing) takeSpare(placement *Placement) bool {
	for len(p.spares) > 0 && placement.Reservation == "" {
		spare := p.spares[0]
		p.spares = p.spares[1:]
		if p.take(placement, spare, len(placement.Candidates)) {
			p.spares = append(p.spares, spare)
			return true
		}
	}
	return false
}

func (p *placing) take(placement *Placement, candidate Candidate, rank int) bool {
	h := p.draft.fleet.Node(candidate.Host, candidate.Node)
	switch {
	case h == nil || h.changedSeq > p.basis:
		return false
	case placement.Reservation != "":
		return p.takeSlot(placement, h, candidate, rank)
	default:
		return h.Covered(p.Demand, placement.Instance) && p.takeRoom(placement, h, candidate, rank)
	}
}

// takeSlot exchanges a slot of the instance's project for the claim.
func (p *placing) takeSlot(placement *Placement, h *HostState, candidate Candidate, rank int) bool {
	m := p.draft.fleet
	r := m.Reservation(placement.Reservation)
	if r == nil || p.Description == nil || r.Terms.ProjectID != p.Description.ProjectID || !r.Terms.Serves(p.Demand, p.Guest) {
		return false
	}
	slot := r.slotOn(h)
	if inst := m.instances.get(placement.Instance); slot == nil || inst != nil && inst.node != nil {
		return false
	}
	exchange := m.Draft(nil, nil)
	exchange.Vacate(slot)
	if !p.takeRoom(placement, h, candidate, rank) {
		exchange.Discard()
		return false
	}
	exchange.Use(placement.Instance, r)
	return true
}

func (p *placing) takeRoom(placement *Placement, h *HostState, candidate Candidate, rank int) bool {
	m := p.draft.fleet
	census := p.draft.census
	if !p.holds(h, placement.Instance, census) {
		return false
	}
	allocation, fits := p.fit(placement, h, rank)
	if !fits {
		return false
	}
	p.draft.Hold(placement.Instance, h, p.Demand, allocation)
	if p.selections != nil {
		selection := messages.Selection{
			InstanceUUID: placement.Instance, Host: h.Host(), Node: h.Node(), Weight: candidate.Weight,
			Alternates: m.alternates(p.Claim, placement, rank, h, census),
		}
		if allocation != nil {
			selection.NUMA, selection.PCI = allocation.NUMA, allocation.PCI
		}
		p.rank = max(p.rank, rank)
		p.selections = append(p.selections, selection)
	}
	return true
}

// fit chooses the guest's hardware, if there is a guest. Format 1 repeats the decision's whole search.
func (p *placing) fit(placement *Placement, h *HostState, rank int) (*hardware.Allocation, bool) {
	if p.Guest == nil {
		return nil, true
	}
	var allocation hardware.Allocation
	var fits bool
	switch {
	case h.fleet.format < 2:
		allocation, fits = h.Hardware().Fit(p.Guest)
	case rank == 0:
		allocation, fits = h.Hardware().Refit(p.Guest, placement.Seats)
	default:
		allocation, fits = h.Hardware().Refit(p.Guest, nil)
	}
	return &allocation, fits
}

func (c *Claim) holds(h *HostState, instance string, census *Census) bool {
	if !h.meets(c.Needs, instance) {
		return false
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
	for _, candidate := range p.Candidates[min(rank+1, len(p.Candidates)):] {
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
func (m *HostStateMap) commit(r *request, selections []messages.Selection, ttl time.Duration) {
	expiresAt := int64(never)
	if ttl > 0 && int64(ttl) < never-m.clock {
		expiresAt = m.clock + int64(ttl)
	}
	for _, step := range m.undo {
		if step.instance == nil {
			continue
		}
		if step.claim != nil {
			m.retire(step.claim, step.claim.node, Replaced)
			continue
		}
		inst := step.instance
		if m.format >= 3 {
			inst.claim.standIns = m.startAfresh(inst, selections[0].Alternates)
			selections = selections[1:]
		}
		m.supersede(inst)
		inst.request = r
		inst.claim.expiresAt = expiresAt
		m.serial = inst.claim.serial
		heap.Push(&m.pending, inst.claim)
	}
	m.keepDrafts()
}
