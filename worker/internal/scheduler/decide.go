package scheduler

import (
	"errors"
	"math/rand/v2"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
	"github.com/novasched/novasched/worker/internal/scheduler/index"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// attempt is one run through a request's instances.
type attempt struct {
	*Scheduler
	course
	prepared *rules.Prepared
	draft    state.Draft
	budget   plugin.Budget
	// finder is search until a scan takes over, and scan from then on. The other of the two is nil.
	finder finder
	search *index.Search
	scan   *rules.Scan
	random rand.PCG
	// tiers is nil unless the group prefers failure domains with fewer members.
	tiers *tiers
	// byDomain ranks each failure domain's nodes, for several instances that must keep to different ones.
	byDomain map[string][]rules.Ranked

	chosen     []*state.HostState
	placements []state.Placement
	spares     []state.Candidate
	reply      messages.Reply
}

// course is what an attempt is told to do.
type course struct {
	job        *Job
	candidates int
	// through is the index to search, or nil to scan.
	through *index.Index
	// steps is the attempt's budget of work.
	steps int64
	// handover is the instance after whose filtering a scan takes over from the index, or noHandover.
	handover int
	// observe, if set, is called at the first instance, and at one that finds no host.
	observe func(*attempt)
}

// Decide places a request on the map as it is, drafts included, and leaves the
// map unchanged. The reply is what the caller gets if the first candidates
// hold. The decision is nil for an invalid request and a dry run; its caller
// fills in what only a worker knows. A single instance gets up to that many
// candidates; several get one each, and spares to share.
func (s *Scheduler) Decide(j *Job, candidates int) (*state.Decision, messages.Reply) {
	decision, reply, err := s.decide(j, max(1, candidates), nil)
	if err != nil {
		failure, coded := errors.AsType[*messages.Error](err)
		if !coded {
			failure = &messages.Error{Code: messages.InvalidRequest, Message: err.Error()}
		}
		return nil, messages.Reply{RequestID: j.Request.RequestID, Error: failure}
	}
	if j.Request.DryRun {
		decision = nil
	}
	return decision, reply
}

func (s *Scheduler) decide(j *Job, candidates int, observe func(*attempt)) (*state.Decision, messages.Reply, error) {
	j, err := s.recall(j)
	if err != nil {
		return nil, messages.Reply{}, err
	}
	c := course{job: j, candidates: candidates, handover: noHandover, observe: observe}
	if s.fleet.HasReservations() {
		return s.decideWithReservations(c)
	}
	return s.decideInOpenRoom(c)
}

// decideInOpenRoom places a request in the room that no reservation holds.
func (s *Scheduler) decideInOpenRoom(c course) (*state.Decision, messages.Reply, error) {
	decision, err := s.withinBudget(c)
	if err != nil {
		return nil, messages.Reply{}, err
	}
	s.attempt.warn()
	return decision, s.attempt.reply, nil
}

// errRunAgain says that a later instance found no host. Its refusal counts from the
// survivors of the instance before, which the index never listed.
var errRunAgain = errors.New("run again")

// follow makes an attempt, and leaves it in s.attempt.
func (s *Scheduler) follow(c course) (*state.Decision, error) {
	a := &s.attempt
	*a = attempt{Scheduler: s, course: c, budget: *plugin.NewBudget(c.steps), chosen: a.chosen[:0]}
	decision, err := a.run()
	switch {
	case a.budget.Exhausted():
		return nil, errOverBudget
	case errors.Is(err, errRunAgain):
		c.handover = len(a.chosen) - 1
		return s.follow(c)
	}
	return decision, err
}

// run decides the request. What it returns is void if the budget ran out.
func (a *attempt) run() (*state.Decision, error) {
	r := a.job.Request
	a.draft = a.fleet.Draft(r.InstanceUUIDs, r.InstanceGroup)
	defer a.draft.Discard()
	a.draft.Resize(r.InstanceUUIDs[0], a.job.resize)
	prepared, err := a.prepareWithin(&a.budget, a.job, a.draft)
	if err != nil {
		return nil, err
	}
	a.prepared, a.tiers = prepared, newTiers(prepared)
	a.reply.RequestID, a.reply.Warnings = r.RequestID, prepared.Spec.Warnings
	a.random.Seed(a.job.Seed, a.job.Seed)
	a.chooseFinder()
	decision := a.newDecision()

	for i, id := range r.InstanceUUIDs {
		a.prepared.Spec.Instance = id
		found := a.finder.Filter(i == 0)
		if a.observe != nil && (i == 0 || !found) {
			a.observe(a)
		}
		switch {
		case a.prepared.Exhausted():
			return nil, errOverBudget
		case !found && a.search != nil && i > 0:
			return nil, errRunAgain
		case !found:
			decision.Refusal = a.refuse()
			return decision, nil
		}
		a.lookAhead(i)
		if i == 0 && r.Explain {
			a.reply.Explanation = a.explain(a.fleet.Nodes())
		}
		if err := a.place(id); err != nil {
			return nil, err
		}
	}
	if len(a.chosen) > 1 {
		a.addFallbacks()
	}
	decision.Claim = a.claim()
	return decision, nil
}

func (a *attempt) newDecision() *state.Decision {
	return &state.Decision{RequestID: a.job.Request.RequestID, Digest: a.job.Digest, Basis: a.fleet.Seq(), Seed: a.job.Seed}
}

// claim proposes the placements that the attempt has made.
func (a *attempt) claim() *state.Claim {
	needs, enforceGroup := a.prepared.Conditions()
	claim := &state.Claim{
		Placements: a.placements, Spares: a.spares, Demand: a.prepared.Spec.Demand, Needs: needs, Guest: a.prepared.Spec.Guest,
		Group: a.job.Request.InstanceGroup, EnforceGroup: enforceGroup, TTL: a.claimTTL, MaxAlternates: int64(a.maxAlternates),
	}
	a.describe(claim)
	return claim
}

// place chooses among the survivors.
func (a *attempt) place(id string) error {
	single := len(a.job.Request.InstanceUUIDs) == 1
	k := 1
	if single {
		k = max(a.candidates, a.maxAlternates+1)
	}
	a.finder.Weigh()
	ranking := a.rank(k)
	if a.prepared.Exhausted() {
		return errOverBudget
	}
	h := ranking[0].Node
	a.chosen = append(a.chosen, h)
	selection := messages.Selection{InstanceUUID: id, Host: h.Host(), Node: h.Node(), Weight: ranking[0].Weight}
	placement := state.Placement{Instance: id}
	if single {
		selection.Alternates = a.alternatesFrom(ranking, len(ranking) < k)
		placement.Alternates, placement.Candidates = selection.Alternates, candidatesOf(a.shortlist(ranking))
	} else {
		placement.Candidates = candidatesOf(ranking[:1])
		a.rankDomainsOnce()
	}
	if !single || a.prepared.Spec.Guest != nil {
		allocation, err := a.consume(id, h)
		if err != nil {
			return err
		}
		selection.NUMA, selection.PCI = allocation.NUMA, allocation.PCI
		placement.Seats = allocation.Seats()
	}
	a.placements, a.reply.Selections = append(a.placements, placement), append(a.reply.Selections, selection)
	return nil
}

// consume drafts an instance onto a node, and returns the hardware that it got.
func (a *attempt) consume(id string, h *state.HostState) (hardware.Allocation, error) {
	spec := a.prepared.Spec
	a.finder.Consuming(h)
	if spec.Guest == nil {
		a.draft.Hold(id, h, spec.Demand, nil)
		return hardware.Allocation{}, nil
	}
	allocation, fits := h.Hardware().FitMetered(spec.Guest, spec.Budget)
	if !fits {
		return allocation, errors.New("filters: a node passed that the guest's hardware does not fit; enable NUMATopologyFilter and PciPassthroughFilter")
	}
	a.prepared.Spend("choosing NUMA cells and PCI devices", 0) // to name the cause, if the fit used up the budget
	a.draft.Hold(id, h, spec.Demand, &allocation)
	return allocation, nil
}

func candidatesOf(ranking []rules.Ranked) []state.Candidate {
	candidates := make([]state.Candidate, len(ranking))
	for i, r := range ranking {
		candidates[i] = state.Candidate{Host: r.Node.Host(), Node: r.Node.Node(), Weight: r.Weight}
	}
	return candidates
}
