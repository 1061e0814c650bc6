package core

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// world is several workers over an in-memory journal, in simulated time. One
// seed decides every delay and fault.
type world struct {
	*rand.Rand
	now      time.Time
	events   []event // latest first
	journal  []entry
	format   int
	snapshot []byte
	workers  []*simWorker
	born     int
	settings func() plugin.Settings

	// decider, unless nil, is the worker that the others forward requests to.
	decider *simWorker
	// The journal and all workers are gone until backAt.
	backAt time.Time

	faulty bool
	flaw   flaw
	// acknowledged is the last entry whose effect any caller or node may have been told of.
	acknowledged uint64
	// stored is told of each entry as the journal takes it.
	stored   func(*state.Record)
	failures []string
	lost     int
}

// flaw breaks the workers or the fold on purpose, to show that a check can fail.
type flaw struct {
	// tamper, if set, changes each record before anybody folds it.
	tamper func(*state.Record)
	// staleHead tells a worker that it has caught up when it has not.
	staleHead bool
	// anonymous sends changes without their ids.
	anonymous bool
	// trusting makes a worker wait for the decider for ever.
	trusting bool
}

type event struct {
	at time.Time
	do func()
}

type entry struct {
	at      time.Time
	host    string // of a report
	format  int    // that the journal had before this entry
	payload []byte
}

type simWorker struct {
	*world
	core    *Core
	dead    bool
	pulling bool
	// The worker does nothing from pausedAt until resumeAt.
	pausedAt, resumeAt time.Time
}

func (w *world) failf(format string, args ...any) {
	w.failures = append(w.failures, fmt.Sprintf(format, args...))
}

func (w *world) chance(percent int) bool { return w.faulty && w.IntN(100) < percent }

// delay is mostly short, and now and then long enough to reorder anything.
func (w *world) delay() time.Duration {
	if w.chance(3) {
		return time.Duration(w.IntN(1500)) * time.Millisecond
	}
	return time.Duration(50+w.IntN(3000)) * time.Microsecond
}

func (w *world) after(d time.Duration, do func()) {
	at := w.now.Add(d)
	w.events = slices.Insert(w.events, sort.Search(len(w.events), func(i int) bool { return !w.events[i].at.After(at) }), event{at, do})
}

func (w *world) run() {
	for steps := 0; len(w.events) > 0 && len(w.failures) == 0; steps++ {
		if steps > 2_000_000 {
			w.failf("the run does not end")
		}
		e := w.events[len(w.events)-1]
		w.events, w.now = w.events[:len(w.events)-1], e.at
		e.do()
	}
}

func (w *world) record(seq uint64) *state.Record {
	e := w.journal[seq-1]
	r := &state.Record{Seq: seq, Time: e.at}
	var err error
	if decoder := state.NewDecoder(e.format); e.host != "" {
		r.Ops = []state.Op{decoder.Report(e.host, e.payload)}
	} else if r.Batch, err = decoder.Batch(e.payload); err != nil {
		w.failf("entry %d: %v", seq, err)
	}
	if w.flaw.tamper != nil {
		w.flaw.tamper(r)
	}
	return r
}

func (w *world) store(host string, payload []byte) {
	at := w.now
	if w.chance(2) {
		at = at.Add(-300 * time.Millisecond) // a leader whose clock is behind
	}
	w.journal = append(w.journal, entry{at: at, host: host, format: w.format, payload: payload})
	if host != "" {
		w.acknowledged = uint64(len(w.journal))
	}
	record := w.record(uint64(len(w.journal)))
	w.format = max(w.format, record.Format)
	w.stored(record)
	for _, worker := range w.workers {
		worker.pull()
	}
}

// start begins from the latest snapshot or from nothing, and lets the worker
// catch up in its own time.
func (w *world) start() *simWorker {
	fleet := state.New()
	var err error
	if w.snapshot != nil && w.IntN(4) > 0 {
		if fleet, err = state.Restore(bytes.NewReader(w.snapshot)); err != nil {
			panic(err)
		}
	}
	w.born++
	worker := &simWorker{world: w, pausedAt: w.now, resumeAt: w.backAt}
	o := Options{ID: fmt.Sprint("w", w.born), Settings: w.settings(), MaxPayload: []int{1 << 20, 6000}[w.IntN(2)], Head: uint64(len(w.journal))}
	if worker.core, err = New(o, fleet, worker); err != nil {
		panic(err)
	}
	worker.pull()
	return worker
}

