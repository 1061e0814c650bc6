package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/novasched/novasched/test/harness"
)

// phase is what `novasched bench` says of one.
type phase struct {
	StartedAt                       time.Time `json:"started_at"`
	Seconds                         float64
	Succeeded, Refused, Unavailable int
	PerSecond                       float64 `json:"per_second"`
	P99MS                           float64 `json:"p99_ms"`
}

// at is the time at which a share of the phase had passed.
func (p phase) at(share float64) time.Time {
	return p.StartedAt.Add(time.Duration(share * p.Seconds * float64(time.Second)))
}

// loadRun is one run of `novasched bench`.
type loadRun struct {
	Placements, Echo phase
	// snapshots were saved during the placements.
	snapshots int
	// decidedAgain is a share of the claims.
	decidedAgain float64
	// busiestMicros is the most CPU time that any worker's process took for a placement.
	busiestMicros float64
}

// serveFlags give a worker a workload's configuration.
func (b *bench) serveFlags(workload string, flags ...string) []string {
	_, config := b.scenario(workload, 1, 0)
	return append(flags, "--config", config, "--log-format", "json")
}

// deploy starts workers. The first embeds the server, which syncs every write.
func (b *bench) deploy(workload string, count int, flags ...string) []*harness.Process {
	return b.deployVersion(harness.Current, workload, count, flags...)
}

func (b *bench) deployVersion(v *harness.Version, workload string, count int, flags ...string) []*harness.Process {
	flags = b.serveFlags(workload, flags...)
	workers := []*harness.Process{v.Serve(b, flags...)}
	for len(workers) < count {
		workers = append(workers, v.Join(b, workers[0].URL, flags...))
	}
	return workers
}

// load keeps 64 requests in flight, unless a flag says otherwise. Every version gets the working tree's load.
func (b *bench) load(workers []*harness.Process, hosts int, flags ...string) (run loadRun) {
	busiest := watchBusiest(workers)
	output, _ := b.execute(harness.Binary(b), append([]string{
		"bench", "--nats", workers[0].URL, "--hosts", strconv.Itoa(hosts), "--in-flight", "64", "--keep", "--format", "json",
	}, flags...)...)
	b.check(json.Unmarshal(output, &run))
	p := run.Placements
	run.busiestMicros = busiest(p)
	b.mostlyPlaced(p.Succeeded, p.Succeeded+p.Refused+p.Unavailable)
	run.decidedAgain = b.metric(workers, "lost_races_total") / b.metric(workers, `decisions_total{filter="",outcome="placed"}`)
	for _, worker := range workers {
		for line := range strings.Lines(worker.Log()) {
			var entry struct {
				Time time.Time
				Msg  string
			}
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "saved a snapshot" &&
				entry.Time.After(p.at(0)) && entry.Time.Before(p.at(1)) {
				run.snapshots++
			}
		}
	}
	return run
}

// metric sums one series over workers.
func (b *bench) metric(workers []*harness.Process, series string) (sum float64) {
	pattern := regexp.MustCompile(`(?m)^novasched_` + regexp.QuoteMeta(series) + ` (\S+)$`)
	for _, worker := range workers {
		_, page := worker.Get("/metrics")
		found := pattern.FindStringSubmatch(page)
		if found == nil {
			b.Fatalf("/metrics lacks %s: %.200s", series, page)
		}
		value, err := strconv.ParseFloat(found[1], 64)
		b.check(err)
		sum += value
	}
	return sum
}

// watchBusiest returns a function that ends the watch, and gives the most CPU time that any process took for a placement.
func watchBusiest(processes []*harness.Process) func(phase) float64 {
	var watches []func() samples
	for _, p := range processes {
		watches = append(watches, watchMemory(p.PID()))
	}
	return func(p phase) (micros float64) {
		for _, watch := range watches {
			micros = max(micros, watch().microsEach(p))
		}
		return micros
	}
}

func kill(processes ...*harness.Process) {
	for _, p := range processes {
		p.Kill()
	}
}

// steadyRun is the standard run over NATS. Its deployment ends with it, and so takes nothing from the next.
func (b *bench) steadyRun(v *harness.Version, workload string, count int, flags ...string) loadRun {
	workers := b.deployVersion(v, workload, count)
	defer kill(workers...)
	return b.load(workers, b.natsHosts, append(flags, "--duration", (b.loadTime/2).String())...)
}

// steady is the run of one worker that other figures are compared with.
func (b *bench) steady() loadRun {
	return once(b, "steady", func() loadRun { return b.steadyRun(harness.Current, "plain", 1, "--echo") })
}

func (r loadRun) rate() float64 { return r.Placements.PerSecond }

func (r loadRun) p99() float64 { return r.Placements.P99MS }

func (r loadRun) cpu() float64 { return r.busiestMicros }

func (b *bench) durable() {
	runs := versionsInTurn(b.pairs, func(v *harness.Version) loadRun { return b.steadyRun(v, "plain", 1) })
	rate := runs.pair(loadRun.rate)
	b.againstRelease(text("durable placements over NATS: %d hosts, 64 in flight, fsync, one worker", b.natsHosts), rate, atLeast, 1.2, "%.0f a second")
	b.againstRelease("the CPU time of its process for each", runs.pair(loadRun.cpu), atMost, 0.85, "%.0f µs")
	b.againstRelease("their p99", runs.pair(loadRun.p99), atMost, 1, "%.1f ms")

	var commits []float64
	for range b.rounds {
		commits = append(commits, b.groupCommit())
	}
	limit, echo := median(commits), b.steady().Echo
	b.row("their rate against a bare group commit of the same requests", 100*rate.ours/limit, atLeast(35, "%.0f%%"), text("%.0f a second", limit))
	b.figure("their rate against a bare request and reply", text("%.0f%%", 100*rate.ours/echo.PerSecond), text("%.0f a second, p99 %.1f ms", echo.PerSecond, echo.P99MS))
}

func (b *bench) workers() {
	for _, workload := range []string{"plain", "plain-packing"} {
		of := func(count int) func() loadRun {
			return func() loadRun { return b.steadyRun(harness.Current, workload, count) }
		}
		runs := inTurn(b.pairs, of(4), of(1))
		b.ratioRow("four workers, 64 in flight, "+workload, runs.pair(loadRun.rate), atLeast(0.65, "%.2f × one worker's rate"), "%.0f a second")
		decidedAgain := runs.pair(func(r loadRun) float64 { return r.decidedAgain }).ours
		b.row("their claims decided again", 100*decidedAgain, atMost(5, "%.1f%%"), "from /metrics")
	}
}

func (b *bench) live() {
	quiet := b.steady()
	// A worker stretches the interval by up to a quarter, so the run holds a snapshot wherever it begins.
	interval := max(b.loadTime, 2*time.Second)
	workers := b.deploy("plain", 1, "--set", fmt.Sprint("novasched.snapshot_interval=", (interval/2).Seconds()))
	run := b.load(workers, b.liveHosts, "--live", "--duration", (2 * interval).String())
	if run.snapshots == 0 {
		b.Fatal("no snapshot was saved during the run")
	}
	b.row(text("p99 while %d nodes heartbeat and report, and a snapshot is taken", b.liveHosts),
		run.Placements.P99MS/quiet.Placements.P99MS, atMost(2, "%.2f × the quiet run's"),
		text("%.2f against %.2f ms; snapshots: %d against %d", run.Placements.P99MS, quiet.Placements.P99MS, run.snapshots, quiet.snapshots))
}
