package core

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// simWorker stands in for the service around one Core: its loop, its port and its relay.
type simWorker struct {
	*world
	core             *Core
	dead             bool
	pulling, ticking bool
	// The worker does nothing from pausedAt until resumeAt.
	pausedAt, resumeAt time.Time
	// relaying is set while the worker passes on the decider's answer.
	relaying bool
	// sent is the last batch that the core asked to be stored.
	sent        state.Batch
	sentPayload []byte
}

func (s *simWorker) paused() bool { return s.now.Before(s.resumeAt) }

// later runs a step of the worker's loop, if the worker still lives then.
func (s *simWorker) later(d time.Duration, do func()) {
	s.after(d, func() {
		if s.dead {
			return
		}
		if s.paused() {
			s.later(s.resumeAt.Sub(s.now)+s.delay(), do)
			return
		}
		s.beginRound()
		do()
		if s.core.Step() {
			s.later(time.Microsecond, func() {})
		}
	})
}

// beginRound does what the real loop does before any work.
func (s *simWorker) beginRound() {
	if s.resumeAt.Sub(s.pausedAt) > 2*time.Second {
		s.pausedAt = s.resumeAt
		s.core.Abandon("paused")
		s.core.Announce()
	}
	s.core.Expire(s.now)
	if !s.flaw.trusting {
		s.core.Tick(s.now)
	}
}

func (s *simWorker) pull() {
	if s.pulling || s.core.fleet.Seq() == uint64(len(s.journal)) {
		return
	}
	s.pulling = true
	s.later(s.delay(), func() {
		for n := 1 + s.IntN(12); n > 0 && s.core.fleet.Seq() < uint64(len(s.journal)); n-- {
			s.core.Fold(s.nextRecord())
		}
		s.pulling = false
		s.pull()
	})
}

// Forward loses and repeats some messages, and does not always learn that the decider is dead.
func (s *simWorker) Forward(decider string, first uint64, tasks []*Task) {
	s.forwarded += len(tasks)
	s.tick()
	at, last := s.find(decider), first+uint64(len(tasks))-1
	if at < 0 && s.IntN(2) == 0 && !s.flaw.trusting {
		s.later(s.delay(), func() { s.core.Undelivered(first, last) })
	}
	if at < 0 || s.chance(2) {
		return
	}
	for i, t := range tasks {
		forwarded := Task{Job: t.Job, Payload: t.Payload, Forwarded: true, ArrivedAfter: t.ArrivedAfter, Reply: func(answer any) {
			if !s.chance(2) {
				s.later(s.delay(), func() {
					s.relaying = true
					s.core.Relayed(first+uint64(i), answer)
					s.relaying = false
				})
			}
		}}
		s.workers[at].submit(forwarded)
		if s.chance(2) {
			s.workers[at].submit(forwarded)
		}
	}
}

// tick wakes the worker for as long as it waits for the decider.
func (s *simWorker) tick() {
	if s.ticking {
		return
	}
	s.ticking = true
	s.later(50*time.Millisecond, func() {
		s.ticking = false
		if len(s.core.forwarding.handed) > 0 && !s.flaw.trusting {
			s.tick()
		}
	})
}

// submit holds the worker to the promise that whatever was acknowledged before a
// call is in the state that answers it. A real worker drops a call that has waited
// through any long pause. This one drops it only after a minute, so that the
// fold's own guards against late tries are put to the test.
func (s *simWorker) submit(t Task) {
	const patience = 5 * time.Second
	if !t.Forwarded {
		t.Payload = binary.AppendUvarint(nil, s.acknowledged) // the Core copies it into its decision, for checkBasis
		t.ArrivedAfter = uint64(len(s.journal))
		t.Payload = binary.AppendUvarint(t.Payload, t.ArrivedAfter) // for checkRefusals
	}
	mustSee, _ := binary.Uvarint(t.Payload)
	sentAt, reply := s.now, t.Reply
	t.Reply = func(message any) {
		if seen := s.core.fleet.Seq(); !unavailable(message) && !s.relaying {
			if seen < mustSee {
				s.failf("a reply ignores what was acknowledged: %s has folded %d entries, not %d", s.core.ID, seen, mustSee)
			}
			s.acknowledged = max(s.acknowledged, seen)
		}
		reply(message)
	}
	s.later(s.delay(), func() {
		if s.now.Sub(sentAt) < time.Minute {
			t.Deadline = s.now.Add(patience)
			s.core.Submit(&t)
			s.later(patience, func() {})
		}
	})
}

func (w *world) checkBasis(d *state.Decision) {
	if mustSee, _ := binary.Uvarint(d.Request); d.Basis < mustSee {
		w.failf("a decision ignores what was acknowledged: %s was decided on %d entries, not %d", d.RequestID, d.Basis, mustSee)
	}
}

func unavailable(message any) bool {
	reply, ok := message.(*messages.Reply)
	return ok && reply.Error != nil && reply.Error.Code == messages.Unavailable
}

func (s *simWorker) ReadHead() {
	s.after(s.delay(), func() {
		seq, age := uint64(len(s.journal)), time.Hour
		if seq > 0 {
			age = s.now.Sub(s.journal[seq-1].at)
		}
		if s.flaw.staleHead {
			seq, age = 0, 0
		}
		s.later(s.delay(), func() { s.core.HeadRead(seq, age) })
	})
}

// nextRecord spares the decoding of the worker's own last batch, as the real feed does. So the check that
// all workers end in one state also shows that such a batch folds as its encoding does.
func (s *simWorker) nextRecord() *state.Record {
	seq := s.core.fleet.Seq() + 1
	r := s.record(seq)
	if s.sent.Ops != nil && bytes.Equal(s.journal[seq-1].payload, s.sentPayload) && s.flaw.tamper == nil {
		r.Batch = s.sent
		s.sent.Ops = nil
	}
	return r
}

func (s *simWorker) Append(sent state.Batch, batch []byte) {
	s.sent = sent
	s.sentPayload = batch
	if len(batch) > s.core.MaxPayload {
		s.failf("a batch has %d bytes, and the limit is %d", len(batch), s.core.MaxPayload)
	}
	store := func() { s.store("", batch) }
	giveUp := func() { s.core.AppendFailed(sent.Number, "simulated") }
	switch {
	case s.chance(2): // lost on its way
		s.later(s.delay(), giveUp)
	case s.chance(3): // the acknowledgement is lost, and the worker gives up
		s.after(s.delay(), store)
		s.later(s.delay(), giveUp)
	case s.chance(3): // the acknowledgement is lost, and the worker resends
		s.after(s.delay(), store)
		s.after(time.Duration(s.IntN(2000))*time.Millisecond, store)
	default:
		s.after(s.delay(), store)
	}
}

func (s *simWorker) Lost() { s.lost++ }

func (s *simWorker) Panicked(id string, cause any) { s.failf("request %s panicked: %v", id, cause) }