// victim is the place of a worker: the decider's more often than not, if there is one.
func (w *world) victim() int {
	if at := slices.Index(w.workers, w.decider); at >= 0 && w.IntN(3) > 0 {
		return at
	}
	return w.IntN(len(w.workers))
}

func (w *world) crashOne() { w.crash(w.victim()) }

// loseCell ends every worker at once. Their successors can do nothing until the journal is back.
func (w *world) loseCell() {
	w.backAt = w.now.Add(time.Duration(1+w.IntN(20)) * time.Second)
	for at := range w.workers {
		w.crash(at)
	}
}

func (w *world) crash(at int) {
	var saved bytes.Buffer
	if err := w.workers[at].core.Fleet().Snapshot().Encode(&saved); err != nil {
		panic(err)
	}
	w.snapshot, w.workers[at].dead = saved.Bytes(), true
	w.workers[at] = w.start()
}

// pauseOne stops a worker as SIGSTOP does. A long pause outlasts the life of a
// batch and the memory of an ended request, so it needs another worker to serve meanwhile.
func (w *world) pauseOne() {
	if slices.ContainsFunc(w.workers, (*simWorker).paused) {
		return
	}
	lengths := []time.Duration{20 * time.Millisecond, 2 * time.Second, 15 * time.Second, 3 * time.Minute}
	if len(w.workers) == 1 {
		lengths = lengths[:3]
	}
	worker := w.workers[w.victim()]
	worker.pausedAt, worker.resumeAt = w.now, w.now.Add(lengths[w.IntN(len(lengths))])
}

func (s *simWorker) paused() bool { return s.now.Before(s.resumeAt) }

// anyWorker is the queue group, which NATS takes a paused worker out of after some seconds.
func (w *world) anyWorker() *simWorker {
	at := w.IntN(len(w.workers))
	if worker := w.workers[at]; worker.paused() && w.now.Sub(worker.pausedAt) > 10*time.Second {
		at = (at + 1) % len(w.workers)
	}
	return w.workers[at]
}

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
		s.core.Expire(s.now)
		do()
		if s.core.Step() {
			s.later(time.Microsecond, func() {})
		}
	})
}

func (s *simWorker) pull() {
	if s.pulling || s.core.fleet.Seq() == uint64(len(s.journal)) {
		return
	}
	s.pulling = true
	s.later(s.delay(), func() {
		for n := 1 + s.IntN(12); n > 0 && s.core.fleet.Seq() < uint64(len(s.journal)); n-- {
			s.core.Fold(s.record(s.core.fleet.Seq() + 1))
		}
		s.pulling = false
		s.pull()
	})
}

// take is a call's arrival from the queue group. If the decider stays silent,
// the worker decides by itself, though the decider may still hold the request too.
func (s *simWorker) take(t Task) {
	const silence = 500 * time.Millisecond
	if t.Job == nil || s.decider == nil || s.decider == s {
		s.submit(t)
		return
	}
	sentAt := s.now
	s.later(s.delay(), func() {
		if s.now.Sub(sentAt) >= time.Minute {
			return
		}
		forwarded, decider, heard := t, s.decider, false
		forwarded.Reply = func(message any) {
			heard = true
			s.later(s.delay(), func() { t.Reply(message) })
		}
		decider.submit(forwarded)
		s.later(silence, func() {
			if !heard && !s.flaw.trusting && s.now.Sub(sentAt) < time.Minute {
				if s.decider == decider {
					s.decider = s
				}
				s.submit(t)
			}
		})
	})
}

// submit holds the worker to the promise that whatever was acknowledged before a
// call is in the state that answers it. A real worker drops a call that has waited
// through any long pause. This one drops it only after a minute, so that the
// fold's own guards against late tries are put to the test.
func (s *simWorker) submit(t Task) {
	const patience = 5 * time.Second
	sentAt, mustSee, reply := s.now, s.acknowledged, t.Reply
	t.Payload = binary.AppendUvarint(nil, mustSee) // the Core copies it into its decision, for checkBasis
	t.Reply = func(message any) {
		if seen := s.core.fleet.Seq(); !unavailable(message) {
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

func (s *simWorker) Append(number uint64, batch []byte) {
	if len(batch) > s.core.MaxPayload {
		s.failf("a batch has %d bytes, and the limit is %d", len(batch), s.core.MaxPayload)
	}
	store := func() { s.store("", batch) }
	giveUp := func() { s.core.AppendFailed(number, "simulated") }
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
