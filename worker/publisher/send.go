package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

const (
	inFlight     = 64
	longestPause = 5 * time.Second
	// pollEvery is how often Run looks for what has become due, unless heartbeats need it to look more often.
	pollEvery = 100 * time.Millisecond
)

// Run sends what is due until the context ends. After a failure it pauses, longer each time.
func (p *Publisher) Run(ctx context.Context) {
	var pause time.Duration
	var last error
	for {
		err := p.Send(ctx, time.Now())
		if ctx.Err() != nil {
			return
		}
		if p.options.Trouble != nil && fmt.Sprint(err) != fmt.Sprint(last) {
			p.options.Trouble(err)
		}
		last = err
		wait := min(pollEvery, p.options.HeartbeatEvery/4)
		if err == nil || errors.Is(err, client.ErrInvalidRequest) {
			pause = 0
		} else {
			pause = min(2*pause+pollEvery, longestPause)
			wait = pause - rand.N(pause/2) // so that nodes which failed together do not try again together
		}
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		case <-time.After(wait):
		}
	}
}

// dueMessages is what a round has to send for one host.
type dueMessages struct {
	host *host
	// reports holds the newest report, as the round began, of each node that is due.
	reports map[*node]*messages.NodeReport
	beat    bool
}

// Send is one round: it sends each report that is new or due at the time now, and then its host's
// heartbeat, if that is due. A report that is refused as invalid holds up only its own host, and its
// error is returned at the end. Any other failure ends the round, and the next one takes up what is left.
func (p *Publisher) Send(ctx context.Context, now time.Time) error { return p.send(ctx, now, nil) }

// send is a round for some hosts, or for all if only is nil.
func (p *Publisher) send(ctx context.Context, now time.Time, only map[string]bool) error {
	p.round.Lock()
	defer p.round.Unlock()
	var refusals []error
	var mu sync.Mutex
	err := Each(ctx, p.dueNow(now, only), func(ctx context.Context, e dueMessages) error {
		err := p.sendFor(ctx, e, now)
		if !errors.Is(err, client.ErrInvalidRequest) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		refusals = append(refusals, fmt.Errorf("host %s: %w", e.host.name, err))
		return nil
	})
	if err != nil || len(refusals) == 0 {
		return err
	}
	// The same refusal is named each time, so that it counts as one cause.
	return slices.MinFunc(refusals, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
}

func (p *Publisher) dueNow(now time.Time, only map[string]bool) (due []dueMessages) {
	p.mu.Lock()
	defer p.mu.Unlock()
	hosts := p.hosts
	if only != nil && !p.resend {
		hosts = map[string]*host{}
		for name := range only {
			if h := p.hosts[name]; h != nil {
				hosts[name] = h
			}
		}
	}
	for _, h := range hosts {
		if p.resend || !h.up {
			h.beatDue = time.Time{}
		}
		e := dueMessages{host: h, beat: h.up && !now.Before(h.beatDue)}
		for _, n := range h.nodes {
			if p.resend {
				n.stored = nil
			}
			if n.stored != n.report || !now.Before(n.due) {
				if e.reports == nil {
					e.reports = map[*node]*messages.NodeReport{}
				}
				e.reports[n] = n.report
			}
		}
		if e.beat || e.reports != nil {
			due = append(due, e)
		}
	}
	p.resend = false
	return due
}

func (p *Publisher) sendFor(ctx context.Context, e dueMessages, now time.Time) error {
	var refusal error
	for n, report := range e.reports {
		changed := n.stored != report
		n.stored = nil // a report that gets no answer may or may not be stored
		err := p.options.Events.Report(ctx, *report)
		if errors.Is(err, client.ErrInvalidRequest) {
			refusal = err
			continue
		} else if err != nil {
			return err
		}
		n.stored, n.due = report, nextTurn(e.host.name, now, p.options.ReportEvery)
		if p.options.Stored != nil {
			p.options.Stored(report, changed)
		}
	}
	if refusal != nil || !e.beat {
		return refusal
	}
	if err := p.options.Events.Heartbeat(ctx, e.host.name); err != nil {
		// A scheduler that was away may come back with an empty store.
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, n := range e.host.nodes {
			n.stored = nil
		}
		return err
	}
	e.host.beatDue = nextTurn(e.host.name, now, p.options.HeartbeatEvery)
	return nil
}

var turns = maphash.MakeSeed()

// nextTurn is the first time after now at which it is a host's turn. Each host has its own
// moment in the period, so that hosts which start together still send at an even rate.
func nextTurn(host string, now time.Time, period time.Duration) time.Time {
	moment := maphash.String(turns, host) % uint64(period)
	return now.Add(period - time.Duration((uint64(now.UnixNano())+moment)%uint64(period)))
}

// Each sends the messages of a list in parallel, and stops at the first failure.
func Each[T any](ctx context.Context, list []T, send func(context.Context, T) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for _, message := range list {
		if running.Err() == nil {
			group.Go(func() error { return send(running, message) })
		}
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
