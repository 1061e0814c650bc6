package scheduler

import (
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/index"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

const noHandover = -1

// attempt is one run through a request's instances.
type attempt struct {
	*Scheduler
	job   *Job
	plan  *rules.Plan
	draft state.Draft
	// finder is search until a scan takes over, and scan from then on. The other of the two is nil.
	finder finder
	search *index.Search
	scan   *rules.Scan
	random rand.PCG
	// handover is the instance after whose filtering a scan takes over from the index.
	handover int
	// observe, if set, is called at the first instance, and at one that finds no host.
	observe func(*attempt)

	chosen     []*state.HostState
	placements []state.Placement
	reply      messages.Reply
}

// Decide places a request on the map as it is, drafts included, and leaves the
// map unchanged. The reply is what the caller gets if the first candidates
// hold. The decision is nil for an invalid request and a dry run; its caller
// fills in what only a worker knows. A single instance gets up to that many
// candidates; several get one each.
func (s *Scheduler) Decide(j *Job, candidates int) (*state.Decision, messages.Reply) {
	decision, reply, err := s.decide(j, max(1, candidates), nil)
	if err != nil {
		return nil, messages.Reply{RequestID: j.Request.RequestID, Error: &messages.Error{Code: messages.InvalidRequest, Message: err.Error()}}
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
	a := &s.attempt
	*a = attempt{Scheduler: s, job: j, handover: noHandover, observe: observe, chosen: a.chosen[:0]}
	decision, err := a.run(candidates)
	if errors.Is(err, errRunAgain) {
		*a = attempt{Scheduler: s, job: j, handover: len(a.chosen) - 1, observe: observe}
		decision, err = a.run(candidates)
	}
	if j.doubt != "" {
		a.reply.Warnings = append(a.reply.Warnings, j.doubt)
	}
	return decision, a.reply, err
}

// errRunAgain says that a later instance found no host. Its refusal counts from the
// survivors of the instance before, which the index never listed.
var errRunAgain = errors.New("run again")

func (a *attempt) run(candidates int) (*state.Decision, error) {
	r := a.job.Request
	a.draft = a.fleet.Draft(r.InstanceUUIDs, r.InstanceGroup)
	defer a.draft.Discard()
	a.draft.Resize(r.InstanceUUIDs[0], a.job.resize)
	plan, err := a.prepare(a.job, a.draft)
	if err != nil {
		return nil, err
	}
	a.plan = plan
	a.random.Seed(a.job.Seed, a.job.Seed)
	a.reply.RequestID, a.reply.Warnings = r.RequestID, plan.Spec.Warnings
	a.chooseFinder()
	decision := &state.Decision{RequestID: r.RequestID, Digest: a.job.Digest, Basis: a.fleet.Seq(), Seed: a.job.Seed}

	for i, id := range r.InstanceUUIDs {
		a.plan.Spec.Instance = id
		found := a.finder.Filter(i == 0)
		if a.observe != nil && (i == 0 || !found) {
			a.observe(a)
		}
		if !found {
			if a.search != nil && i > 0 {
				return nil, errRunAgain
			}
			decision.Refusal = a.refuse()
			return decision, nil
		}
		if a.search != nil && i == a.handover {
			a.startScan(a.search.Survivors())
		}
		if i == 0 && r.Explain {
			a.reply.Explanation = a.explain()
		}
		if err := a.place(id, candidates); err != nil {
			return nil, err
		}
	}
	if len(a.chosen) > 1 {
		a.addSharedAlternates()
	}
	needs, enforceGroup := a.plan.Conditions()
	decision.Claim = &state.Claim{
		Placements: a.placements, Demand: a.plan.Spec.Demand, Needs: needs, Guest: a.plan.Spec.Guest,
		Group: r.InstanceGroup, EnforceGroup: enforceGroup, TTL: a.claimTTL, MaxAlternates: int64(a.maxAlternates),
	}
	a.describe(decision.Claim)
	return decision, nil
}

// chooseFinder takes the index unless the plug-ins' promises are too weak for
// it, or name so few hosts that a scan of those is quicker.
func (a *attempt) chooseFinder() {
	if a.index == nil {
		a.startScan(a.plan.Narrow(a.fleet.Nodes()))
		return
	}
	several := len(a.job.Request.InstanceUUIDs) > 1
	for s := range a.plan.Checks {
		if s.Only != nil {
			var nodes []*state.HostState
			for _, host := range slices.Compact(slices.Sorted(slices.Values(s.Only))) {
				nodes = append(nodes, a.fleet.NodesOf(host)...)
			}
			a.startScan(a.plan.Narrow(nodes))
			return
		}
		if several && s.Passes != nil && s.Reads == filters.ReadsAnything && (!s.EnforcesGroup || !a.groupIsLocal()) {
			a.handover = 0
		}
	}
	for i, score := range a.plan.Scores {
		if score.Raw != nil && score.Only == nil && a.weighers[i].Raw == nil {
			a.handover = 0
		}
	}
	a.search = a.index.Search(a.plan)
	a.finder = a.search
}

// startScan makes a scan of these nodes the finder.
func (a *attempt) startScan(nodes []*state.HostState) {
	a.scan = &rules.Scan{Plan: a.plan, Alive: nodes}
	a.finder, a.search = a.scan, nil
}

// groupIsLocal says whether placing an instance can change the group's verdict on its own host only.
func (a *attempt) groupIsLocal() bool {
	r := a.job.Request
	return r.InstanceGroup != nil && r.InstanceGroup.Policy == messages.AntiAffinity &&
		!slices.ContainsFunc(r.InstanceUUIDs, func(id string) bool { return len(a.fleet.HostsOf(id)) > 0 })
}

// place chooses among the survivors.
func (a *attempt) place(id string, candidates int) error {
	spec, single := a.plan.Spec, len(a.job.Request.InstanceUUIDs) == 1
	k := max(candidates, a.maxAlternates+1)
	if !single {
		k, candidates = 1, 1
	}
	a.finder.Weigh()
	ranking := a.rank(a.finder, k, &a.random)
	h := ranking[0].Node
	a.chosen = append(a.chosen, h)
	selection := messages.Selection{InstanceUUID: id, Host: h.Host(), Node: h.Node(), Weight: ranking[0].Weight}
	if single {
		selection.Alternates = a.alternatesFrom(ranking, len(ranking) < k)
	}
	if !single || spec.Guest != nil {
		a.finder.Consuming(h)
		allocation, fits := a.draft.Consume(id, h, spec.Demand, spec.Guest)
		if !fits {
			return errors.New("filters: a node passed that the guest's hardware does not fit; enable NUMATopologyFilter and PciPassthroughFilter")
		}
		selection.NUMA, selection.PCI = allocation.NUMA, allocation.PCI
	}
	placement := state.Placement{Instance: id, Alternates: selection.Alternates, Candidates: make([]state.Candidate, min(candidates, len(ranking)))}
	for i := range placement.Candidates {
		placement.Candidates[i] = state.Candidate{Host: ranking[i].Node.Host(), Node: ranking[i].Node.Node(), Weight: ranking[i].Weight}
	}
	a.placements, a.reply.Selections = append(a.placements, placement), append(a.reply.Selections, selection)
	return nil
}
