package plugin

import (
	"fmt"
	"strconv"
	"strings"
)

var weightSetting = Option{
	Section: "metrics", Name: "weight_setting", Kind: List,
	Help: "The metrics that MetricsWeigher sums and MetricsFilter demands, each as name=factor.",
	Check: func(value string) error {
		_, err := parseMetric(value)
		return err
	},
}

// Metric is one element of [metrics] weight_setting.
type Metric struct {
	Name   string
	Factor float64
}

// Metrics is [metrics] weight_setting, in its order.
func (s Settings) Metrics() []Metric {
	var metrics []Metric
	for _, text := range s.List(weightSetting) {
		if m, err := parseMetric(text); err == nil {
			metrics = append(metrics, m)
		}
	}
	return metrics
}

func parseMetric(text string) (Metric, error) {
	name, factor, _ := strings.Cut(text, "=")
	name, factor = strings.TrimSpace(name), strings.TrimSpace(factor)
	if name == "" || (Option{Kind: Float}).Validate(factor) != nil {
		return Metric{}, fmt.Errorf("must hold pairs such as cpu.percent=-1.0, not %q", text)
	}
	f, err := strconv.ParseFloat(factor, 64)
	return Metric{name, f}, err
}
