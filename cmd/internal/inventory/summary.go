package inventory

import (
	"fmt"
	"io"

	"github.com/novasched/novasched/cmd/internal/cli"
	"github.com/novasched/novasched/cmd/internal/inventory/nova"
	"github.com/novasched/novasched/cmd/internal/table"
)

// Summarize gives totals, in which a wrong unit stands out, and then what the files lack.
func Summarize(out io.Writer, fleet *nova.Fleet) error {
	var vcpus, memoryMB, disabled int64
	for _, report := range fleet.Reports {
		vcpus, memoryMB = vcpus+report.VCPUs, memoryMB+report.MemoryMB
	}
	for _, service := range fleet.Services {
		if service.Disabled != nil && *service.Disabled {
			disabled++
		}
	}
	fmt.Fprintf(out, "Nodes: %d, with %d vCPUs and %d MB of memory. Hosts up: %d, disabled: %d. Aggregates: %d.\n",
		len(fleet.Reports), vcpus, memoryMB, len(fleet.Up), disabled, len(fleet.Aggregates))
	for _, note := range fleet.Notes {
		fmt.Fprintln(out, "warning:", cli.Safe(note))
	}
	if len(fleet.Gaps) == 0 {
		return nil
	}
	gaps := table.New("MISSING", "ON", "SO")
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
