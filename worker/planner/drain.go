package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

func (s *search) drain() (*Plan, error) { return s.vacate(GoalDrain, s.task.Hosts) }

func (s *search) fail() (*Plan, error) { return s.vacate(GoalFailure, s.task.Hosts) }

func (s *search) vacate(goal Goal, hosts []string) (*Plan, error) {
	nodes, err := s.nodesOfHosts(hosts)
	if err != nil {
		return nil, err
	}
	s.bystanders = goal == GoalDrain
	s.close(nodes...)
	movers, stuck := s.occupants(nodes)
	// Where there is room to spare, the weighers know better where an instance belongs than a tight fit does.
	s.stage = [2]float64{0, 0.4}
	if !s.placeAsPreferred(movers) {
		s.stage, s.effort = [2]float64{0.4, 1}, effortFor(len(movers))
		stuck = append(s.evacuate(movers), stuck...)
	}
	if s.cancelled() {
		return nil, s.ctx.Err()
	}
	plan := &Plan{Goal: goal, Reached: len(stuck) == 0, Stuck: stuck, Hosts: hostsWithout(nodes, nil), Emptied: hostsWithout(nodes, stuck)}
	plan.Summary = vacateSummary(plan, len(s.trail), extraMoves(s.trail))
	s.conclude(plan, nodes)
	return plan, nil
}

// effortFor is the budget of a search that has so many instances to place. It is a second or so on a small fleet.
func effortFor(instances int) int { return 50_000 + 20*instances }

// hostsWithout lists the hosts of sorted nodes on which nothing is stuck.
func hostsWithout(nodes []*node, stuck []Stuck) (hosts []string) {
	blocked := map[string]bool{}
	for _, entry := range stuck {
		blocked[entry.Host] = true
	}
	for _, n := range nodes {
		if !blocked[n.Host()] {
			hosts = append(hosts, n.Host())
		}
	}
	return slices.Compact(hosts)
}

func vacateSummary(plan *Plan, moves, extra int) string {
	goal := plan.Goal
	hosts := len(plan.Hosts)
	text := ""
	switch {
	case goal == GoalFailure && plan.Reached:
		text = fmt.Sprintf("If %s failed, all instances could restart elsewhere (%d).", plural(hosts, "host"), moves)
	case goal == GoalFailure:
		text = fmt.Sprintf("If %s failed, %s could restart elsewhere.", plural(hosts, "host"), plural(moves, "instance"))
	case plan.Reached:
		text = fmt.Sprintf("%s can be emptied with %s.", plural(hosts, "host"), plural(moves, "move"))
	default:
		text = fmt.Sprintf("%d of %s can be emptied; the plan has %s.", len(plan.Emptied), plural(hosts, "host"), plural(moves, "move"))
	}
	if extra > 0 {
		text += fmt.Sprintf(" That includes %s to make way on other hosts.", plural(extra, "move"))
	}
	if !plan.Reached {
		text += " " + stuckSummary(plan.Stuck)
	}
	return text
}

// stuckSummary counts the stuck instances by their cause, in a sentence.
func stuckSummary(stuck []Stuck) string {
	labels := []string{"with no fit (proven)", "for which the search gave up", "held by a rule", "unknown", "being built, moved or resized", "with an invalid description"}
	counts, total := make([]int64, len(labels)), int64(0)
	for _, entry := range stuck {
		at := 1 + slices.Index([]Cause{NoFit, Fixed, Unknown, Busy, Invalid}, entry.Cause)
		if entry.Proven {
			at = 0
		}
		counts[at], total = counts[at]+entry.Count, total+entry.Count
	}
	var parts []string
	for i, count := range counts {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, labels[i]))
		}
	}
	return fmt.Sprintf("%s cannot go: %s.", plural(total, "instance"), strings.Join(parts, ", "))
}

// setLeaving marks instances as those that must leave, and sorts them.
func setLeaving(movers []*instance) {
	hardestFirst(movers)
	for _, inst := range movers {
		inst.leaving, inst.ejections = true, 0
	}
}

// placeAsPreferred gives every instance the node that the weighers prefer, or else moves none.
func (s *search) placeAsPreferred(movers []*instance) bool {
	setLeaving(movers)
	for i, inst := range movers {
		s.report(i, len(movers))
		n := s.preferred(inst)
		if n == nil || s.cancelled() {
			s.rollBack(0)
			return false
		}
		s.move(inst, n)
	}
	return true
}

