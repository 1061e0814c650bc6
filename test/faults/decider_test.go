//go:build unix

package faults

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

const probeHost = watchedPrefix + "-by-probes"

// decider waits until exactly one worker says that it is the decider.
func (d *deployment) decider() *harness.Process {
	var deciders []*harness.Process
	harness.Eventually(d.t, "the workers agree on a decider", func() bool {
		deciders = slices.DeleteFunc(slices.Clone(d.workers), func(w *harness.Process) bool { return !w.Shows("decider 1") })
		return len(deciders) == 1
	})
	return deciders[0]
}

func (d *deployment) killDecider() time.Duration {
	decider := d.decider()
	decider.Kill()
	took := d.carryOn()
	decider.Restart()
	return took
}

func (l *load) freezeDecider() time.Duration {
	decider := l.decider()
	decider.Signal(syscall.SIGSTOP)
	took := l.carryOn()
	l.outlast()
	decider.Signal(syscall.SIGCONT)
	return took
}

// carryOn sends requests, once each, right after the decider's loss, and returns
// when the last one was placed. Those that NATS hands to the lost worker get no
// answer. In a timed run, any other must be placed by the worker that holds it.
func (d *deployment) carryOn() time.Duration {
	began := time.Now()
	took := d.probeOnce(began)
	// On a busy machine all of them may time out, which only a timed run holds against the workers.
	for took == 0 && !*timed && time.Since(began) < harness.Patience {
		took = d.probeOnce(began)
	}
	if took == 0 {
		d.t.Error("no request was placed right after the decider's loss")
	}
	return took
}

// probeOnce returns 0 if no probe was placed.
func (d *deployment) probeOnce(began time.Time) time.Duration {
	var took [32]time.Duration
	together(len(took), func(i int) {
		// Each probe replaces the claim of the one before it, so their host never fills.
		_, err := d.client.Schedule(d.t.Context(), messages.Request{
			InstanceUUIDs: []string{fmt.Sprint("held", i)},
			Flavor:        messages.Flavor{VCPUs: 1, MemoryMB: 1}, RequestedDestination: &messages.Destination{Host: probeHost},
		})
		if err == nil {
			took[i] = time.Since(began)
		} else if !errors.Is(err, nats.ErrTimeout) && (*timed || !errors.Is(err, client.ErrUnavailable)) {
			d.t.Errorf("a worker that held a request at the decider's loss answered %v", err)
		}
	})
	return slices.Max(took[:])
}
