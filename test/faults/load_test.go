package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

// newRequest asks for instances of one slot. A group's members are never listed.
func newRequest(id string, instances int, group string, policy messages.Policy) messages.Request {
	request := messages.Request{RequestID: id, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 512}}
	for i := range instances {
		request.InstanceUUIDs = append(request.InstanceUUIDs, fmt.Sprint(id, "/", i))
	}
	if policy != "" {
		request.InstanceGroup = &messages.InstanceGroup{UUID: group, Policy: policy}
	}
	return request
}

func together(n int, each func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { each(i) })
	}
	all.Wait()
}

func (d *deployment) schedule(request messages.Request) (reply messages.Reply, err error) {
	attempts := 0
	err = d.insist(func(ctx context.Context) error {
		reply, err = d.client.Schedule(ctx, request)
		attempts++
		return err
	})
	if attempts > 1 && errors.Is(err, client.ErrNoValidHost) {
		d.doubtful.Store(request.RequestID, true)
	}
	return reply, err
}

// placement is a request and its answer.
type placement struct {
	request    messages.Request
	selections []messages.Selection
}

// place returns nil after a refusal.
func (d *deployment) place(request messages.Request) *placement {
	reply, err := d.schedule(request)
	if err == nil {
		err = d.ledger.enter(request, reply.Selections)
	}
	if err == nil {
		return &placement{request, reply.Selections}
	}
	if !errors.Is(err, client.ErrNoValidHost) && d.t.Context().Err() == nil {
		d.t.Errorf("%s: %v", request.RequestID, err)
	}
	return nil
}

// release first repeats the request, which shows whether its claims still stand.
func (d *deployment) release(p *placement) {
	reply, err := d.schedule(p.request)
	if d.t.Context().Err() == nil && !slices.EqualFunc(p.selections, reply.Selections, func(a, b messages.Selection) bool { return a.Host == b.Host && a.Weight == b.Weight }) {
		d.t.Errorf("%s got %v, and its repeat %v (%v)", p.request.RequestID, p.selections, reply.Selections, err)
	}
	d.ledger.remove(p.request.InstanceUUIDs...)
	d.sendRelease(p.request.RequestID, p.request.InstanceUUIDs...)
}

const callers = 32

// load is callers that together want more slots than there are.
type load struct {
	*deployment
	held     [callers][]*placement // by caller, oldest first
	answered atomic.Int64
	serial   atomic.Int64
	// histories may be added once the journal is in format 2, which knows the ids of changes and failure domains.
	histories []*history
}

// newLoad also puts the hosts in four racks, by the first part of their names.
func newLoad(d *deployment) *load {
	racks := make([]messages.Aggregate, 4)
	for i := range hosts {
		rack := &racks[i%len(racks)]
		rack.Name, rack.Hosts = rackOf(hostName(i)), append(rack.Hosts, hostName(i))
		rack.Metadata = map[string]string{"rack": rack.Name}
	}
	d.must(func(ctx context.Context) error { return d.patient.UpdateAggregates(ctx, racks...) })
	return &load{deployment: d, histories: []*history{d.watchHost(0), d.watchHost(1)}}
}

// during runs the callers from before a fault until they are served after it, and then audits.
func (l *load) during(fault func()) {
	l.t.Helper()
	ctx, stop := context.WithCancel(l.t.Context())
	var running sync.WaitGroup
	keepOn := func(step func()) {
		running.Go(func() {
			for ctx.Err() == nil && !l.t.Failed() {
				step()
			}
		})
	}
	for i := range l.held {
		keepOn(func() { l.step(&l.held[i]) })
	}
	for _, h := range l.histories {
		for _, c := range h.callers {
			keepOn(c.step)
		}
	}
	// A fault that fails the test must not wait for callers that nobody will answer.
	l.t.Cleanup(running.Wait)
	defer stop()
	l.waitForAnswers()
	fault()
	l.waitForAnswers()
	stop()
	running.Wait()
	l.audit()
	for _, h := range l.histories {
		h.check()
	}
}

func (l *load) waitForAnswers() {
	enough := l.answered.Load() + 300
	harness.Eventually(l.t, "callers are served", func() bool { return l.answered.Load() >= enough || l.t.Failed() })
}

func (l *load) step(held *[]*placement) {
	request := newRequest(fmt.Sprint("r", l.serial.Add(1)), 1+rand.N(3), "", "")
	switch group := rand.N(16); {
	case group < 2:
		request.InstanceGroup = &messages.InstanceGroup{UUID: fmt.Sprint(group), Policy: messages.AntiAffinity}
	case group < 4:
		request.InstanceGroup = &messages.InstanceGroup{UUID: fmt.Sprint(group), Policy: messages.Affinity}
	case group == 4:
		l.announce(rand.N(hosts))
	case group == 5 && l.histories != nil:
		rules := &messages.GroupRules{SpreadBy: "rack", MaxServerPerDomain: 2}
		request.InstanceGroup = &messages.InstanceGroup{UUID: "racks", Policy: messages.AntiAffinity, Rules: rules}
	}
	p := l.place(request)
	l.answered.Add(1)
	if p != nil {
		*held = append(*held, p)
	}
	if mostHeld := 14; len(*held) > mostHeld || p == nil && len(*held) > 0 {
		l.release((*held)[0])
		*held = (*held)[1:]
	}
}
