package metrics

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/novasched/novasched/messages"
)

// maxStocks bounds the series, since nodes and operators choose the names of classes and zones.
const maxStocks = 2000

type place struct{ zone, class string }

type stock struct{ used, capacity float64 }

// AddStock counts one node's use of a resource class.
func (g *Gauges) AddStock(zone, class string, usage messages.ResourceUsage) {
	at := place{zone, class}
	s := g.stocks[at]
	if s == nil {
		if len(g.stocks) >= maxStocks {
			return
		}
		s = new(stock)
		if g.stocks == nil {
			g.stocks = map[place]*stock{}
		}
		g.stocks[at] = s
	}
	s.used += float64(usage.Used)
	s.capacity += float64(usage.Capacity)
}

var (
	capacityDesc = prometheus.NewDesc("novasched_capacity",
		"What the nodes that are up and enabled may hold, after allocation ratios, in the unit of the resource class.", []string{"zone", "class"}, nil)
	usageDesc = prometheus.NewDesc("novasched_usage",
		"What the nodes that are up and enabled hold, with pending claims, in the unit of the resource class.", []string{"zone", "class"}, nil)
)

// stockCollector shows the last measurement and no other, so a zone that is gone leaves no series.
type stockCollector struct {
	last atomic.Pointer[map[place]*stock]
}

func (c *stockCollector) Describe(out chan<- *prometheus.Desc) {
	out <- capacityDesc
	out <- usageDesc
}

func (c *stockCollector) Collect(out chan<- prometheus.Metric) {
	last := c.last.Load()
	if last == nil {
		return
	}
	for at, s := range *last {
		for desc, value := range map[*prometheus.Desc]float64{capacityDesc: s.capacity, usageDesc: s.used} {
			// Only a name that is not UTF-8 fails, and that must not spoil the scrape.
			if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, at.zone, at.class); err == nil {
				out <- metric
			}
		}
	}
}
