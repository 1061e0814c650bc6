package main

import (
	"encoding/xml"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// These are left to `go run ./test/bench -quick`: each is slow at its smallest, or needs time to pass.
var slow = []string{
	"cycle", "console", "reports", "unique", "workers", "live", "pinned", "costly", "crowd", "decision", "expressions",
	"decider", "replicated", "routed", "plans", "plan-growth",
}

func TestMeasurementsGiveRowsWithFigures(t *testing.T) {
	var out strings.Builder
	b := newBench(quick, &out)
	b.plotted = []int{1000}
	b.novaPlots = []int{1000}
	b.plotFile = filepath.Join(t.TempDir(), "cost.svg")
	b.novaDecisions = 1
	b.cycles = 1000
	b.loadTime = 500 * time.Millisecond
	b.willSoak = true
	row := regexp.MustCompile(`^(\| [\w-]+ \| [^|]+ \| \d[^|]+ \| (at (least|most) \d[^|]* \| (yes|\*\*no\*\*)|\|) \|\n)+$`)
	for _, m := range measurements {
		if slices.Contains(slow, m.name) || slices.Contains(optional, m.name) {
			continue
		}
		t.Run(m.name, func(t *testing.T) {
			if m.name == "replay" || m.name == "plot" {
				needNova(t)
			}
			out.Reset()
			b.TB, b.name = t, m.name
			m.measure(b)
			if m.name == "plot" {
				checkPlot(t, b.plotFile)
			} else if !row.MatchString(out.String()) || strings.Contains(out.String(), "%!") {
				t.Errorf("got %s", &out)
			}
		})
	}
}

func needNova(t *testing.T) {
	harness.Need(t, exec.Command(python, "-c", "import nova").Run() == nil, "Debian's python3-nova")
}

func TestNovaChoosesOurHostsUnderEveryVariant(t *testing.T) {
	needNova(t)
	b := newBench(quick, io.Discard)
	b.TB, b.novaDecisions = t, 10
	if micros := b.nova("mixed-pinned-unique-packing", 60); micros <= 0 {
		t.Errorf("a decision took %v µs", micros)
	}
}

func checkPlot(t *testing.T, file string) {
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var picture struct {
		Points []struct {
			Y float64 `xml:"cy,attr"`
		} `xml:"circle"`
	}
	if err := xml.Unmarshal(content, &picture); err != nil || len(picture.Points) != 5 {
		t.Fatalf("%v in %s", err, content)
	}
	for _, p := range picture.Points {
		if !(p.Y >= top && p.Y <= bottom) {
			t.Errorf("a point lies at %v, outside the plot", p.Y)
		}
	}
}

func TestARowSaysWhetherItsBoundHolds(t *testing.T) {
	var out strings.Builder
	b := newBench(quick, &out)
	b.name = "n"
	b.row("a", 2000, atLeast(1500, "%.0f"), "x")
	b.row("b", 2000, atMost(1500, "%.0f"), "y")
	if want := "| n | a | 2,000 (x) | at least 1,500 | yes |\n| n | b | 2,000 (y) | at most 1,500 | **no** |\n"; out.String() != want {
		t.Errorf("got\n%s", &out)
	}
}

func TestARunFailsIfAndOnlyIfABoundIsMissed(t *testing.T) {
	defer func(all []measurement) { measurements = all }(measurements)
	measurements = []measurement{
		{"held", func(b *bench) { b.row("a", 1, atMost(1, "%.0f"), "x") }},
		{"missed", func(b *bench) { b.row("b", 2, atMost(1, "%.0f"), "y") }},
		{"no-number", func(b *bench) { b.row("c", math.NaN(), atLeast(1, "%.0f"), "z") }},
	}
	for chosen, want := range map[string]bool{"held": true, "held,missed": false, "no-number": false} {
		b := newBench(quick, io.Discard)
		if passed := harness.Program(t.Context(), func(t testing.TB) { b.measure(t, strings.Split(chosen, ",")) }); passed != want {
			t.Errorf("%s: the run passed: %v", chosen, passed)
		}
	}
}
