package replay

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/state/hardware"
)

// puzzle is a guest whose devices only a few sets of the node's cells have near.
type puzzle struct {
	report *messages.NodeReport
	guest  *hardware.Guest
	steps  int
}

// Spend counts what the whole search for the puzzle takes.
func (p *puzzle) Spend(steps int64) bool {
	p.steps += int(steps)
	return true
}

// hardwareBounds has claims that the fold's short search fits with almost its last step,
// claims that it fits only in the seats that they name, and many easy ones.
func hardwareBounds(t *testing.T) *simulation {
	s := newCorpus(t, 3, 2)
	var under, over []puzzle
	for range 1500 {
		p := s.puzzle(9+s.random.IntN(6), 4, 3, true)
		node := hardware.NewNode(p.report, nil)
		node.FitMetered(p.guest, &p)
		if _, fits := node.Refit(p.guest, nil); fits {
			under = append(under, p)
		} else {
			over = append(over, p)
		}
	}
	bySteps := func(a, b puzzle) int { return cmp.Compare(a.steps, b.steps) }
	slices.SortStableFunc(under, bySteps)
	slices.SortStableFunc(over, bySteps)
	for _, p := range slices.Concat(under[len(under)-4:], over[:4], over[len(over)-1:]) {
		t.Logf("a guest that takes %d steps of the meter", p.steps)
		allocation, _ := hardware.NewNode(p.report, nil).Fit(p.guest)
		for _, seats := range [][]int64{nil, allocation.Seats(), {0, 1, 2, 3}, {0, 0, 1, 2}, {99, 1, 2, 3}, {1}} {
			s.claimOn(p, 1, seats...)
		}
	}
	for range 200 {
		s.claimOn(s.puzzle(2+s.random.IntN(8), 1+s.random.IntN(2), 1+s.random.IntN(3), false), 3)
	}
	for range 300 {
		s.claimOn(s.unevenCells(), 3, []int64{2, 0, 1}[:s.random.IntN(4)]...)
	}
	for _, size := range [][2]int{{128, 32}, {129, 1}, {1, 33}} {
		p := s.puzzle(128, 1, 1, true)
		p.guest.Cells, p.guest.Devices = slices.Repeat(p.guest.Cells, size[0]), slices.Repeat(p.guest.Devices, size[1])
		s.claimOn(p, 1)
	}
	return s
}

// puzzle hides a solution in a node. Unless it is strict, it mixes policies, counts and sockets.
func (s *simulation) puzzle(hostCells, guestCells, kindsPerCell int, strict bool) puzzle {
	r := &messages.NodeReport{Host: "p", Node: "p", VCPUs: 1000, MemoryMB: 1 << 20, NUMATopology: new(messages.NUMATopology)}
	g := &hardware.Guest{DefaultCPURatio: 1, DefaultRAMRatio: 1, Pack: !strict && s.random.IntN(2) == 0}
	g.Cells = slices.Repeat([]hardware.GuestCell{{SharedCPUs: 1, MemoryMB: 512}}, guestCells)
	kinds := guestCells * kindsPerCell
	for cell, role := range s.random.Perm(hostCells) {
		id := int64(cell)
		r.NUMATopology.Cells = append(r.NUMATopology.Cells, messages.NUMACell{ID: id, Socket: new(id / 2), CPUSet: []int64{2 * id, 2*id + 1}, MemoryMB: 4096})
		for i, kind := range s.random.Perm(kinds)[:kindsPerCell] {
			if role < guestCells {
				kind = role*kindsPerCell + i
			}
			pool := messages.PCIPool{VendorID: "1", ProductID: fmt.Sprint(kind), NUMANode: &id, Count: 1}
			if !strict {
				pool.NUMANode, pool.Count, pool.DevType = pick(s, &id, &id, &id, nil), 1+s.random.Int64N(2), pick(s, "", "", "", "type-VF", "type-PF", "vdpa")
				pool.PhysicalNetwork = pick(s, "", "net1", "net2")
			}
			r.PCIDevicePools = append(r.PCIDevicePools, pool)
		}
	}
	for kind := range kinds {
		device := hardware.DeviceRequest{Alias: fmt.Sprint("a", kind), Count: 1, Policy: "required", Specs: []hardware.DeviceSpec{{ProductID: fmt.Sprint(kind)}}}
		if !strict {
			device.Policy, device.Count = pick(s, "required", "legacy", "socket", "preferred"), pick[int64](s, 1, 1, 1, 2)
			device.Specs[0].PhysicalNetwork = pick(s, "", "", "", "net1")
			device.Specs = append(device.Specs, hardware.DeviceSpec{ProductID: fmt.Sprint(s.random.IntN(kinds)), DevType: pick(s, "", "type-PF", "vdpa")})
		}
		g.Devices = append(g.Devices, device)
	}
	return puzzle{report: r, guest: g}
}

// unevenCells makes the guest's cells compete for the few host cells that each fits.
func (s *simulation) unevenCells() puzzle {
	p := s.puzzle(3+s.random.IntN(4), 1+s.random.IntN(3), 1, false)
	for i := range p.report.NUMATopology.Cells {
		cell, first := &p.report.NUMATopology.Cells[i], int64(100+8*i)
		cell.Socket, cell.MemoryMB = pick(s, cell.Socket, cell.Socket, cell.Socket, nil), pick[int64](s, 1024, 2048, 8192)
		cell.CPUSet, cell.PCPUSet = cell.CPUSet[:s.random.IntN(3)], []int64{first, first + 1, first + 2, first + 3, first + 4}[:s.random.IntN(6)]
		cell.Siblings = pick(s, nil, [][]int64{{first, first + 2}, {first + 1, first + 3}}, [][]int64{{first, first + 1, first + 2, first + 3}})
		cell.MemPages = []messages.MemPages{{SizeKB: pick[int64](s, 4, 2048), Total: 1 << 19}, {SizeKB: 1 << 20, Total: 2}}[:s.random.IntN(3)]
	}
	g := p.guest
	for i := range g.Cells {
		g.Cells[i] = hardware.GuestCell{SharedCPUs: s.random.Int64N(3), DedicatedCPUs: s.random.Int64N(3), MemoryMB: pick[int64](s, 511, 1024, 1024, 2048)}
	}
	g.PageSizeKB = pick[int64](s, 0, 0, 0, hardware.PagesSmall, hardware.PagesLarge, hardware.PagesAny, 2048)
	g.ThreadPolicy, g.IsolateEmulator, g.Devices = pick(s, "", "", "prefer", "require", "isolate"), s.random.IntN(4) == 0, g.Devices[:s.random.IntN(2)]
	return p
}

func (s *simulation) claimOn(p puzzle, claims int, seats ...int64) {
	s.batch(&messages.DeleteNode{Host: "p"})
	s.store("p", s.marshal(p.report))
	for range claims {
		id := fmt.Sprint("vm", len(s.entries))
		s.batch(&state.Decision{RequestID: id, Basis: uint64(len(s.entries)), Claim: &state.Claim{
			Guest: p.guest, Placements: []state.Placement{{Instance: id, Seats: seats, Candidates: []state.Candidate{{Host: "p", Node: "p"}}}},
		}})
	}
}
