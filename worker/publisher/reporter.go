// Package publisher speaks for nodes: it sends their reports when they change and
// at intervals, and their hosts' heartbeats. It serves one machine or a whole fleet.
package publisher

import (
	"cmp"
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/novasched/novasched/messages"
)

// Scheduler takes reports and heartbeats, and returns once they are stored. A *client.Client is one.
type Scheduler interface {
	Report(ctx context.Context, report messages.NodeReport) error
	Heartbeat(ctx context.Context, host string) error
}

// Options may all be left out.
type Options struct {
	// ReportEvery is how often a report is sent again though it has not changed. The default is a minute.
	ReportEvery time.Duration
	// HeartbeatEvery is 10 seconds by default.
	HeartbeatEvery time.Duration
	// Stored is told of each report that the scheduler acknowledged, and whether it was
	// news to the scheduler. It may be called from several goroutines at once.
	Stored func(report *messages.NodeReport, changed bool)
	// Trouble is told by Run why sending fails, once for each cause, and nil when it works again.
	Trouble func(err error)
}

// Reporter is safe for concurrent use. It sends in rounds, one at a time, so that no report overtakes a newer one.
type Reporter struct {
	scheduler Scheduler
	options   Options
	// wake tells Run that there is something new to send.
	wake chan struct{}
	// round is held for the whole of a round of sending, and is taken before mu.
	round sync.Mutex

	mu    sync.Mutex
	hosts map[string]*host
	// resend says that the next round must assume that the scheduler has nothing.
	resend bool
}

// host is guarded by Reporter.mu, except for beatDue, which only a round touches.
type host struct {
	name    string
	nodes   map[string]*node
	up      bool
	beatDue time.Time
}

type node struct {
	// report is the newest one. Reporter.mu guards the pointer, and what it points to never changes.
	report *messages.NodeReport
	// stored is the report that the scheduler is known to have, and due is when to repeat it. Only a round touches them.
	stored *messages.NodeReport
	due    time.Time
}

// New returns a reporter that knows no host. It sends nothing until Send or Run is called.
func New(scheduler Scheduler, options Options) *Reporter {
	options.ReportEvery = cmp.Or(options.ReportEvery, time.Minute)
	options.HeartbeatEvery = cmp.Or(options.HeartbeatEvery, 10*time.Second)
	return &Reporter{scheduler: scheduler, options: options, wake: make(chan struct{}, 1), hosts: map[string]*host{}}
}

// Set makes a report its node's newest. If it differs from the last, the next round
// sends it. The caller must not change the report's slices and maps afterwards.
func (r *Reporter) Set(report messages.NodeReport) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h, name := r.host(report.Host), cmp.Or(report.Node, report.Host)
	if h.nodes[name] == nil {
		h.nodes[name] = new(node)
	}
	if n := h.nodes[name]; !reflect.DeepEqual(n.report, &report) {
		n.report = &report
		r.nudge()
	}
}

// SetUp starts or stops a host's heartbeats; a host has none at first. They are sent only
// while the scheduler has the host's reports, lest they vouch for figures that are stale.
func (r *Reporter) SetUp(host string, up bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if h := r.host(host); h.up != up {
		h.up = up
		r.nudge()
	}
}

// Forget stops speaking for a node, or with "" for all of a host's. The heartbeats end with the last node.
// It waits for the round that is under way, so the caller may then delete the node without its coming back.
func (r *Reporter) Forget(host, node string) {
	r.round.Lock()
	defer r.round.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.host(host)
	delete(h.nodes, node)
	if node == "" || len(h.nodes) == 0 {
		delete(r.hosts, host)
	}
}

// Resend has everything sent again at once. Call it after a reconnection: the server that came back may have lost its store.
func (r *Reporter) Resend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resend = true
	r.nudge()
}

func (r *Reporter) host(name string) *host {
	if r.hosts[name] == nil {
		r.hosts[name] = &host{name: name, nodes: map[string]*node{}}
	}
	return r.hosts[name]
}

func (r *Reporter) nudge() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}
