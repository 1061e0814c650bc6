package service

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
)

// Forwarding a request costs about as much as deciding it. So while the decider is busy, the other workers yield:
// they stop listening for claims and releases, and NATS brings those straight to the decider.
//
// They learn that it is busy from the journal alone, and listen again after the first tick in which it was not.
// So they are back within two ticks if it dies, freezes or is cut off. At lesser rates nobody ever yields.
const (
	// rushDecisions is how many decisions make a tick a busy one.
	rushDecisions = 25
	// rushTicks is how many busy ticks in a row make a rush, so that a short burst changes no subscription.
	rushTicks = 4
	// notice is how long a busy decider that is to stop goes on listening, while the others begin to.
	notice = 250 * time.Millisecond
)

// rush measures whether one worker makes all the decisions, and many of them.
type rush struct {
	// worker wrote the last decision. decisions counts its own since the last tick.
	worker    string
	decisions int
	// ticks counts the busy ticks in a row. busyAt is the time of the last busy one.
	ticks  int
	busyAt time.Time
}

// count takes in a decision that was just folded.
func (r *rush) count(worker string) {
	if worker != r.worker {
		*r = rush{worker: worker, busyAt: r.busyAt}
	}
	r.decisions++
}

func (r *rush) tick(now time.Time) {
	if r.decisions >= rushDecisions {
		r.ticks++
		r.busyAt = now
	} else {
		r.ticks = 0
	}
	r.decisions = 0
}

// shouldYield runs in the loop. Nobody yields on a cluster, because a server drops a request
// that is on its way from another server when its own last listener leaves.
func (ss *session) shouldYield() bool {
	r := &ss.watch.rush
	return r.ticks >= rushTicks && r.worker == ss.core.Decider() && r.worker != ss.core.ID && ss.nc.ConnectedClusterName() == ""
}

// isYielded says whether a worker that yields leaves an RPC to the decider.
func isYielded(method messages.Method) bool {
	return method == messages.MethodSelectDestinations || method == messages.MethodRelease
}

// resignationSubject carries the ID of a decider that is about to stop. No worker's ID is like its last token.
func (s *Service) resignationSubject() string { return s.forwardSubject("resigned") }

// resign has the others listen again before this worker stops listening, so that no caller finds nobody there.
func (ss *session) resign() error {
	busyLately := time.Since(ss.watch.rush.busyAt) < lagPatience
	if !busyLately || ss.core.Decider() != ss.core.ID || ss.nc.Publish(ss.resignationSubject(), []byte(ss.core.ID)) != nil {
		return nil //nolint:nilerr // without NATS nobody can be told, and no caller reaches this worker
	}
	served, cancel := context.WithTimeout(context.Background(), notice)
	defer cancel()
	return ss.loop(served.Done(), false)
}

func (ss *session) receiveResignation(msg *nats.Msg) {
	ss.post(func() { ss.core.Resigned(string(msg.Data)) })
}
