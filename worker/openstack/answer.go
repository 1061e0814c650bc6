package openstack

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/novasched/novasched/messages"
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
	// notifications are sent as Nova sends them: a start for each call that is decided, and an end only if it is placed.
	notifications notifications
	// able says why no call can be decided now, or returns nil.
	able func() error
	// keep stores the refusals of one call.
	keep func(context.Context, []messages.Event) error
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
	job := a.bridge.NewJob(m, call)
	if m.Late {
		return nil, a.refuse(ctx, job, call, "late", &bridge.Refusal{Reason: "The request waited in the scheduler's queue for longer than its caller waits."})
	}
	a.notifications.tell("start", m, "")
	selections, err := a.decide(ctx, job, len(call.Instances))
	refusal, refused := errors.AsType[*bridge.Refusal](err)
	switch {
	case job.Recalled():
		a.count("handed_back")
		a.logOf(job, call).Warn("handed a call back")
		return nil, oslo.HandBack
	case err == nil:
		a.count("placed")
		a.notifications.tell("end", m, call.Instances[len(call.Instances)-1])
		a.logOf(job, call).Info("placed", "host", selections[0][0].Data.Host)
		return selections, nil
	case !refused:
		a.logOf(job, call).Error("could not decide", "cause", err)
		return nil, a.refuse(ctx, job, call, "failed", &bridge.Refusal{Reason: "The scheduler could not reach a service that it needs."})
	case refusal.Unsupported:
		return nil, a.refuse(ctx, job, call, "unsupported", refusal)
	}
	return nil, a.refuse(ctx, job, call, "refused", refusal)
}

func (a *answerer) decide(ctx context.Context, job *bridge.Job, instances int) ([][]objects.Selection, error) {
	ctx, cancel := context.WithTimeout(ctx, bridge.Patience+time.Duration(instances)*time.Second)
	defer cancel()
	go a.recallIfUnable(ctx, job, cancel)
	began := time.Now()
	selections, err := job.Select(ctx)
	a.seconds.Observe(time.Since(began).Seconds())
	a.vetoes.Add(float64(job.Vetoes))
	return selections, err
}

func (a *answerer) logOf(job *bridge.Job, call *objects.Call) *slog.Logger {
	log := a.log.With("request", job.LastRequest(), "instance", call.Instances[0], "instances", len(call.Instances))
	if len(job.Ignored) > 0 {
		return log.With("ignored", job.Ignored)
	}
	return log
}

// keepPatience bounds how long Nova waits for its refusal to be stored.
const keepPatience = 5 * time.Second

// refuse stores the refusal before Nova hears of it, while the servers' names are still where Nova keeps those that it is building.
func (a *answerer) refuse(ctx context.Context, job *bridge.Job, call *objects.Call, outcome string, refusal *bridge.Refusal) *oslo.Failure {
	a.count(outcome)
	log := a.logOf(job, call)
	log.Info("refused", "reason", refusal.Reason)
	ctx, cancel := context.WithTimeout(ctx, keepPatience)
	defer cancel()
	names, flavor := a.bridge.Mirror.Databases.Names(ctx, call.Instances), call.Spec.Flavor.Data
	var events []messages.Event
	for _, instance := range call.Instances {
		events = append(events, messages.Event{
			Kind: messages.EventRefused, Time: time.Now().UTC(), RequestID: job.LastRequest(), InstanceUUID: instance, Name: names[instance],
			ProjectID: call.Spec.ProjectID, Flavor: flavor.Name, VCPUs: flavor.VCPUs, MemoryMB: flavor.MemoryMB,
			Filter: refusal.Filter, Reason: refusal.Reason,
		})
	}
	if err := a.keep(ctx, events); err != nil {
		log.Warn("the refusal was not kept", "cause", err)
	}
	return oslo.NoValidHost(refusal.Reason)
}

// recallEvery is how often a call that is still undecided asks whether it can be decided here.
const recallEvery = 250 * time.Millisecond

// recallIfUnable ends a job early if this bridge cannot finish it, and another scheduler still could.
func (a *answerer) recallIfUnable(ctx context.Context, job *bridge.Job, cancel func()) {
	for checks := time.Tick(recallEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-checks:
			if a.able() != nil && job.Recall() {
				cancel()
			}
		}
	}
}
