//go:build unix

package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

// decider waits until exactly one worker says that it is the decider.
func (d *deployment) decider() *harness.Process {
	var deciders []*harness.Process
	harness.Eventually(d.t, "the workers agree on a decider", func() bool {
		deciders = slices.DeleteFunc(slices.Clone(d.workers), func(w *harness.Process) bool {
			_, page := w.Get("/metrics")
			return !strings.Contains(page, "\nnovasched_decider 1\n")
		})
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
// when the last answer came. Those that NATS hands to the lost worker get none. Any
// other must get its final answer from the worker that holds it, and not Unavailable.
func (d *deployment) carryOn() time.Duration {
	const probes = 32
	began := time.Now()
	var took [probes]time.Duration
	together(probes, func(i int) {
		request := newRequest(fmt.Sprint("held", began.UnixNano(), "-", i), 1, "", "")
		_, err := d.client.Schedule(d.t.Context(), request)
		switch {
		case errors.Is(err, nats.ErrTimeout):
			d.doubtful.Store(request.RequestID, true)
			return
		case err == nil || errors.Is(err, client.ErrNoValidHost):
			took[i] = time.Since(began)
		default:
			d.t.Errorf("a worker that held %s at the decider's loss answered %v", request.RequestID, err)
		}
		d.sendRelease(request.RequestID, request.InstanceUUIDs...)
	})
	if slices.Max(took[:]) == 0 {
		d.t.Errorf("none of %d requests was answered after the decider's loss", probes)
	}
	return slices.Max(took[:])
}
