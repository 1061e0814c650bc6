package recording

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/cmd/internal/render"
	"github.com/novasched/novasched/cmd/internal/table"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/replay"
)

// listing is a table that keeps only its first rows.
type listing struct {
	table       *table.Table
	rows, limit int
}

func (l *listing) add(row func() []any) {
	if l.rows++; l.limit == 0 || l.rows <= l.limit {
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
	list := listing{table: table.New("LINE", "TIME", "REQUEST", "FLAVOR", "ANSWER"), limit: r.limit}
	var placed, instances, dryRuns, refused, failed int
	causes := map[string]int{}
	err := r.play(func(a *replay.Answer) error {
		list.add(func() []any {
			return []any{a.Line, render.Stamp(a.Time), a.Reply.RequestID, render.Size(a.Request), render.Verdict(&a.Reply)}
		})
		switch e := a.Reply.Error; {
		case e != nil && e.Code == messages.NoValidHost:
			refused++
			causes[render.RefusedBy(e)]++
		case e != nil:
			failed++
		case a.Request.DryRun:
			dryRuns++
		default:
			placed, instances = placed+1, instances+len(a.Reply.Selections)
		}
		return nil
	})
	if list.write(r.out); err != nil {
		return err
	}
	fmt.Fprintf(r.out, "%s: %d placed (%s), %d refused%s%s.\n", render.Count(list.rows, "request"), placed,
		render.Count(instances, "instance"), refused, render.Also(failed, "invalid or superseded"), render.Also(dryRuns, "answered as a dry run"))
	if refused > 0 {
		t := table.New("REFUSED BY", "REQUESTS")
		for _, cause := range slices.SortedFunc(maps.Keys(causes), func(a, b string) int { return cmp.Or(causes[b]-causes[a], strings.Compare(a, b)) }) {
			t.Add(cause, causes[cause])
		}
		fmt.Fprintf(r.out, "\n%s", t)
	}
	writeUtilisation(r.out, r.player.Hosts())
	return nil
}

func writeUtilisation(out io.Writer, nodes []messages.HostRow) {
	inUse := map[string]bool{}
	var used, capacity [3]float64
	for _, n := range nodes {
		inUse[n.Host] = inUse[n.Host] || n.NumInstances > 0
		for i, stock := range [3][3]float64{
			{float64(n.VCPUsUsed), float64(n.VCPUs), n.CPUAllocationRatio},
			{float64(n.MemoryMBUsed) / 1024, float64(n.MemoryMB) / 1024, n.RAMAllocationRatio},
			{float64(n.LocalGBUsed), float64(n.LocalGB), n.DiskAllocationRatio},
		} {
			used[i] += stock[0]
			capacity[i] += stock[1] * stock[2]
		}
	}
	hosts := len(inUse)
	maps.DeleteFunc(inUse, func(_ string, used bool) bool { return !used })
	fmt.Fprintf(out, "\nAt the end, hosts in use: %d of %d.\n", len(inUse), hosts)
	t := table.New("RESOURCE", "USED", "CAPACITY", "UTILISATION")
	for i, name := range []string{"vCPUs", "RAM GB", "disk GB"} {
		if capacity[i] > 0 {
			t.Add(name, int64(used[i]), int64(capacity[i]), fmt.Sprintf("%s %5.1f%%", table.Bar(used[i], capacity[i], 20), 100*used[i]/capacity[i]))
		}
	}
	if hosts > 0 {
		fmt.Fprintf(out, "\n%s", t)
	}
}
