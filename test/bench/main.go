// Command bench measures every figure of docs/performance.md, and prints each
// beside its bound as a Markdown table. It needs Linux and Debian's python3-nova.
// Stores go under $TMPDIR, which must be on a real disk for fsync to mean anything.
//
// It exits 1 if something could not be measured, or if a figure is beyond its bound.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/novasched/novasched/test/harness"
)

// measurement is what -only names.
type measurement struct {
	name    string
	measure func(*bench)
}

var measurements = []measurement{
	{"cycle", (*bench).cycle},
	{"replay", (*bench).replay},
	{"growth", (*bench).growth},
	{"reports", (*bench).reports},
	{"unique", (*bench).unique},
	{"durable", (*bench).durable},
	{"workers", (*bench).workers},
	{"live", (*bench).live},
	{"console", (*bench).console},
	{"thousand", (*bench).thousand},
	{"memory", (*bench).memory},
	{"soak", (*bench).soak},
	{"pinned", (*bench).pinned},
	{"cells", (*bench).cells},
	{"costly", (*bench).costly},
	{"crowd", (*bench).crowd},
	{"decision", (*bench).decision},
	{"described", (*bench).described},
	{"expressions", (*bench).expressions},
	{"reservations", (*bench).reservations},
	{"restart", (*bench).restarts},
	{"decider", (*bench).decider},
	{"replicated", (*bench).replicated},
	{"routed", (*bench).routed},
	{"import", (*bench).importServers},
	{"plans", (*bench).plans},
	{"plan-growth", (*bench).planGrowth},
	{"hbal", (*bench).hbal},
	{"kube", (*bench).kube},
	{"nomad", (*bench).nomad},
	{"openstack", (*bench).openstack},
	{"bridge", (*bench).bridge},
	{"plot", (*bench).plot},
	{"profile", (*bench).profile},
}

// optional measurements need further programs or change the source, and run only when -only names them.
var optional = []string{"kube", "nomad", "openstack", "bridge", "hbal", "profile"}

func main() { os.Exit(run()) }

func run() int {
	var names []string
	for _, m := range measurements {
		names = append(names, m.name)
	}
	usual := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(optional, name) })
	only := flag.String("only", strings.Join(usual, ","), "the `names` of what to measure; there are also "+strings.Join(optional, ", "))
	small := flag.Bool("quick", false, "use small sizes, to see that everything runs; some bounds are then missed")
	plotFile := flag.String("plot", "", "write the plot to this `file` (default docs/images/cost.svg, but not with -quick)")
	flag.Parse()
	chosen := strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) || flag.NArg() > 0 {
			fmt.Fprintf(os.Stderr, "usage: bench [-quick] [-plot FILE] [-only NAME,...], with names from %s\n", strings.Join(names, ", "))
			return 2
		}
	}
	b := newBench(full, os.Stdout)
	if *small {
		b.sizes = quick
	}
	if *plotFile != "" {
		b.plotFile = *plotFile
	}
	b.willSoak = slices.Contains(chosen, "soak")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if !harness.Program(ctx, func(t testing.TB) { b.measure(t, chosen) }) {
		return 1
	}
	return 0
}

// measure goes on after a failure, so that one does not cost the other figures.
func (b *bench) measure(t testing.TB, chosen []string) {
	harness.Binary(t)
	fmt.Fprintf(b.out, "%s\n\n| Name | What | Measured | Bound | Holds |\n|---|---|---|---|---|\n", machine())
	began := time.Now()
	for _, m := range measurements {
		if !slices.Contains(chosen, m.name) {
			continue
		}
		b.name = m.name
		if t.Context().Err() != nil {
			t.Fatal("interrupted")
		}
		if !harness.Program(t.Context(), func(t testing.TB) { b.TB = t; m.measure(b) }) {
			t.Errorf("%s could not be measured", m.name)
		}
	}
	t.Logf("That took %v.", time.Since(began).Round(time.Second))
	for _, miss := range b.missed {
		t.Errorf("A bound was missed: %s", miss)
	}
}
