package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/mem"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/novasched/novasched/test/harness"
)

// sizes are those of a run. The in-process benchmarks must have each fleet size that is used in process.
type sizes struct {
	hosts, grownHosts int
	cycles, replayed  int
	novaDecisions     int
	// A figure is the median of some rounds. One whose bound lies within the noise of a few takes more: pairs.
	rounds, pairs      int
	pods               int
	natsHosts          int
	liveHosts          int
	loadTime           time.Duration
	largeHosts         int
	instances, soaked  int
	plotted, novaPlots []int
	plotFile           string
}

var (
	full = sizes{
		hosts: 10_000, grownHosts: 100_000, cycles: 50_000, replayed: 200_000, novaDecisions: 5, rounds: 3, pairs: 7, pods: 2000,
		natsHosts: 5000, liveHosts: 10_000, loadTime: 10 * time.Second,
		largeHosts: 100_000, instances: 1_000_000, soaked: 5_000_000,
		plotted: []int{1000, 3000, 10_000, 30_000, 100_000}, novaPlots: []int{1000, 3000, 10_000}, plotFile: "docs/images/cost.svg",
	}
	quick = sizes{
		hosts: 1000, grownHosts: 3000, cycles: 1000, replayed: 2000, novaDecisions: 2, rounds: 1, pairs: 1, pods: 400,
		natsHosts: 100, liveHosts: 200, loadTime: time.Second,
		largeHosts: 200, instances: 1000, soaked: 2000,
		plotted: []int{1000, 3000}, novaPlots: []int{300, 1000},
	}
)

// bench is one run. Its testing.TB is that of the measurement under way.
type bench struct {
	testing.TB
	sizes
	out      io.Writer
	name     string
	willSoak bool
	known    map[string]any
	// missed words each figure that was beyond its bound.
	missed []string
}

func newBench(s sizes, out io.Writer) *bench {
	return &bench{sizes: s, out: out, known: map[string]any{}}
}

// once measures what several rows need only for the first of them.
func once[T any](b *bench, key string, measure func() T) T {
	if _, known := b.known[key]; !known {
		b.known[key] = measure()
	}
	return b.known[key].(T)
}

func (b *bench) check(err error) {
	if err != nil {
		b.Fatal(err)
	}
}

// execute returns a program's standard output and all its CPU time.
func (b *bench) execute(program string, args ...string) ([]byte, time.Duration) {
	var stdout, stderr bytes.Buffer
	command := harness.Command(b, program, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil {
		b.Fatalf("%s: %v\n%.2000s%s", command, err, &stdout, &stderr)
	}
	return stdout.Bytes(), command.ProcessState.UserTime() + command.ProcessState.SystemTime()
}

// scenario writes a workload, and returns its file and that of its configuration.
func (b *bench) scenario(workload string, hosts, requests int) (file, config string) {
	config = harness.WriteFile(b, "nova.conf", "")
	lines, _ := b.execute(harness.Binary(b), "bench", "scenario", "--workload", workload,
		"--hosts", strconv.Itoa(hosts), "--requests", strconv.Itoa(requests), "--write-config", config)
	return harness.WriteFile(b, "scenario.jsonl", string(lines)), config
}

// text is fmt.Sprintf with commas in large numbers.
func text(format string, args ...any) string {
	return message.NewPrinter(language.English).Sprintf(format, args...)
}

// limit is a bound that a figure is expected to keep. Its format shows both.
type limit struct {
	format string
	bound  float64
	least  bool
}

func atLeast(bound float64, format string) limit { return limit{format, bound, true} }
func atMost(bound float64, format string) limit  { return limit{format, bound, false} }

// row prints a figure, and in brackets what it was made from.
func (b *bench) row(what string, figure float64, t limit, from string) {
	relation, met := "at most ", figure <= t.bound
	if t.least {
		relation, met = "at least ", figure >= t.bound
	}
	verdict := "yes"
	if !met {
		verdict = "**no**"
		b.missed = append(b.missed, fmt.Sprintf("%s: %s: %s, and not %s", b.name, what, text(t.format, figure), relation+text(t.format, t.bound)))
	}
	fmt.Fprintf(b.out, "| %s | %s | %s (%s) | %s | %s |\n", b.name, what, text(t.format, figure), from, relation+text(t.format, t.bound), verdict)
}

// figure prints one that has no bound.
func (b *bench) figure(what, figure, from string) {
	fmt.Fprintf(b.out, "| %s | %s | %s (%s) | | |\n", b.name, what, figure, from)
}

// machine describes the hardware, as far as it can be told.
func machine() string {
	facts := []string{fmt.Sprintf("%d cores", runtime.NumCPU())}
	if cpus, err := cpu.Info(); err == nil && len(cpus) > 0 {
		facts[0] += " of " + cpus[0].ModelName
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		facts = append(facts, fmt.Sprintf("%.0f GB of memory", float64(memory.Total)/(1<<30)))
	}
	if store, err := disk.Usage(os.TempDir()); err == nil {
		facts = append(facts, "stores on "+strings.Replace(store.Fstype, "ext2/ext3", "ext2/3/4", 1))
	}
	return strings.Join(append(facts, runtime.Version()+" "+runtime.GOOS+"/"+runtime.GOARCH), ", ") + "."
}
