package openstack

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/novasched/novasched/worker/openstack/bridge"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/oslo"
)

// answerer handles the calls of the scheduler's queue, and counts them.
type answerer struct {
	calls         *prometheus.CounterVec
	seconds       prometheus.Histogram
	vetoes, freed prometheus.Counter

	bridge *bridge.Bridge
	log    *slog.Logger
	// able says why no call can be decided now, or returns nil.
	able func() error
	// stop ends the command with an error.
	stop context.CancelCauseFunc
}

func newAnswerer(log *slog.Logger) *answerer {
	a := &answerer{
		log:   log,
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "novasched_openstack_calls_total", Help: "Nova's calls, by outcome."}, []string{"outcome"}),
		seconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "novasched_openstack_call_seconds", Help: "The time to decide a call of Nova's, with its claim in Placement.", Buckets: prometheus.DefBuckets,
		}),
		vetoes: prometheus.NewCounter(prometheus.CounterOpts{Name: "novasched_openstack_vetoes_total", Help: "Chosen nodes on which Placement had no room."}),
		freed:  prometheus.NewCounter(prometheus.CounterOpts{Name: "novasched_openstack_freed_total", Help: "Allocations that no host took, and that were removed from Placement."}),
	}
	for _, outcome := range []string{"placed", "refused", "unsupported", "failed", "malformed", "late", "handed_back"} {
		a.calls.WithLabelValues(outcome)
	}
	return a
}

func (a *answerer) count(outcome string) { a.calls.WithLabelValues(outcome).Inc() }

// handle turns every failure to decide into NoValidHost, since that is the one from which the conductor recovers in every operation.
func (a *answerer) handle(ctx context.Context, m *oslo.Message) (any, *oslo.Failure) {
	call, err := objects.ReadCall(m)
	if errors.Is(err, objects.ErrVersion) {
		a.stop(err)
		return nil, oslo.Fail("UnsupportedVersion", err.Error())
	} else if err != nil {
		a.count("malformed")
		a.log.Warn("refused a message", "cause", "the message is malformed: "+err.Error())
		return nil, oslo.Fail("MalformedMessage", "the message is malformed: "+err.Error())
	}
	ctx, cancel := context.WithTimeout(ctx, bridge.Patience+time.Duration(len(call.Instances))*time.Second)
	defer cancel()
	began, job := time.Now(), a.bridge.NewJob(m, call)
	go a.recallIfUnable(ctx, job, cancel)
	selections, err := job.Select(ctx)
	if job.Recalled() {
		a.count("handed_back")
		a.log.Warn("handed a call back", "request", job.LastRequest(), "instance", call.Instances[0])
		return nil, oslo.HandBack
	}
	a.seconds.Observe(time.Since(began).Seconds())
	a.vetoes.Add(float64(job.Vetoes))
	log := a.log.With("request", job.LastRequest(), "instance", call.Instances[0], "instances", len(call.Instances))
	if len(job.Ignored) > 0 {
		log = log.With("ignored", job.Ignored)
	}
	refusal, refused := errors.AsType[*bridge.Refusal](err)
	switch {
	case err == nil:
		a.count("placed")
		log.Info("placed", "host", selections[0][0].Data.Host)
		return selections, nil
	case !refused:
		a.count("failed")
		log.Error("could not decide", "cause", err)
		return nil, oslo.NoValidHost("The scheduler could not reach a service that it needs.")
	case refusal.Unsupported:
		a.count("unsupported")
	default:
		a.count("refused")
	}
	log.Info("refused", "reason", refusal.Reason)
	return nil, oslo.NoValidHost(refusal.Reason)
}

// recallEvery is how often a call that is still undecided asks whether it can be decided here.
const recallEvery = 250 * time.Millisecond

// recallIfUnable ends a job early if this bridge cannot finish it, and another scheduler still could.
func (a *answerer) recallIfUnable(ctx context.Context, job *bridge.Job, cancel func()) {
	every(ctx, recallEvery, func() bool {
		if a.able() != nil && job.Recall() {
			cancel()
		}
		return true
	})
}
