package hardware

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
)

// model is the slow twin of Node. It tries every permutation of cells and every
// pool for each device, and writes what it is given into its report, as a node would.
type model struct{ *messages.NodeReport }

func (m model) cell(id int64) *messages.NUMACell {
	cells := m.NUMATopology.Cells
	return &cells[slices.IndexFunc(cells, func(c messages.NUMACell) bool { return c.ID == id })]
}

func freeOf(c *messages.NUMACell, cpus []int64) (free []int64) {
	for _, cpu := range cpus {
		if slices.Contains(c.PCPUSet, cpu) && !slices.Contains(c.PinnedCPUs, cpu) {
			free = append(free, cpu)
		}
	}
	return free
}

func pairedOf(c *messages.NUMACell) (paired []int64) {
	for _, core := range c.Siblings {
		if free := freeOf(c, core); len(free) > 1 {
			paired = append(paired, free...)
		}
	}
	return paired
}

func totals(g *Guest) (shared, dedicated int64) {
	for _, c := range g.Cells {
		shared, dedicated = shared+c.SharedCPUs, dedicated+c.DedicatedCPUs
	}
	return shared, dedicated
}

// largestPages expects the cell's pages in rising order of size.
func largestPages(c *messages.NUMACell, asked, memoryMB int64) (sizeKB int64) {
	for i, p := range c.MemPages {
		allowed := map[int64]bool{p.SizeKB: true, PagesAny: true, PagesSmall: i == 0, PagesLarge: i > 0}[asked]
		if allowed && memoryMB*1024%p.SizeKB == 0 && memoryMB*1024 <= (p.Total-p.Used-p.Reserved)*p.SizeKB {
			sizeKB = p.SizeKB
		}
	}
	return sizeKB
}

func (m model) holds(c *messages.NUMACell, g *Guest, i int) bool {
	want, pinned := g.Cells[i], g.Cells[i].DedicatedCPUs
	if g.IsolateEmulator && i == 0 {
		pinned++
	}
	shared, dedicated := totals(g)
	unpagedMB := c.MemoryMB
	if c.MemPages != nil {
		unpagedMB = c.MemPages[0].Total * c.MemPages[0].SizeKB / 1024
	}
	return !slices.Contains([]bool{
		pinned > int64(len(freeOf(c, c.PCPUSet))),
		g.ThreadPolicy == "require" && want.DedicatedCPUs > int64(len(pairedOf(c))),
		g.ThreadPolicy == "isolate" && slices.ContainsFunc(c.Siblings, func(core []int64) bool { return len(core) > 1 }),
		dedicated > 0 && c.MemoryMBUsed+want.MemoryMB > c.MemoryMB,
		want.SharedCPUs > int64(len(c.CPUSet)),
		shared > 0 && float64(c.VCPUsUsed+want.SharedCPUs) > float64(len(c.CPUSet))*cmp.Or(m.CPUAllocationRatio, g.DefaultCPURatio),
		shared > 0 && float64(c.MemoryMBUsed+want.MemoryMB) > float64(c.MemoryMB)*cmp.Or(m.RAMAllocationRatio, g.DefaultRAMRatio),
		g.PageSizeKB == 0 && want.MemoryMB > unpagedMB,
		g.PageSizeKB != 0 && largestPages(c, g.PageSizeKB, want.MemoryMB) == 0,
	}, true)
}

func (m model) mayTake(r DeviceRequest, p messages.PCIPool, ids []int64) bool {
	if !slices.ContainsFunc(r.Specs, func(s DeviceSpec) bool {
		return cmp.Or(s.ProductID, p.ProductID) == p.ProductID && (s.DevType == p.DevType || s.DevType == "" && p.DevType != typePF)
	}) {
		return false
	}
	if len(ids) == 0 || r.Policy == "preferred" {
		return true
	}
	if p.NUMANode == nil {
		return r.Policy == "legacy"
	}
	return slices.ContainsFunc(ids, func(id int64) bool {
		return id == *p.NUMANode || r.Policy == "socket" && *m.cell(id).Socket == *m.cell(*p.NUMANode).Socket
	})
}

// serves hands out one device at a time. A request never goes back to a pool before from.
func (m model) serves(requests []DeviceRequest, given int64, from int, pools []messages.PCIPool, ids []int64) bool {
	if len(requests) == 0 {
		return true
	}
	if given == requests[0].Count {
		return m.serves(requests[1:], 0, 0, pools, ids)
	}
	for i := from; i < len(pools); i++ {
		if pools[i].Count > 0 && m.mayTake(requests[0], pools[i], ids) {
			pools[i].Count--
			served := m.serves(requests, given+1, i, pools, ids)
			pools[i].Count++
			if served {
				return true
			}
		}
	}
	return false
}

