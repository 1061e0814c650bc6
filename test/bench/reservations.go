package main

import "fmt"

func (b *bench) reservations() {
	for _, c := range []struct {
		benchmark, what string
		most            float64
	}{
		{"projects", text("%d reservations with %d slots", b.hosts/10, b.hosts), 1.3},
		// This one packs the instances of each candidate's host into the held room.
		{"failover", "a failover reservation", 2},
	} {
		with := func() float64 { return b.cycleOf(fmt.Sprintf("Reservations/%s/%d", c.benchmark, b.hosts)) }
		without := func() float64 { return b.cycleOf(fmt.Sprint("Cycle/plain/", b.hosts)) }
		b.ratioRow(text("%s against none, %d hosts", c.what, b.hosts), inTurn(b.pairs, with, without).pair(itself), atMost(c.most, "%.2f × the cost"), "%.1f µs")
	}
}
