package weighers

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var (
	metricsMultiplier = plugin.Option{
		Section: "metrics", Name: "weight_multiplier", Kind: plugin.Float, Default: "1.0",
		Help: "Above 0 prefers hosts with a higher sum over weight_setting.",
	}
	metricsRequired = plugin.Option{
		Section: "metrics", Name: "required", Kind: plugin.Bool, Default: "true",
		Help: "Drop the nodes that lack a metric of weight_setting.",
	}
	weightOfUnavailable = plugin.Option{
		Section: "metrics", Name: "weight_of_unavailable", Kind: plugin.Float, Default: "-10000.0",
		Help: "The raw value of a node that lacks a metric, if metrics are not required.",
	}
)

const metricsOverride = "metrics_weight_multiplier"

var metricsWeigher = Weigher{
	Name:        "MetricsWeigher",
	Multiplier:  metricsMultiplier,
	Options:     []plugin.Option{metricsRequired, weightOfUnavailable},
	OverrideKey: metricsOverride,
	New: func(s plugin.Settings) (Scale, error) {
		sum := metricSum{s.Metrics(), s.Float(metricsMultiplier), s.Float(weightOfUnavailable)}
		switch {
		case len(sum.metrics) == 0:
			return Scale{}, nil
		case s.Bool(metricsRequired):
			return Scale{Raw: sum.of, Requires: "MetricsFilter"}, nil
		default:
			return Scale{Raw: sum.of}, nil
		}
	},
}

type metricSum struct {
	metrics                 []plugin.Metric
	multiplier, unavailable float64
}

func (m metricSum) of(h *state.HostState) (sum float64) {
	// Bounded terms keep the sum and its scaling finite, whatever a node reports.
	const most = 1e300
	for _, metric := range m.metrics {
		if value, reported := h.Report().Metrics[metric.Name]; reported {
			sum += max(-most, min(most, float64(value*metric.Factor)))
		} else if metric.Factor != 0 && m.multiplierOf(h) != 0 {
			return m.unavailable
		}
	}
	return sum
}

func (m metricSum) multiplierOf(h *state.HostState) float64 {
	if override, found := h.AggregateOverride(metricsOverride); found {
		return override
	}
	return m.multiplier
}
