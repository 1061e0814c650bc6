package terminal

import (
	"fmt"
	"io"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/view"
)

// WriteInstances prints a row for each of the shown instances, and the totals of all.
func WriteInstances(out io.Writer, shown, all []messages.InstanceRow) error {
	if len(all) == 0 {
		_, err := fmt.Fprintln(out, "No instance matches.")
		return err
	}
	t := NewTable("INSTANCE", "NAME", "HOST", "STATE", "FLAVOR", "VCPUS", "RAM MB", "PROJECT", "GROUP", "HARDWARE")
	for _, row := range shown {
		flavor := "unknown"
		var vcpus, memory any = "", ""
		if f := row.Flavor; f != nil {
			flavor = f.Name
			vcpus = f.VCPUs
			memory = f.MemoryMB
		}
		t.Add(row.InstanceUUID, row.Name, view.NodeName(row.Host, row.Node), view.InstanceStatus(&row), flavor, vcpus, memory,
			row.ProjectID, view.Group(row.InstanceGroup), view.Hardware(row.NUMA, row.PCI))
	}
	text := t.String()
	if len(shown) < len(all) {
		text += fmt.Sprintf("... and %d more\n", len(all)-len(shown))
	}
	_, err := fmt.Fprintf(out, "%s\n%s\n", text, view.InstanceTotals(all))
	return err
}
