package console

import (
	"cmp"
	"slices"
	"sync"

	"github.com/novasched/novasched/messages"
)

// keptEvents is how many events of each kind are remembered.
const keptEvents = 5000

// recent holds the last events. Each kind has a ring of its own, so that a
// flood of placements does not push out the one refusal. It is safe for concurrent use.
type recent struct {
	mu    sync.Mutex
	rings map[messages.EventKind]*ring
	count uint64
}

type ring struct {
	events []numbered
	// next is the place of the oldest event, once the ring is full.
	next int
}

// numbered orders the events of different rings.
type numbered struct {
	messages.Event
	number uint64
}

func (r *recent) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rings = nil
}

func (r *recent) add(events []messages.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rings == nil {
		r.rings = map[messages.EventKind]*ring{}
		for _, kind := range messages.EventKinds() {
			r.rings[kind] = new(ring)
		}
	}
	for i := range events {
		r.count++
		if kept := r.rings[events[i].Kind]; len(kept.events) < keptEvents {
			kept.events = append(kept.events, numbered{events[i], r.count})
		} else {
			kept.events[kept.next], kept.next = numbered{events[i], r.count}, (kept.next+1)%keptEvents
		}
	}
}

// find returns the newest events that match, up to a limit and newest first.
func (r *recent) find(limit int, matches func(*messages.Event) bool) []*messages.Event {
	var found []numbered
	r.mu.Lock()
	for _, kept := range r.rings {
		size, most := len(kept.events), len(found)+limit
		for age := 1; age <= size && len(found) < most; age++ {
			if e := &kept.events[(kept.next+size-age)%size]; matches(&e.Event) {
				found = append(found, *e)
			}
		}
	}
	r.mu.Unlock()
	slices.SortFunc(found, func(a, b numbered) int { return cmp.Compare(b.number, a.number) })
	events := make([]*messages.Event, min(limit, len(found)))
	for i := range events {
		events[i] = &found[i].Event
	}
	return events
}
