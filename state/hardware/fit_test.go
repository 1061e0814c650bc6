package hardware

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
)

func cpus(first, count int64) (list []int64) {
	for i := range count {
		list = append(list, first+i)
	}
	return list
}

func hostCell(id, dedicated int64) messages.NUMACell {
	return messages.NUMACell{ID: id, PCPUSet: cpus(100*id, dedicated), MemoryMB: 8192}
}

func reportOf(cells ...messages.NUMACell) *messages.NodeReport {
	return &messages.NodeReport{NUMATopology: &messages.NUMATopology{Cells: cells}}
}

func devices(product string, cell, count int64) messages.PCIPool {
	return messages.PCIPool{VendorID: "8086", ProductID: product, DevType: typePCI, NUMANode: &cell, Count: count}
}

func pinned(perCell ...int64) *Guest {
	g := &Guest{DefaultCPURatio: 4, DefaultRAMRatio: 1}
	for _, count := range perCell {
		g.Cells = append(g.Cells, GuestCell{DedicatedCPUs: count, MemoryMB: 1024})
	}
	return g
}

func request(product, policy string, count int64) DeviceRequest {
	return DeviceRequest{Alias: product, Count: count, Policy: policy, Specs: []DeviceSpec{{ProductID: product}}}
}

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := json.Unmarshal([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func summary(a Allocation) string {
	var parts []string
	if a.NUMA != nil {
		for _, c := range a.NUMA.Cells {
			parts = append(parts, fmt.Sprintf("cell %d %v %dK", c.ID, c.PinnedCPUs, c.PageSizeKB))
		}
		if a.NUMA.EmulatorCPUs != nil {
			parts = append(parts, fmt.Sprint("emulator ", a.NUMA.EmulatorCPUs))
		}
	}
	for _, p := range a.PCI {
		parts = append(parts, fmt.Sprintf("%d of %s in %d", p.Count, p.ProductID, keyOf(&messages.PCIPool{NUMANode: p.NUMANode}).numaNode))
	}
	return strings.Join(parts, ", ")
}

const twoSockets = `{"numa_topology": {"cells": [
	{"id": 0, "socket": 0, "cpuset": [8, 9], "pcpuset": [0, 1, 2, 3], "pinned_cpus": [0], "siblings": [[0, 2], [1, 3]], "memory_mb": 8192, "vcpus_used": 7,
	 "mempages": [{"size_kb": 1048576, "total": 2, "used": 1}, {"size_kb": 4, "total": 1048576}, {"size_kb": 2048, "total": 1024, "reserved": 256}]},
	{"id": 1, "socket": 0, "pcpuset": [4, 5], "memory_mb": 2048},
	{"id": 2, "socket": 1, "memory_mb": 1024}]},
	"pci_device_pools": [
	{"vendor_id": "10de", "product_id": "1EB8", "numa_node": 2, "count": 1},
	{"vendor_id": "10de", "product_id": "1eb8", "numa_node": 1, "count": 1},
	{"vendor_id": "10de", "product_id": "1eb8", "count": 1},
	{"vendor_id": "10de", "product_id": "1eb8", "numa_node": 0, "count": 1},
	{"vendor_id": "8086", "product_id": "1572", "dev_type": "type-PF", "numa_node": 0, "count": 1}]}`

func TestWhatAGuestGetsOrLacks(t *testing.T) {
	const inCell0 = `"cells": [{"dedicated_cpus": 3, "memory_mb": 512}]`
	t4 := func(policy string, count int) string {
		return fmt.Sprintf(`{"alias": "t4", "count": %d, "policy": %q, "specs": [{"product_id": "1eb8"}]}`, count, policy)
	}
	for name, c := range map[string]struct{ guest, want string }{
		"whole cores are pinned first, and the emulator gets another CPU": {
			`"cells": [{"dedicated_cpus": 2}], "isolate_emulator": true, "pack": true`, "cell 0 [1 3] 0K, emulator [2]"},
		"isolate takes a cell without threads": {`"cells": [{"dedicated_cpus": 2}], "thread_policy": "isolate"`, "cell 1 [4 5] 0K"},
		"a small guest cell makes way for a large one": {
			`"cells": [{"dedicated_cpus": 1}, {"dedicated_cpus": 3}], "pack": true`, "cell 1 [4] 0K, cell 0 [1 2 3] 0K"},
		"a mixed guest may have a cell of only shared vCPUs": {
			`"cells": [{"shared_cpus": 1}, {"dedicated_cpus": 1}]`, "cell 0 [] 0K, cell 1 [4] 0K"},
		"any takes the largest pages that fit":   {`"cells": [{"shared_cpus": 1, "memory_mb": 1024}], "page_size_kb": -3`, "cell 0 [] 1048576K"},
		"large falls back to smaller huge pages": {`"cells": [{"shared_cpus": 1, "memory_mb": 1536}], "page_size_kb": -2`, "cell 0 [] 2048K"},
		"preferred takes the nearest devices": {
			inCell0 + `, "devices": [` + t4("preferred", 3) + `]`, "cell 0 [1 2 3] 0K, 1 of 1eb8 in 1, 1 of 1eb8 in -1, 1 of 1eb8 in 0"},
		"a lenient alias leaves the near device to a strict one": {
			inCell0 + `, "devices": [` + t4("legacy", 1) + `,` + t4("required", 1) + `]`, "cell 0 [1 2 3] 0K, 1 of 1eb8 in -1, 1 of 1eb8 in 0"},
		"without cells any device will do, in any letter case": {`"devices": [` + t4("required", 1) + `]`, "1 of 1EB8 in 2"},

		"too few cells":          {`"cells": [{}, {}, {}, {}]`, "has 3 NUMA cells; needs 4"},
		"too few dedicated CPUs": {`"cells": [{"dedicated_cpus": 4}]`, "cell 0 has 3 free dedicated CPUs, cell 1 has 2, cell 2 has 0; needs 4"},
		"guest cells compete": {
			`"cells": [{"dedicated_cpus": 3}, {"dedicated_cpus": 3}]`,
			"room for 1 of 2 guest cells: cell 1 has 2 free dedicated CPUs, cell 2 has 0; needs 3"},
		"too few siblings": {
			inCell0 + `, "thread_policy": "require"`,
			"cell 1 has 2 free dedicated CPUs, cell 2 has 0; needs 3; cell 0 has 2 free dedicated CPUs on cores with two or more free threads; needs 3"},
		"the ratio is used up": {
			`"cells": [{"shared_cpus": 2}]`, "cell 1 has 0 shared CPUs, cell 2 has 0; needs 2; cell 0 has 1 shared vCPU left at ratio 4; needs 2"},
		"reserved pages are not free": {
			`"cells": [{"memory_mb": 1538}], "page_size_kb": 2048`,
			"cell 2 has 1024 MB left at ratio 1; needs 1538; cell 0 has 1536 MB free in 2048 KB pages, cell 1 has 0; needs 1538"},
		"memory is no whole number of pages": {
			`"cells": [{"memory_mb": 512}], "page_size_kb": 1048576`,
			"cell 0 has 1048576 KB a page; needs 512 MB in whole pages; cell 1 has 0 MB free in 1048576 KB pages, cell 2 has 0; needs 512"},
		"a physical function is only for an alias that names its type": {
			`"devices": [{"alias": "nic", "count": 1, "specs": [{"vendor_id": "8086"}]}]`, "has 0 free devices for nic; needs 1"},
		"socket reaches no other socket": {
			inCell0 + `, "devices": [` + t4("socket", 3) + `]`, "has 2 free devices for t4 (socket) across the cells with room; needs 3"},
		"the devices are in too many cells": {
			`"cells": [{"dedicated_cpus": 1}], "devices": [` + t4("required", 2) + `]`,
			"has 2 suitable free devices across the cells with room; needs 2 of t4 (required) near 1 cell"},
		"aliases compete": {
			`"devices": [` + t4("legacy", 3) + `,` + t4("legacy", 2) + `]`, "has 4 suitable free devices; needs 3 of t4 and 2 of t4, which compete for them"},
	} {
		t.Run(name, func(t *testing.T) {
			node := NewNode(parse[messages.NodeReport](t, twoSockets), nil)
			g := parse[Guest](t, `{"default_cpu_ratio": 4, `+c.guest+`}`)
			allocation, _ := node.Fit(g)
			if got := summary(allocation) + node.Why(g); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestANodeWithoutHardwareFitsNoGuest(t *testing.T) {
	node := NewNode(&messages.NodeReport{}, nil)
	for want, g := range map[string]*Guest{
		"reports no NUMA topology; needs 1 cell": pinned(1),
		"has 0 free devices for a; needs 1":      {Devices: []DeviceRequest{request("a", "legacy", 1)}},
	} {
		if _, fits := node.Fit(g); fits || node.Why(g) != want {
			t.Errorf("fits: %v, %q; want %q", fits, node.Why(g), want)
		}
	}
}

func TestAClaimOutlivesAReportThatMovesItsHardware(t *testing.T) {
	before, g := reportOf(hostCell(0, 2)), pinned(2)
	before.PCIDevicePools, g.Devices = []messages.PCIPool{devices("a", 0, 2)}, []DeviceRequest{request("a", "legacy", 2)}
	claim, _ := NewNode(before, nil).Fit(g)

	after := reportOf(messages.NUMACell{ID: 1, PCPUSet: cpus(0, 3), MemoryMB: 8192})
	after.PCIDevicePools = []messages.PCIPool{devices("A", 0, 1), devices("b", 1, 1)}
	node := NewNode(after, []Allocation{claim})
	if got, _ := node.Fit(pinned(1)); summary(got) != "cell 1 [2] 0K" || node.FreeDevices() != 1 {
		t.Errorf("got %s, with %d free devices", summary(got), node.FreeDevices())
	}
}

func TestAbsurdGuestsAreRefused(t *testing.T) {
	node := NewNode(parse[messages.NodeReport](t, twoSockets), nil)
	for name, g := range map[string]*Guest{
		"negative CPUs":      pinned(-1),
		"overflowing CPUs":   {Cells: []GuestCell{{DedicatedCPUs: math.MaxInt64}}, IsolateEmulator: true},
		"overflowing memory": {Cells: []GuestCell{{MemoryMB: 1 << 54}}, DefaultRAMRatio: math.Inf(1)},
		"a ratio of NaN":     {Cells: []GuestCell{{SharedCPUs: 1}}, DefaultCPURatio: math.NaN()},
		"an unknown size":    {Cells: []GuestCell{{MemoryMB: 1}}, PageSizeKB: -9},
		"too many cells":     {Cells: make([]GuestCell, MaxCells+1)},
		"too many aliases":   {Devices: make([]DeviceRequest, MaxAliases+1)},
		"negative devices":   {Devices: []DeviceRequest{request("1eb8", "legacy", -1)}},
	} {
		if _, fits := node.Fit(g); fits || node.Fits(g) || node.Why(g) == "" {
			t.Errorf("%s: fits", name)
		}
	}
}

func TestTheLargestNodeSeatsTheLargestGuest(t *testing.T) {
	report, g := reportOf(), pinned()
	for id := range int64(MaxCells) {
		report.NUMATopology.Cells = append(report.NUMATopology.Cells, hostCell(id, 1+id/2))
		g.Cells = append(g.Cells, GuestCell{DedicatedCPUs: 1 + id/2})
	}
	got, _ := NewNode(report, nil).Fit(g)
	if ids := cellIDs(got); !slices.Equal(ids, cpus(0, MaxCells)) {
		t.Errorf("got cells %v", ids)
	}
}

// setCover has 32 kinds of device, three in each of 128 cells, and asks for all kinds near 11 cells.
func setCover() (*Node, *Guest) { return seeded(1).cover(MaxCells, 11, MaxAliases) }

func (d dice) cover(hostCells int64, guestCells, kinds int) (*Node, *Guest) {
	report, g := reportOf(), pinned(slices.Repeat([]int64{1}, guestCells)...)
	for id := range hostCells {
		report.NUMATopology.Cells = append(report.NUMATopology.Cells, hostCell(id, 1))
		for _, kind := range d.Perm(kinds)[:3] {
			report.PCIDevicePools = append(report.PCIDevicePools, devices(fmt.Sprint(kind), id, 1))
		}
	}
	for kind := range kinds {
		g.Devices = append(g.Devices, request(fmt.Sprint(kind), "required", 1))
	}
	return NewNode(report, nil), g
}

func TestAnEndlessSearchGivesUpAndSaysSo(t *testing.T) {
	node, g := setCover()
	if _, fits := node.Fit(g); fits || !strings.Contains(node.Why(g), "gave up") {
		t.Errorf("fits: %v, %q", fits, node.Why(g))
	}
}

func sevenOfSixteen() (*Node, *Guest) {
	report := reportOf()
	for id := range int64(16) {
		report.NUMATopology.Cells = append(report.NUMATopology.Cells, hostCell(id, 4-id/7))
	}
	return NewNode(report, nil), pinned(slices.Repeat([]int64{4}, 8)...)
}

func TestAReasonStaysShortOnALargeNode(t *testing.T) {
	node, g := sevenOfSixteen()
	const want = "room for 7 of 8 guest cells: cell 7 has 3 free dedicated CPUs, cell 8 has 3, cell 9 has 3, cell 10 has 3, " +
		"cell 11 has 3, cell 12 has 3, cell 13 has 3, cell 14 has 2; needs 4; no room in 1 other cell"
	if got := node.Why(g); got != want {
		t.Errorf("got %s", got)
	}
}

func benchmarkFits(b *testing.B, node *Node, g *Guest, want bool) {
	b.ReportAllocs()
	for b.Loop() {
		if node.Fits(g) != want {
			b.Fatal("wrong verdict")
		}
	}
}

func BenchmarkRefuseEightCellsWhereSevenOfSixteenHaveRoom(b *testing.B) {
	node, g := sevenOfSixteen()
	benchmarkFits(b, node, g, false)
}

func BenchmarkPinnedGuestOnTwoCells(b *testing.B) {
	benchmarkFits(b, NewNode(reportOf(hostCell(0, 8), hostCell(1, 8)), nil), pinned(4), true)
}

func BenchmarkPinnedGuestWithADevice(b *testing.B) {
	report, g := reportOf(hostCell(0, 8), hostCell(1, 8)), pinned(4)
	report.PCIDevicePools, g.Devices = []messages.PCIPool{devices("a", 0, 1), devices("b", 1, 2)}, []DeviceRequest{request("a", "legacy", 1)}
	benchmarkFits(b, NewNode(report, nil), g, true)
}

func BenchmarkGiveUp(b *testing.B) {
	node, g := setCover()
	benchmarkFits(b, node, g, false)
}
