package hardware

import (
	"slices"

	"github.com/novasched/novasched/messages"
)

// Fits says whether Fit would succeed. It is cheaper, and allocates nothing.
func (n *Node) Fits(g *Guest) bool {
	if !g.sound() {
		return false
	}
	s := newSearch(n, g)
	defer s.close()
	return s.seatAll() && (len(g.Devices) == 0 || s.choose())
}

// Fit chooses the guest's cells, CPUs, pages and devices. It changes nothing.
// Each guest cell in turn gets the host cell that it prefers, of those that
// leave a way to place the other cells and the devices.
func (n *Node) Fit(g *Guest) (Allocation, bool) {
	if !g.sound() {
		return Allocation{}, false
	}
	s := newSearch(n, g)
	defer s.close()
	if !s.seatAll() || !s.choose() {
		return Allocation{}, false
	}
	return Allocation{NUMA: s.claimCells(), PCI: s.claimDevices()}, true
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
			})
		}
	}
	return claims
}
