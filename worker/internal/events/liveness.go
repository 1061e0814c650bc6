package events

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// liveness finds the very record at which a host goes down or comes back, without a look at
// every host for every record. It scans the fleet only when the most silent host may have
// gone down, and then queues all that may do so within half of downTime.
type liveness struct {
	fleet    *state.HostStateMap
	downTime time.Duration
	down     map[string]bool
	// soon is sorted by time. No host outside it can fall silent before the fold's clock has passed scanAt.
	soon   []deadline
	scanAt int64
}

// deadline is the last moment at which a host is up, unless it has sent a heartbeat since the scan.
type deadline struct {
	host string
	at   int64
}

func newLiveness(fleet *state.HostStateMap, downTime time.Duration) liveness {
	l := liveness{fleet: fleet, downTime: downTime, down: map[string]bool{}}
	for _, h := range fleet.Nodes() {
		if l.isDown(h) {
			l.down[h.Host()] = true
		}
	}
	l.scan()
	return l
}

// isDown is false for a new host, which has not gone down just because its first heartbeat is yet to come.
func (l *liveness) isDown(h *state.HostState) bool {
	_, heard := h.SinceHeartbeat()
	return h.Service().ForcedDown || heard && !h.Up(l.downTime)
}

// after is the fold's clock after a wait. It does not overflow, however long downTime is.
func (l *liveness) after(wait time.Duration) int64 { return l.fleet.Clock() + int64(min(wait, 1<<61)) }

func (l *liveness) scan() {
	maps.DeleteFunc(l.down, func(host string, _ bool) bool { return len(l.fleet.NodesOf(host)) == 0 })
	l.soon, l.scanAt = nil, math.MaxInt64
	for _, h := range l.fleet.Nodes() {
		silence, heard := h.SinceHeartbeat()
		switch left := l.downTime - silence; {
		case !heard || l.down[h.Host()]:
		case left <= l.downTime/2:
			l.soon = append(l.soon, deadline{h.Host(), l.after(left)})
		default:
			l.scanAt = min(l.scanAt, l.after(left))
		}
	}
	slices.SortStableFunc(l.soon, func(a, b deadline) int { return cmp.Compare(a.at, b.at) })
}

func (l *liveness) nextDeadline() int64 {
	if len(l.soon) > 0 {
		return min(l.scanAt, l.soon[0].at)
	}
	return l.scanAt
}

func (l *liveness) appendChanges(events []messages.Event, ops []state.Op) []messages.Event {
	for _, op := range ops {
		if once, ok := op.(*state.Once); ok {
			op = once.Op
		}
		switch op := op.(type) {
		case *messages.Heartbeat:
			l.scanAt = min(l.scanAt, l.after(l.downTime))
			if l.down[op.Host] {
				events = l.appendChange(events, op.Host)
			}
		case *messages.UpdateService:
			events = l.appendChange(events, op.Host)
		case *messages.NodeReport:
			// A scan passes over a host that has no node yet, so this may be the first that is seen of it.
			events = l.appendChange(events, op.Host)
		}
	}
	if l.fleet.Clock() > l.scanAt {
		l.scan()
	}
	for ; len(l.soon) > 0 && l.fleet.Clock() > l.soon[0].at; l.soon = l.soon[1:] {
		events = l.appendChange(events, l.soon[0].host)
	}
	return events
}

// appendChange appends an event if a host is no longer as it was last told.
func (l *liveness) appendChange(events []messages.Event, host string) []messages.Event {
	nodes := l.fleet.NodesOf(host)
	if len(nodes) == 0 {
		delete(l.down, host)
		return events
	}
	h := nodes[0]
	up := h.Up(l.downTime)
	if up {
		silence, _ := h.SinceHeartbeat()
		l.scanAt = min(l.scanAt, l.after(l.downTime-silence)) // the last scan may have passed it over
	}
	switch {
	case l.down[host] && up:
		delete(l.down, host)
		return append(events, messages.Event{Kind: messages.EventHostUp, Host: host})
	case l.down[host] || !l.isDown(h):
		return events
	}
	l.down[host] = true
	reason := "silent"
	if h.Service().ForcedDown {
		reason = "forced_down"
	}
	return append(events, messages.Event{Kind: messages.EventHostDown, Host: host, Reason: reason})
}
