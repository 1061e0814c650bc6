package console

import (
	"context"
	"sync"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
)

const (
	// nodesPerLook is how many nodes are checked before the follower and the other views get their turn.
	nodesPerLook = 1000
	// firstCheckWait is how long a page of a live fleet waits for the first check. A later refresh shows one that takes longer.
	firstCheckWait = 2 * time.Second
)

// findings are what is wrong with a fleet, as far as that takes a search to find.
type findings struct {
	// Violations holds the first few of the Misplaced instances, which run where their server group or a filter does not allow them.
	Violations []messages.Violation
	Misplaced  int
	// Short counts the reservations that hold less than they should.
	Short int
	// Err says why the fleet could not be checked.
	Err error
}

// fleetCheck checks the fleet in the background, since that takes seconds for a million instances.
// Like the refreshes, it rests between two checks. It is safe for concurrent use.
type fleetCheck struct {
	mu sync.Mutex
	// last is the result of the last check that has ended.
	last findings
	// first is closed when the first check has ended, and is nil until that has begun.
	first   chan struct{}
	running bool
	due     time.Time
}

// latest starts a check if one is due, and returns the result of the last.
func (c *fleetCheck) latest(ctx context.Context, r *replica) findings {
	first := c.startIfDue(r)
	if r.isLive() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, firstCheckWait)
		defer cancel()
	}
	select {
	case <-first:
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

// startIfDue returns c.first. A file never changes, so it is checked only once.
func (c *fleetCheck) startIfDue(r *replica) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.first != nil && (!r.isLive() || c.running || time.Now().Before(c.due)) {
		return c.first
	}
	ended := make(chan struct{})
	if c.first == nil {
		c.first = ended
	}
	c.running = true
	go func() {
		defer close(ended)
		began := time.Now()
		found := inspect(r)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.last = found
		c.running = false
		c.due = time.Now().Add(restFactor * time.Since(began))
	}()
	return c.first
}

func inspect(v viewer) (found findings) {
	for next, more := 0, true; more; next += nodesPerLook {
		v.View(func(f *fleet.Fleet) {
			nodes := f.State().Nodes()
			var some []messages.Violation
			some, found.Err = f.ViolationsOn(nodes[min(next, len(nodes)):min(next+nodesPerLook, len(nodes))]...)
			found.Misplaced += len(some)
			found.Violations = append(found.Violations, some[:min(len(some), maxListed-len(found.Violations))]...)
			more = found.Err == nil && next+nodesPerLook < len(nodes)
		})
	}
	if found.Err != nil {
		return found
	}
	var reservations []messages.ReservationRow
	v.View(func(f *fleet.Fleet) { reservations, found.Err = f.Reservations() })
	for _, row := range reservations {
		if row.Short > 0 {
			found.Short++
		}
	}
	return found
}
