package openstack

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/novasched/novasched/worker/internal/journal"
)

const (
	announceEvery = 2 * time.Second
	// missesToTell lets a bridge that has just lost its NATS, or has just stopped, fall silent first.
	missesToTell = 3
	// mostPeers bounds what is kept of the names that are heard.
	mostPeers = 256
)

// peerName is a random id, which is safe in a subject, and then the bridge's host.
var peerName = regexp.MustCompile(`^([A-Z2-7]{26}) (.{0,255})$`)

// peers finds the bridges of this cloud that use another journal. Such bridges do not see each other's
// claims, so two members of a server group that are placed at the same moment can break its policy.
//
// Each bridge announces an id through the broker, and answers to that id on its own NATS.
// A bridge that is heard through the broker, and that nobody answers for, is on another deployment.
type peers struct {
	attached
	mu    sync.Mutex
	known map[string]*peer // by id
}

type peer struct {
	heard  time.Time
	misses int
}

func (s *StandIn) watchPeers(ctx context.Context, with attached) {
	p := &peers{attached: with, known: map[string]*peer{}}
	with.worker.Registerer().MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "novasched_openstack_separate_bridges", Help: "Other bridges of this cloud that use another journal.",
	}, p.countSeparate))
	if err := p.run(ctx, s); err != nil && ctx.Err() == nil {
		with.worker.Log().Warn("this bridge cannot notice others that use another journal", "cause", err)
	}
}

func (p *peers) run(ctx context.Context, s *StandIn) error {
	broker, err := s.cloud.newBroker()
	if err != nil {
		return err
	}
	id := rand.Text()[:26]
	host, _ := os.Hostname() // it only helps the operator to find the bridge
	answering, err := p.conn.Subscribe(p.subject(id), func(m *nats.Msg) { _ = m.Respond(nil) })
	if err != nil {
		return err
	}
	defer func() { _ = answering.Unsubscribe() }()
	own := func() string {
		if s.broker.Ready() != nil {
			return ""
		}
		return id + " " + host
	}
	return broker.Meet(ctx, announceEvery, own, p.hear)
}

// subject is among the inboxes, which every worker's role may use.
func (p *peers) subject(id string) string {
	return journal.InboxPrefix(p.worker.Prefix()) + ".bridge." + id
}

func (p *peers) hear(name string) {
	parts := peerName.FindStringSubmatch(name)
	if parts == nil {
		return
	}
	id, host := parts[1], parts[2]
	_, err := p.conn.Request(p.subject(id), nil, time.Second)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		delete(p.known, id)
	}
	p.forgetSilent()
	if !errors.Is(err, nats.ErrNoResponders) || len(p.known) == mostPeers {
		return
	}
	if p.known[id] == nil {
		p.known[id] = new(peer)
	}
	other := p.known[id]
	other.heard = time.Now()
	other.misses++
	if other.misses == missesToTell {
		p.worker.Log().Error("another bridge answers this cloud's calls from another journal, so server groups may not hold; "+
			"start all bridges with --cluster, or with one --nats", "bridge", host)
	}
}

func (p *peers) forgetSilent() {
	maps.DeleteFunc(p.known, func(_ string, other *peer) bool { return time.Since(other.heard) > 15*announceEvery })
}

func (p *peers) countSeparate() (count float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forgetSilent()
	for _, other := range p.known {
		if other.misses >= missesToTell {
			count++
		}
	}
	return count
}
