// Package core is a worker without clock, goroutine or I/O: tasks and journal
// records go in, replies and batches come out. The real worker and the
// simulation drive the same code.
package core

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/options"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// Port is the world outside. Its methods must not block, or call back into the Core.
type Port interface {
	// ReadHead asks for the journal's last sequence, to be given to HeadRead.
	// It is not called again before that.
	ReadHead()
	// Append asks for a batch's payload to be stored. It is not called again before that batch has been folded,
	// or given to AppendFailed. Unless the batch's Ops are nil, it may be folded once in place of the decoded payload.
	Append(batch state.Batch, payload []byte)
	// Lost tells of a claim that lost its race, and is decided again.
	Lost()
	// Panicked tells of a request that a plug-in could not take.
	Panicked(requestID string, cause any)
}

// Options configure a Core.
type Options struct {
	// ID names this Core in the journal. No other may ever have it.
	ID       string
	Settings plugin.Settings
	// MaxPayload is the most bytes that a batch or a reply may have.
	MaxPayload int
	// Head is the journal's last sequence at the time when the map was restored.
	Head uint64
	// Replicated says that storing a batch takes much longer than reading the head. Tasks that
	// come while a batch is outstanding then ask for the head, instead of waiting for the next batch.
	Replicated bool
	// Relay, unless nil, lets the worker leave its requests for claims to the decider.
	// Others forward to this worker if its ID begins with DeciderPrefix.
	Relay Relay
	// Offload, unless nil, runs the encoding of a listing away from the Core. ListingSent must be called after it.
	Offload func(send func())
}

// Core answers tasks. It is not safe for concurrent use.
//
// Every task is in held from Submit until it is answered. Besides, a task that
// is not answered is in exactly one of these places:
//
//	forwarding  it is a request that the decider is to answer
//	arrived     it reads, and it is not yet known how far the journal had got when it came
//	asking      as in arrived, and a reading of the head is on its way for it
//	gates       it waits until the fold has got to a known place
//	ready       it can be done now
//	listings    as in ready, but it is a listing, and waits for the one before to be sent
//	events      as in ready, but it goes first, so that an overload cannot take hosts down
//	a batch     its operation is in open or in sent, and it waits for the fold's verdict
//
// A task that reads reaches ready only through a gate. So whatever was
// acknowledged before it came is in the state that answers it.
type Core struct {
	Options
	port      Port
	fleet     *state.HostStateMap
	scheduler *scheduler.Scheduler
	config    state.Config
	// mayUpgrade is set by AllowUpgrade.
	mayUpgrade bool

	// held is oldest first, and so in the order of the deadlines. Answered tasks leave it only from the front.
	held            []*Task
	arrived, asking []*Task
	// readingHead is set from Port.ReadHead until HeadRead.
	readingHead   bool
	gates         []gate
	events, ready []*Task
	listings      []*Task
	// sendingListing is set from Offload until ListingSent.
	sendingListing bool

	election   election
	forwarding forwarding
	wanting    wanting
	// now is the time of the last Tick.
	now time.Time

	// open is the batch that grows. sent is the one that is outstanding, and has the number 0 while none is.
	open, sent batch
	// lingering says that the open batch could have been sent in the last step, and was kept for one more.
	lingering bool
	// settled is the number of the last batch that was folded or given up.
	settled uint64

	// inFlight holds the claims of sent and then of open. The first assumed of them are drafts on the fleet.
	inFlight []*state.Decision
	assumed  int
	// serial counts the claims that this Core has proposed.
	serial uint64
	// These count down the claims that still get more candidates, because
	// another worker has decided lately, or has taken a candidate of ours.
	accompanied, contended int
}

// gate holds tasks until the record seq and this worker's own batch of that number have both been folded. Either may be 0.
type gate struct {
	seq, batch uint64
	tasks      []*Task
}

// New takes over a map. The first batch announces the configuration.
func New(o Options, fleet *state.HostStateMap, port Port) (*Core, error) {
	s, err := scheduler.New(o.Settings, fleet)
	if err != nil {
		return nil, err
	}
	c := &Core{Options: o, port: port, fleet: fleet, scheduler: s, config: Describe(o.Settings)}
	c.open = batch{number: 1, wanted: true}
	return c, nil
}

// Describe records the value of every option that decisions depend on, so that
// a replay does not depend on the defaults of its own release.
func Describe(settings plugin.Settings) state.Config {
	all := plugin.Settings{}
	for _, o := range append(options.Deciding(), options.OfExpressions(settings)...) {
		if o.Kind == plugin.List || o.Kind == plugin.Multi {
			all[o.Key()] = append([]string{}, settings.List(o)...)
		} else {
			all[o.Key()] = []string{settings.String(o)}
		}
	}
	text, _ := json.Marshal(all) // lists of strings cannot fail
	return state.Config{ID: xxhash.Sum64(text), Text: string(text)}
}

// Config is what this Core decides by.
func (c *Core) Config() state.Config { return c.config }

