package terminal

import (
	"fmt"
	"io"

	"github.com/novasched/novasched/worker/importer"
	"github.com/novasched/novasched/worker/view"
)

// WriteImportSummary gives a fleet's totals, in which a wrong unit stands out, and then what its exports lack.
func WriteImportSummary(out io.Writer, fleet *importer.Fleet) error {
	totals := fleet.Totals()
	fmt.Fprintf(out, "Nodes: %d, with %d vCPUs and %d MB of memory. Hosts up: %d, down: %d, disabled: %d. Aggregates: %d.",
		len(fleet.Reports), totals.VCPUs, totals.MemoryMB, totals.Up, totals.Down, totals.Disabled, len(fleet.Aggregates))
	if len(fleet.Instances) > 0 {
		fmt.Fprintf(out, " Instances described: %d.", len(fleet.Instances))
	}
	fmt.Fprintln(out)
	for _, note := range fleet.Notes {
		fmt.Fprintln(out, "warning:", view.Safe(note))
	}
	if len(fleet.Gaps) == 0 {
		return nil
	}
	gaps := NewTable("MISSING", "ON", "SO")
	for _, gap := range fleet.Gaps {
		if len(gap.Nodes) == len(fleet.Reports) {
			gaps.Add(gap.Missing, "all", gap.Effect)
		} else {
			gaps.Add(gap.Missing, len(gap.Nodes), gap.Effect+" ("+gap.Some()+")")
		}
	}
	fmt.Fprintln(out)
	return gaps.Write(out)
}
