package scheduler

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/state"
)

// heldRoom says, for a refusal, how much room is held on a node that lacks only that. It never names a reservation.
func (a *attempt) heldRoom() string {
	const mostTried = 256
	tried := 0
	for _, r := range a.fleet.Reservations() {
		for _, slot := range r.Slots()[:min(len(r.Slots()), mostTried-tried)] {
			tried++
			if text := a.heldRoomOn(slot.Node()); text != "" {
				return text
			}
		}
	}
	return ""
}

func (a *attempt) heldRoomOn(h *state.HostState) (text string) {
	if !passesStatic(a.prepared, h) {
		return ""
	}
	needs, _ := a.prepared.Conditions()
	for _, need := range needs {
		class := need.Limit.Class
		left := max(0, h.Room(need.Limit))
		held := h.Held(class)
		if class == state.DiskGB && h.Report().StoragePool != "" {
			capacity, used := h.PoolUsage(need.Limit)
			left = max(0, capacity-used)
			held = h.PoolHeld()
		}
		switch {
		case left >= need.Amount:
		case left+held < need.Amount:
			return ""
		case text == "" || class == state.MemoryMB:
			text = fmt.Sprintf(" One node has %s left, and %s held for a reservation.", amountText(class, left), amountText(class, held))
		}
	}
	if text == "" && a.prepared.Spec.Guest != nil && h.HoldsHardware() {
		return " One node has CPUs, pages or devices held for a reservation."
	}
	return text
}

func amountText(class string, n int64) string {
	switch {
	case class == state.MemoryMB && n%1024 == 0:
		return fmt.Sprintf("%d GB", n/1024)
	case class == state.MemoryMB:
		return fmt.Sprintf("%d MB", n)
	case class == state.DiskGB:
		return fmt.Sprintf("%d GB of disk", n)
	default:
		return fmt.Sprintf("%d %s", n, class)
	}
}

// warnOfUnusedSlots tells a project whose request is nearly of the size that is held for it why that takes no slot.
func (a *attempt) warnOfUnusedSlots() {
	spec := a.prepared.Spec
	nearly := false
	for _, r := range a.fleet.ReservationsOf(spec.ProjectID) {
		if r.Terms.Serves(spec.Demand, spec.Guest) {
			return
		}
		nearly = nearly || len(r.Slots()) > 0 && slices.Contains(r.Terms.Demand, state.Amount{Class: state.MemoryMB, N: spec.Flavor.MemoryMB})
	}
	if nearly && !a.job.forSlots {
		a.warnf("flavor: the project has room reserved for instances with this much memory, but with other vCPUs, disk or hardware, so this request takes none of it")
	}
}
