package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/novasched/novasched/test/harness"
)

const (
	schedulerPackage = "github.com/novasched/novasched/worker/internal/scheduler"
	hardwarePackage  = "github.com/novasched/novasched/state/hardware"
)

// cost is what a Go benchmark took.
type cost struct {
	micros float64
	// peakMB is the most that the benchmark's process had resident, its fleet included.
	peakMB float64
}

var nanosPerOp = regexp.MustCompile(`([\d.]+) ns/op`)

// goBenchmark runs one of the working tree's benchmarks, once a run.
func (b *bench) goBenchmark(pkg, name string, times int) cost {
	return once(b, name, func() cost { return b.goBenchmarkOf(harness.Current, pkg, name, times) })
}

// goBenchmarkOf runs one benchmark of a version, on one core.
func (b *bench) goBenchmarkOf(v *harness.Version, pkg, name string, times int) cost {
	program := once(b, v.Name+" "+pkg, func() string {
		path := filepath.Join(filepath.Dir(v.Binary(b)), filepath.Base(pkg)+".test")
		b.execute("go", "test", "-C", v.Source(b), "-c", profileFlag(v), "-o", path, pkg)
		return path
	})
	command := harness.Command(b, program, "-test.run", "^$", "-test.cpu", "1",
		"-test.bench", "^Benchmark"+strings.ReplaceAll(name, "/", "$/^")+"$", "-test.benchtime", fmt.Sprint(times, "x"))
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	b.check(command.Start())
	watch := watchMemory(command.Process.Pid)
	err := command.Wait()
	samples, found := watch(), nanosPerOp.FindAllStringSubmatch(output.String(), -1)
	if err != nil || len(found) != 1 {
		b.Fatalf("Benchmark%s gave %d results (%v):\n%s", name, len(found), err, &output)
	}
	nanos, err := strconv.ParseFloat(found[0][1], 64)
	b.check(err)
	return cost{nanos / 1000, samples.peakMB()}
}

func (b *bench) scheduler(benchmark, workload string, hosts int) cost {
	return b.goBenchmark(schedulerPackage, fmt.Sprintf("%s/%s/%d", benchmark, workload, hosts), b.cycles)
}

func (b *bench) cycleAgainstNova(benchmark, workload string, times float64) {
	b.againstNova("decide, claim and release in process", workload, b.scheduler(benchmark, workload, b.hosts).micros, times)
}

func (b *bench) cycle() {
	b.cycleAgainstNova("Cycle", "plain", 40_000)
	b.cycleAgainstNova("Cycle", "mixed", 15_000)
	b.cycleAgainstNova("Cycle", "plain-packing", 7000)
	b.cycleAgainstNova("Cycle", "mixed-packing", 7000)
}

func (b *bench) pinned() { b.cycleAgainstNova("Pinned", "plain-pinned", 1000) }

var spreading = []string{"plain", "mixed"}

func (b *bench) unique() {
	for _, base := range spreading {
		workload := base + "-unique"
		b.cycleAgainstNova("Cycle", workload, 3000)
		b.row(text("peak memory of %s after %d flavors", workload, b.cycles), b.scheduler("Cycle", workload, b.hosts).peakMB,
			atMost(mostMemoryMB, "%.0f MB"), text("%.0f MB with 15 flavors", b.scheduler("Cycle", base, b.hosts).peakMB))
	}
}

func (b *bench) compare(what string, one, other cost, most float64) {
	b.row(what, one.micros/other.micros, atMost(most, "%.2f × the cost"), text("%.1f against %.1f µs", one.micros, other.micros))
}

func (b *bench) growth() {
	for _, workload := range spreading {
		b.compare(text("%s, %d hosts against %d", workload, b.grownHosts, b.hosts),
			b.scheduler("Cycle", workload, b.grownHosts), b.scheduler("Cycle", workload, b.hosts), 5)
	}
}

func (b *bench) reports() {
	const hosts = 10_000 // BenchmarkLive's only size
	for _, workload := range spreading {
		b.compare(text("%s, %d hosts, with heartbeats and a report for every 10 decisions", workload, hosts),
			b.scheduler("Live", workload, hosts), b.scheduler("Cycle", workload, hosts), 1.5)
	}
}

func (b *bench) thousand() {
	b.compare("one request for 1,000 instances against 1,000 single ones",
		b.goBenchmark(schedulerPackage, "Thousand/per-request/1000", b.cycles/1000),
		b.goBenchmark(schedulerPackage, "Thousand/per-request/1", b.cycles/1000), 1)
}

func (b *bench) cells() {
	took := b.goBenchmark(hardwarePackage, "RefuseEightCellsWhereSevenOfSixteenHaveRoom", b.cycles)
	b.row("refusing an 8-cell guest where 7 of 16 cells have room", took.micros, atMost(1000, "%.1f µs"), "one host")
}