func (m model) preferred(g *Guest) []messages.NUMACell {
	cells := slices.Clone(m.NUMATopology.Cells)
	sortBy := func(reverse bool, key func(c *messages.NUMACell) int64) {
		slices.SortStableFunc(cells, func(a, b messages.NUMACell) int {
			if reverse {
				a, b = b, a
			}
			return cmp.Compare(key(&a), key(&b))
		})
	}
	sortBy(!g.Pack, func(c *messages.NUMACell) int64 { return c.MemoryMB - c.MemoryMBUsed })
	if _, dedicated := totals(g); dedicated > 0 {
		sortBy(!g.Pack, func(c *messages.NUMACell) int64 { return int64(len(freeOf(c, c.PCPUSet))) })
	} else {
		sortBy(g.Pack, func(c *messages.NUMACell) int64 { return c.VCPUsUsed })
	}
	sortBy(len(g.Devices) > 0, func(c *messages.NUMACell) (devices int64) {
		for _, p := range m.PCIDevicePools {
			if p.NUMANode != nil && *p.NUMANode == c.ID {
				devices += p.Count
			}
		}
		return devices
	})
	return cells
}

// fit extends ids to the first permutation of host cells that holds the guest.
func (m model) fit(g *Guest, ids []int64) ([]int64, bool) {
	if len(ids) == len(g.Cells) {
		return ids, m.serves(g.Devices, 0, 0, m.PCIDevicePools, ids)
	}
	for _, c := range m.preferred(g) {
		if !slices.Contains(ids, c.ID) && m.holds(&c, g, len(ids)) {
			if all, fits := m.fit(g, append(ids, c.ID)); fits {
				return all, true
			}
		}
	}
	return nil, false
}

// take fails unless the allocation is what the guest asked for, and all of it was free.
func (m model) take(g *Guest, a Allocation) error {
	for i, want := range g.Cells {
		var emulator []int64
		if i == 0 {
			emulator = a.NUMA.EmulatorCPUs
		}
		if i == 0 && (len(emulator) == 1) != g.IsolateEmulator {
			return fmt.Errorf("emulator CPUs %v", emulator)
		}
		if err := m.takeCell(g, want, a.NUMA.Cells[i], emulator); err != nil {
			return err
		}
	}
	return m.takeDevices(g, a)
}

func (m model) takeCell(g *Guest, want GuestCell, got messages.CellClaim, emulator []int64) error {
	c := m.cell(got.ID)
	if got.VCPUs != want.SharedCPUs+want.DedicatedCPUs || got.MemoryMB != want.MemoryMB ||
		int64(len(got.PinnedCPUs)) != want.DedicatedCPUs || got.PageSizeKB != largestPages(c, g.PageSizeKB, want.MemoryMB) {
		return fmt.Errorf("%+v is not %+v", got, want)
	}
	paired := pairedOf(c)
	for i, cpu := range slices.Concat(got.PinnedCPUs, emulator) {
		if freeOf(c, []int64{cpu}) == nil {
			return fmt.Errorf("CPU %d is not free", cpu)
		}
		if g.ThreadPolicy == "require" && i < len(got.PinnedCPUs) && !slices.Contains(paired, cpu) {
			return fmt.Errorf("CPU %d had no free sibling", cpu)
		}
		c.PinnedCPUs = append(c.PinnedCPUs, cpu)
	}
	c.VCPUsUsed, c.MemoryMBUsed = c.VCPUsUsed+want.SharedCPUs, c.MemoryMBUsed+want.MemoryMB
	for i := range c.MemPages {
		if p := &c.MemPages[i]; p.SizeKB == cmp.Or(got.PageSizeKB, c.MemPages[0].SizeKB) {
			p.Used += want.MemoryMB * 1024 / p.SizeKB
		}
	}
	return nil
}

func (m model) takeDevices(g *Guest, a Allocation) error {
	var got []messages.PCIPool
	var surplus int64
	for _, claim := range a.PCI {
		got, surplus = append(got, messages.PCIPool(claim)), surplus+claim.Count
		for i := range m.PCIDevicePools {
			if p := &m.PCIDevicePools[i]; p.ProductID == claim.ProductID && p.DevType == claim.DevType && sameCell(p.NUMANode, claim.NUMANode) {
				n := min(p.Count, claim.Count)
				p.Count, claim.Count = p.Count-n, claim.Count-n
			}
		}
		if claim.Count > 0 {
			return fmt.Errorf("%d of %s are not free", claim.Count, claim.ProductID)
		}
	}
	for _, r := range g.Devices {
		surplus -= r.Count
	}
	if surplus != 0 || !m.serves(g.Devices, 0, 0, got, cellIDs(a)) {
		return fmt.Errorf("%+v is not %+v", got, g.Devices)
	}
	return nil
}

func sameCell(a, b *int64) bool { return a == b || a != nil && b != nil && *a == *b }

func cellIDs(a Allocation) (ids []int64) {
	if a.NUMA != nil {
		for _, c := range a.NUMA.Cells {
			ids = append(ids, c.ID)
		}
	}
	return ids
}