// placeTightly gives each instance its best fit, the hardest first, and returns those that have none.
func (s *search) placeTightly(movers []*instance) (stranded []*instance) {
	setLeaving(movers)
	for i, inst := range movers {
		s.report(i, len(movers))
		if s.cancelled() {
			break
		}
		if n := s.bestFit(inst); n != nil {
			s.move(inst, n)
		} else {
			stranded = append(stranded, inst)
		}
	}
	return stranded
}

// evacuate moves as many instances off their closed nodes as it can, and explains the rest. The trail must be empty.
func (s *search) evacuate(movers []*instance) (stuck []Stuck) {
	stranded := s.placeTightly(movers)
	if len(stranded) == 0 {
		return nil
	}
	placed := slices.Clone(s.trail)
	s.rollBack(0)
	proofs := s.newProver(movers)
	var hopeful, hopeless []*instance
	open := false
	for _, inst := range stranded {
		if proof := proofs.of(inst.shape); proof.alone {
			hopeless = append(hopeless, inst)
		} else {
			hopeful, open = append(hopeful, inst), open || proof.text == ""
		}
	}
	// If the goal is out of reach anyway, a better partial plan is worth only a little effort.
	if !open {
		s.effort /= 16
	}
	stranded = hopeless
	rest := slices.DeleteFunc(slices.Clone(movers), func(inst *instance) bool { return proofs.proofs[inst.shape].alone })
	if !open || len(rest) > fewMovers || !s.tryEveryWay(rest, new(min(s.effort, mostTries))) {
		stranded = append(stranded, s.improve(placed, hopeful, proofs)...)
	}
	hardestFirst(stranded)
	for _, inst := range stranded {
		if !s.cancelled() {
			stuck = append(stuck, s.explain(inst, proofs))
		}
	}
	return stuck
}

// For a few instances, backtracking finds the arrangements that ejecting can miss. It gives up after so many tries.
const (
	fewMovers = 12
	mostTries = 2000
)

// tryEveryWay places all of the instances by backtracking, or else moves none.
func (s *search) tryEveryWay(movers []*instance, tries *int) bool {
	if len(movers) == 0 {
		return true
	}
	inst, mark := movers[0], len(s.trail)
	var nodes []*node
	s.judge(inst, func(_ *rules.Plan, accepts func(*node) bool) {
		nodes = s.find(inst.shape.class, &inst.shape.needs, tightest, fewMovers, accepts)
	})
	for _, n := range nodes {
		*tries--
		if *tries < 0 {
			return false
		}
		s.move(inst, n)
		if s.tryEveryWay(movers[1:], tries) {
			return true
		}
		s.rollBack(mark)
	}
	return false
}

// improve makes the moves of a first placement, and searches on for the instances that it stranded. It returns those that stay so.
func (s *search) improve(placed []step, stranded []*instance, proofs *prover) []*instance {
	for _, st := range placed {
		s.move(st.instance, st.to)
	}
	stranded = s.insistOnAll(stranded, len(placed)+len(stranded))
	if s.bystanders {
		stranded = s.makeWayForAll(stranded, proofs)
	}
	if len(s.trail) > len(placed) {
		stranded = append(stranded, s.sequence(s.netMoves())...)
	}
	return stranded
}

// drainBreadth is how many nodes are compared when bystanders make way for a stranded instance.
const drainBreadth = 64

// makeWayForAll moves bystanders for each stranded instance that is not proven to be stuck, and returns the rest.
func (s *search) makeWayForAll(stranded []*instance, proofs *prover) []*instance {
	s.effort = effortFor(len(stranded))
	hopeless := map[*shape]bool{}
	return slices.DeleteFunc(stranded, func(inst *instance) bool {
		if s.effort <= 0 || inst.typical() && hopeless[inst.shape] || proofs.known(inst) != "" {
			return false
		}
		n := s.makeWay(s.wishOf(inst, perMove), drainBreadth)
		if n != nil {
			s.move(inst, n)
		}
		hopeless[inst.shape] = hopeless[inst.shape] || n == nil && inst.typical()
		return n != nil
	})
}
