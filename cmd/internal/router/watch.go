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
	markEvery  = 250 * time.Millisecond
	// longestWait is how long a message may have waited for the router and still be passed on. It is a client's usual time-out.
	longestWait = 3 * time.Second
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

// mark moves handledUntil to now, once the server has answered a ping and
// the subscriptions have handled all that came before its answer.
func (r *router) mark() {
	now := time.Since(r.began)
	if r.conn.FlushTimeout(longestWait) == nil {
		_ = r.conn.Barrier(func() { r.handledUntil.Store(int64(now)) }) // it fails only on a closed connection
	}
}

// behind says that a message which is handled now may have waited longer than longestWait.
func (r *router) behind() bool {
	return time.Since(r.began)-time.Duration(r.handledUntil.Load()) > longestWait
}

// watch probes a cell until the context ends, and logs when it goes and comes back.
func (r *router) watch(ctx context.Context, c *cell) {
	first := true
	every(ctx, probeEvery, func() {
		failure := r.ask(c, messages.MethodAggregates, nil, []byte(probe), r.timeout, new(messages.AggregatesReply))
		up := failure == nil || failure.Code != messages.Unavailable
		switch was := c.up.Swap(up); {
		case ctx.Err() != nil || was == up && !first:
		case up:
			r.log.Info("a cell is up", "cell", c.Name)
		default:
			r.log.Warn("a cell is down", "cell", c.Name, "cause", failure.Message)
		}
		first = false
	})
}

// trouble is nil while the router can route. A cell that is down is no trouble of the router's.
func (r *router) trouble() error {
	switch {
	case !r.conn.IsConnected():
		return errors.New("it is not connected to NATS")
	case r.behind():
		return errors.New("it is behind with its messages")
	}
	return nil
}

func (r *router) monitoring() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "novasched_router_refused_total", Help: "Requests for hosts that were sent to no cell."},
			func() float64 { return float64(r.refused.Load()) }))
	for _, c := range r.cells {
		labels := prometheus.Labels{"cell": c.Name}
		registry.MustRegister(
			prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "novasched_router_requests_total", Help: "Requests for hosts, by their cell.", ConstLabels: labels},
				func() float64 { return float64(c.routed.Load()) }),
			prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "novasched_router_cell_up", Help: "1 if the cell answered its last probe.", ConstLabels: labels},
				func() float64 { return map[bool]float64{true: 1}[c.up.Load()] }))
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := r.trouble(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	return mux
}
