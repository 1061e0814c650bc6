package main

import "fmt"

// reservations measures each fleet in turn with one that has none, so that a machine whose speed drifts treats both alike.
func (b *bench) reservations() {
	for _, c := range []struct{ benchmark, what string }{
		{"projects", text("%d reservations with %d slots", b.hosts/10, b.hosts)},
		{"failover", "a failover reservation"},
	} {
		var with, without []float64
		for range b.rounds {
			without = append(without, b.cycleOf(fmt.Sprint("Cycle/plain/", b.hosts)))
			with = append(with, b.cycleOf(fmt.Sprintf("Reservations/%s/%d", c.benchmark, b.hosts)))
		}
		b.compare(text("%s against none, %d hosts", c.what, b.hosts), cost{micros: median(with)}, cost{micros: median(without)}, 1.3)
	}
}
