package core

import (
	"slices"
	"time"

	"github.com/novasched/novasched/messages"
)

const (
	// deciderSilence is how long a decider that holds our requests may neither answer nor write.
	deciderSilence = 500 * time.Millisecond
	// forwardPatience is how long one request may be with a decider that does, since a message can be lost.
	forwardPatience = 2 * time.Second
)

// Relay carries requests to another worker, which submits them as Forwarded tasks.
// It may lose, delay or repeat them, and their answers too.
type Relay interface {
	// Forward sends requests whose tickets count up from first. It must not
	// block, call back into the Core, or keep the slice. An answer is given to
	// Relayed. If the requests certainly reached nobody, Undelivered should be told.
	Forward(decider string, first uint64, tasks []*Task)
}

// forwarding holds the requests that are left to the decider.
type forwarding struct {
	// outbox holds those that the next step sends.
	outbox []*Task
	// handed holds those that were sent, in the order of their tickets, of which first is the first.
	// Its first entry always has a task; a later one has none once it is done with.
	handed []handover
	first  uint64
	// heardAt is when the decider of the first entry last answered or wrote.
	heardAt time.Time
}

type handover struct {
	task    *Task
	decider string
	at      time.Time
}

// forwards says whether a task is for another worker to decide. A forwarded
// request goes no further, so none can travel in a circle while views differ.
func (c *Core) forwards(t *Task) bool {
	return t.Job != nil && !t.Job.Request.DryRun && !t.Forwarded && c.Decider() != "" && c.Decider() != c.ID
}

// forward sends the outbox, or keeps its requests if the decider has gone since they came.
func (c *Core) forward() {
	f := &c.forwarding
	f.outbox = slices.DeleteFunc(f.outbox, func(t *Task) bool { return t.answered })
	if len(f.outbox) == 0 {
		return
	}
	if c.forwards(f.outbox[0]) {
		first := f.first + uint64(len(f.handed))
		for _, t := range f.outbox {
			f.handed = append(f.handed, handover{task: t, decider: c.Decider(), at: c.now})
		}
		c.Relay.Forward(c.Decider(), first, f.outbox)
	} else {
		c.arrived = append(c.arrived, f.outbox...)
	}
	clear(f.outbox)
	f.outbox = f.outbox[:0]
}

// Relayed takes the decider's answer to a forwarded request. Unless that is
// Unavailable, the task's Reply gets it as it is.
func (c *Core) Relayed(ticket uint64, answer any) {
	f := &c.forwarding
	if ticket < f.first || ticket-f.first >= uint64(len(f.handed)) || f.handed[ticket-f.first].task == nil {
		return
	}
	h := &f.handed[ticket-f.first]
	c.hear(h.decider)
	if reply, ok := answer.(*messages.Reply); ok && reply.Error != nil && reply.Error.Code == messages.Unavailable {
		c.takeBack(h)
	} else {
		h.task.answer(answer)
		h.task = nil
	}
	f.trim()
}

// Undelivered says that the requests with the tickets from first to last reached no worker.
func (c *Core) Undelivered(first, last uint64) {
	f := &c.forwarding
	for i := range f.handed {
		if ticket := f.first + uint64(i); first <= ticket && ticket <= last {
			c.takeBack(&f.handed[i])
		}
	}
	f.trim()
}

// Tick tells the time. It must be called before Step whenever time has passed,
// and at least every 50 ms or so while requests are forwarded. It takes back
// those of a decider that has died or frozen.
func (c *Core) Tick(now time.Time) {
	c.now = now
	c.election.forgive(now)
	f := &c.forwarding
	for len(f.handed) > 0 {
		oldest := f.handed[0]
		waited := now.Sub(oldest.at)
		if waited < forwardPatience && min(waited, now.Sub(f.heardAt)) < deciderSilence {
			return
		}
		for i := range f.handed {
			if f.handed[i].decider == oldest.decider {
				c.takeBack(&f.handed[i])
			}
		}
		f.trim()
	}
}

// takeBack has this worker decide a request after all. If the other worker
// decides it too, the fold lets only one of them claim, since the id is the same.
// If this one refuses it, the other's claim is overtaken.
func (c *Core) takeBack(h *handover) {
	if h.task == nil {
		return
	}
	c.election.shun(h.decider, c.now)
	c.arrived = append(c.arrived, h.task)
	h.task = nil
}

func (c *Core) hear(worker string) {
	if f := &c.forwarding; len(f.handed) > 0 && f.handed[0].decider == worker {
		f.heardAt = c.now
	}
}

func (f *forwarding) trim() {
	for len(f.handed) > 0 && f.handed[0].task == nil {
		f.handed, f.first = f.handed[1:], f.first+1
	}
}

// abandon forgets every request. No ticket is used twice, so a late answer finds none.
func (f *forwarding) abandon() { *f = forwarding{first: f.first + uint64(len(f.handed))} }
