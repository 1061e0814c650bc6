package plugin

import (
	"fmt"
	"strconv"
	"strings"
)

var weightSetting = Factors("metrics", "weight_setting", "The metrics that MetricsWeigher sums and MetricsFilter demands, each as name=factor.")

// Factors declares a List option whose elements have the form name=factor.
func Factors(section, name, help string) Option {
	return Option{Section: section, Name: name, Kind: List, Help: help, Check: func(value string) error {
		_, err := parseMetric(value)
		return err
	}}
}

// Metric is one element of [metrics] weight_setting, or of another option that Factors declares.
type Metric struct {
	Name   string
	Factor float64
}

// Metrics is [metrics] weight_setting, in its order.
func (s Settings) Metrics() []Metric { return s.Factors(weightSetting) }

// Factors returns the elements of an option that the function Factors declares, in their order.
func (s Settings) Factors(o Option) []Metric {
	var metrics []Metric
	for _, text := range s.List(o) {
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
