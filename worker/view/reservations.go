package view

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// Amounts words so much of each resource class, as in "16 vCPUs, 64 GB RAM, 2 VGPU".
func Amounts(byClass map[string]int64) string {
	var parts []string
	if n := byClass[state.VCPU]; n > 0 {
		parts = append(parts, Count(n, "vCPU"))
	}
	if n := byClass[state.MemoryMB]; n >= 1024 {
		parts = append(parts, strconv.FormatFloat(math.Round(float64(n)/1024*10)/10, 'f', -1, 64)+" GB RAM")
	} else if n > 0 {
		parts = append(parts, fmt.Sprintf("%d MB RAM", n))
	}
	if n := byClass[state.DiskGB]; n > 0 {
		parts = append(parts, fmt.Sprintf("%d GB disk", n))
	}
	for _, class := range slices.Sorted(maps.Keys(byClass)) {
		if n := byClass[class]; n > 0 && class != state.VCPU && class != state.MemoryMB && class != state.DiskGB {
			parts = append(parts, fmt.Sprintf("%d %s", n, class))
		}
	}
	return strings.Join(parts, ", ")
}

// ReservationPurpose says whom or what a reservation holds room for.
func ReservationPurpose(row *messages.ReservationRow) string {
	if row.Failover || row.Flavor == nil {
		return "the loss of a host"
	}
	return fmt.Sprintf("%s: %d × %s", row.ProjectID, row.Count, Size(&messages.Request{Flavor: *row.Flavor}))
}

// ReservationStanding says in a few words whether a reservation keeps its promise.
func ReservationStanding(row *messages.ReservationRow) string {
	switch {
	case !row.Failover && row.Short > 0:
		return fmt.Sprintf("%d used, %d held, %d SHORT", row.Used, row.Held, row.Short)
	case !row.Failover:
		return fmt.Sprintf("%d used, %d held", row.Used, row.Held)
	}
	text := "covered"
	if row.Short > 0 {
		text = "SHORT for " + Count(row.Short, "host")
	}
	if row.MoreUncovered {
		return fmt.Sprintf("%s; at least %s left out", text, Count(len(row.Uncovered), "instance"))
	} else if len(row.Uncovered) > 0 {
		return fmt.Sprintf("%s; %s left out", text, Count(len(row.Uncovered), "instance"))
	}
	return text
}
