package decisions

import (
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// Change is what other settings do to a recorded answer. It is "" if they change nothing.
type Change string

// The kinds of change.
const (
	Moved      Change = "other host"
	NowRefused Change = "no longer placed"
	NowPlaced  Change = "newly placed"
)

func sameNode(a, b messages.Selection) bool { return a.Host == b.Host && a.Node == b.Node }

func changeOf(a *fleet.Answer) Change {
	switch was, now := a.Recorded, &a.Reply; {
	case was == nil || was.Error != nil && now.Error != nil:
		return ""
	case now.Error != nil:
		return NowRefused
	case was.Error != nil:
		return NowPlaced
	case !slices.EqualFunc(was.Selections, now.Selections, sameNode):
		return Moved
	}
	return ""
}

// Difference is what happened to an instance, and what other settings would have done.
type Difference struct{ Instance, Was, WouldBe string }

// Differences has an entry for each instance of an answer that would have gone to another node,
// or one entry for a request that would have had the other outcome.
func Differences(a *fleet.Answer) (all []Difference) {
	was, now := a.Recorded, &a.Reply
	switch changeOf(a) {
	case NowRefused:
		return []Difference{{instancesOf(was), view.Verdict(was), view.Verdict(now)}}
	case NowPlaced:
		return []Difference{{instancesOf(now), view.Verdict(was), view.Verdict(now)}}
	case Moved:
		for i := range min(len(was.Selections), len(now.Selections)) {
			from, to := was.Selections[i], now.Selections[i]
			if !sameNode(from, to) {
				all = append(all, Difference{from.InstanceUUID, view.NodeName(from.Host, from.Node), view.NodeName(to.Host, to.Node)})
			}
		}
	}
	return all
}

func instancesOf(reply *messages.Reply) string {
	if len(reply.Selections) == 0 {
		return ""
	}
	return reply.Selections[0].InstanceUUID + view.Also(len(reply.Selections)-1, "more")
}
