package hardware

import (
	"slices"

	"github.com/novasched/novasched/messages"
)

// Meter is told how much work a search took, in steps of a few nanoseconds.
// It serves the scheduler's budget, and never changes what a search finds.
type Meter interface{ Spend(steps int64) bool }

// Fits says whether Fit would succeed. It is cheaper, and allocates nothing.
func (n *Node) Fits(g *Guest) bool { return n.FitsMetered(g, nil) }

// FitsMetered is Fits, and tells the meter what it took.
func (n *Node) FitsMetered(g *Guest, meter Meter) bool {
	if !g.sound() {
		return false
	}
	s := newSearch(n, g)
	defer s.close(meter)
	return s.seatAll() && (len(g.Devices) == 0 || s.choose())
}

// Fit chooses the guest's cells, CPUs, pages and devices. It changes nothing.
// Each guest cell in turn gets the host cell that it prefers, of those that
// leave a way to place the other cells and the devices.
func (n *Node) Fit(g *Guest) (Allocation, bool) { return n.FitMetered(g, nil) }

// FitMetered is Fit, and tells the meter what it took.
func (n *Node) FitMetered(g *Guest, meter Meter) (Allocation, bool) {
	if !g.sound() {
		return Allocation{}, false
	}
	s := newSearch(n, g)
	defer s.close(meter)
	if !s.seatAll() || !s.choose() {
		return Allocation{}, false
	}
	return s.allocation(), true
}

// Refit is how the fold of format 2 fits a guest, at little cost however hard the guest is.
// The guest gets the seats that its decision found, if it still fits there. Otherwise Refit
// searches as Fit does but gives up much sooner, which only means that the request is decided again.
func (n *Node) Refit(g *Guest, seats []int64) (Allocation, bool) {
	if !g.sound() {
		return Allocation{}, false
	}
	s := newSearch(n, g)
	defer s.close(nil)
	s.maxSteps = refitSteps
	if s.seatAt(seats) || s.seatAll() && s.choose() {
		return s.allocation(), true
	}
	return Allocation{}, false
}

// Seats lists the id of the host cell that each guest cell got, for Refit. It is nil
// unless the guest has both cells and devices, since only such a guest is hard to fit.
func (a Allocation) Seats() (seats []int64) {
	if a.NUMA != nil && len(a.PCI) > 0 {
		for _, c := range a.NUMA.Cells {
			seats = append(seats, c.ID)
		}
	}
	return seats
}

func (s *search) allocation() Allocation {
	return Allocation{NUMA: s.claimCells(), PCI: s.claimDevices()}
}

// sound guards the fold against a guest that no request gives rise to.
func (g *Guest) sound() bool {
	count := func(n int64) bool { return n >= 0 && n <= messages.MaxCount }
	return len(g.Cells) <= MaxCells && len(g.Devices) <= MaxAliases &&
		!slices.ContainsFunc(g.Cells, func(c GuestCell) bool { return !count(c.SharedCPUs) || !count(c.DedicatedCPUs) || !count(c.MemoryMB) }) &&
		!slices.ContainsFunc(g.Devices, func(d DeviceRequest) bool { return !count(d.Count) })
}

func (s *search) claimCells() *messages.NUMAClaim {
	if len(s.Cells) == 0 {
		return nil
	}
	claim := &messages.NUMAClaim{Cells: make([]messages.CellClaim, len(s.Cells))}
	for i, want := range s.Cells {
		c := &s.node.cells[s.seats.hostOf[i]]
		sizeKB, _ := c.pageSize(s.PageSizeKB, want.MemoryMB)
		claim.Cells[i] = messages.CellClaim{
			ID: c.id, VCPUs: want.SharedCPUs + want.DedicatedCPUs, MemoryMB: want.MemoryMB,
			PinnedCPUs: c.pin(int(want.DedicatedCPUs), s.ThreadPolicy), PageSizeKB: sizeKB,
		}
		if s.emulatorCPUs(i) > 0 {
			claim.EmulatorCPUs = c.spareCPU(claim.Cells[i].PinnedCPUs)
		}
	}
	return claim
}

func (s *search) claimDevices() (claims []messages.PCIClaim) {
	s.supply.assign(s.seats.occupied)
	for _, o := range s.supply.offers {
		if p := o.reported; o.left < o.free {
			claims = append(claims, messages.PCIClaim{
				VendorID: p.VendorID, ProductID: p.ProductID, DevType: p.DevType, NUMANode: p.NUMANode, Count: o.free - o.left,
				PhysicalNetwork: p.PhysicalNetwork, Labels: p.Labels,
			})
		}
	}
	return claims
}
