package commands

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

func sizeOf(asked messages.Request) string {
	return view.Size(&messages.Request{Flavor: asked.Flavor})
}

func nameOf(limit fleet.Limit) string { return cmp.Or(limit.Resource, limit.Filter) }

// runningOut leaves out the filters that let no instance pass and count no resource, unless there is nothing else.
// Such a filter may refuse its nodes however empty they are, as one does that compares a node's stats.
func runningOut(limits []fleet.Limit) []fleet.Limit {
	if rest := slices.DeleteFunc(slices.Clone(limits), func(l fleet.Limit) bool { return l.Fit == 0 && l.Resource == "" }); len(rest) > 0 {
		return rest
	}
	return limits
}

func writeCapacity(out io.Writer, what string, c fleet.Capacity, nodes int) error {
	count := view.Count(c.Fit, "more instance")
	if c.AtLeast {
		count = "at least " + count
	}
	text := view.Safe(fmt.Sprintf("There is room for %s (%s), on %d of %s.", count, what, c.Nodes, view.Count(nodes, "node"))) + "\n"
	if len(c.Limits) > 0 {
		first := runningOut(c.Limits)[0]
		text += view.Safe(fmt.Sprintf("What runs out first, on %s: %s.", view.Count(first.Nodes, "node"), nameOf(first))) + "\n"
		t := terminal.NewTable("STOPPED BY", "RESOURCE", "NODES", "FIT UNTIL THEN")
		for _, l := range c.Limits {
			t.Add(l.Filter, l.Resource, l.Nodes, l.Fit)
		}
		text += "\n" + t.String()
	}
	if len(c.Excluded) > 0 {
		t := terminal.NewTable("RULED OUT BY", "NODES", "THEY HAVE NO")
		for _, l := range c.Excluded {
			t.Add(l.Filter, l.Nodes, l.Resource)
		}
		text += "\n" + t.String()
	}
	_, err := io.WriteString(out, text)
	return err
}

// writeSplit gives each flavor a row, unless the domains are too many for a screen and so need the rows.
func writeSplit(out io.Writer, s split, domains []string) error {
	const mostColumns = 10
	if slices.ContainsFunc(s.Flavors, func(f flavorCount) bool { return f.Domains[noDomain] > 0 }) {
		domains = append(slices.Clone(domains), noDomain)
	}
	grid := [][]any{{"FLAVOR", "VCPUS", "RAM MB"}}
	for _, domain := range domains {
		grid[0] = append(grid[0], cmp.Or(domain, "(no "+s.By+")"))
	}
	grid[0] = append(grid[0], "TOTAL", "RUNS OUT")
	var notes string
	for _, f := range s.Flavors {
		grid = append(grid, f.cells(domains))
		if f.Error != nil {
			notes += view.Safe(fmt.Sprintf("%s cannot be asked for: %s", f.Flavor.Name, f.Error.Message)) + "\n"
		}
	}
	if len(domains) > max(mostColumns, len(s.Flavors)) {
		grid = transposed(grid)
	}
	var header []string
	for _, title := range grid[0] {
		header = append(header, fmt.Sprint(title))
	}
	t := terminal.NewTable(header...)
	for _, row := range grid[1:] {
		t.Add(row...)
	}
	if len(s.Flavors) > 1 {
		notes += "Each flavor is counted alone: the counts of different flavors do not add up.\n"
	}
	if notes != "" {
		notes = "\n" + notes
	}
	_, err := io.WriteString(out, t.String()+notes)
	return err
}

func (f flavorCount) cells(domains []string) []any {
	number := func(n int64) any {
		if f.Error != nil {
			return terminal.Right("-")
		} else if f.AtLeast {
			return terminal.Right(fmt.Sprint("≥", n))
		}
		return n
	}
	cells := []any{sizeOf(messages.Request{Flavor: f.Flavor}), f.Flavor.VCPUs, f.Flavor.MemoryMB}
	for _, domain := range domains {
		cells = append(cells, number(f.Domains[domain]))
	}
	if f.Fit == 0 && f.RunsOut == "" && f.Error == nil {
		return append(cells, number(0), "no node qualifies")
	}
	return append(cells, number(f.Fit), f.RunsOut)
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
