package openstack

import (
	"cmp"
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/openstack/oslo"
	"github.com/novasched/novasched/worker/openstack/shadow"
)

// Shadow compares nova-scheduler's choices with the worker's until the context ends, and changes nothing in the cloud.
// It gives each result to report, from one goroutine.
func (s *StandIn) Shadow(ctx context.Context, w *worker.Worker, report func(shadow.Result)) error {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "novasched_openstack_shadow_total", Help: "Nova's decisions, by how ours compare with them.",
	}, []string{"verdict"})
	for _, verdict := range shadow.Verdicts {
		counter.WithLabelValues(string(verdict))
	}
	w.Registerer().MustRegister(counter)
	return s.run(ctx, w, nil, func(ctx context.Context, with attached) error {
		comparer := shadow.New(with.bridge, w.Log(), func(result shadow.Result) {
			report(result)
			counter.WithLabelValues(string(result.Verdict)).Inc()
		})
		// A cell may have a broker of its own, on which the conductor speaks to its hosts.
		brokers := map[string]*oslo.Broker{s.broker.String(): s.broker}
		for _, cell := range with.bridge.Mirror.View().Cells {
			broker, err := s.cloud.databases.Broker(ctx, cell)
			if err != nil {
				return err
			}
			brokers[broker.String()] = cmp.Or(brokers[broker.String()], broker)
		}
		group, ctx := errgroup.WithContext(ctx)
		for _, broker := range brokers {
			group.Go(func() error {
				return broker.Tap(ctx, w.Log(), []string{"scheduler", "compute.#"}, func(key string, m *oslo.Message) { comparer.See(ctx, key, m) })
			})
		}
		group.Go(func() error { return comparer.Run(ctx) })
		return group.Wait()
	})
}
