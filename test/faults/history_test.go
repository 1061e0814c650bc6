package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

const watchedPrefix = "watched"

// history is a small host that a few callers change and read at once, with the
// times of all their calls.
type history struct {
	*deployment
	host  string
	began time.Time
	// callers start on different servers, so that a partition has some on either side.
	callers [3]caller
	serial  atomic.Int64
	// checked counts the calls of the rounds that are over.
	checked int

	mu    sync.Mutex
	first hostModel // the state at the start of this round
	calls []porcupine.Operation
	// refused holds when each refused request was sent. A refusal binds no other
	// attempt, so such a request counts as placed if a listing ever shows it.
	refused map[string]int64
}

// caller has a client that retries by itself, and so keeps the id of a change.
type caller struct {
	*history
	*client.Client
}

func (d *deployment) watchHost(n int) *history {
	h := &history{deployment: d, host: fmt.Sprint(watchedPrefix, n), began: time.Now(), refused: map[string]int64{}}
	for i := range h.callers {
		first := i % len(d.servers)
		h.callers[i] = caller{h, patientClient(d.connect(slices.Concat(d.servers[first:], d.servers[:first])))}
	}
	d.addSmallHost(h.host, watchedSlots)
	return h
}

// addSmallHost adds one with too little memory for the load's instances.
func (d *deployment) addSmallHost(host string, slots int64) {
	d.must(func(ctx context.Context) error {
		return errors.Join(d.client.Report(ctx, messages.NodeReport{Host: host, VCPUs: slots, CPUAllocationRatio: 1, MemoryMB: 256}), d.client.Heartbeat(ctx, host))
	})
}

func (h *history) now() int64 { return int64(time.Since(h.began)) }

// record makes a call, and notes when it began and ended.
func (h *history) record(call func(context.Context) (act, error)) act {
	ctx, cancel := context.WithTimeout(h.t.Context(), harness.Patience)
	defer cancel()
	sent := h.now()
	a, err := call(ctx)
	if err != nil && h.t.Context().Err() == nil {
		h.t.Errorf("%s, %v: %v", h.host, a, err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, porcupine.Operation{Input: a, Call: sent, Return: h.now()})
	if a.verb == sawNoRoom && a.text != "" {
		h.refused[a.text] = sent
	}
	return a
}

// step is one caller's turn. It pauses afterwards, so that the rest of the load gets its share.
func (c caller) step() {
	switch rand.N(8) {
	case 0:
		c.setService()
	case 1:
		c.record(c.seeService)
	case 2:
		c.record(c.seeClaims)
	case 3:
		c.record(func(ctx context.Context) (act, error) { return c.ask(ctx, true) })
	default:
		if a := c.record(func(ctx context.Context) (act, error) { return c.ask(ctx, false) }); a.verb == placed {
			c.record(c.seeClaims)
			c.giveBack(a.text)
		}
	}
	time.Sleep(rand.N(10 * time.Millisecond))
}

func (c caller) setService() {
	reason := ""
	if rand.N(3) == 0 {
		reason = fmt.Sprint("repair ", c.serial.Add(1))
	}
	c.record(func(ctx context.Context) (act, error) {
		return act{setService, reason}, c.UpdateService(ctx, messages.UpdateService{Host: c.host, Disabled: new(reason != ""), DisabledReason: &reason})
	})
}

func (c caller) ask(ctx context.Context, dryRun bool) (act, error) {
	id := fmt.Sprint(c.host, "-", c.serial.Add(1))
	_, err := c.Schedule(ctx, messages.Request{
		RequestID: id, InstanceUUIDs: []string{id}, DryRun: dryRun,
		Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1}, RequestedDestination: &messages.Destination{Host: c.host},
	})
	switch {
	case errors.Is(err, client.ErrNoValidHost):
		return act{sawNoRoom, id}, nil
	case dryRun:
		return act{sawRoom, id}, err
	}
	return act{placed, id}, err
}

func (c caller) giveBack(id string) {
	c.record(func(ctx context.Context) (act, error) {
		_, err := c.Release(ctx, messages.Release{InstanceUUIDs: []string{id}, RequestID: id})
		return act{released, id}, err
	})
}

func (c caller) seeService(ctx context.Context) (act, error) {
	for row, err := range c.Hosts(ctx, messages.Query{Host: c.host}) {
		return act{sawService, row.DisabledReason}, err
	}
	return act{sawService, "no such host"}, nil
}

func (c caller) seeClaims(ctx context.Context) (act, error) {
	var ids []string
	for row, err := range c.Claims(ctx, messages.Query{Host: c.host}) {
		if err != nil {
			return act{verb: sawClaims}, err
		}
		ids = append(ids, row.InstanceUUID)
	}
	return act{sawClaims, strings.Join(ids, " ")}, nil
}

// check ends a round, while no call is in flight. It fails the test unless some
// order of the calls, each at a moment between its start and its end, suits the model.
func (h *history) check() {
	c := h.callers[0]
	last := hostModel{reason: h.record(c.seeService).text, claims: h.record(c.seeClaims).text}
	// Every caller has released what it was given, so only strays are left.
	for _, id := range last.instances() {
		if sent, doubtful := h.refused[id]; doubtful {
			delete(h.refused, id)
			h.strays++
			h.calls = append(h.calls, porcupine.Operation{Input: act{placed, id}, Call: sent, Return: h.now()})
		}
	}
	model := modelFrom(h.first)
	if result, info := porcupine.CheckOperationsVerbose(model, h.calls, harness.Patience); result != porcupine.Ok {
		h.t.Fatalf("the %d calls on %s are not linearizable (%s); %s shows them", len(h.calls), h.host, result, h.draw(model, info))
	}
	h.checked = h.checked + len(h.calls)
	h.first = last
	h.calls = nil
	for _, id := range last.instances() {
		c.giveBack(id)
	}
}

// draw writes a page that outlives the test.
func (h *history) draw(model porcupine.Model, info porcupine.LinearizationInfo) string {
	page, err := os.CreateTemp("", "novasched-history-*.html")
	if err == nil {
		err = errors.Join(porcupine.Visualize(model, info, page), page.Close())
	}
	if err != nil {
		return fmt.Sprintf("no page (%v)", err)
	}
	return page.Name()
}
