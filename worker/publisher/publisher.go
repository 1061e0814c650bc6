// Package publisher tells a deployment about nodes. It serves one machine, a fleet that is published
// once, and a Mirror, which keeps a deployment equal to a cloud. It sends each report when
// it changes and at intervals, and sends the heartbeats of the hosts that are up.
package publisher

import (
	"cmp"
	"context"
	"reflect"
	"sync"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

// Events takes reports and heartbeats, and returns once they are stored. A *client.Client is one.
type Events interface {
	Report(ctx context.Context, report messages.NodeReport) error
	Heartbeat(ctx context.Context, host string) error
}

// Options may all be left out.
type Options struct {
	// Events takes the reports and heartbeats in the client's place, for a deployment whose hosts report to their own cells.
	Events Events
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

// Publisher is safe for concurrent use. It sends in rounds, one at a time, so that no report overtakes a newer one.
type Publisher struct {
	client  *client.Client
	options Options
	// wake tells Run that there is something new to send.
	wake chan struct{}
	// round is held for the whole of a round of sending, and is taken before mu.
	round sync.Mutex

	mu    sync.Mutex
	hosts map[string]*host
	// resend says that the next round must assume that the scheduler has nothing.
	resend bool
}

// host is guarded by Publisher.mu, except for beatDue, which only a round touches.
type host struct {
	name    string
	nodes   map[string]*node
	up      bool
	beatDue time.Time
}

type node struct {
	// report is the newest one. Publisher.mu guards the pointer, and what it points to never changes.
	report *messages.NodeReport
	// stored is the report that the scheduler is known to have, and due is when to repeat it. Only a round touches them.
	stored *messages.NodeReport
	due    time.Time
}

// New returns a publisher that knows no host. It sends nothing until Publish, Send or Run is called.
func New(c *client.Client, options Options) *Publisher {
	if options.Events == nil {
		options.Events = c
	}
	options.ReportEvery = cmp.Or(options.ReportEvery, time.Minute)
	options.HeartbeatEvery = cmp.Or(options.HeartbeatEvery, 10*time.Second)
	return &Publisher{client: c, options: options, wake: make(chan struct{}, 1), hosts: map[string]*host{}}
}

// Set makes a report its node's newest. If it differs from the last, the next round
// sends it. The caller must not change the report's slices and maps afterwards.
func (p *Publisher) Set(report messages.NodeReport) {
	p.mu.Lock()
	defer p.mu.Unlock()
	h, name := p.host(report.Host), cmp.Or(report.Node, report.Host)
	if h.nodes[name] == nil {
		h.nodes[name] = new(node)
	}
	if n := h.nodes[name]; !reflect.DeepEqual(n.report, &report) {
		n.report = &report
		p.nudge()
	}
}

// SetUp starts or stops a host's heartbeats; a host has none at first. They are sent only
// while the scheduler has the host's reports, lest they vouch for figures that are stale.
func (p *Publisher) SetUp(host string, up bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if h := p.host(host); h.up != up {
		h.up = up
		p.nudge()
	}
}

// Forget stops speaking for a node, or with "" for all of a host's. The heartbeats end with the last node.
// It waits for the round that is under way, so the caller may then delete the node without its coming back.
func (p *Publisher) Forget(host, node string) {
	p.round.Lock()
	defer p.round.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.host(host)
	delete(h.nodes, node)
	if node == "" || len(h.nodes) == 0 {
		delete(p.hosts, host)
	}
}

// Resend has everything sent again at once. Call it after a reconnection: the server that came back may have lost its store.
func (p *Publisher) Resend() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resend = true
	p.nudge()
}

func (p *Publisher) host(name string) *host {
	if p.hosts[name] == nil {
		p.hosts[name] = &host{name: name, nodes: map[string]*node{}}
	}
	return p.hosts[name]
}

func (p *Publisher) nudge() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}
