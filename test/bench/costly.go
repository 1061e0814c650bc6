package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/workload"
)

// costly measures requests that are legal but could keep a worker from the others. Their sizes are fixed.
func (b *bench) costly() {
	took := func(name string, times int) cost { return b.goBenchmark(schedulerPackage, name, times) }
	millis := func(what, name, from string) { b.figure(what, text("%.0f ms", took(name, 3).micros/1000), from) }
	millis("a JsonFilter query that compares $cpu_info.features with itself 4,000 times, 1,000 hosts", "Query/features", "answered")
	millis("the same against another list", "Query/flags", "refused for its budget")
	millis("150 guests of 6 cells and 12 PCI aliases, on 16-cell nodes", "HardGuests/decide", "refused for its budget")
	millis("folding the claim for those 150", "HardGuests/fold", "decided without a budget")
	for _, policy := range []string{"anti-affinity", "soft-anti-affinity"} {
		b.compare("a placement in a group of 4,000 against one of 400, "+policy+", 10,000 hosts",
			took("Group/"+policy+"/4000", b.cycles), took("Group/"+policy+"/400", b.cycles), 2)
	}
	b.compare("1,000 anti-affine instances with one of them running, against none, 10,000 hosts", took("Apart/1", 20), took("Apart/0", 20), 3)
}

// crowd sends requests for 1,000 instances while single ones compete for the same hosts.
func (b *bench) crowd() {
	for _, single := range []bool{true, false} {
		placed, singles, slowest := b.crowded(single)
		b.row(text("1,000 instances in a soft group beside single requests, three packing workers, single_decider = %v", single),
			100*placed, atLeast(100, "%.0f%% placed"), text("the slowest in %.2f s, beside %.0f single requests a second", slowest.Seconds(), singles))
	}
}

func (b *bench) crowded(singleDecider bool) (placed, singlesPerSecond float64, slowest time.Duration) {
	const tries, perSecond = 5, 500
	workers := b.deploy("plain-packing", 3, "--set", fmt.Sprint("novasched.single_decider=", singleDecider))
	defer kill(workers...)
	c, w := b.client(workers[0]), workload.Workload{Hosts: max(b.natsHosts, 2000), Seed: 1}
	var busy sync.WaitGroup
	const reporters = 50
	for first := range reporters {
		busy.Go(func() {
			for n := first; n < w.Hosts; n += reporters {
				if err := errors.Join(c.Report(b.Context(), *w.Report(n)), c.Heartbeat(b.Context(), w.Host(n))); err != nil {
					b.Error(err)
				}
			}
		})
	}
	busy.Wait()

	var singles atomic.Int64
	stream, stop := context.WithCancel(b.Context())
	began := time.Now()
	busy.Go(func() {
		for n := 0; stream.Err() == nil; n++ {
			time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / perSecond)))
			busy.Go(func() {
				if _, err := c.Schedule(b.Context(), *w.Request(n)); err == nil {
					singles.Add(1)
				}
			})
		}
	})
	for try := range tries {
		time.Sleep(b.loadTime / 4 / tries)
		asked := time.Now()
		_, err := c.Schedule(b.Context(), messages.Request{
			Flavor: messages.Flavor{VCPUs: 2, MemoryMB: 8192, RootGB: 20}, NumInstances: 1000,
			InstanceGroup: &messages.InstanceGroup{UUID: fmt.Sprint("group-", try), Policy: messages.SoftAntiAffinity},
		})
		slowest = max(slowest, time.Since(asked))
		if err == nil {
			placed++
		}
	}
	stop()
	busy.Wait()
	return placed / tries, float64(singles.Load()) / time.Since(began).Seconds(), slowest
}
