package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
)

// InstanceStatus words an instance's state on a node, and then whatever else an operator should know of it.
func InstanceStatus(row *messages.InstanceRow) string {
	var parts []string
	switch {
	case row.Leftover:
		parts = append(parts, "leftover")
	case row.Duplicate:
		parts = append(parts, "DUPLICATE")
	case row.Resize:
		parts = append(parts, "resizing")
	case row.Moving && row.Pending:
		parts = append(parts, "moving here")
	case row.Moving:
		parts = append(parts, "moving")
	case row.Pending:
		parts = append(parts, "pending")
	}
	// Beside such a word, a running instance needs no mention of its state.
	if state := cmp.Or(row.State, messages.StateRunning); state != messages.StateRunning || len(parts) == 0 {
		parts = slices.Insert(parts, 0, string(state))
	}
	if row.Violation != nil {
		parts = append(parts, "MISPLACED")
	}
	if !row.Movable {
		parts = append(parts, "not movable")
	}
	return strings.Join(parts, ", ")
}

// Group words a server group and its policy. It is "" for nil.
func Group(g *messages.InstanceGroup) string {
	if g == nil {
		return ""
	}
	text := strings.TrimSpace(g.UUID + " " + string(g.Policy))
	if g.Rules != nil && g.Rules.SpreadBy != "" {
		text += " by " + g.Rules.SpreadBy
	}
	return text
}

// InstanceTotals counts the instances of some rows, in a line or two.
func InstanceTotals(rows []messages.InstanceRow) string {
	all := map[string]bool{}
	pending := map[string]bool{}
	unknown := map[string]bool{}
	duplicates := map[string]bool{}
	for _, row := range rows {
		all[row.InstanceUUID] = true
		if row.Pending {
			pending[row.InstanceUUID] = true
		}
		if row.Flavor == nil {
			unknown[row.InstanceUUID] = true
		}
		if row.Duplicate {
			duplicates[row.InstanceUUID] = true
		}
	}
	text := fmt.Sprintf("%s (%d pending%s)", Count(len(all), "instance"), len(pending), Also(len(unknown), "without a description"))
	if len(duplicates) > 0 {
		text += fmt.Sprintf("\nListed by two hosts, with no move under way: %s. Each may be running twice.", Count(len(duplicates), "instance"))
	}
	return text + misplaced(rows)
}

// misplaced gives the reasons of the first few misplaced instances, in lines that each begin with a newline.
func misplaced(rows []messages.InstanceRow) (text string) {
	const most = 20
	count := 0
	for i := range rows {
		v := rows[i].Violation
		if v == nil {
			continue
		}
		count++
		if count <= most {
			text += "\n" + Safe(cmp.Or(v.Name, v.InstanceUUID)+" "+v.Reason)
		}
	}
	if count > most {
		text += fmt.Sprintf("\n... and %d more; --format json has every reason", count-most)
	}
	if count > 0 {
		text += fmt.Sprintf("\nMisplaced: %s. 'novasched plan mend' finds the moves that end this.", Count(count, "instance"))
	}
	return text
}

// InstanceDetails words the parts of an instance's description that a table of instances leaves out.
// There is a line for each part that it has, and each is safe for a terminal.
func InstanceDetails(row *messages.InstanceRow) []string {
	var lines []string
	add := func(label, value string) {
		if value != "" {
			lines = append(lines, Safe(label+": "+value))
		}
	}
	add("Zone", row.AvailabilityZone)
	if f := row.Flavor; f != nil {
		if f.RootGB+f.EphemeralGB+f.SwapMB > 0 {
			add("Disks", fmt.Sprintf("root %d GB, ephemeral %d GB, swap %d MB", f.RootGB, f.EphemeralGB, f.SwapMB))
		}
		add("Extra specs", Pairs(f.ExtraSpecs))
	}
	if row.IsBFV {
		add("Boots from", "a volume")
	}
	if image := row.Image; image != nil {
		add("Image", strings.TrimSpace(image.ID+" "+image.DiskFormat))
		add("Image properties", Pairs(image.Properties))
	}
	add("Hints", Pairs(row.SchedulerHints))
	return lines
}
