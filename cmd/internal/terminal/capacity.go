package terminal

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/novasched/novasched/worker/view"
	"github.com/novasched/novasched/worker/view/capacity"
)

// WriteCapacity prints the count of one request, with what stops the nodes.
func WriteCapacity(out io.Writer, a *capacity.Answer) error {
	sections := []string{lines(a.Sentences())}
	if len(a.Limits) > 0 {
		t := NewTable("STOPPED BY", "RESOURCE", "NODES", "FIT UNTIL THEN")
		for _, l := range a.Limits {
			t.Add(l.Filter, l.Resource, l.Nodes, l.Fit)
		}
		sections = append(sections, t.String())
	}
	if len(a.Excluded) > 0 {
		t := NewTable("RULED OUT BY", "NODES", "THEY HAVE NO")
		for _, l := range a.Excluded {
			t.Add(l.Filter, l.Nodes, l.Resource)
		}
		sections = append(sections, t.String())
	}
	_, err := io.WriteString(out, strings.Join(sections, "\n"))
	return err
}

// lines puts each text on a line of its own.
func lines(texts []string) (all string) {
	for _, text := range texts {
		all += view.Safe(text) + "\n"
	}
	return all
}

// WriteCapacityTable gives each flavor a row, unless the domains are too many for a screen and so need the rows.
func WriteCapacityTable(out io.Writer, counts *capacity.Table) error {
	const mostColumns = 10
	titles := []any{"FLAVOR", "VCPUS", "RAM MB"}
	for _, domain := range counts.Domains {
		titles = append(titles, cmp.Or(domain, "(no "+counts.By+")"))
	}
	grid := [][]any{append(titles, "TOTAL", "RUNS OUT")}
	for _, row := range counts.Flavors {
		grid = append(grid, capacityCells(&row, counts.Domains))
	}
	if len(counts.Domains) > max(mostColumns, len(counts.Flavors)) {
		grid = transposed(grid)
	}
	var header []string
	for _, title := range grid[0] {
		header = append(header, fmt.Sprint(title))
	}
	t := NewTable(header...)
	for _, cells := range grid[1:] {
		t.Add(cells...)
	}
	text := t.String()
	if notes := counts.Notes(); len(notes) > 0 {
		text += "\n" + lines(notes)
	}
	_, err := io.WriteString(out, text)
	return err
}

func capacityCells(row *capacity.Row, domains []string) []any {
	number := func(n int64) any {
		switch {
		case row.Error != nil:
			return Right("-")
		case row.AtLeast:
			return Right(fmt.Sprint("≥", n))
		}
		return n
	}
	cells := []any{row.Size(), row.Flavor.VCPUs, row.Flavor.MemoryMB}
	for _, domain := range domains {
		cells = append(cells, number(row.Domains[domain]))
	}
	if row.Fit == 0 && row.RunsOut == "" && row.Error == nil {
		return append(cells, number(0), "no node qualifies")
	}
	return append(cells, number(row.Fit), row.RunsOut)
}

func transposed(grid [][]any) [][]any {
	turned := make([][]any, len(grid[0]))
	for _, row := range grid {
		for i, cell := range row {
			turned[i] = append(turned[i], cell)
		}
	}
	return turned
}
