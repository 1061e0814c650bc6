package main

import (
	"strconv"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

// mostMemoryMB is 1 GB, in the units of 2^20 bytes that samples have.
const mostMemoryMB = 1024

// largeRun is the life of one process, worker and server, that holds the largest fleet.
type largeRun struct {
	placements    phase
	before, after samples
	// The times from a start to the first placement.
	afterKill, afterStop time.Duration
}

// large places the instances and has reports confirm them, goes on deciding, and then restarts the process twice.
func (b *bench) large() largeRun {
	return once(b, "large", func() (run largeRun) {
		decisions := b.largeHosts
		if b.willSoak {
			decisions = b.soaked
		}
		workers := b.deploy("plain", 1)
		worker := workers[0]
		watch := watchMemory(worker.PID())
		run.placements = b.load(workers, b.largeHosts,
			"--instances", strconv.Itoa(b.instances), "--requests", strconv.Itoa(decisions), "--duration", "2h").Placements
		run.before = watch()

		hosts, instances := b.census(worker)
		if pending := int(b.metric(workers, "pending_claims")); hosts != b.largeHosts || pending > 2*b.largeHosts {
			b.Fatalf("there are %d hosts and %d claims that no report confirmed", hosts, pending)
		}
		worker.Kill()
		run.afterKill, run.after = b.restart(worker)
		if hostsNow, instancesNow := b.census(worker); hostsNow != hosts || instancesNow != instances {
			b.Fatalf("%d hosts and %d instances became %d and %d in the restart", hosts, instances, hostsNow, instancesNow)
		}
		worker.Stop()
		run.afterStop, _ = b.restart(worker)
		worker.Kill()
		return run
	})
}

func (b *bench) restart(worker *harness.Process) (time.Duration, samples) {
	began := time.Now()
	worker.Start()
	watch := watchMemory(worker.PID())
	worker.WaitReady()
	_, err := b.client(worker).Schedule(b.Context(), messages.Request{Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 512}})
	b.check(err)
	return time.Since(began), watch()
}

func (b *bench) client(worker *harness.Process) *client.Client {
	return client.New(harness.Connect(b, worker.URL))
}

// census counts the hosts and their running instances.
func (b *bench) census(worker *harness.Process) (hosts int, instances int64) {
	for row, err := range b.client(worker).Hosts(b.Context(), messages.Query{}) {
		b.check(err)
		hosts, instances = hosts+1, instances+row.NumInstances-row.PendingClaims
	}
	return hosts, instances
}

func (b *bench) memory() {
	run, most := b.large(), atMost(mostMemoryMB, "%.0f MB")
	b.row(text("resident with %d hosts and %d instances, server included", b.largeHosts, b.instances),
		run.before.medianMB(run.placements.at(0), run.placements.at(1)), most, text("median over %d decisions", run.placements.Succeeded))
	b.row("its peak", max(run.before.peakMB(), run.after.peakMB()), most,
		text("%.0f MB under load, %.0f MB in the restart", run.before.peakMB(), run.after.peakMB()))
	b.row("serving again after kill -9", run.afterKill.Seconds(), atMost(5, "%.2f s"), "from the start to the first placement")
	b.row("serving again after SIGTERM", run.afterStop.Seconds(), atMost(5, "%.2f s"), "the same")
}

// soak leaves out the first quarter, in which the memory of ended requests fills to its bound.
func (b *bench) soak() {
	run := b.large()
	p := run.placements
	early, late := run.before.medianMB(p.at(0.25), p.at(0.5)), run.before.medianMB(p.at(0.75), p.at(1))
	b.row(text("resident in the last quarter of %d decisions on that fleet", p.Succeeded), late/early, atMost(1.1, "%.2f × the second quarter"),
		text("%.0f against %.0f MB, at %.0f a second", late, early, p.PerSecond))
}
