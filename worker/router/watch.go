package router

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/novasched/novasched/messages"
)

const (
	// probe asks for the aggregates after the last possible name: the cheapest RPC that every worker serves.
	probe      = `{"limit": 1, "after": "\udbff\udfff"}`
	probeEvery = time.Second
)

func every(ctx context.Context, period time.Duration, work func()) {
	for ticks := time.Tick(period); ctx.Err() == nil; {
		work()
		select {
		case <-ctx.Done():
		case <-ticks:
		}
	}
}

// probe finds out whether a cell is up. It logs the first result, and every change.
func (r *router) probe(ctx context.Context, c *cell, first bool) {
	failure := r.ask(c, messages.MethodAggregates, nil, []byte(probe), r.Timeout, new(messages.AggregatesReply))
	up := failure == nil || failure.Code != messages.Unavailable
	if up && !c.up.Load() {
		// The listing comes after the subscriptions, so that nothing falls between the two.
		if err := r.overhear(c); err != nil {
			return
		}
		c.needsListing.Store(true)
	}
	was := c.up.Swap(up)
	switch {
	case ctx.Err() != nil || was == up && !first:
	case up:
		r.Log.Info("a cell is up", "cell", c.Name)
	default:
		r.stopOverhearing(c)
		r.Log.Warn("a cell is down", "cell", c.Name, "cause", failure.Message)
	}
}

// trouble is nil while the router can route. A cell that is down is no trouble of the router's.
func (r *router) trouble() error {
	switch {
	case !r.conn.IsConnected():
		return errors.New("it is not connected to NATS")
	case r.pauses.Stale(time.Now()):
		return errors.New("it is behind with its messages")
	}
	return nil
}

func (r *router) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	refused := prometheus.CounterOpts{Name: "novasched_router_refused_total", Help: "Requests for hosts that were sent to no cell."}
	registry.MustRegister(prometheus.NewCounterFunc(refused, func() float64 { return float64(r.refused.Load()) }))
	for _, c := range r.cells {
		labels := prometheus.Labels{"cell": c.Name}
		routed := prometheus.CounterOpts{Name: "novasched_router_requests_total", Help: "Requests for hosts, by their cell.", ConstLabels: labels}
		registry.MustRegister(prometheus.NewCounterFunc(routed, func() float64 { return float64(c.routed.Load()) }))
		up := prometheus.GaugeOpts{Name: "novasched_router_cell_up", Help: "1 if the cell answered its last probe.", ConstLabels: labels}
		registry.MustRegister(prometheus.NewGaugeFunc(up, func() float64 {
			if c.up.Load() {
				return 1
			}
			return 0
		}))
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}
