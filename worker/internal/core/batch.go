package core

import (
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

const (
	// batchOverhead is room for a batch's header and checksum.
	batchOverhead = 256
	// A batch is cut at this size, unless its first operation is larger.
	batchBytes = 256 << 10
)

// batch is the operations of one journal record. One is outstanding at a time,
// and the next grows meanwhile.
type batch struct {
	number uint64
	// opened is the fold's clock at the first operation. The fold refuses a batch that arrives long after that.
	opened int64
	// encoded holds the operations as they are stored, and ops as they were made.
	encoded []byte
	ops     []state.Op
	// tasks holds the task of each operation. The worker's own configuration has nil there, since nobody waits for it.
	tasks []*Task
	// claims counts the decisions in it that have a claim.
	claims int
	// wanted says that the batch is to be sent even if it is empty, and full that it takes no more.
	wanted, full bool
}

// holdsConfig says whether the worker's configuration is in the batch.
func (b *batch) holdsConfig() bool { return slices.Contains(b.tasks, nil) }

// add says whether the operation is in the open batch. If it is not, the task
// was answered, or must wait.
func (c *Core) add(op state.Op, t *Task) bool {
	b := &c.open
	before := len(b.encoded)
	b.encoded = (&state.Batch{Format: state.NewestFormat}).AppendOp(b.encoded, op)
	switch size, most := len(b.encoded)-before, c.MaxPayload-batchOverhead; {
	case size > most:
		if t != nil {
			t.Fail(messages.Errorf(messages.InvalidRequest,
				"payload: its record would have %d bytes, and must fit a NATS message of %d; ask for less at a time", size, most))
		}
	case before > 0 && len(b.encoded) > min(most, batchBytes):
		b.full = true
	default:
		if len(b.tasks) == 0 {
			b.opened = c.fleet.Clock()
		}
		b.tasks = append(b.tasks, t)
		b.ops = append(b.ops, op)
		return true
	}
	b.encoded = b.encoded[:before]
	return false
}

// addConfig puts the configuration in the journal, unless it is there or on its way.
func (c *Core) addConfig() {
	_, known := c.fleet.Config(c.config.ID)
	if !known && !c.open.holdsConfig() && !c.sent.holdsConfig() {
		c.add(&c.config, nil)
	}
}

// send hands the open batch to the port, unless one is outstanding or there is nothing to say.
func (c *Core) send() {
	b := &c.open
	if c.sent.number != 0 || len(b.tasks) == 0 && !b.wanted {
		return
	}
	c.addConfig()
	header := state.Batch{Worker: c.ID, Number: b.number, Config: c.config.ID, Opened: b.opened, Format: state.NewestFormat}
	payload := header.Encode(b.encoded)
	if !slices.ContainsFunc(b.ops, needsDecoding) {
		header.Ops = b.ops
	}
	c.sent = *b
	// The next batch is likely to be about as long.
	length := len(c.sent.ops)
	c.open = batch{number: b.number + 1, encoded: b.encoded[:0], ops: make([]state.Op, 0, length), tasks: make([]*Task, 0, length)}
	if len(c.arrived) > 0 {
		c.gates = append(c.gates, gate{batch: c.sent.number, tasks: c.arrived})
		c.arrived = nil
	}
	c.port.Append(header, payload)
}

// needsDecoding says that this worker must fold an operation as the others do, from its encoding. The common
// operations are spared that: the fold changes nothing in them, and reads only what their encoding holds.
func needsDecoding(op state.Op) bool {
	switch op := op.(type) {
	case *state.Decision:
		return op.Claim != nil && (op.Claim.Guest != nil || op.Claim.Shift != nil)
	case *messages.Heartbeat, *messages.Release:
		return false
	}
	return true
}

// AppendFailed says that a batch was refused or given up. It may yet be stored.
// The next batch was decided on top of it, so that goes too.
func (c *Core) AppendFailed(number uint64, cause string) {
	if number == c.sent.number {
		c.Abandon(cause)
	}
}

// Outstanding is the number of the batch that is on its way, or 0.
func (c *Core) Outstanding() uint64 { return c.sent.number }

// Fold applies the journal's next record, and returns what state.Apply does.
func (c *Core) Fold(r *state.Record) (outcomes []state.Outcome, expired int) {
	outcomes, expired = c.fleet.Apply(r)
	c.assumed = 0
	c.noteWriter(r)
	if r.Worker != c.ID || r.Number != c.sent.number || len(outcomes) != len(c.sent.tasks) {
		return outcomes, expired
	}
	var again []*Task
	for i, t := range c.sent.tasks {
		if t != nil && !c.settle(t, outcomes[i]) {
			again = append(again, t)
		}
	}
	c.ready = slices.Insert(c.ready, 0, again...)
	c.inFlight = slices.Delete(c.inFlight, 0, c.sent.claims)
	c.settled, c.sent = r.Number, batch{}
	return outcomes, expired
}

// settle returns false if the task must be done again.
func (c *Core) settle(t *Task, outcome state.Outcome) bool {
	if t.Job != nil {
		if outcome.Status == state.Lost {
			t.losses++
			c.port.Lost()
		}
		if outcome.Status == state.Lost || outcome.Rank > 0 {
			c.contended = lastingClaims
		}
		reply, final := scheduler.Settle(t.decided, outcome)
		if final {
			t.answer(&reply)
		}
		return final
	}
	switch {
	case (outcome.Status == state.Void || outcome.Status == state.Lost) && !t.isProposal():
		return false
	case outcome.Status == state.OverLimit:
		t.Fail(messages.Errorf(messages.InvalidRequest, "%s; nothing changed", outcome.Limit))
	default:
		t.answer(c.replyToChange(t, outcome))
	}
	return true
}
