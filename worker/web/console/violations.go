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

// violations are the instances that run where their server group or a filter does not allow them.
type violations struct {
	// First holds the first few of Count.
	First []messages.Violation
	Count int
	// Err says why the fleet could not be checked.
	Err error
}

// violationCheck checks the fleet in the background, since that takes seconds for a million instances.
// Like the refreshes, it rests between two checks. It is safe for concurrent use.
type violationCheck struct {
	mu sync.Mutex
	// last is the result of the last check that has ended.
	last violations
	// first is closed when the first check has ended, and is nil until that has begun.
	first   chan struct{}
	running bool
	due     time.Time
}

// latest starts a check if one is due, and returns the result of the last.
func (c *violationCheck) latest(ctx context.Context, r *replica) violations {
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
func (c *violationCheck) startIfDue(r *replica) <-chan struct{} {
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
		found := findViolations(r)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.last = found
		c.running = false
		c.due = time.Now().Add(restFactor * time.Since(began))
	}()
	return c.first
}

func findViolations(v viewer) (found violations) {
	for next, more := 0, true; more; next += nodesPerLook {
		v.View(func(f *fleet.Fleet) {
			nodes := f.State().Nodes()
			var some []messages.Violation
			some, found.Err = f.ViolationsOn(nodes[min(next, len(nodes)):min(next+nodesPerLook, len(nodes))]...)
			found.Count += len(some)
			found.First = append(found.First, some[:min(len(some), maxListed-len(found.First))]...)
			more = found.Err == nil && next+nodesPerLook < len(nodes)
		})
	}
	return found
}
