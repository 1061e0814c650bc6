package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/test/harness"
)

func (b *bench) decision() {
	for _, c := range []struct {
		workload string
		hosts    int
		rounds   int
		most     float64
	}{{"mixed", b.hosts, 2 * b.pairs, 0.9}, {"plain", b.hosts, 2 * b.pairs, 1}, {"plain", b.grownHosts, b.rounds, 1.1}} {
		micros := sideBySide(c.rounds, func(v *harness.Version) float64 {
			return b.goBenchmarkOf(v, schedulerPackage, fmt.Sprintf("Cycle/%s/%d", c.workload, c.hosts), b.cycles).micros
		})
		b.againstRelease(text("one decision in process, %s, %d hosts", c.workload, c.hosts), micros, atMost, c.most, "%.1f µs")
	}
}

// filledRun is one version's process, worker and server, with the largest fleet.
type filledRun struct {
	// Both are of the decisions that follow the filling.
	residentMB, cpuMicros float64
	// The seconds from a start to the first placement.
	afterKill, afterStop float64
}

// filled places the instances with 1,024 in flight, because that takes half as long as with 64.
func (b *bench) filled(v *harness.Version) filledRun {
	return once(b, "filled "+v.Name, func() (run filledRun) {
		workers := b.deployVersion(v, "plain", 1)
		worker := workers[0]
		defer worker.Kill()
		watch := watchMemory(worker.PID())
		load := b.load(workers, b.largeHosts, "--in-flight", strconv.Itoa(min(1024, b.largeHosts/4)),
			"--instances", strconv.Itoa(b.instances), "--requests", strconv.Itoa(max(b.largeHosts, 2000)), "--duration", "1h")
		run.residentMB, run.cpuMicros = watch().medianMB(load.Placements.at(0), load.Placements.at(1)), load.busiestMicros
		b.checkDescribed(worker)
		worker.Kill()
		took, _ := b.restart(worker)
		run.afterKill = took.Seconds()
		var seconds []float64
		for range b.rounds {
			worker.Stop()
			took, _ = b.restart(worker)
			seconds = append(seconds, took.Seconds())
		}
		run.afterStop = median(seconds)
		return run
	})
}

// checkDescribed makes sure that the memory measured includes descriptions.
func (b *bench) checkDescribed(worker *harness.Process) {
	for row, err := range b.client(worker).Instances(b.Context(), messages.InstancesQuery{Limit: 1}) {
		b.check(err)
		if row.Flavor != nil && !row.Pending {
			return
		}
		break
	}
	b.Fatal("the first instance is not running with a description")
}

func (b *bench) filledPair(figure func(filledRun) float64) pair {
	return sideBySide(1, func(v *harness.Version) float64 { return figure(b.filled(v)) })
}

func (b *bench) described() {
	b.againstRelease(text("resident with %d hosts and %d described instances, server included", b.largeHosts, b.instances),
		b.filledPair(func(r filledRun) float64 { return r.residentMB }), atMost, 1.1, "%.0f MB")
	b.againstRelease("that process's CPU time for each further placement",
		b.filledPair(func(r filledRun) float64 { return r.cpuMicros }), atMost, 1.1, "%.0f µs")
}

func (b *bench) restarts() {
	b.againstRelease(text("from a start to the first placement, with %d hosts and %d instances, after SIGTERM", b.largeHosts, b.instances),
		b.filledPair(func(r filledRun) float64 { return r.afterStop }), atMost, 1.1, "%.2f s")
	b.againstRelease("the same after kill -9", b.filledPair(func(r filledRun) float64 { return r.afterKill }), atMost, 1.1, "%.2f s")
}

// decider gives the server a process of its own, so that a worker's CPU time is only the worker's.
func (b *bench) decider() {
	busiest := func(count int) float64 {
		server, flags := harness.NATS(b, ""), b.serveFlags("plain")
		var workers []*harness.Process
		for range count {
			workers = append(workers, harness.Join(b, server.URL, flags...))
		}
		defer kill(append(workers, server)...)
		return b.load(workers, b.natsHosts, "--duration", b.loadTime.String()).busiestMicros
	}
	lone, decider := busiest(1), busiest(4)
	b.row("the CPU time of the busiest of four workers, the decider, for each placement", decider/lone,
		atMost(1.1, "%.2f × a lone worker's"), text("%.0f against %.0f µs", decider, lone))
}

// replicated keeps the worker and the load on the stream's leader, so that an election does not choose the figure.
func (b *bench) replicated() {
	rate := sideBySide(min(b.rounds, 2), func(v *harness.Version) float64 {
		servers, _ := harness.LinkedCluster(b, 3, time.Millisecond)
		flags := b.serveFlags("plain", "--set", "novasched.replicas=3")
		v.Join(b, harness.URLs(servers), flags...).Stop()
		worker := v.Join(b, harness.Leader(b, servers, "novasched-nova").URL, flags...)
		defer kill(append(servers, worker)...)
		return b.load([]*harness.Process{worker}, b.natsHosts, "--live", "--duration", b.loadTime.String()).Placements.PerSecond
	})
	b.againstRelease("one worker on three servers with a round trip of 2 ms between them, with live nodes", rate, atLeast, 0.9, "%.0f a second")
}
