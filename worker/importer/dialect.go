package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/worker/importer/sheet"
)

// dialect is a tool's export whose columns do not mean what their names suggest.
type dialect struct {
	name string
	// marks are headers that only this export has.
	marks   []string
	columns []column
	// units has the unit of each column whose numbers name none.
	units map[string]string
}

var proxmoxUnits = map[string]string{"maxmem": "bytes", "mem": "bytes", "maxdisk": "bytes"}

var hostDialects = []dialect{
	{
		name:  "RVTools' vHost sheet",
		marks: []string{"# Cores", "# vCPUs"},
		columns: []column{
			{field: "vcpus", header: "# Cores"},
			{field: "vcpus_used", header: "# vCPUs"},
			{field: "memory_mb", header: "# Memory"},
			{field: "memory_mb_used", header: "vRAM"},
			{field: "num_instances", header: "# VMs"},
			{field: "hypervisor_version", header: "ESX Version"},
			{field: ignored, header: "# CPU"}, // sockets
		},
		units: map[string]string{"# Memory": "mb", "vRAM": "mb"},
	},
	{
		name:  "PowerCLI's Get-VMHost",
		marks: []string{"NumCpu", "MemoryTotalGB"},
		columns: []column{
			{field: "host", header: "Name"},
			{field: "memory_mb", header: "MemoryTotalGB"},
			{field: "memory_mb_used", header: "MemoryUsageGB"},
			{field: "hypervisor_version", header: "Version"},
		},
	},
	{
		name:  "Proxmox's list of nodes",
		marks: []string{"maxmem"},
		columns: []column{
			{field: "vcpus", header: "maxcpu"},
			{field: "memory_mb", header: "maxmem"},
			{field: "memory_mb_used", header: "mem"},
			{field: ignored, header: "cpu"},  // the load
			{field: ignored, header: "disk"}, // what the node's own system takes
		},
		units: proxmoxUnits,
	},
}

var vmDialects = []dialect{
	{
		name:  "RVTools' vInfo sheet",
		marks: []string{"VM", "Powerstate", "Template"},
		units: map[string]string{"Memory": "mb"},
	},
	{
		name:    "PowerCLI's Get-VM",
		marks:   []string{"VMHost", "MemoryMB", "MemoryGB"},
		columns: []column{{field: "vm_memory_mb", header: "MemoryMB"}},
	},
	{
		name:  "Proxmox's list of guests",
		marks: []string{"maxmem"},
		columns: []column{
			{field: "vm_vcpus", header: "maxcpu"},
			{field: "vm_memory_mb", header: "maxmem"},
			{field: "vm_disk_gb", header: "maxdisk"},
			{field: ignored, header: "cpu"},  // the load
			{field: ignored, header: "disk"}, // what is written
		},
		units: proxmoxUnits,
	},
}

// mapColumns gives a row's cells the fields that the user has chosen, and then those of the row's dialect, if it has one.
func (in *Inventory) mapColumns(path string, r *sheet.Row, chosen []column, dialects []dialect) {
	// RVTools' "# Cores" is another column than a plain "Cores".
	has := func(header string) bool {
		c := r.Under(header)
		return c != nil && strings.HasPrefix(c.Header, "#") == strings.HasPrefix(header, "#")
	}
	var spoken dialect
	for _, d := range dialects {
		if !slices.ContainsFunc(d.marks, func(mark string) bool { return !has(mark) }) {
			spoken = d
			break
		}
	}
	for header, unit := range spoken.units {
		if c := r.Under(header); c != nil {
			c.AssumeUnit(unit)
		}
	}
	var columns []column
	for _, c := range chosen {
		if r.Under(c.header) != nil {
			in.foundColumns[c] = true
			columns = append(columns, c)
		}
	}
	chosen = slices.Clip(columns)
	for _, c := range spoken.columns {
		if !has(c.header) || slices.ContainsFunc(chosen, c.isOverruledBy) {
			continue
		}
		columns = append(columns, c)
		if c.field != ignored {
			in.notes.add(fmt.Sprintf("%s is read as %s (--column FIELD=HEADER overrules)", path, spoken.name), c.field+" from "+c.header)
		}
	}
	remap(r, columns)
}

func (c column) isOverruledBy(chosen column) bool {
	return chosen.field == c.field && c.field != ignored || sheet.SameHeader(chosen.header, c.header)
}

// remap gives the cells of some columns their fields' names, in place of any that had those names. The row must have the columns.
func remap(r *sheet.Row, columns []column) {
	var mapped, replaced []*sheet.Cell
	for _, c := range columns {
		from := r.Under(c.header)
		to := *from
		to.Field = c.field
		to.Factor = c.factor
		to.Wanted = c.field == ignored
		to.Key, _ = sheet.KeyOf(c.field)
		mapped = append(mapped, &to)
		replaced = append(replaced, from)
	}
	r.Cells = slices.DeleteFunc(r.Cells, func(old *sheet.Cell) bool {
		return slices.Contains(replaced, old) || slices.ContainsFunc(mapped, func(to *sheet.Cell) bool { return to.Key == old.Key })
	})
	r.Cells = append(r.Cells, mapped...)
}
