package main

import (
	"fmt"

	"github.com/novasched/novasched/test/harness"
)

// expressions measures each configuration in turn with the default one, so that a machine whose speed drifts treats both alike.
func (b *bench) expressions() {
	for _, c := range []struct {
		benchmark, what string
		most            float64
	}{
		{"host", "a filter and a weigher as expressions", 2},
		{"host-and-flavor", "a weigher's expression that reads host and flavor", 10},
	} {
		var with, without []float64
		for range b.rounds {
			without = append(without, b.cycleOf(fmt.Sprint("Cycle/plain/", b.hosts)))
			with = append(with, b.cycleOf(fmt.Sprintf("Expressions/%s/%d", c.benchmark, b.hosts)))
		}
		b.compare(text("%s against the default configuration, %d hosts", c.what, b.hosts), cost{micros: median(with)}, cost{micros: median(without)}, c.most)
	}
}

func (b *bench) cycleOf(benchmark string) float64 {
	return b.goBenchmarkOf(harness.Current, schedulerPackage, benchmark, b.cycles).micros
}
