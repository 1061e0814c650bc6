package console

import (
	"slices"
	"strings"

	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/view"
)

// search finds nodes by a part of their name, of an aggregate's name, or of the id or name of an instance, in any case.
type search struct {
	// Found holds the first instances that match, and More counts the others.
	Found []foundInstance
	More  int

	// text is in lower case. If it is empty, every node matches.
	text string
	// members are the hosts of the aggregates that match.
	members map[string]bool
}

type foundInstance struct{ ID, Name, Host, Node string }

func newSearch(m *state.HostStateMap, text string) *search {
	s := &search{text: strings.ToLower(text), members: map[string]bool{}}
	if text == "" {
		return s
	}
	for _, aggregate := range m.Aggregates() {
		if s.isIn(aggregate.Name) {
			for _, host := range aggregate.Hosts {
				s.members[host] = true
			}
		}
	}
	return s
}

func (s *search) isIn(name string) bool { return strings.Contains(strings.ToLower(name), s.text) }

// matches also notes the node's instances that match.
func (s *search) matches(h *state.HostState) bool {
	if s.text == "" {
		return true
	}
	var found []foundInstance
	for id, name := range h.InstanceNames {
		if s.isIn(id) || s.isIn(name) {
			found = append(found, foundInstance{id, name, h.Host(), h.Node()})
		}
	}
	slices.SortFunc(found, func(a, b foundInstance) int { return strings.Compare(a.ID, b.ID) })
	found = slices.Compact(found)
	for _, instance := range found {
		s.note(instance)
	}
	return len(found) > 0 || s.members[h.Host()] || s.isIn(view.NodeName(h.Host(), h.Node()))
}

// note puts an instance whose whole id or name was given first, so that those which merely contain the text cannot push it out.
func (s *search) note(instance foundInstance) {
	at := len(s.Found)
	if strings.EqualFold(instance.ID, s.text) || strings.EqualFold(instance.Name, s.text) {
		at = 0
	}
	s.Found = slices.Insert(s.Found, at, instance)
	if len(s.Found) > maxListed {
		s.Found = s.Found[:maxListed]
		s.More++
	}
}
