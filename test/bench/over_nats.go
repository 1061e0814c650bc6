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
}

// deploy starts workers. The first embeds the server, which syncs every write.
func (b *bench) deploy(workload string, count int, flags ...string) []*harness.Process {
	_, config := b.scenario(workload, 1, 0)
	flags = append(flags, "--config", config, "--log-format", "json")
	workers := []*harness.Process{harness.Serve(b, flags...)}
	for len(workers) < count {
		workers = append(workers, harness.Join(b, workers[0].URL, flags...))
	}
	return workers
}

// load keeps 64 requests in flight.
func (b *bench) load(workers []*harness.Process, hosts int, flags ...string) (run loadRun) {
	output, _ := b.execute(harness.Binary(b), append([]string{
		"bench", "--nats", workers[0].URL, "--hosts", strconv.Itoa(hosts), "--in-flight", "64", "--keep", "--format", "json",
	}, flags...)...)
	b.check(json.Unmarshal(output, &run))
	p := run.Placements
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

// steady is the standard run over NATS. Its deployment ends with it, and so takes nothing from the next.
func (b *bench) steady(workload string, count int) loadRun {
	return once(b, fmt.Sprint("steady ", workload, count), func() loadRun {
		workers := b.deploy(workload, count)
		run := b.load(workers, b.natsHosts, "--duration", b.loadTime.String(), fmt.Sprint("--echo=", workload == "plain" && count == 1))
		for _, worker := range workers {
			worker.Kill()
		}
		return run
	})
}

func (b *bench) durable() {
	run := b.steady("plain", 1)
	ours, echo := run.Placements, run.Echo
	b.row(text("durable placements over NATS: %d hosts, 64 in flight, fsync, one worker", b.natsHosts),
		100*ours.PerSecond/echo.PerSecond, atLeast(20, "%.1f%% of the echo's rate"), text("%.0f against %.0f a second", ours.PerSecond, echo.PerSecond))
	b.row("their p99", ours.P99MS/echo.P99MS, atMost(5, "%.1f × the echo's"), text("%.2f against %.2f ms", ours.P99MS, echo.P99MS))
}

func (b *bench) workers() {
	for _, workload := range []string{"plain", "plain-packing"} {
		one, run := b.steady(workload, 1).Placements, b.steady(workload, 4)
		four := run.Placements
		b.row("the same with 4 workers, "+workload, 100*four.PerSecond/one.PerSecond, atLeast(50, "%.0f%% of one worker's rate"),
			text("%.0f against %.0f a second", four.PerSecond, one.PerSecond))
		b.row("their claims decided again", 100*run.decidedAgain, atMost(5, "%.1f%%"), "from /metrics")
	}
}

func (b *bench) live() {
	quiet := b.steady("plain", 1)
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
