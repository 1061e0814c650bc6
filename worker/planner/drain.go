package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/worker/view"
)

func (s *search) drain() (*Plan, error) {
	s.bystanders = !s.failoverOpen
	s.giveUp(s.chosen)
	plan := s.vacate(nil)
	plan.Warnings = heldRoomWarning(s.chosen, roomMovesAway)
	hosts := view.Count(len(plan.Hosts), "host")
	if plan.Reached {
		plan.Summary = fmt.Sprintf("%s can be emptied with %s.", hosts, view.Count(s.away, "move"))
	} else {
		plan.Summary = fmt.Sprintf("%d of %s can be emptied; the plan has %s.", len(plan.Emptied), hosts, view.Count(s.away, "move"))
	}
	plan.Summary += waySummary(s.trail) + stuckSummary(plan.Stuck)
	s.conclude(plan, s.chosen)
	return plan, nil
}

func (s *search) fail() (*Plan, error) {
	s.restarts = true
	s.giveUp(s.chosen)
	waiting := s.keepRoom(func(n *node) bool { return !n.chosen })
	s.rollBack(0)
	plan := s.vacate(waiting.placed)
	plan.Warnings = waiting.warnings()
	hosts := view.Count(len(plan.Hosts), "host")
	if plan.Reached {
		plan.Summary = fmt.Sprintf("If %s failed, all instances could restart elsewhere (%d).", hosts, s.away)
	} else {
		plan.Summary = fmt.Sprintf("If %s failed, %s could restart elsewhere.", hosts, view.Count(s.away, "instance"))
	}
	plan.Summary += stuckSummary(plan.Stuck)
	s.dropWaiting()
	s.conclude(plan, s.chosen)
	return plan, nil
}

// vacate moves what it can off the chosen nodes, and keeps room for the waiting instances too. It leaves the moves on the trail.
func (s *search) vacate(waiting []*instance) *Plan {
	s.close(s.chosen...)
	movers, stuck := s.occupants(s.chosen)
	movers = append(movers, waiting...)
	setLeaving(movers)
	// Where there is room to spare, the weighers know better where an instance belongs than a tight fit does.
	s.stage = [2]float64{0, 0.4}
	if !s.placeAsPreferred(movers) {
		s.stage = [2]float64{0.4, 1}
		stuck = append(s.evacuate(movers, effortFor(len(movers))), stuck...)
	}
	return &Plan{Reached: len(stuck) == 0, Stuck: stuck, Hosts: hostsWithout(s.chosen, nil), Emptied: hostsWithout(s.chosen, stuck)}
}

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

// waySummary counts the moves of bystanders, in a sentence that begins with a space. It is empty if there are none.
func waySummary(steps []step) string {
	if extra := extraMoves(steps); extra > 0 {
		return fmt.Sprintf(" That includes %s to make way on other hosts.", view.Count(extra, "move"))
	}
	return ""
}

// stuckSummary counts the stuck instances by their cause, in a sentence that begins with a space. It is empty if there are none.
func stuckSummary(stuck []Stuck) string {
	var total, proven int64
	counts := map[Cause]int64{}
	for _, entry := range stuck {
		total += entry.Count
		if entry.Proven {
			proven += entry.Count
		} else {
			counts[entry.Cause] += entry.Count
		}
	}
	if total == 0 {
		return ""
	}
	var parts []string
	if proven > 0 {
		parts = append(parts, fmt.Sprintf("%d with no fit (proven)", proven))
	}
	for _, row := range causes {
		if counts[row.cause] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[row.cause], row.label))
		}
	}
	return fmt.Sprintf(" %s cannot go: %s.", view.Count(total, "instance"), strings.Join(parts, ", "))
}
