package openstack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/oslo"
	"github.com/novasched/novasched/worker/refusals"
)

// Serve answers Nova's calls, and does nova-scheduler's other work, until the context ends. It is a worker.Companion.
func (s *StandIn) Serve(ctx context.Context, w *worker.Worker) error {
	a := newAnswerer(w.Log())
	w.Registerer().MustRegister(a.calls, a.seconds, a.vetoes, a.freed, prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "novasched_openstack_taking_calls", Help: "1 while this bridge takes Nova's calls, and otherwise 0.",
	}, func() float64 {
		if s.broker.Ready() != nil {
			return 0
		}
		return 1
	}))
	return s.run(ctx, w, a.freed.Inc, func(ctx context.Context, with attached) error {
		store, err := refusals.Open(with.conn, w.Prefix(), w.Domain())
		if err != nil {
			return err
		}
		a.keep = store.AddOfNova
		var background sync.WaitGroup
		defer background.Wait()
		ctx, a.stop = context.WithCancelCause(ctx)
		defer a.stop(nil)
		h := &health{attached: with}
		a.bridge, a.able = with.bridge, h.check
		background.Go(func() { h.watchPlacement(ctx) })
		background.Go(func() { s.reportService(ctx, w.Log()) })
		background.Go(func() { s.discoverHosts(ctx, w.Log()) })
		background.Go(func() { s.watchPeers(ctx, with) })
		if notifier := s.cloud.newNotifier(w.Log()); notifier != nil {
			a.notifications = s.cloud.newNotifications(notifier.Notify)
			// The last calls are answered after ctx has ended.
			notifying, stop := context.WithCancel(context.WithoutCancel(ctx))
			defer stop()
			background.Go(func() { notifier.Run(notifying) })
		}
		server := oslo.Server{Broker: s.broker, Topic: "scheduler", Handle: a.handle, Able: h.check, Log: w.Log(), Malformed: func() { a.count("malformed") }}
		err = server.Run(ctx)
		if cause := context.Cause(ctx); errors.Is(cause, objects.ErrVersion) {
			return cause
		}
		return err
	})
}

// health knows whether a bridge could decide a call now, and claim for it.
type health struct {
	attached
	// placement is the result of the last ping, or nil before the first.
	placement atomic.Pointer[error]
}

// check never waits, since it is asked many times a second.
func (h *health) check() error {
	if err := h.worker.Ready(); err != nil {
		return fmt.Errorf("the worker cannot decide: %w", err)
	}
	if !h.conn.IsConnected() {
		return errors.New("NATS is away")
	}
	if err := h.bridge.Mirror.Trouble(); err != nil {
		return fmt.Errorf("the fleet is not up to date: %w", err)
	}
	cells := h.bridge.Mirror.View().Cells
	if len(cells) > 0 && !slices.ContainsFunc(cells, func(c database.Cell) bool { return c.Away == nil }) {
		return fmt.Errorf("no cell answers: %w", cells[0].Away)
	}
	if err := h.placement.Load(); err != nil {
		return *err
	}
	return nil
}

const (
	pingEvery = 2 * time.Second
	// pingPatience is generous, since a Placement that is only slow is slow for every other scheduler too.
	pingPatience = 20 * time.Second
)

func (h *health) watchPlacement(ctx context.Context) {
	every(ctx, pingEvery, func() bool {
		asking, cancel := context.WithTimeout(ctx, pingPatience)
		defer cancel()
		if err := h.bridge.Mirror.Placement.Ping(asking); ctx.Err() == nil {
			h.placement.Store(&err)
		}
		return true
	})
}

// every runs a step at once, and then after each pause, until the step returns false or the context ends.
func every(ctx context.Context, pause time.Duration, step func() bool) {
	for step() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
