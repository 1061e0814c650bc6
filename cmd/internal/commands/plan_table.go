package commands

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/view"
)

const barWidth = 6

// writePlan ends with the summary, which is then what a terminal shows of a long plan.
func writePlan(out io.Writer, plan *planner.Plan) {
	if len(plan.Violations) > 0 {
		t := terminal.NewTable("MISPLACED", "NAME", "HOST", "REASON")
		for _, v := range plan.Violations {
			t.Add(v.InstanceUUID, v.Name, view.NodeName(v.Host, v.Node), v.Reason)
		}
		fmt.Fprintln(out, t)
	}
	for i, wave := range plan.Waves {
		fmt.Fprintf(out, "Wave %d: %s\n", i+1, view.Safe(strings.Join(wave.Hosts, " ")))
		fmt.Fprintln(out, movesTable(wave.Moves))
	}
	if plan.Waves == nil && len(plan.Moves) > 0 {
		fmt.Fprintln(out, movesTable(plan.Moves))
	}
	if len(plan.Nodes) > 0 {
		t := terminal.NewTable("HOST", "RAM", "VCPUS", "PCPUS", "VMS", "HELD GB")
		for _, n := range plan.Nodes {
			t.Add(view.NodeName(n.Host, n.Node), change(n, state.MemoryMB), change(n, state.VCPU), change(n, state.PCPU),
				terminal.Right(fmt.Sprintf("%d → %2d", n.Before.Instances, n.After.Instances)), held(n))
		}
		fmt.Fprintln(out, t)
	}
	if len(plan.Stuck) > 0 {
		fmt.Fprintln(out, stuckTable(plan.Stuck))
	}
	if plan.Goal.SwitchesOff() && len(plan.Emptied) > 0 {
		fmt.Fprintln(out, "Switch off:", view.Safe(strings.Join(plan.Emptied, " ")))
	}
	fmt.Fprintln(out, view.Safe(plan.Summary))
}

func movesTable(moves []planner.Move) string {
	if len(moves) == 0 {
		return "Nothing has to move.\n"
	}
	t := terminal.NewTable("#", "INSTANCE", "NAME", "VCPUS", "RAM GB", "FROM", "TO", "ZONE", "HOW", "AFTER")
	for i, m := range moves {
		t.Add(i+1, m.InstanceUUID, m.Name, m.VCPUs, gigabytes(m.MemoryMB),
			view.NodeName(m.From.Host, m.From.Node), view.NodeName(m.To.Host, m.To.Node), m.Zones(), m.How(), m.Follows())
	}
	return t.String()
}

func gigabytes(megabytes int64) terminal.Right {
	return terminal.Right(strconv.FormatFloat(math.Round(float64(megabytes)/1024*100)/100, 'f', -1, 64))
}

// held is the memory that reservations hold on a node. It is empty if there is none.
func held(n planner.NodeChange) terminal.Right {
	if megabytes := n.After.Resources[state.MemoryMB].Held; megabytes > 0 {
		return gigabytes(megabytes)
	}
	return ""
}

// change draws a node's use of a class before and after. It is empty if the node has none.
func change(n planner.NodeChange, class string) string {
	before, after := n.Before.Resources[class], n.After.Resources[class]
	if before.Capacity <= 0 {
		return ""
	}
	return gauges(float64(before.Used)/float64(before.Capacity), float64(after.Used)/float64(after.Capacity))
}

func gauges(before, after float64) string {
	return fmt.Sprintf("%s %3.0f%% → %s %3.0f%%", terminal.Bar(before, 1, barWidth), 100*before, terminal.Bar(after, 1, barWidth), 100*after)
}

func stuckTable(stuck []planner.Stuck) *terminal.Table {
	t := terminal.NewTable("CANNOT GO", "NAME", "HOST", "REASON")
	for _, s := range stuck {
		t.Add(cmp.Or(s.InstanceUUID, "(unnamed)"), s.Name, view.NodeName(s.Host, s.Node), s.Reason)
	}
	return t
}

// A check of every host lists only so many of the cases that are survived, and of the instances that cannot go.
const (
	mostSurvived = 20
	mostStuck    = 50
)

func writeFailures(out io.Writer, failures *planner.Failures) {
	t := terminal.NewTable("LOSS OF", "VMS", "RESTART", "CANNOT", "FLEET'S RAM", "FLEET'S VCPUS", "SHORT")
	stuckRows := terminal.NewTable("LOSS OF", "CANNOT GO", "NAME", "HOST", "REASON")
	survived, stuck := 0, 0
	for _, f := range failures.Cases {
		if f.Survived {
			survived++
		}
		if survived <= mostSurvived {
			t.Add(f.Name, f.Instances, f.Restarted, f.Instances-f.Restarted, gauges(f.Before.RAM, f.After.RAM), gauges(f.Before.VCPUs, f.After.VCPUs), f.Lack())
		}
		for _, s := range f.Stuck {
			stuck++
			if stuck <= mostStuck {
				stuckRows.Add(f.Name, cmp.Or(s.InstanceUUID, "(unnamed)"), s.Name, view.NodeName(s.Host, s.Node), s.Reason)
			}
		}
	}
	fmt.Fprint(out, t)
	if survived > mostSurvived {
		fmt.Fprintf(out, "… and %d more that are survived\n", survived-mostSurvived)
	}
	fmt.Fprintln(out)
	if stuck > 0 {
		fmt.Fprint(out, stuckRows)
		if stuck > mostStuck {
			fmt.Fprintf(out, "… and %d more; --format json lists all\n", stuck-mostStuck)
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintln(out, view.Safe(failures.Summary))
}
