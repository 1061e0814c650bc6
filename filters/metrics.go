package filters

import (
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var metricsFilter = Filter{
	Name: "MetricsFilter",
	New: func(s plugin.Settings) (Prepare, error) {
		metrics := s.Metrics()
		if len(metrics) == 0 {
			return always(Check{}), nil
		}
		missing := func(h *state.HostState) int {
			return slices.IndexFunc(metrics, func(m plugin.Metric) bool {
				_, reported := h.Report().Metrics[m.Name]
				return !reported
			})
		}
		return always(Check{
			Reads:  ReadsUsage,
			Passes: func(h *state.HostState) bool { return missing(h) < 0 },
			Reason: func(h *state.HostState) string {
				return "does not report the metric " + metrics[max(0, missing(h))].Name
			},
		}), nil
	},
}
