package terminal

import (
	"fmt"
	"io"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/view"
)

// WriteInstances prints a row for each of the shown instances, and the totals of all.
func WriteInstances(out io.Writer, shown, all []messages.InstanceRow) error {
	if len(all) == 0 {
		_, err := fmt.Fprintln(out, "No instance matches.")
		return err
	}
	text := instanceTable(shown).String()
	if len(shown) < len(all) {
		text += fmt.Sprintf("... and %d more\n", len(all)-len(shown))
	}
	_, err := fmt.Fprintf(out, "%s\n%s\n", text, view.InstanceTotals(all))
	return err
}

func instanceTable(rows []messages.InstanceRow) *Table {
	t := NewTable("INSTANCE", "NAME", "HOST", "STATE", "FLAVOR", "VCPUS", "RAM MB", "PROJECT", "GROUP", "HARDWARE")
	for _, row := range rows {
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
	return t
}

// WriteDescription prints the rows of one instance, and below them the parts of its description that the table has no column for.
func WriteDescription(out io.Writer, rows []messages.InstanceRow) error {
	text := instanceTable(rows).String()
	if details := view.InstanceDetails(&rows[0]); len(details) > 0 {
		text += "\n" + strings.Join(details, "\n") + "\n"
	}
	_, err := io.WriteString(out, text)
	return err
}
