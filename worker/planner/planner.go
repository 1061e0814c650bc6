// Package planner plans moves of running instances: to drain hosts, to roll through a fleet, to survive
// a failure, to balance, to pack, to make room for a request, and to mend what is misplaced.
//
// The search guesses by numbers of its own, which it keeps in trees so that its
// time follows the moves and not the fleet. It never trusts a guess: each move of a plan
// passes the scheduler's own filters, on a map that shows all moves before it.
// Work is counted and never timed, so the same input gives the same plan.
package planner

import (
	"context"
	"fmt"
	"slices"

	"github.com/novasched/novasched/worker/internal/bitmap"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Planner plans on one map, which nobody else may use meanwhile. Each of its
// methods leaves the map as it was, and stops with the context's error if that ends.
type Planner struct {
	// Progress, unless nil, is told now and then what share of the work is done, from 0 to 1.
	Progress func(share float64)

	fleet     *state.HostStateMap
	scheduler *scheduler.Scheduler
	settings  plugin.Settings
	meter     *scheduler.Meter
}

// New takes a scheduler that decides on the map by the settings.
func New(fleet *state.HostStateMap, decider *scheduler.Scheduler, settings plugin.Settings) *Planner {
	return &Planner{fleet: fleet, scheduler: decider, settings: settings, meter: scheduler.NewMeter(settings)}
}

// search is the state of one call of a Planner.
type search struct {
	*Planner
	ctx  context.Context
	task Task
	// rehearsals show the moves on the map. Only the last takes new ones; those before it hold moves that are settled.
	rehearsals []*state.Rehearsal
	// drafts undoes all else that the search has done to the map.
	drafts state.Draft
	// failoverOpen says that room which is held for a host's loss counts as free. The scheduler gives
	// it only to instances of hosts that are out of service, so no bystander may move then.
	failoverOpen bool

	nodes  []*node // in the map's order
	nodeOf map[*state.HostState]*node
	// chosen holds the nodes of the task's hosts, or all nodes if it names none.
	chosen []*node
	kinds  int
	// open holds the nodes that may receive instances: those in inService, less those in closed.
	inService, open bitmap.Set
	closed          []*node
	// hosting lists the nodes that have had a newcomer, and cursor is where the next look at them begins.
	hosting []*node
	cursor  int

	dimensions []dimension
	// primary is the dimension by which the trees are ordered, and total is each dimension's room at the start.
	primary int
	total   vector
	// pooled says that some nodes share a storage pool, whose room the numbers do not follow.
	pooled bool

	catalog
	moveRules

	// trail records every change of place, so that it can be undone.
	trail []step
	// away counts the instances that are not where they really run, which is the number of moves so far.
	away int
	// lastRank is the rank that was given to a node last.
	lastRank int

	// restarts says that the moves are for a failure, so every source counts as lost.
	restarts bool
	// confined says that the goal looks at the chosen nodes alone.
	confined bool
	// bystanders says that instances on open nodes may move to make way.
	bystanders bool
	// quick lets the numbers judge a plain shape. Moves that are made so must be arranged afterwards, which asks the filters.
	quick bool
	// ejectsNatives lets a stranded instance eject those that really run on a node, and not only newcomers.
	ejectsNatives bool
	// prefersDone says that some nodes are done. onlyDone hides all others for a moment.
	prefersDone, onlyDone bool
	// effort is what is left of the budget for a search. A unit is about one change of place.
	effort int
	// stage is the part of the whole work that progress now covers.
	stage [2]float64
}

// begin starts a search, which the caller must end.
func (p *Planner) begin(ctx context.Context, task Task, usesFailover bool) (*search, error) {
	s := &search{
		Planner: p, ctx: ctx, task: task, stage: [2]float64{0, 1}, catalog: newCatalog(), moveRules: newMoveRules(task.Keep),
		nodeOf: map[*state.HostState]*node{}, inService: bitmap.New(p.fleet.Len()),
		dimensions: []dimension{memory: {limit: p.meter.Limit(state.MemoryMB)}, vcpus: {limit: p.meter.Limit(state.VCPU)}},
	}
	s.drafts = p.fleet.Draft(nil, nil)
	if usesFailover {
		s.failoverOpen = len(s.drafts.OpenFailover()) > 0
	}
	s.readNodes()
	if err := s.chooseHosts(); err != nil {
		s.drafts.Discard()
		return nil, err
	}
	s.plantAll()
	s.rehearsals = []*state.Rehearsal{p.fleet.Rehearse()}
	s.rehearsals[0].HideStaleListings()
	return s, nil
}

func (s *search) readNodes() {
	downTime := s.settings.DownTime()
	firstOfKind := map[state.Kind]*node{}
	for i, h := range s.fleet.Nodes() {
		n := &node{HostState: h, index: i, up: h.Up(downTime), zones: s.meter.Zones(h)}
		if like := firstOfKind[h.Kind()]; like != nil {
			n.kind, n.platform = like.kind, like.platform
		} else {
			n.kind, n.platform = len(firstOfKind), s.platformOf(h)
			firstOfKind[h.Kind()] = n
		}
		s.nodes = append(s.nodes, n)
		s.nodeOf[h] = n
		s.inService.Put(i, n.up && !h.Service().Disabled)
		s.pooled = s.pooled || h.Report().StoragePool != ""
		s.measure(n)
	}
	s.countZones(s.nodes, +1)
	s.kinds = len(firstOfKind)
}

// chooseHosts marks the nodes of the task's Hosts, and those of its Done.
func (s *search) chooseHosts() error {
	for _, host := range s.task.Hosts {
		if len(s.fleet.NodesOf(host)) == 0 {
			return fmt.Errorf("no node of the host %q has reported", host)
		}
		for _, n := range s.nodesOf(host) {
			n.chosen = true
		}
	}
	for _, host := range s.task.Done {
		for _, n := range s.nodesOf(host) {
			n.done, s.prefersDone = true, true
		}
	}
	for _, n := range s.nodes {
		n.chosen = n.chosen || len(s.task.Hosts) == 0
		if n.chosen {
			s.chosen = append(s.chosen, n)
		}
	}
	return nil
}

// plantAll opens the nodes in service, in a tree that is ordered by whichever of memory and vCPUs is scarcer.
func (s *search) plantAll() {
	everywhere := new(atom)
	var capacity [2]int64
	for _, n := range s.nodes {
		if !s.inService.Has(n.index) {
			continue
		}
		n.atom = everywhere
		everywhere.nodes = append(everywhere.nodes, n)
		for d := range capacity {
			capacity[d] += n.capacity[d]
			s.total[d] += max(0, n.free[d])
		}
	}
	if share(s.total[vcpus], capacity[vcpus]) < share(s.total[memory], capacity[memory]) && capacity[vcpus] > 0 {
		s.primary = vcpus
	}
	if len(everywhere.nodes) > 0 {
		s.atoms = []*atom{everywhere}
	}
	s.open = slices.Clone(s.inService)
	for _, n := range everywhere.nodes {
		s.plant(n)
	}
}

func (s *search) end() {
	for _, rehearsal := range slices.Backward(s.rehearsals) {
		rehearsal.End()
	}
	s.drafts.Discard()
}

func (s *search) cancelled() bool { return s.ctx.Err() != nil }

// report tells of progress within the current stage.
func (s *search) report(done, of int) {
	if s.Progress != nil && s.stage[1] > s.stage[0] && done%max(1, of/200) == 0 {
		s.Progress(s.stage[0] + (s.stage[1]-s.stage[0])*float64(done)/float64(max(1, of)))
	}
}

// confine keeps moves and measures within the chosen nodes.
func (s *search) confine() {
	s.confined = true
	s.close(slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool { return n.chosen })...)
}

