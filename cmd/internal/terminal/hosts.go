package terminal

import (
	"cmp"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/view"
)

const barWidth = 6

// WriteHosts prints a row with usage bars for each node, or for the first limit
// of them if that is not 0. Totals and dropped events follow.
func WriteHosts(out io.Writer, fleet messages.HostsReply, limit int) error {
	var text strings.Builder
	shown := fleet.Hosts[:min(cmp.Or(limit, math.MaxInt), len(fleet.Hosts))]
	if len(shown) > 0 {
		text.WriteString(hostTable(shown).String() + more(len(fleet.Hosts)-len(shown)) + "\n")
	}
	text.WriteString(view.UsageOf(fleet.Hosts).Totals() + "\n")

	dropped, found := NewTable("HOST", "LAST DROPPED EVENT"), len(fleet.Unreported) > 0
	for i, row := range shown {
		if row.LastReportError != "" && (i == 0 || shown[i-1].Host != row.Host) {
			dropped.Add(row.Host, row.LastReportError)
			found = true
		}
	}
	for _, host := range fleet.Unreported {
		dropped.Add(host.Host, host.LastReportError+" (no good report yet)")
	}
	if found {
		text.WriteString("\n" + dropped.String())
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func hostTable(rows []messages.HostRow) *Table {
	t := NewTable("HOST", "STATE", "VCPUS", "PCPUS", "RAM GB", "DISK GB", "OTHER", "HELD", "VMS", "PENDING", "REASON")
	for _, row := range rows {
		resources := view.Resources(&row)
		var others []string
		for _, class := range slices.Sorted(maps.Keys(resources)) {
			if !slices.Contains([]string{state.VCPU, state.PCPU, state.MemoryMB, state.DiskGB}, class) {
				others = append(others, class+" "+figures(resources[class], 1))
			}
		}
		t.Add(view.NodeName(row.Host, row.Node), serviceState(row),
			usage(resources[state.VCPU], 1), usage(resources[state.PCPU], 1), usage(resources[state.MemoryMB], 1024), usage(resources[state.DiskGB], 1),
			strings.Join(others, ", "), view.Amounts(row.HeldByClass()), row.NumInstances, row.PendingClaims, row.DisabledReason)
	}
	return t
}

func serviceState(row messages.HostRow) string {
	var states []string
	if row.ForcedDown {
		states = append(states, "forced down")
	} else if !row.Up {
		states = append(states, "down")
	}
	if row.Disabled {
		states = append(states, "disabled")
	}
	return cmp.Or(strings.Join(states, ", "), "up")
}

// usage is a bar and its figures, or nothing for a class that the node lacks.
func usage(u messages.ResourceUsage, unit float64) string {
	if u.Total <= 0 {
		return ""
	}
	return usageBar(u) + " " + figures(u, unit)
}

// usageBar shades the room that reservations hold, after what is used.
func usageBar(u messages.ResourceUsage) string {
	cellsOf := func(amount int64) int {
		return strings.Count(Bar(float64(amount), float64(u.Capacity), barWidth), "█")
	}
	used, taken := cellsOf(u.Used), cellsOf(u.Used+u.Held)
	return strings.Repeat("█", used) + strings.Repeat("▒", taken-used) + strings.Repeat("░", barWidth-taken)
}

// figures reads "24/32×4": 24 used, of 32 with an allocation ratio of 4.
func figures(u messages.ResourceUsage, unit float64) string {
	text := amount(float64(u.Used)/unit) + "/" + amount(float64(u.Total)/unit)
	if u.AllocationRatio != 1 {
		text += "×" + strconv.FormatFloat(u.AllocationRatio, 'f', -1, 64)
	}
	return text
}

// amount keeps a decimal only where it matters.
func amount(n float64) string {
	if n >= 100 {
		n = math.Round(n)
	}
	return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64)
}
