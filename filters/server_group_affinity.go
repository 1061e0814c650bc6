package filters

import (
	"fmt"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

var serverGroupAffinityFilter = Filter{
	Name:    "ServerGroupAffinityFilter",
	Aliases: []string{"GroupAffinityFilter"},
	Needed:  neededFor(messages.Affinity),
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		group := spec.Group
		if group == nil || group.Policy() != messages.Affinity {
			return Check{}, nil
		}
		check := Check{
			EnforcesGroup: true,
			Passes:        func(h *state.HostState) bool { return group.Allows(h, spec.Instance) },
			Reason: func(*state.HostState) string {
				if moving := group.Moving(); moving != "" && len(group.Anchors()) == 0 {
					return fmt.Sprintf("may not be the group's host once the move of its member %.80q has ended", moving)
				}
				return "has no other member of the group, which is on " + listed(group.Anchors())
			},
		}
		if anchors := group.Anchors(); len(anchors) > 0 {
			check.Only = anchors
		}
		return check, nil
	}),
}