// counts says whether a node is in service, and within what the goal looks at.
func (s *search) counts(n *node) bool { return n.inService() && (n.chosen || !s.confined) }

// nodesOf returns the nodes of a host. The caller must not change the slice.
func (s *search) nodesOf(host string) []*node {
	states := s.fleet.NodesOf(host)
	if len(states) == 0 {
		return nil
	}
	// The map keeps a host's nodes side by side.
	first := len(s.nodes)
	for _, h := range states {
		first = min(first, s.nodeOf[h].index)
	}
	return s.nodes[first : first+len(states) : first+len(states)]
}

// byHost divides sorted nodes of whole hosts into those hosts.
func (s *search) byHost(nodes []*node) (hosts [][]*node) {
	for i := 0; i < len(nodes); i += len(hosts[len(hosts)-1]) {
		hosts = append(hosts, s.nodesOf(nodes[i].Host()))
	}
	return hosts
}

// lookUp finds an instance by its id, or returns nil.
func (s *search) lookUp(id string) *instance {
	running, found := s.fleet.Running(id)
	if !found {
		return nil
	}
	n := s.nodeOf[running.Node]
	for _, inst := range slices.Concat(s.nativesOf(n), n.newcomers) {
		if inst.includes(messages.CanonicalID(id)) {
			return inst
		}
	}
	return nil
}

func share(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}
