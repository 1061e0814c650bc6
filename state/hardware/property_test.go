package hardware

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/novasched/novasched/messages"
)

type dice struct{ *rand.Rand }

func seeded(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) cell(id int64) messages.NUMACell {
	shared, dedicated := d.Int64N(5), 2*d.Int64N(7)
	c := messages.NUMACell{
		ID: id, Socket: new(d.Int64N(3)), CPUSet: cpus(100*id+50, shared), PCPUSet: cpus(100*id, dedicated),
		MemoryMB: 16384, MemoryMBUsed: 1024 * d.Int64N(8), VCPUsUsed: d.Int64N(1 + shared),
	}
	if threads := pick(d, 0, 1, 2, 2, 4); threads > 0 {
		c.Siblings = slices.Collect(slices.Chunk(c.PCPUSet, threads))
	}
	for _, cpu := range c.PCPUSet {
		if d.IntN(5) == 0 {
			c.PinnedCPUs = append(c.PinnedCPUs, cpu)
		}
	}
	c.MemPages = []messages.MemPages{
		{SizeKB: 4, Total: 1 << 18 * (1 + d.Int64N(8))},
		{SizeKB: 2048, Total: 2048, Used: 256 * d.Int64N(4), Reserved: 256 * d.Int64N(2)},
		{SizeKB: 1 << 20, Total: d.Int64N(5)},
	}[:d.IntN(4)]
	if len(c.MemPages) == 0 {
		c.MemPages = nil
	}
	return c
}

func (d dice) report() *messages.NodeReport {
	r := reportOf()
	r.CPUAllocationRatio, r.RAMAllocationRatio = pick(d, 0, 1, 1.5), pick(d, 0, 0.9, 1.5)
	ids := d.Perm(9)[:1+d.IntN(6)]
	for _, id := range ids {
		r.NUMATopology.Cells = append(r.NUMATopology.Cells, d.cell(int64(id)))
	}
	for range d.IntN(14) {
		p := messages.PCIPool{VendorID: "8086", ProductID: pick(d, "a", "b", "c"), DevType: pick(d, typePCI, typePCI, typePCI, typePF), Count: d.Int64N(4)}
		if d.IntN(6) > 0 {
			p.NUMANode = new(int64(pick(d, ids...)))
		}
		r.PCIDevicePools = append(r.PCIDevicePools, p)
	}
	return r
}

func (d dice) guest() *Guest {
	g := &Guest{Pack: d.IntN(2) == 0, DefaultCPURatio: 4, DefaultRAMRatio: 1}
	shares, pins := pick(d, int64(0), 1, 1), pick(d, int64(0), 1)
	if shares == 0 {
		pins = 1
	}
	for range d.IntN(5) {
		g.Cells = append(g.Cells, GuestCell{shares * (1 + d.Int64N(2)), pins * (1 + d.Int64N(3)), pick(d, int64(513), 512, 1024, 1024, 2048)})
		g.PageSizeKB = pick(d, int64(0), 0, 0, 0, 0, PagesSmall, PagesLarge, PagesAny, 2048)
		if pins > 0 {
			g.ThreadPolicy, g.IsolateEmulator = pick(d, "", "", "prefer", "require", "isolate"), d.IntN(4) == 0
		}
	}
	for range d.IntN(4) {
		g.Devices = append(g.Devices, d.deviceRequest(3))
	}
	return g
}

func (d dice) deviceRequest(most int64) DeviceRequest {
	r := DeviceRequest{Alias: "x", Count: 1 + d.Int64N(most), Policy: pick(d, "required", "legacy", "socket", "preferred")}
	devType := pick(d, "", "", "", "", typePCI, typePF)
	for range 1 + d.IntN(2) {
		r.Specs = append(r.Specs, DeviceSpec{ProductID: pick(d, "", "a", "b", "c"), DevType: devType})
	}
	return r
}

func TestAccumulatingClaimsAgreeWithBruteForce(t *testing.T) {
	verdicts := map[bool]int{}
	for seed := range uint64(1000) {
		d := seeded(seed)
		report, twin := d.report(), model{seeded(seed).report()}
		var taken []Allocation
		for range 12 {
			g, node := d.guest(), NewNode(report, taken)
			ids, want := twin.fit(g, nil)
			got, fits := node.Fit(g)
			if why := node.Why(g); fits != want || node.Fits(g) != want || (why == "") != want {
				t.Fatalf("seed %d: %+v: Fit %v, Fits %v, Why %q; brute force says %v", seed, g, fits, node.Fits(g), why, want)
			}
			verdicts[fits]++
			if !fits {
				continue
			}
			if !slices.Equal(cellIDs(got), ids) {
				t.Fatalf("seed %d: %+v got cells %v, want %v", seed, g, cellIDs(got), ids)
			}
			if err := twin.take(g, got); err != nil {
				t.Fatalf("seed %d: %+v: %v", seed, g, err)
			}
			taken = append(taken, got)
		}
		if got, want := NewNode(report, taken).FreeDevices(), NewNode(twin.NodeReport, nil).FreeDevices(); got != want {
			t.Fatalf("seed %d: %d free devices, want %d", seed, got, want)
		}
	}
	if verdicts[true] < 1000 || verdicts[false] < 1000 {
		t.Errorf("the cases are too one-sided to show much: %v", verdicts)
	}
}

// scarce makes a node whose cells all have room, and a guest that needs about as many devices as it can get near.
func (d dice) scarce(hostCells, guestCells int) (*messages.NodeReport, *Guest) {
	r, g := reportOf(), pinned()
	for id := range int64(hostCells) {
		c := hostCell(id, 1+d.Int64N(4))
		c.Socket = new(id / 2)
		r.NUMATopology.Cells = append(r.NUMATopology.Cells, c)
		for range d.IntN(3) {
			r.PCIDevicePools = append(r.PCIDevicePools, devices(pick(d, "a", "b", "c"), id, 1+d.Int64N(2)))
		}
	}
	for range guestCells {
		g.Cells = append(g.Cells, GuestCell{DedicatedCPUs: 1 + d.Int64N(2), MemoryMB: 1024})
	}
	for range 2 + d.IntN(3) {
		request := d.deviceRequest(int64(guestCells))
		request.Policy = pick(d, "required", "required", "socket")
		for i := range request.Specs {
			request.Specs[i].DevType = ""
		}
		g.Devices = append(g.Devices, request)
	}
	return r, g
}

func TestScarceDevicesAgreeWithBruteForce(t *testing.T) {
	for seed := range uint64(400) {
		report, g := seeded(seed).scarce(6, 3)
		ids, want := model{report}.fit(g, nil)
		got, fits := NewNode(report, nil).Fit(g)
		if fits != want || !slices.Equal(cellIDs(got), ids) {
			t.Fatalf("seed %d: got cells %v, want %v", seed, cellIDs(got), ids)
		}
		if fits {
			if err := (model{report}).take(g, got); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
	}
}

func TestSixteenCellsStayWithinTheStepBound(t *testing.T) {
	for seed := range uint64(100) {
		report, g := seeded(seed).scarce(16, 8)
		s := newSearch(NewNode(report, nil), g)
		if s.seatAll() && !s.choose() && s.gaveUp() {
			t.Errorf("seed %d: gave up", seed)
		}
		s.close(nil)
	}
}
