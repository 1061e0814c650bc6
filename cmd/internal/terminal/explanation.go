package terminal

import (
	"fmt"
	"io"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/view"
)

// WriteExplanation prints the hosts that each filter left, the ranking and the
// rejected hosts, with at most limit hosts in each list.
func WriteExplanation(out io.Writer, e *messages.Explanation, limit int) error {
	var sections []string
	passed, failed := len(e.Ranking), len(e.Rejected)
	if n := len(e.Filters); n > 0 {
		sections = append(sections, funnel(e.Filters).String())
		passed, failed = e.Filters[n-1].End, e.Filters[0].Start-e.Filters[n-1].End
	}
	if shown := e.Ranking[:min(limit, len(e.Ranking))]; len(shown) > 0 {
		sections = append(sections, ranking(shown).String()+more(passed-len(shown)))
	}
	if shown := e.Rejected[:min(limit, len(e.Rejected))]; len(shown) > 0 {
		sections = append(sections, rejections(shown).String()+more(failed-len(shown)))
	}
	_, err := io.WriteString(out, strings.Join(sections, "\n"))
	return err
}

func more(n int) string {
	if n <= 0 {
		return ""
	}
	return fmt.Sprintf("... and %d more\n", n)
}

func funnel(filters []messages.FilterCount) *Table {
	t := NewTable("FILTER", "HOSTS", "LEFT")
	for _, f := range filters {
		t.Add(f.Name, f.Start, f.End, Bar(float64(f.End), float64(filters[0].Start), 20))
	}
	return t
}

// ranking has a column for each weigher that gave any of the hosts a share.
func ranking(hosts []messages.RankedHost) *Table {
	weighers := view.Weighers(hosts)
	t := NewTable(append([]string{"RANK", "HOST", "WEIGHT"}, weighers...)...)
	for i, host := range hosts {
		row := []any{i + 1, view.NodeName(host.Host, host.Node), host.Weight}
		for _, name := range weighers {
			row = append(row, host.Weighers[name]+0) // adding 0 turns -0 into 0
		}
		t.Add(row...)
	}
	return t
}

// rejections lists hosts with the filter that each failed, and why.
func rejections(hosts []messages.RejectedHost) *Table {
	t := NewTable("REJECTED", "FILTER", "REASON")
	for _, host := range hosts {
		t.Add(view.NodeName(host.Host, host.Node), host.Filter, host.Reason)
	}
	return t
}