// Fleet returns the folded state, without this worker's claims in flight.
// It stays so until the next Step.
func (c *Core) Fleet() *state.HostStateMap {
	c.fleet.DiscardDrafts()
	c.assumed = 0
	return c.fleet
}

// Submit takes a task. Its deadline must not be before that of the task before.
func (c *Core) Submit(t *Task) {
	c.held = append(c.held, t)
	switch {
	case c.forwards(t):
		c.forwarding.outbox = append(c.forwarding.outbox, t)
	case t.reads():
		c.arrived = append(c.arrived, t)
	case t.isEvent():
		c.events = append(c.events, t)
	default:
		c.ready = append(c.ready, t)
	}
}

// Announce makes the worker append a batch, even an empty one.
func (c *Core) Announce() { c.open.wanted = true }

// HeadRead answers ReadHead. age is how old the journal's last entry is by the
// journal's own clock. If that is over a second, a tick moves the fold's clock first.
func (c *Core) HeadRead(seq uint64, age time.Duration) {
	g := gate{seq: seq, tasks: c.asking}
	if age.Abs() > time.Second && len(c.asking) > 0 {
		c.open.wanted, g.batch = true, c.open.number
	}
	c.gates = append(c.gates, g)
	c.asking = nil
	c.readingHead = false
}

// Step does some of the work that can be done now, and says whether there is more.
func (c *Core) Step() (more bool) {
	if c.fleet.Format() < state.NewestFormat {
		c.upgrade()
		return false
	}
	c.forward()
	c.gates = slices.DeleteFunc(c.gates, func(g gate) bool {
		passed := g.seq <= c.fleet.Seq() && g.batch <= c.settled
		if passed {
			c.ready = append(c.ready, g.tasks...)
		}
		return passed
	})
	// A step is short, so that records and events do not wait behind a long queue.
	const mostEvents, mostTasks = 4096, 64
	worked := len(c.ready) > 0
	c.events, c.ready = c.work(c.events, mostEvents), c.work(c.ready, mostTasks)
	// A batch then waits for one more step, so that the tasks which came meanwhile can wait for it.
	c.lingering = worked && !c.lingering && c.sent.number == 0
	if c.lingering {
		return true
	}
	c.send()
	if (c.sent.number == 0 || c.Replicated) && !c.readingHead && len(c.arrived) > 0 {
		c.asking = c.arrived
		c.arrived = nil
		c.readingHead = true
		c.port.ReadHead()
	}
	c.listOne()
	for len(c.held) > 0 && c.held[0].answered {
		c.held[0], c.held = nil, c.held[1:]
	}
	return !c.open.full && len(c.events)+len(c.ready) > 0 || len(c.listings) > 0 && !c.sendingListing
}

// work returns the tasks that are left.
func (c *Core) work(queue []*Task, effort int) []*Task {
	for len(queue) > 0 && effort > 0 && !c.open.full {
		t := queue[0]
		if !t.answered && !c.perform(t) {
			break
		}
		effort -= t.effort()
		queue[0], queue = nil, queue[1:]
	}
	return queue
}

// perform returns false if the task must wait for room in a batch.
func (c *Core) perform(t *Task) bool {
	switch {
	case t.Job != nil:
		return c.decide(t)
	case t.List != nil:
		c.listings = append(c.listings, t)
		return true
	default:
		return c.change(t)
	}
}

// Idle says whether every task has been answered.
func (c *Core) Idle() bool {
	return !c.sendingListing && !slices.ContainsFunc(c.held, func(t *Task) bool { return !t.answered })
}

// Expire gives up the tasks whose deadline has passed.
func (c *Core) Expire(now time.Time) {
	expired := false
	for len(c.held) > 0 && (c.held[0].answered || !now.Before(c.held[0].Deadline)) {
		if t := c.held[0]; !t.answered {
			expired = true
			t.Fail(messages.Errorf(messages.Unavailable, "the journal did not answer in time, or the worker is overloaded; %s", retryAdvice))
		}
		c.held[0], c.held = nil, c.held[1:]
	}
	if expired {
		// While the journal is away nothing else would empty these.
		answered := func(t *Task) bool { return t.answered }
		c.arrived = slices.DeleteFunc(c.arrived, answered)
		c.events = slices.DeleteFunc(c.events, answered)
		c.ready = slices.DeleteFunc(c.ready, answered)
		c.gates = slices.DeleteFunc(c.gates, func(g gate) bool { return !slices.ContainsFunc(g.tasks, func(t *Task) bool { return !t.answered }) })
	}
}

const retryAdvice = "the outcome may be unknown, so retry with the same request_id"

// Abandon gives up every task, and the claims in flight.
func (c *Core) Abandon(cause string) {
	for _, t := range c.held {
		t.Fail(messages.Errorf(messages.Unavailable, "%s; %s", cause, retryAdvice))
	}
	c.Fleet()
	c.held = nil
	c.arrived = nil
	c.asking = nil
	c.gates = nil
	c.events = nil
	c.ready = nil
	c.inFlight = nil
	c.listings = nil
	c.forwarding.abandon()
	c.settled = c.open.number
	c.open, c.sent = batch{number: c.open.number + 1}, batch{}
}
