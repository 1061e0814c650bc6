// Package planner plans moves of running instances: to drain hosts, to survive
// their failure, to balance, to pack, and to make room for a request.
//
// The search guesses by numbers of its own, which it keeps in trees so that its
// time follows the moves and not the fleet. It never trusts a guess: each move
// passes the scheduler's own filters, on a map that shows all moves before it.
// Work is counted and never timed, so the same input gives the same plan.
package planner

import (
	"context"
	"fmt"

	"github.com/novasched/novasched/filters/plugin"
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
	ctx       context.Context
	task      Task
	rehearsal *state.Rehearsal

	nodes  []*node // in the map's order
	nodeOf map[*state.HostState]*node
	kinds  int
	// open holds the nodes that may receive instances: those in service, less those in closed.
	open   bitmap
	closed []*node
	// hosting lists the nodes that have had a newcomer, and cursor is where the next look at them begins.
	hosting []*node
	cursor  int

	dimensions []dimension
	// primary is the dimension by which the trees are ordered, and total is each dimension's room at the start.
	primary int
	total   vector
	// headroom is the share of each node's memory and vCPUs that no move may use.
	headroom float64

	shapes   map[string]*shape
	classes  map[string]*class
	verdicts map[string]*verdict
	atoms    []*atom
	// slots caches, for the prover, how many instances of a size a whole class can hold.
	slots map[bar]int64

	// trail records every change of place, so that it can be undone.
	trail []step
	// bystanders says that instances on open nodes may move to make way.
	bystanders bool
	// effort is what is left of the budget for ejecting instances. It is counted in nodes tried.
	effort int
	// stage is the part of the whole work that progress now covers.
	stage [2]float64
}

// begin starts a search, which the caller must end.
func (p *Planner) begin(ctx context.Context, task Task) (*search, error) {
	s := &search{
		Planner: p, ctx: ctx, rehearsal: p.fleet.Rehearse(), task: task, headroom: task.Headroom, stage: [2]float64{0, 1},
		nodeOf: map[*state.HostState]*node{}, open: newBitmap(p.fleet.Len()),
		shapes: map[string]*shape{}, classes: map[string]*class{}, verdicts: map[string]*verdict{}, slots: map[bar]int64{},
		dimensions: []dimension{memory: {limit: p.meter.Limit(state.MemoryMB)}, vcpus: {limit: p.meter.Limit(state.VCPU)}},
	}
	downTime := p.settings.DownTime()
	kinds := map[state.Kind]int{}
	everywhere := new(atom)
	var capacity [2]int64
	for i, h := range p.fleet.Nodes() {
		if _, found := kinds[h.Kind()]; !found {
			kinds[h.Kind()] = len(kinds)
		}
		n := &node{HostState: h, index: i, kind: kinds[h.Kind()], up: h.Up(downTime)}
		s.nodes, s.nodeOf[h] = append(s.nodes, n), n
		s.measure(n)
		if n.up && !h.Service().Disabled {
			n.atom, everywhere.nodes = everywhere, append(everywhere.nodes, n)
			for d := range capacity {
				capacity[d] += n.capacity[d]
				s.total[d] += max(0, n.free[d])
			}
		}
	}
	if share(s.total[vcpus], capacity[vcpus]) < share(s.total[memory], capacity[memory]) && capacity[vcpus] > 0 {
		s.primary = vcpus
	}
	s.kinds = len(kinds)
	if len(everywhere.nodes) > 0 {
		s.atoms = []*atom{everywhere}
	}
	for _, n := range everywhere.nodes {
		s.open.set(n.index, true)
		s.plant(n)
	}
	return s, nil
}

func (s *search) end() { s.rehearsal.End() }

func (s *search) cancelled() bool { return s.ctx.Err() != nil }

// report tells of progress within the current stage.
func (s *search) report(done, of int) {
	if s.Progress != nil && s.stage[1] > s.stage[0] && done%max(1, of/200) == 0 {
		s.Progress(s.stage[0] + (s.stage[1]-s.stage[0])*float64(done)/float64(max(1, of)))
	}
}

// nodesOfHosts returns each node of the hosts once.
func (s *search) nodesOfHosts(hosts []string) ([]*node, error) {
	var nodes []*node
	seen := map[string]bool{}
	for _, host := range hosts {
		if len(s.fleet.NodesOf(host)) == 0 {
			return nil, fmt.Errorf("no node of the host %q has reported", host)
		}
		if !seen[host] {
			for _, h := range s.fleet.NodesOf(host) {
				nodes = append(nodes, s.nodeOf[h])
			}
		}
		seen[host] = true
	}
	sortNodes(nodes)
	return nodes, nil
}

func share(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}
