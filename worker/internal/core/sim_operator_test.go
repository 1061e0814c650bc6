package core

import (
	"cmp"
	"fmt"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// The operator's host is too small for any other caller's instance.
const (
	ownHost    = "own"
	ownRunning = "own-running"
	ownPending = "own-pending"
)

// operator makes every kind of change, one after the other, to things that
// nobody else touches. So it knows at all times what any worker must answer,
// and a late try of an earlier change shows as a difference.
type operator struct {
	*simulation
	steps int

	disabled, forcedDown, pending bool
	// aggregate and name are the steps that set them, and 0 while they are not set.
	aggregate, name int
	memoryMB        int64
}

func (o *operator) begin() {
	o.reportOwn()
	o.call(Task{Op: &messages.Heartbeat{Host: ownHost}}, func(any) { o.step() })
}

func (o *operator) reportOwn() {
	payload, _ := messages.JSON.Marshal(&messages.NodeReport{Host: ownHost, VCPUs: 8, MemoryMB: slotMB / 2, Instances: []string{ownRunning}})
	o.store(ownHost, payload)
}

func (o *operator) step() {
	const lastStep = 12
	o.steps++
	if o.steps > lastStep {
		return
	}
	next := func() { o.look(o.IntN(len(looks)), "the operator misses its own work", o.step) }
	[]func(func()){o.setService, o.setAggregate, o.claimOrRelease, o.claimOrRelease, o.describe, o.resize, o.removeNode}[o.IntN(7)](next)
}

func (o *operator) usable() bool { return !o.disabled && !o.forcedDown }

func (o *operator) setService(then func()) {
	update := &messages.UpdateService{Host: ownHost}
	if o.forcedDown || o.usable() && o.IntN(2) == 0 {
		o.forcedDown = !o.forcedDown
		update.ForcedDown = new(o.forcedDown)
	} else {
		o.disabled = !o.disabled
		update.Disabled = new(o.disabled)
	}
	o.change(update, then)
}

func (o *operator) setAggregate(then func()) {
	if o.aggregate != 0 && o.IntN(2) == 0 {
		o.aggregate = 0
		o.change(&messages.DeleteAggregate{Name: ownHost}, then)
		return
	}
	o.aggregate = o.steps
	own := messages.Aggregate{Name: ownHost, Hosts: []string{ownHost}, Metadata: map[string]string{"step": fmt.Sprint(o.steps)}}
	o.change(&messages.UpdateAggregates{Aggregates: []messages.Aggregate{own}}, then)
}

func (o *operator) request(instance string) *messages.Request {
	return &messages.Request{
		RequestID: fmt.Sprint("own", o.steps), InstanceUUIDs: []string{instance},
		Flavor: messages.Flavor{VCPUs: 1, MemoryMB: int64(o.steps)}, RequestedDestination: &messages.Destination{Host: ownHost},
	}
}

func (o *operator) place(request *messages.Request, then func()) {
	o.call(Task{Job: scheduler.NewJob(request)}, func(message any) {
		if err := message.(*messages.Reply).Error; err != nil {
			o.failf("the operator misses its own work: %s was told %v", request.RequestID, err)
		}
		then()
	})
}

// claimOrRelease names no request in its release, so a late try would end a newer claim.
func (o *operator) claimOrRelease(then func()) {
	switch {
	case o.pending:
		o.pending = false
		o.change(&messages.Release{InstanceUUIDs: []string{ownPending}}, then)
	case o.usable():
		o.pending = true
		o.place(o.request(ownPending), then)
	default:
		o.setService(then)
	}
}

func (o *operator) describe(then func()) {
	o.name, o.memoryMB = o.steps, int64(o.steps)
	o.change(&messages.DescribeInstances{Instances: []messages.InstanceDescription{
		{InstanceUUID: ownRunning, Name: fmt.Sprint(o.name), Flavor: messages.Flavor{VCPUs: 1, MemoryMB: o.memoryMB}},
	}}, then)
}

// resize is finished or given up at random.
func (o *operator) resize(then func()) {
	if !o.usable() {
		o.setService(then)
		return
	}
	request, finished := o.request(ownRunning), o.IntN(2) == 0
	request.Resize = true
	if finished {
		o.memoryMB = request.Flavor.MemoryMB
	}
	o.place(request, func() { o.change(&messages.Release{InstanceUUIDs: request.InstanceUUIDs, Resized: finished}, then) })
}

// removeNode takes the claim along. The node then reports again, and its instance is what it was.
func (o *operator) removeNode(then func()) {
	var removal state.Op = &messages.DeleteNode{Host: ownHost}
	if !o.pending && o.IntN(2) == 0 {
		o.reportOwn()
		removal = &state.DeadNode{Host: ownHost, Node: ownHost, ReportSeq: uint64(len(o.journal))}
	}
	o.pending = false
	again := func() { o.after(time.Millisecond, func() { o.reportOwn(); then() }) }
	if _, proposal := removal.(*state.DeadNode); proposal {
		o.call(Task{Op: removal}, func(any) { again() })
	} else {
		o.change(removal, again)
	}
}

// looks are the ways to read. Each gives a task, what its reply must say, and what a reply says.
var looks = []func(*operator) (task Task, want string, read func(reply any) string){
	func(o *operator) (Task, string, func(any) string) {
		return Task{List: &HostsQuery{Host: ownHost}}, fmt.Sprintln("service", o.disabled, o.forcedDown), func(reply any) (got string) {
			for _, row := range reply.(*messages.HostsReply).Hosts {
				got += fmt.Sprintln("service", row.Disabled, row.ForcedDown)
			}
			return got
		}
	},
	func(o *operator) (Task, string, func(any) string) {
		return Task{List: &ClaimsQuery{Host: ownHost}}, fmt.Sprint("pending ", o.pending), func(reply any) string {
			return fmt.Sprint("pending ", len(reply.(*messages.ClaimsReply).Claims) > 0)
		}
	},
	func(o *operator) (Task, string, func(any) string) {
		return Task{List: &messages.AggregatesQuery{Limit: 1}}, fmt.Sprint("aggregate ", o.aggregate), func(reply any) string {
			return "aggregate " + cmp.Or(reply.(*messages.AggregatesReply).Aggregates[0].Metadata["step"], "0")
		}
	},
	func(o *operator) (Task, string, func(any) string) {
		return Task{List: &messages.InstancesQuery{InstanceUUID: ownRunning}}, fmt.Sprintln("instance", o.name, o.memoryMB), func(reply any) (got string) {
			for _, row := range reply.(*messages.InstancesReply).Instances {
				got += fmt.Sprintln("instance", cmp.Or(row.Name, "0"), cmp.Or(row.Flavor, new(messages.Flavor)).MemoryMB)
			}
			return got
		}
	},
	func(o *operator) (Task, string, func(any) string) {
		request := o.request("own-dry")
		request.RequestID, request.DryRun = "own-dry", true
		return Task{Job: scheduler.NewJob(request)}, fmt.Sprint("fits ", o.usable()), func(reply any) string {
			return fmt.Sprint("fits ", reply.(*messages.Reply).Error == nil)
		}
	},
}

func (o *operator) look(which int, symptom string, then func()) {
	task, want, read := looks[which](o)
	o.call(task, func(reply any) {
		if got := read(reply); got != want {
			o.failf("%s: step %d finds %q, not %q", symptom, o.steps, got, want)
		}
		then()
	})
}

// lookAtEverything is for the end, when every late try has arrived.
func (o *operator) lookAtEverything() {
	for which := range looks {
		o.look(which, "the operator's work was undone", func() {})
	}
}
