package core

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	"github.com/novasched/novasched/filters/plugin"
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

	// relayed says that most workers leave their requests to a decider.
	relayed bool
	// The journal and all workers are gone until backAt.
	backAt time.Time

	faulty bool
	flaw   flaw
	// acknowledged is the last entry whose effect any caller or node may have been told of.
	acknowledged uint64
	// stored is told of each entry as the journal takes it.
	stored          func(*state.Record)
	failures        []string
	lost, forwarded int
}

// flaw breaks the workers or the fold on purpose, to show that a check can fail.
type flaw struct {
	// tamper, if set, changes each record before anybody folds it.
	tamper func(*state.Record)
	// staleHead tells a worker that it has caught up when it has not.
	staleHead bool
	// anonymous sends changes without their ids.
	anonymous bool
	// trusting tells a worker nothing of the time, so it waits for the decider for ever.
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
	} else {
		r.Batch, err = decoder.Batch(e.payload)
	}
	if err != nil {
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
		fleet, err = state.Restore(bytes.NewReader(w.snapshot))
		if err != nil {
			panic(err)
		}
	}
	w.born++
	worker := &simWorker{world: w, pausedAt: w.now, resumeAt: w.backAt}
	o := Options{ID: fmt.Sprint("w", w.born), Settings: w.settings(), MaxPayload: []int{1 << 20, 6000}[w.IntN(2)], Head: uint64(len(w.journal))}
	o.Replicated = w.born%2 == 1
	if w.relayed && w.IntN(6) > 0 {
		prefix := DeciderPrefix
		if w.born%3 == 0 {
			prefix = PreferredPrefix
		}
		o.ID, o.Relay = prefix+o.ID, worker
	}
	worker.core, err = New(o, fleet, worker)
	if err != nil {
		panic(err)
	}
	worker.core.AllowUpgrade()
	worker.pull()
	return worker
}

// find returns the place of a worker, or -1 if it is dead.
func (w *world) find(id string) int {
	return slices.IndexFunc(w.workers, func(worker *simWorker) bool { return worker.core.ID == id })
}

// victim is the place of a worker: the decider's more often than not, if there is one.
func (w *world) victim() int {
	if at := w.find(w.workers[0].core.Decider()); at >= 0 && w.IntN(3) > 0 {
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

// anyWorker is the queue group, which NATS takes a paused worker out of after some seconds.
func (w *world) anyWorker() *simWorker {
	at := w.IntN(len(w.workers))
	if worker := w.workers[at]; worker.paused() && w.now.Sub(worker.pausedAt) > 10*time.Second {
		at = (at + 1) % len(w.workers)
	}
	return w.workers[at]
}
