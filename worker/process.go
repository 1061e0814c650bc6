package worker

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/novasched/novasched/worker/heap"
	"github.com/novasched/novasched/worker/internal/endpoints"
)

// A Companion runs with a worker, in a goroutine of its own, from before the
// worker is ready. It must return once ctx ends, and the worker serves until it
// has. If it returns an error, the process ends with that error.
type Companion func(ctx context.Context, w *Worker) error

// Process is a worker that has a program to itself, with all that runs around it.
type Process struct {
	Options
	// HTTP is the HOST:PORT of /metrics, /healthz and /readyz. If it is empty, they are not served.
	HTTP string
	// Console, unless nil, makes the handler of the other paths there. It is told the address that the server got.
	Console func(ctx context.Context, w *Worker, bound net.Addr) http.Handler
	// Ready, unless nil, must return nil too for /readyz to pass.
	Ready      func() error
	Companions []Companion
}

// Run serves until ctx ends, or until the worker or a companion fails. It stops the
// companions first, then the worker, and then the embedded server. Meanwhile it
// takes SIGHUP, and tunes the heap.
func (p Process) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	ready := make(chan struct{})
	heap.UseHugePages()
	go heap.Pace(ctx, ready)

	w, err := Start(p.Options)
	if err != nil {
		return err
	}
	go func() {
		_ = w.WaitReady(ctx) // Stop returns the error, if there is one
		close(ready)
	}()
	if p.HTTP != "" {
		server, err := endpoints.Listen(p.HTTP, p.endpoints(ctx, w))
		if err != nil {
			return errors.Join(err, w.Stop())
		}
		defer server.Close()
	}

	p.Companions = append([]Companion{keepRefusals}, p.Companions...)
	var running sync.WaitGroup
	failures := make([]error, len(p.Companions))
	for i, companion := range p.Companions {
		running.Go(func() {
			if err := companion(ctx, w); err != nil && !errors.Is(err, ctx.Err()) {
				failures[i] = err
				stop()
			}
		})
	}
	p.wait(ctx, w, hangups)
	stop()
	running.Wait()
	// If the worker has failed, the companions' errors only follow from that.
	if err := w.Stop(); err != nil {
		return err
	}
	return errors.Join(failures...)
}

// endpoints adds the process's own condition and its console to the worker's endpoints.
func (p Process) endpoints(ctx context.Context, w *Worker) endpoints.Options {
	o := w.endpoints()
	if p.Ready != nil {
		workerReady := o.Ready
		o.Ready = func() error {
			if err := workerReady(); err != nil {
				return err
			}
			return p.Ready()
		}
	}
	if p.Console != nil {
		o.Pages = func(bound net.Addr) http.Handler { return p.Console(ctx, w, bound) }
	}
	return o
}

// wait returns once it is time to stop.
func (p Process) wait(ctx context.Context, w *Worker, hangups <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			w.log.Info("stopping: answering what is in flight")
			return
		case <-w.Done():
			return
		case <-hangups:
			w.hangUp()
		}
	}
}
