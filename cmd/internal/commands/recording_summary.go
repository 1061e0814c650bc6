package commands

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// listing is a table that keeps only its first rows.
type listing struct {
	table       *terminal.Table
	rows, limit int
}

func (l *listing) add(row func() []any) {
	l.rows++
	if l.limit == 0 || l.rows <= l.limit {
		l.table.Add(row()...)
	}
}

func (l *listing) write(out io.Writer) {
	if l.rows == 0 {
		return
	}
	fmt.Fprint(out, l.table)
	if l.limit > 0 && l.rows > l.limit {
		fmt.Fprintf(out, "... and %d more; --limit 0 lists all\n", l.rows-l.limit)
	}
	fmt.Fprintln(out)
}

func (r *run) showSummary() error {
	list := listing{table: terminal.NewTable("LINE", "TIME", "REQUEST", "FLAVOR", "ANSWER"), limit: r.limit}
	var placed, instances, dryRuns, refused, failed int
	causes := map[string]int{}
	err := r.play(func(a *fleet.Answer) error {
		list.add(func() []any {
			return []any{a.Line, view.Stamp(a.Time), a.Reply.RequestID, view.Size(a.Request), view.Verdict(&a.Reply)}
		})
		switch e := a.Reply.Error; {
		case e != nil && e.Code == messages.NoValidHost:
			refused++
			causes[view.RefusedBy(e)]++
		case e != nil:
			failed++
		case a.Request.DryRun:
			dryRuns++
		default:
			placed, instances = placed+1, instances+len(a.Reply.Selections)
		}
		return nil
	})
	list.write(r.out)
	if err != nil {
		return err
	}
	fmt.Fprintf(r.out, "%s: %d placed (%s), %d refused%s%s.\n", view.Count(list.rows, "request"), placed,
		view.Count(instances, "instance"), refused, view.Also(failed, "invalid or superseded"), view.Also(dryRuns, "answered as a dry run"))
	if refused > 0 {
		t := terminal.NewTable("REFUSED BY", "REQUESTS")
		for _, cause := range slices.SortedFunc(maps.Keys(causes), func(a, b string) int { return cmp.Or(causes[b]-causes[a], strings.Compare(a, b)) }) {
			t.Add(cause, causes[cause])
		}
		fmt.Fprintf(r.out, "\n%s", t)
	}
	writeUtilisation(r.out, fleet.DirectoryOf(r.player.Fleet()).Nodes)
	return nil
}

// writeUtilisation leaves out the nodes that are down or disabled, whose room is of no use to anybody.
func writeUtilisation(out io.Writer, nodes []messages.HostRow) {
	hosts, inUse := map[string]bool{}, map[string]bool{}
	used := map[string]float64{}
	capacity := map[string]float64{}
	idle := 0
	for _, n := range nodes {
		hosts[n.Host] = true
		if n.NumInstances > 0 {
			inUse[n.Host] = true
		}
		if view.StatusOf(&n) != view.Up {
			idle++
			continue
		}
		for class, u := range view.Resources(&n) {
			used[class] += float64(u.Used)
			capacity[class] += float64(u.Capacity)
		}
	}
	fmt.Fprintf(out, "\nAt the end, hosts in use: %d of %d.\n", len(inUse), len(hosts))
	t := terminal.NewTable("RESOURCE", "USED", "CAPACITY", "UTILISATION")
	add := func(class, name string, unit float64) {
		if u, c := used[class], capacity[class]; c > 0 {
			t.Add(name, int64(u/unit), int64(c/unit), fmt.Sprintf("%s %5.1f%%", terminal.Bar(u, c, 20), 100*u/c))
		}
		delete(capacity, class)
	}
	add(state.VCPU, "vCPUs", 1)
	add(state.MemoryMB, "RAM GB", 1024)
	add(state.DiskGB, "disk GB", 1)
	for _, class := range slices.Sorted(maps.Keys(capacity)) {
		add(class, class, 1)
	}
	if idle < len(nodes) {
		fmt.Fprintf(out, "\n%s", t)
	}
	if idle > 0 {
		fmt.Fprintf(out, "\nLeft out as down or disabled: %s.\n", view.Count(idle, "node"))
	}
}
