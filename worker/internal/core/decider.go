package core

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/state"
)

// DeciderPrefix begins the ID of a worker that takes forwarded requests. The
// journal shows IDs, so the workers need no other way to find each other, and
// never forward to one of a release that forwards in another way.
const DeciderPrefix = "d3-"

// PreferredPrefix begins the ID of such a worker if it reaches the journal faster than the others. No other
// ID may sort before it, so all follow that worker once it decides, and it follows none but its like.
const PreferredPrefix = DeciderPrefix + "0"

const (
	// tenure is how long, by the journal's clock, the decider keeps its role
	// against a worker with a greater ID after its own last decision.
	tenure = int64(time.Second)
	// shunTime is how long a worker that has failed us is not chosen again.
	shunTime = 2 * time.Second
)

// election is one worker's view of who decides the requests for claims.
//
// Nothing depends on the views agreeing: the fold judges every claim, so two
// deciders are only slower than one. They come to agree because each worker reads
// the same decisions from the journal. One that knows of no decider decides by
// itself. Of those that decide at about the same time, all choose the least ID.
type election struct {
	// decider is "" while none is known. decidedAt is the journal's clock at its last decision.
	decider   string
	decidedAt int64
	// shunned says until when each worker is passed over.
	shunned map[string]time.Time
}

// noteDecision takes in that a worker which could be the decider has written a decision.
func (e *election) noteDecision(worker string, clock int64) {
	_, shunned := e.shunned[worker]
	if !shunned && (e.decider == "" || worker <= e.decider || clock-e.decidedAt > tenure) {
		e.decider, e.decidedAt = worker, clock
	}
}

func (e *election) shun(worker string, now time.Time) {
	if e.shunned == nil {
		e.shunned = map[string]time.Time{}
	}
	e.shunned[worker] = now.Add(shunTime)
	if e.decider == worker {
		e.decider = ""
	}
}

func (e *election) forgive(now time.Time) {
	if len(e.shunned) > 0 {
		maps.DeleteFunc(e.shunned, func(_ string, until time.Time) bool { return !now.Before(until) })
	}
}

// Decider is the ID of the worker that decides this one's requests for claims.
// It is "" while none is known, and this worker then decides them.
func (c *Core) Decider() string { return c.election.decider }

// noteWriter learns from a record who else is deciding.
func (c *Core) noteWriter(r *state.Record) {
	if r.Worker == "" {
		return
	}
	c.hear(r.Worker)
	if r.Worker == c.election.decider && r.Config != c.config.ID {
		c.election.decider = "" // it has reloaded other settings
	}
	if !slices.ContainsFunc(r.Ops, isDecision) {
		return
	}
	if r.Worker != c.ID {
		c.accompanied = lastingClaims
	}
	// A worker with other settings would not make the choices that this one was told to make.
	if c.Relay != nil && r.Config == c.config.ID && c.wouldFollow(r.Worker) {
		c.election.noteDecision(r.Worker, c.fleet.Clock())
	}
}

func (c *Core) wouldFollow(worker string) bool {
	if strings.HasPrefix(c.ID, PreferredPrefix) {
		return strings.HasPrefix(worker, PreferredPrefix)
	}
	return strings.HasPrefix(worker, DeciderPrefix)
}

func isDecision(op state.Op) bool {
	_, is := op.(*state.Decision)
	return is
}

// Resigned takes in that a worker is about to stop. No more requests are passed on to it.
func (c *Core) Resigned(worker string) {
	if worker != c.ID {
		c.election.shun(worker, c.now)
	}
}
