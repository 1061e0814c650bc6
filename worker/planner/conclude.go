package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/view"
)

// describe turns steps that each take an instance from one node to another into a plan's moves.
func (s *search) describe(steps []step) []Move {
	moves := make([]Move, 0, len(steps))
	return s.appendMoves(moves, steps, newPrecedence())
}

// appendMoves takes the precedence that has seen the moves so far.
func (s *search) appendMoves(moves []Move, steps []step, order *precedence) []Move {
	for _, st := range steps {
		for i, r := range st.instance.residents {
			m := Move{
				InstanceUUID: r.id, Name: r.name, VCPUs: r.description.Flavor.VCPUs, MemoryMB: r.description.Flavor.MemoryMB,
				From: st.from.name(), To: st.to.name(), FromZone: strings.Join(st.from.zones, ","), ToZone: strings.Join(st.to.zones, ","),
				Kind: s.kindOf(r, st.from, st.to), State: r.state, After: order.add(len(moves), r, st.from, st.to),
				WithGroup: st.instance.withGroup && r.policy() == messages.Affinity,
			}
			m.IsRestart, m.IsCold = m.Kind == Restart, m.Kind == Cold
			if got := st.got.of(i); got != nil {
				m.NUMA, m.PCI = got.NUMA, got.PCI
			}
			moves = append(moves, m)
		}
	}
	return moves
}

func (s *search) loadOf(n *node) Load {
	return Load{Instances: n.NumInstances(), Resources: s.meter.Row(n.HostState).Detail.Resources}
}

// conclude fills in the moves of the trail and what they change, and undoes them. The nodes are those that the goal is about.
func (s *search) conclude(plan *Plan, nodes []*node) {
	plan.Moves = s.describe(s.trail)
	plan.After = s.measures()
	plan.Warnings = append(plan.Warnings, s.doubts(s.trail)...)
	plan.Warnings = append(plan.Warnings, s.lostDisks()...)
	nodes = slices.Clone(nodes)
	for _, st := range s.trail {
		nodes = append(nodes, st.from, st.to)
	}
	sortNodes(nodes)
	nodes = slices.Compact(nodes)
	plan.Nodes = make([]NodeChange, len(nodes))
	for i, n := range nodes {
		plan.Nodes[i] = NodeChange{Host: n.Host(), Node: n.Node(), After: s.loadOf(n)}
	}
	s.rollBack(0)
	for i, n := range nodes {
		plan.Nodes[i].Before = s.loadOf(n)
	}
	plan.Before = s.measures()
}

// complete fills in what every plan has, whatever its goal.
func (s *search) complete(plan *Plan) {
	plan.Goal = s.task.Goal
	plan.disabled = map[string]bool{}
	for _, host := range plan.Hosts {
		plan.disabled[host] = s.nodesOf(host)[0].Service().Disabled
	}
	if plan.Stuck == nil {
		plan.Stuck = []Stuck{}
	}
}

// doubts names what the moves take on trust.
func (s *search) doubts(moves []step) (warnings []string) {
	var bySize, unheld []string
	for _, st := range moves {
		for i, r := range st.instance.residents {
			if r.sizeOnly {
				bySize = append(bySize, r.id)
			}
			// What an instance frees matters only on a node that may receive others.
			if r.own.guests != nil && st.held.of(i) == nil && s.open.Has(st.from.index) {
				unheld = append(unheld, r.id)
			}
		}
	}
	if bySize != nil {
		slices.Sort(bySize)
		bySize = slices.Compact(bySize)
		warnings = append(warnings, fmt.Sprintf("only the size is known of %s (%s), so the moves keep no group, image or project; describe_instances adds those",
			view.Count(len(bySize), "moved instance"), some(bySize)))
	}
	return append(warnings, unheldWarning(unheld)...)
}

// lostDisks warns of the restarts on the trail whose target is not known to see the instance's disks.
func (s *search) lostDisks() []string {
	var ids []string
	for _, st := range s.trail {
		pool := st.from.Report().StoragePool
		for _, r := range st.instance.residents {
			if s.lost(st.from) && r.own.wants(state.DiskGB) > 0 && (pool == "" || pool != st.to.Report().StoragePool) {
				ids = append(ids, r.id)
			}
		}
	}
	if ids == nil {
		return nil
	}
	return []string{fmt.Sprintf("%s (%s) would restart outside the storage pool of the source, and so with new disks unless the two hosts share storage",
		view.Count(len(ids), "instance"), some(ids))}
}

func unheldWarning(ids []string) []string {
	if ids == nil {
		return nil
	}
	return []string{fmt.Sprintf("the cells, CPUs and devices of %s (%s) are not known, so the plan does not count a move as freeing them",
		view.Count(len(ids), "instance"), some(ids))}
}

// some names the first three things, and counts the rest.
func some(names []string) string { return view.List(names, 3) }
