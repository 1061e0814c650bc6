package inventory

import (
	"fmt"
	"io"

	"github.com/novasched/novasched/cmd/internal/terminal"
	"github.com/novasched/novasched/worker/importer"
	"github.com/novasched/novasched/worker/view"
)

// Summarize gives totals, in which a wrong unit stands out, and then what the files lack.
func Summarize(out io.Writer, fleet *importer.Fleet) error {
	var vcpus, memoryMB, up int64
	for _, report := range fleet.Reports {
		vcpus, memoryMB = vcpus+report.VCPUs, memoryMB+report.MemoryMB
	}
	// As in every other view, a disabled host counts as neither up nor down.
	disabled, forcedDown := map[string]bool{}, map[string]bool{}
	for _, service := range fleet.Services {
		if service.Disabled != nil && *service.Disabled {
			disabled[service.Host] = true
		}
		forcedDown[service.Host] = service.ForcedDown != nil && *service.ForcedDown
	}
	for _, host := range fleet.Up {
		if !disabled[host] && !forcedDown[host] {
			up++
		}
	}
	fmt.Fprintf(out, "Nodes: %d, with %d vCPUs and %d MB of memory. Hosts up: %d, disabled: %d. Aggregates: %d.",
		len(fleet.Reports), vcpus, memoryMB, up, len(disabled), len(fleet.Aggregates))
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
	gaps := terminal.NewTable("MISSING", "ON", "SO")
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
