package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/worker/importer/sheet"
)

// This file keeps a column of hosts from being read as another quantity than it holds.

// capacityRivals lists, for each capacity, the columns that might hold it. Those after the
// field's own keys are never read, but show that the others may hold something else.
var capacityRivals = []struct {
	field string
	more  []string
}{
	{"vcpus", []string{"threads", "cputhreads", "pcpus", "pcpu", "physicalcpus", "physicalcores", "logicalcpus", "logicalprocessors"}},
	{"memory_mb", []string{"physicalmemory", "physicalram", "installedmemory", "memorycapacity", "memorysize"}},
	{"local_gb", []string{"diskcapacity", "storagecapacity", "disksize"}},
}

// checkCapacities refuses a row with two different figures that could each be one capacity,
// such as cores and sockets, or physical CPUs and the vCPUs given to instances.
func checkCapacities(r *sheet.Row) {
	for _, rivals := range capacityRivals {
		keys := hostFields[slices.IndexFunc(hostFields, func(f field) bool { return f.name == rivals.field })].keys
		read := r.Find(keys...)
		// Our own name for the field, a column that the user chose, and one beside its own usage leave no doubt.
		if read == nil || read.Header == rivals.field || read.Field != "" || read.Key == keys[0] && r.Has(keys[0]+"used", "used"+keys[0]) {
			continue
		}
		for _, other := range r.Cells {
			isRival := other.Key != read.Key && (slices.Contains(keys, other.Key) || slices.Contains(rivals.more, other.Key))
			if text := sheet.Scalar(other.Value); isRival && strings.ContainsAny(text[:min(1, len(text))], "0123456789") && text != sheet.Scalar(read.Value) {
				r.Fail(read, "and %s could each be the host's capacity; say which is with --column '%s=%s' or --column '%s=%s'",
					other.Header, rivals.field, other.Header, rivals.field, read.Header)
			}
		}
	}
}

// noteColumns tells of the columns that were not read, or read in a unit that nothing names.
func (in *Inventory) noteColumns(path string, r *sheet.Row) {
	for _, c := range r.Cells {
		switch {
		case !c.Wanted:
			in.notes.add("columns of "+path+" that were not read (--column FIELD=HEADER reads one)", c.Header)
		case c.GuessedUnit != sheet.Things:
			unit := map[sheet.Measure]string{sheet.Megabytes: "MB", sheet.Gigabytes: "GB"}[c.GuessedUnit]
			in.notes.add("columns of "+path+" that name no unit, read as "+unit+" (--column 'FIELD=HEADER*1024' converts)", c.Header)
		}
	}
}

func (in *Inventory) checkColumnsWereFound() error {
	for _, c := range in.options.columns() {
		switch {
		case in.foundColumns[c]:
		case slices.Contains(vmFields, c.field):
			return fmt.Errorf("no sheet of VMs has the column %q that --column names", c.header)
		default:
			return fmt.Errorf("no file of hosts has the column %q that --column names", c.header)
		}
	}
	return nil
}
