//go:build unix

package faults

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

const (
	rushCallers = 128
	// probed is the first caller's instance, which awaitPlacement places too.
	probed = "rush0"
)

// rush is callers that keep the decider so busy that the other workers stop listening for claims.
type rush struct {
	*deployment
	// unheard counts the calls for which no worker listened.
	unheard atomic.Int64
	stop    func()
}

func (d *deployment) beginRush() *rush {
	ctx, cancel := context.WithCancel(d.t.Context())
	var callers sync.WaitGroup
	r := &rush{deployment: d}
	r.stop = func() {
		cancel()
		callers.Wait()
	}
	d.t.Cleanup(r.stop)
	for n := range rushCallers {
		callers.Go(func() {
			for ctx.Err() == nil {
				r.call(ctx, fmt.Sprint("rush", n))
			}
		})
	}
	return r
}

// call replaces the instance's last claim, so the fleet never fills.
func (r *rush) call(ctx context.Context, instance string) (placed bool) {
	_, err := r.client.Schedule(ctx, messages.Request{InstanceUUIDs: []string{instance}, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1}})
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		r.unheard.Add(1)
		time.Sleep(10 * time.Millisecond)
	case instance == probed && errors.Is(err, client.ErrSuperseded):
		// Another call has replaced the claim before this one was answered.
	case err != nil && !errors.Is(err, client.ErrUnavailable):
		r.t.Errorf("%s got %v", instance, err)
	}
	return err == nil
}

// listeners asks the server how many workers listen for claims. A frozen one still counts.
func (r *rush) listeners() int {
	_, page := r.servers[0].Get("/subsz?subs=1&test=" + messages.DefaultPrefix.RPC(messages.MethodSelectDestinations))
	return strings.Count(page, `"qgroup"`)
}

func (r *rush) awaitListeners(count int) {
	harness.Eventually(r.t, fmt.Sprintf("%d workers listen for claims", count), func() bool { return r.listeners() == count })
}

// awaitPlacement makes a new call at each look, since those that NATS hands to a frozen worker get no answer.
func (r *rush) awaitPlacement() {
	ctx, cancel := context.WithCancel(r.t.Context())
	var calls sync.WaitGroup
	defer calls.Wait()
	defer cancel()
	var placed atomic.Bool
	harness.Eventually(r.t, "a request is placed", func() bool {
		calls.Go(func() {
			if r.call(ctx, probed) {
				placed.Store(true)
			}
		})
		return placed.Load()
	})
}

func TestTheOthersListenAgainWhenABusyDeciderIsLost(t *testing.T) {
	d := deploy(t, 1, 3)
	r := d.beginRush()
	for _, loss := range []struct {
		name   string
		signal syscall.Signal
	}{{"stopped", syscall.SIGTERM}, {"killed", syscall.SIGKILL}, {"frozen", syscall.SIGSTOP}} {
		r.awaitListeners(1)
		decider := d.decider()
		r.unheard.Store(0)
		began := time.Now()
		decider.Signal(loss.signal)
		if loss.signal != syscall.SIGSTOP {
			decider.Wait()
		}
		r.awaitPlacement()
		took := time.Since(began)
		t.Logf("the decider was %s: service after %v, and %d calls found nobody listening", loss.name, took.Round(time.Millisecond), r.unheard.Load())
		if *timed && (took > time.Second || loss.signal != syscall.SIGKILL && r.unheard.Load() > 0) {
			t.Error("that was too slow, or a caller was turned away")
		}
		decider.Kill()
		decider.Restart()
	}
	r.stop()
	r.awaitListeners(3)
	if claims := collect(d, d.client.Claims); len(claims) != rushCallers {
		t.Errorf("%d instances have %d claims", rushCallers, len(claims))
	}
}
