package metrics

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/novasched/novasched/messages"
)

// maxStocks bounds the series, since nodes and operators choose the names of classes and zones.
const maxStocks = 2000

type place struct{ zone, class string }

type stock struct{ used, held, capacity float64 }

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
	s.held += float64(usage.Held)
	s.capacity += float64(usage.Capacity)
}

var (
	capacityDesc = prometheus.NewDesc("novasched_capacity",
		"What the nodes that are up and enabled may hold, after allocation ratios, in the unit of the resource class.", []string{"zone", "class"}, nil)
	usageDesc = prometheus.NewDesc("novasched_usage",
		"What the nodes that are up and enabled hold, with pending claims, in the unit of the resource class.", []string{"zone", "class"}, nil)
	heldDesc = prometheus.NewDesc("novasched_held",
		"What the nodes that are up and enabled keep free for reservations, in the unit of the resource class.", []string{"zone", "class"}, nil)
	shortDesc = prometheus.NewDesc("novasched_reservation_short",
		"The slots that a reservation lacks or, for a failover reservation, the hosts whose loss would not be survived.", []string{"reservation"}, nil)
)

// stockCollector shows the last measurement and no other, so a zone or a reservation that is gone leaves no series.
type stockCollector struct {
	last atomic.Pointer[Gauges]
}

func (c *stockCollector) Describe(out chan<- *prometheus.Desc) {
	out <- capacityDesc
	out <- usageDesc
	out <- heldDesc
	out <- shortDesc
}

func (c *stockCollector) Collect(out chan<- prometheus.Metric) {
	last := c.last.Load()
	if last == nil {
		return
	}
	show := func(desc *prometheus.Desc, value float64, labels ...string) {
		// Only a name that is not UTF-8 fails, and that must not spoil the scrape.
		if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...); err == nil {
			out <- metric
		}
	}
	for at, s := range last.stocks {
		show(capacityDesc, s.capacity, at.zone, at.class)
		show(usageDesc, s.used, at.zone, at.class)
		show(heldDesc, s.held, at.zone, at.class)
	}
	for name, short := range last.Short {
		show(shortDesc, float64(short), name)
	}
}
