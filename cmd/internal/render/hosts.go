package render

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/novasched/novasched/cmd/internal/table"
	"github.com/novasched/novasched/messages"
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
	text.WriteString(totals(fleet.Hosts) + "\n")

	dropped, found := table.New("HOST", "LAST DROPPED EVENT"), len(fleet.Unreported) > 0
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

func hostTable(rows []messages.HostRow) *table.Table {
	t := table.New("HOST", "STATE", "VCPUS", "RAM GB", "DISK GB", "VMS", "PENDING", "REASON")
	for _, row := range rows {
		t.Add(NodeName(row.Host, row.Node), serviceState(row),
			usage(float64(row.VCPUsUsed), float64(row.VCPUs), row.CPUAllocationRatio),
			usage(float64(row.MemoryMBUsed)/1024, float64(row.MemoryMB)/1024, row.RAMAllocationRatio),
			usage(float64(row.LocalGBUsed), float64(row.LocalGB), row.DiskAllocationRatio),
			row.NumInstances, row.PendingClaims, row.DisabledReason)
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

// usage reads "24/32×4": 24 used, of 32 with an allocation ratio of 4.
func usage(used, total, ratio float64) string {
	ratio = cmp.Or(ratio, 1)
	text := table.Bar(used, total*ratio, barWidth) + " " + amount(used) + "/" + amount(total)
	if ratio != 1 {
		text += "×" + strconv.FormatFloat(ratio, 'f', -1, 64)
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

func totals(rows []messages.HostRow) string {
	var up, disabled, instances, pending int64
	for _, row := range rows {
		if row.Up {
			up++
		}
		if row.Disabled {
			disabled++
		}
		instances += row.NumInstances
		pending += row.PendingClaims
	}
	return fmt.Sprintf("%s (%d up, %d disabled), %s (%d pending)",
		Count(len(rows), "node"), up, disabled, Count(instances, "instance"), pending)
}
