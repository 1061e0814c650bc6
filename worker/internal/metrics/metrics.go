// Package metrics holds one worker's Prometheus metrics.
package metrics

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// Metrics is safe for concurrent use.
type Metrics struct {
	LostRaces, ExpiredClaims, Snapshots, Rebuilds prometheus.Counter
	DroppedReports, DroppedHeartbeats             prometheus.Counter
	Forwarded, PublishedEvents, LostEvents        prometheus.Counter
	OverLimit                                     *prometheus.CounterVec
	ReloadFailed                                  prometheus.Gauge
	Copies, CurrentCopies                         prometheus.Gauge

	// Requests counts the replies to select_destinations, for the process itself to read.
	Requests atomic.Uint64

	registry  *prometheus.Registry
	decisions *prometheus.CounterVec
	placed    prometheus.Counter
	dryRuns   prometheus.Counter
	latency   map[messages.Method]prometheus.Observer

	hosts                              *prometheus.GaugeVec
	misplaced                          *prometheus.GaugeVec
	ready, pending, seq, lag, inflight prometheus.Gauge
	decider                            prometheus.Gauge
	stocks                             stockCollector
}

// Gauges are what is measured when somebody asks.
type Gauges struct {
	Ready, Decider                    bool
	HostsUp, HostsDown, HostsDisabled int
	// InBrokenGroups and RuledOut count the misplaced instances.
	InBrokenGroups, RuledOut int
	PendingClaims, Queued    int
	Seq, Lag                 uint64
	// Short says, by name, how short each reservation is.
	Short map[string]int64

	stocks map[place]*stock
}

// New returns metrics in a registry of their own.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	f := promauto.With(prometheus.WrapRegistererWithPrefix("novasched_", registry))
	counter := func(name, help string) prometheus.Counter {
		return f.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return f.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	dropped := f.NewCounterVec(prometheus.CounterOpts{
		Name: "dropped_events_total", Help: "Events that were not valid, or found the queue full. Every worker counts each report.",
	}, []string{"kind"})
	m := &Metrics{
		registry:       registry,
		LostRaces:      counter("lost_races_total", "Claims of this worker that lost a race and were decided again."),
		ExpiredClaims:  counter("expired_claims_total", "Claims that reached claim_ttl. Every worker counts each."),
		Snapshots:      counter("snapshots_total", "Snapshots that this worker saved."),
		Rebuilds:       counter("rebuilds_total", "Times that this worker dropped its state, because the journal was purged past it or replaced."),
		DroppedReports: dropped.WithLabelValues("report"), DroppedHeartbeats: dropped.WithLabelValues("heartbeat"),
		Forwarded:       counter("forwarded_requests_total", "Requests that this worker passed to the decider."),
		PublishedEvents: counter("published_events_total", "Events that this worker published."),
		LostEvents:      counter("lost_events_total", "Events that this worker should have published, and could not."),
		OverLimit: f.NewCounterVec(prometheus.CounterOpts{
			Name: "over_limit_total", Help: "Reports, heartbeats, changes and claims that a limit on the state refused. Every worker counts each.",
		}, []string{"limit"}),
		ReloadFailed:  gauge("reload_failed", "1 if the last reload of the settings found a mistake, so that the worker goes by older ones."),
		Copies:        gauge("journal_copies", "How many servers are to store the journal."),
		CurrentCopies: gauge("journal_current_copies", "How many of them answer and have all of it, as far as this worker can learn."),
		decider:       gauge("decider", "1 while this worker takes itself for the one that decides."),
		decisions: f.NewCounterVec(prometheus.CounterOpts{
			Name: "decisions_total", Help: "Replies to select_destinations, by outcome and by the filter that left no host.",
		}, []string{"outcome", "filter"}),
		latency: map[messages.Method]prometheus.Observer{},
		hosts: f.NewGaugeVec(prometheus.GaugeOpts{
			Name: "hosts", Help: "Nodes by the state of their host. A disabled one counts as neither up nor down.",
		}, []string{"state"}),
		ready: gauge("ready", "1 while this worker serves."),
		misplaced: f.NewGaugeVec(prometheus.GaugeOpts{
			Name: "misplaced_instances", Help: "Instances in a broken server group, or on a host that a filter no longer allows.",
		}, []string{"cause"}),
		pending:  gauge("pending_claims", "Claims that no report has confirmed yet."),
		seq:      gauge("journal_sequence", "The last entry that this worker has folded."),
		lag:      gauge("journal_lag", "Entries that this worker knows of and has not folded."),
		inflight: gauge("queued_requests", "RPCs that this worker holds."),
	}
	registry.MustRegister(&m.stocks)
	// A series that first appears with the value 1 shows no increase, so an alert would miss that event.
	m.placed, m.dryRuns = m.decisions.WithLabelValues("placed", ""), m.decisions.WithLabelValues("dry_run", "")
	for _, outcome := range outcomes {
		m.decisions.WithLabelValues(outcome, "")
	}
	for _, limit := range state.LimitNames() {
		m.OverLimit.WithLabelValues(limit)
	}
	for _, filter := range filters.All() {
		m.decisions.WithLabelValues(outcomes[messages.NoValidHost], filter.Name)
	}
	latency := f.NewHistogramVec(prometheus.HistogramOpts{
		Name: "request_duration_seconds", Help: "From an RPC's arrival to its reply.", Buckets: prometheus.ExponentialBuckets(0.00025, 2, 16),
	}, []string{"method"})
	for _, method := range messages.Methods() {
		m.latency[method] = latency.WithLabelValues(string(method))
	}
	return m
}

// Registerer takes further metrics.
func (m *Metrics) Registerer() prometheus.Registerer { return m.registry }

var outcomes = map[messages.Code]string{
	messages.NoValidHost: "refused", messages.InvalidRequest: "invalid", messages.Superseded: "superseded", messages.Unavailable: "unavailable",
}

// Answered counts a reply, whose error may be nil.
func (m *Metrics) Answered(method messages.Method, dryRun bool, err *messages.Error, took time.Duration) {
	m.latency[method].Observe(took.Seconds())
	if method == messages.MethodSelectDestinations {
		m.Requests.Add(1)
	}
	switch {
	case method != messages.MethodSelectDestinations:
	case dryRun && (err == nil || err.Code == messages.NoValidHost):
		m.dryRuns.Inc()
	case err == nil:
		m.placed.Inc()
	default:
		m.decisions.WithLabelValues(outcomes[err.Code], err.Blamed()).Inc()
	}
}

// Handler serves the metrics, and calls measure for each request.
func (m *Metrics) Handler(measure func() Gauges) http.Handler {
	serve := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g, number := measure(), map[bool]float64{true: 1}
		m.ready.Set(number[g.Ready])
		m.decider.Set(number[g.Decider])
		m.hosts.WithLabelValues("up").Set(float64(g.HostsUp))
		m.hosts.WithLabelValues("down").Set(float64(g.HostsDown))
		m.hosts.WithLabelValues("disabled").Set(float64(g.HostsDisabled))
		m.misplaced.WithLabelValues("group").Set(float64(g.InBrokenGroups))
		m.misplaced.WithLabelValues("filter").Set(float64(g.RuledOut))
		m.pending.Set(float64(g.PendingClaims))
		m.inflight.Set(float64(g.Queued))
		m.seq.Set(float64(g.Seq))
		m.lag.Set(float64(g.Lag))
		m.stocks.last.Store(&g)
		serve.ServeHTTP(w, r)
	})
}
