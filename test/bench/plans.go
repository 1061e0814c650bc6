package main

import (
	"bytes"
	"fmt"
	"math"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/test/plancase"
)

// planRun is one whole command, from reading the fleet's file to the last byte of JSON.
type planRun struct {
	output          []byte
	seconds, peakMB float64
}

// plan runs novasched plan on a fleet's file. A goal that is not reached is a result too.
func (b *bench) plan(fleet string, args ...string) planRun {
	var stdout, stderr bytes.Buffer
	command := harness.Command(b, harness.Binary(b), append(append([]string{"plan"}, args...), "--fleet", fleet, "--format", "json")...)
	command.Stdout, command.Stderr = &stdout, &stderr
	began := time.Now()
	b.check(command.Start())
	// The peak that the kernel gives at the end includes what this process had when it forked, so it is sampled instead.
	watch := watchMemoryEvery(command.Process.Pid, 5*time.Millisecond)
	err := command.Wait()
	run := planRun{output: stdout.Bytes(), seconds: time.Since(began).Seconds(), peakMB: watch().peakMB()}
	if err != nil && (command.ProcessState.ExitCode() != 1 || stdout.Len() == 0) {
		b.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return run
}

// carryOut plans on a case, and has it judge and make the moves. It returns their number.
func (b *bench) carryOut(c *plancase.Case, args ...string) (int, planRun) {
	run := b.plan(harness.WriteFile(b, "fleet.jsonl", c.Scenario()), args...)
	moves, err := plancase.MovesOf(run.output)
	b.check(err)
	b.check(c.CarryOut(moves))
	return len(moves), run
}

// plans gives the worst of as many seeds as there are rounds.
func (b *bench) plans() {
	worst := func(figure func(seed uint64) (float64, string)) (most float64, from string) {
		most = math.Inf(-1)
		for seed := range uint64(b.rounds) {
			if got, how := figure(seed); got > most {
				most, from = got, how
			}
		}
		return most, text("the worst of %d fleets: %s", b.rounds, from)
	}
	for _, hosts := range []int{40, b.hosts / 5} {
		missed, from := worst(func(seed uint64) (float64, string) {
			c := plancase.New(plancase.Drain, hosts, seed)
			fewest := c.Left()
			moves, run := b.carryOut(c, "drain", "--aggregate", "rack", "--cross-zones")
			return float64(c.Left() + moves - (fewest - c.Left())), text("%d moves in %.2f s", moves, run.seconds)
		})
		b.row(text("a drain of a tenth of %d nearly full hosts: instances left, plus extra moves", hosts), missed, atMost(0, "%.0f"), from)
	}
	over, from := worst(func(seed uint64) (float64, string) {
		c := plancase.New(plancase.Pack, 150, seed)
		_, run := b.carryOut(c, "pack", "--cross-zones")
		return float64(c.InUse() - c.FewestHosts()), text("%d against %d, in %.2f s", c.InUse(), c.FewestHosts(), run.seconds)
	})
	b.row("packing 150 hosts: those in use beyond what the instances' volume needs, of which 1% is one", over, atMost(1, "%.0f"), from)
	left, from := worst(func(seed uint64) (float64, string) {
		c := plancase.New(plancase.Balance, 200, seed)
		before := c.Imbalance()
		_, run := b.carryOut(c, "balance", "--max-moves", "200", "--cross-zones")
		return 100 * c.Imbalance() / before, text("%.3f to %.3f in %.2f s", before, c.Imbalance(), run.seconds)
	})
	b.row("the imbalance that 200 moves leave on 200 hosts", left, atMost(25, "%.1f%%"), from)
}

func (b *bench) planGrowth() {
	for _, c := range []struct {
		what string
		kind plancase.Kind
		args string
		vary func(*plancase.Case)
	}{
		{"a drain of a tenth", plancase.Drain, "drain --aggregate rack --cross-zones", nil},
		{"the same with flavors that all differ", plancase.Drain, "drain --aggregate rack --cross-zones", (*plancase.Case).MakeFlavorsUnique},
		{"1,000 balancing moves", plancase.Balance, "balance --max-moves 1000 --cross-zones", nil},
		{"rolling in waves of 20", plancase.Even, "rolling --max-hosts 20", nil},
		{"the failure of each host", plancase.Drain, "failures --each host --cross-zones", nil},
		{"the failure of each zone, with groups spread over zones", plancase.Even, "failures --each zone", (*plancase.Case).SpreadOverZones},
	} {
		var runs [2]planRun
		instances := 0
		for i, hosts := range []int{b.hosts / 10, b.hosts} {
			fleet := plancase.New(c.kind, hosts, 1)
			if c.vary != nil {
				c.vary(fleet)
			}
			file := harness.WriteFile(b, "fleet.jsonl", fleet.Scenario())
			runs[i], instances = b.plan(file, strings.Fields(c.args)...), len(fleet.Instances)
		}
		what := text("%s, from %d hosts to %d with %d instances", c.what, b.hosts/10, b.hosts, instances)
		b.row(what, runs[1].seconds/runs[0].seconds, atMost(15, "%.1f × the time"), text("%.2f and %.2f s", runs[0].seconds, runs[1].seconds))
		b.row("the same", runs[1].peakMB/runs[0].peakMB, atMost(12, "%.1f × the memory"), text("%.0f and %.0f MB", runs[0].peakMB, runs[1].peakMB))
	}
}

var hbalMove = regexp.MustCompile(`(?m)^\s*\d+\.\s+(vm-\w+)\s+(compute-\d+)\s+=>\s+(compute-\d+)`)

// hbal needs Debian's ganeti-htools. It lowers a measure of its own, and both plans are judged by ours.
func (b *bench) hbal() {
	program, err := exec.LookPath("hbal")
	if err != nil {
		b.Fatal("hbal is missing; install ganeti-htools")
	}
	const hosts, most = 40, "15"
	ours, theirs := plancase.New(plancase.Even, hosts, 1), plancase.New(plancase.Even, hosts, 1)
	_, run := b.carryOut(ours, "balance", "--max-moves", most, "--cross-zones")
	cluster := harness.WriteFile(b, "cluster.data", ganetiText(theirs))
	began := time.Now()
	output, _ := b.execute(program, "--text-data", cluster, "--max-length", most)
	seconds := time.Since(began).Seconds()
	var moves []plancase.Move
	for _, found := range hbalMove.FindAllStringSubmatch(string(output), -1) {
		m := plancase.Move{InstanceUUID: found[1]}
		m.From.Host, m.To.Host = found[2], found[3]
		moves = append(moves, m)
	}
	if strconv.Itoa(len(moves)) != most {
		b.Fatalf("hbal made %d moves:\n%s", len(moves), output)
	}
	b.check(theirs.CarryOut(moves))
	b.row(text("the imbalance after %s moves on %d like hosts", most, hosts), ours.Imbalance()/theirs.Imbalance(),
		atMost(1, "%.2f × hbal's"), text("%.3f against %.3f", ours.Imbalance(), theirs.Imbalance()))
	b.row("the time for that plan", seconds/run.seconds, atLeast(100, "%.0f × as fast"), text("%.3f against %.1f s", run.seconds, seconds))
}

// ganetiText writes a fleet for htools, with disks on shared storage so that any instance may go to any host.
func ganetiText(c *plancase.Case) string {
	var nodes, instances strings.Builder
	for i, h := range c.Hosts {
		role := map[bool]string{true: "M", false: "N"}[i == 0]
		fmt.Fprintf(&nodes, "%s|%d|0|%d|1000000|1000000|%d|%s|group|1000||N|0|0|1.0\n", h.Name, h.MemoryMB, h.MemoryMB-h.MemoryMBUsed, h.Cores, role)
		for _, vm := range h.Instances {
			fmt.Fprintf(&instances, "%s|%d|1024|%d|running|Y|%s||sharedfile||1|-\n", vm.ID, vm.MemoryMB, vm.VCPUs, h.Name)
		}
	}
	policy := fmt.Sprintf("|128,1,1024,1,1,1|128,1,1024,1,1,1;1048576,64,1048576,16,8,12|sharedfile|%d.0|32.0\n", plancase.CPURatio)
	return "default|group|preferred||\n\n" + nodes.String() + "\n" + instances.String() + "\n\n" + policy + "default" + policy
}
