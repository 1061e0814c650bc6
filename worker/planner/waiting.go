package planner

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/worker/view"
)

// waitingList holds the instances of hosts that are down, and that could be restarted elsewhere.
type waitingList struct {
	// placed are those that have room on the fleet as it is, and homeless are the others.
	placed, homeless []*instance
}

// keepRoom puts the instances of the nodes that are down, and that include takes, where they could restart.
// From then on they hold that room, and the search may put them elsewhere. The trail must be empty.
func (s *search) keepRoom(include func(*node) bool) (list waitingList) {
	var waiting []*instance
	for _, n := range s.nodes {
		if !n.up && include(n) {
			waiting = append(waiting, s.moversOn(n)...)
		}
	}
	for _, inst := range waiting {
		inst.waiting = true
	}
	setLeaving(waiting)
	stage := s.stage
	s.stage = [2]float64{}
	stranded := s.placeTightly(waiting)
	s.stage = stage
	if len(stranded) > 0 {
		s.effort = effortFor(len(waiting)) / 4
		s.insistOnAll(stranded, len(waiting))
		s.arrange(s.outcome())
	}
	list.placed, list.homeless = divide(waiting, func(inst *instance) bool { return inst.at != inst.origin })
	return list
}

func everyNode(*node) bool { return true }

func (l waitingList) warnings() (warnings []string) {
	describe := func(instances []*instance) string {
		var hosts []string
		for _, inst := range instances {
			hosts = append(hosts, inst.origin.Host())
		}
		slices.Sort(hosts)
		return fmt.Sprintf("%s of hosts that are down (%s)", view.Count(headcount(instances), "instance"), some(slices.Compact(hosts)))
	}
	if len(l.placed) > 0 {
		warnings = append(warnings, "room is kept for "+describe(l.placed)+"; 'novasched plan failures' with those hosts restarts them")
	}
	if len(l.homeless) > 0 {
		warnings = append(warnings, "even now there is no room for "+describe(l.homeless))
	}
	return warnings
}

// dropWaiting takes the waiting instances off the trail, which then holds only the plan's own moves.
func (s *search) dropWaiting() {
	own := slices.DeleteFunc(slices.Clone(s.trail), func(st step) bool { return st.instance.waiting })
	if len(own) < len(s.trail) {
		s.replay(own)
	}
}
