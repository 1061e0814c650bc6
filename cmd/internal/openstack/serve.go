package openstack

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/openstack/bridge"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/oslo"
)

func serveCommand() *cobra.Command {
	var b beside
	command := &cobra.Command{
		Use:   "serve --config FILE",
		Short: "Stand in for nova-scheduler",
		Long: `Answer Nova's scheduler calls until SIGTERM or Ctrl-C.

It takes the broker, the databases, the [placement] account and the scheduler's
settings from nova.conf, and runs a worker as 'novasched serve' does. It takes
calls once it has read the fleet. It writes to Placement and to the broker, and
only reads the databases.

Several may run at once, with --nats naming one deployment. They may also run
beside nova-scheduler: the broker shares the calls out among all of them.`,
		Example: `  novasched openstack serve --config /etc/nova/nova.conf --data /var/lib/novasched
  novasched openstack serve --config /etc/nova/nova.conf --nats tls://n1:4222,tls://n2:4222 --http 127.0.0.1:9464`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			a := newAnswerer()
			return b.run(command, a.freed.Inc, func(ctx context.Context, r *worker.Worker, toWorker *bridge.Bridge) error {
				r.Registerer().MustRegister(a.calls, a.seconds, a.vetoes, a.freed)
				return a.serve(ctx, b.broker, toWorker, r.Log())
			})
		},
	}
	b.bind(command)
	return command
}

// answerer handles the calls of the scheduler's queue, and counts them.
type answerer struct {
	calls         *prometheus.CounterVec
	seconds       prometheus.Histogram
	vetoes, freed prometheus.Counter

	bridge *bridge.Bridge
	log    *slog.Logger
	// stop ends the command with an error.
	stop context.CancelCauseFunc
}

func newAnswerer() *answerer {
	a := &answerer{
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "novasched_openstack_calls_total", Help: "Nova's calls, by outcome."}, []string{"outcome"}),
		seconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "novasched_openstack_call_seconds", Help: "The time to decide a call of Nova's, with its claim in Placement.", Buckets: prometheus.DefBuckets,
		}),
		vetoes: prometheus.NewCounter(prometheus.CounterOpts{Name: "novasched_openstack_vetoes_total", Help: "Chosen nodes on which Placement had no room."}),
		freed:  prometheus.NewCounter(prometheus.CounterOpts{Name: "novasched_openstack_freed_total", Help: "Allocations that no host took, and that were removed from Placement."}),
	}
	for _, outcome := range []string{"placed", "refused", "unsupported", "failed", "malformed", "late"} {
		a.calls.WithLabelValues(outcome)
	}
	return a
}

func (a *answerer) count(outcome string) { a.calls.WithLabelValues(outcome).Inc() }

func (a *answerer) serve(ctx context.Context, broker *oslo.Broker, toWorker *bridge.Bridge, log *slog.Logger) error {
	ctx, a.stop = context.WithCancelCause(ctx)
	defer a.stop(nil)
	a.bridge, a.log = toWorker, log
	server := oslo.Server{Broker: broker, Topic: "scheduler", Handle: a.handle, Log: log, Refused: a.count}
	err := server.Run(ctx)
	if cause := context.Cause(ctx); errors.Is(cause, objects.ErrVersion) {
		return cause
	}
	return err
}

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
	selections, err := job.Select(ctx)
	a.seconds.Observe(time.Since(began).Seconds())
	a.vetoes.Add(float64(job.Vetoes))
	log := a.log.With("request", job.LastRequest(), "instance", call.Instances[0], "instances", len(call.Instances))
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
