package core

import (
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// How many candidates a claim carries. While a worker is alone only a report
// or a change can void one, so its alternates are enough.
const (
	loneCandidates = 3
	fewCandidates  = 8  // while other workers decide
	manyCandidates = 32 // after a better candidate was taken
	// lastingClaims is for how many claims those last.
	lastingClaims = 256
)

func (c *Core) candidates(t *Task) int {
	switch {
	case c.contended > 0:
		return manyCandidates << min(t.losses, 2)
	case c.accompanied > 0:
		return fewCandidates
	}
	return loneCandidates
}

// decide returns false if the request must wait for room in a batch.
func (c *Core) decide(t *Task) (done bool) {
	defer func() {
		if cause := recover(); cause != nil {
			c.survive(t, cause)
			done = true
		}
	}()
	if reply, repeat := c.scheduler.Repeat(t.Job); repeat {
		t.answer(&reply)
		return true
	}
	c.putReservationsFirst()
	decision, reply, wait := c.decideInView(t)
	switch oversize := c.checkReplySize(t, &reply); {
	case wait:
		last := c.open.number
		if c.open.claims == 0 {
			last = c.sent.number
		}
		c.gates = append(c.gates, gate{batch: last, tasks: []*Task{t}})
	case oversize != nil:
		t.Fail(oversize)
	case decision == nil:
		t.answer(&reply)
	case c.claimsOnMirrored(&reply):
		t.Fail(errMirrored("openstack server create, or a dry run to see where an instance would go"))
	default:
		return c.propose(t, decision, reply)
	}
	return true
}

// decideInView places on top of the claims in flight. Those may yet be lost, so
// they never cause a refusal: a request that only they keep out must wait for them.
func (c *Core) decideInView(t *Task) (decision *state.Decision, reply messages.Reply, wait bool) {
	if t.Job.Request.DryRun {
		c.Fleet()
		decision, reply = c.scheduler.Decide(t.Job, 1)
		return decision, reply, false
	}
	c.assumeInFlight()
	decision, reply = c.scheduler.Decide(t.Job, c.candidates(t))
	if decision == nil || len(c.inFlight) == 0 {
		return decision, reply, false
	}
	if decision.Claim != nil {
		decision.InFlight = uint64(len(c.inFlight))
		return decision, reply, false
	}
	c.Fleet()
	decision, reply = c.scheduler.Decide(t.Job, 1)
	return decision, reply, reply.Error == nil
}

// assumeInFlight drafts on the fleet the claims that this worker has proposed and not yet folded.
func (c *Core) assumeInFlight() {
	for ; c.assumed < len(c.inFlight); c.assumed++ {
		c.fleet.Assume(c.inFlight[c.assumed])
	}
}

func (c *Core) propose(t *Task, decision *state.Decision, reply messages.Reply) bool {
	decision.Request = t.Payload
	decision.Serial = c.serial
	decision.Waited = int64(decision.Basis - min(t.ArrivedAfter, decision.Basis))
	c.addConfig()
	if c.open.full || !c.add(decision, t) {
		return t.answered
	}
	t.decided = reply
	if decision.Claim != nil {
		c.inFlight = append(c.inFlight, decision)
		c.open.claims++
		c.serial++
		c.contended, c.accompanied = max(0, c.contended-1), max(0, c.accompanied-1)
	}
	return true
}

// checkReplySize refuses a reply that would not fit a message. It leaves room for the
// fold to choose a node with longer names.
func (c *Core) checkReplySize(t *Task, reply *messages.Reply) *messages.Error {
	const plainReply = 64 << 10 // the most that one selection with a few alternates can take
	if s := reply.Selections; c.MaxPayload >= plainReply && reply.Explanation == nil &&
		(len(s) == 0 || len(s) == 1 && len(s[0].Alternates) <= fewCandidates && t.Job.Request.Flavor.ExtraSpecs == nil) {
		return nil
	}
	size, most := encodedSize(t.Encoding, reply), c.MaxPayload-c.MaxPayload/64
	if size > most {
		return messages.Errorf(messages.InvalidRequest,
			"payload: its reply would have %d bytes, and must fit a NATS message of %d; ask for fewer instances at a time", size, most)
	}
	return nil
}

func encodedSize(encoding messages.Encoding, message any) int {
	payload, _ := encoding.Marshal(message) // sending reports the error
	return len(payload)
}

// survive goes on after a plug-in has panicked, with an index that it cannot have left half made.
func (c *Core) survive(t *Task, cause any) {
	c.port.Panicked(t.Job.Request.RequestID, cause)
	t.Fail(messages.Errorf(messages.InvalidRequest, "a filter or weigher failed on this request: %v", cause))
	if fresh, err := scheduler.New(c.Settings, c.Fleet()); err == nil {
		c.scheduler.Close()
		c.scheduler = fresh
	}
}
