package hardware

import (
	"reflect"
	"slices"
	"testing"

	"github.com/novasched/novasched/messages"
)

type tally int64

func (t *tally) Spend(steps int64) bool {
	*t += tally(steps)
	return true
}

func TestRefitGivesWhatFitGaveWithoutItsSearch(t *testing.T) {
	hard := 0
	for seed := range uint64(60) {
		node, g := seeded(seed).cover(16, 6, 12)
		want, fits := node.Fit(g)
		if !fits {
			continue
		}
		if got, fits := node.Refit(g, want.Seats()); !fits || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %s, want %s", seed, summary(got), summary(want))
		}
		if got, fits := node.Refit(g, nil); !fits {
			hard++
		} else if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: with no seats got %s, want %s", seed, summary(got), summary(want))
		}
	}
	if hard == 0 {
		t.Error("no guest needed its seats, so the test does not show that they spare the search")
	}
}

func TestRefitTrustsNoSeatThatDoesNotFit(t *testing.T) {
	report := reportOf(hostCell(0, 4), hostCell(1, 1), hostCell(2, 4), hostCell(3, 4))
	report.PCIDevicePools = []messages.PCIPool{devices("a", 3, 1)}
	g := pinned(2, 2)
	g.Devices = []DeviceRequest{request("a", "required", 1)}
	for name, c := range map[string]struct{ seats, want []int64 }{
		"seats that fit":        {[]int64{2, 3}, []int64{2, 3}},
		"a full cell":           {[]int64{1, 3}, []int64{3, 0}},
		"one cell twice":        {[]int64{3, 3}, []int64{3, 0}},
		"an unknown cell":       {[]int64{9, 3}, []int64{3, 0}},
		"too few cells":         {[]int64{3}, []int64{3, 0}},
		"far from the device":   {[]int64{0, 2}, []int64{3, 0}},
		"more cells than exist": {cpus(0, 500), []int64{3, 0}},
	} {
		if got, fits := NewNode(report, nil).Refit(g, c.seats); !fits || !slices.Equal(cellIDs(got), c.want) {
			t.Errorf("%s: got cells %v, want %v", name, cellIDs(got), c.want)
		}
	}
}

func TestAMeterIsToldWhatASearchTook(t *testing.T) {
	var easy, hard tally
	NewNode(reportOf(hostCell(0, 4), hostCell(1, 4)), nil).FitsMetered(pinned(2), &easy)
	node, g := setCover()
	node.FitsMetered(g, &hard)
	if easy == 0 || easy > 100 || hard < maxSteps/2 {
		t.Errorf("an easy search took %d steps, and one that gave up %d", easy, hard)
	}
}

func TestAPortGetsADeviceOnItsPhysicalNetwork(t *testing.T) {
	report := &messages.NodeReport{}
	for _, network := range []string{"physnet1", "physnet2"} {
		report.PCIDevicePools = append(report.PCIDevicePools,
			messages.PCIPool{VendorID: "8086", ProductID: "154c", DevType: "type-VF", PhysicalNetwork: network, Count: 1})
	}
	port := func(network string) *Guest {
		return &Guest{Devices: []DeviceRequest{{Alias: "port", Count: 1, Specs: []DeviceSpec{{PhysicalNetwork: network}}}}}
	}
	got, fits := NewNode(report, nil).Fit(port("physnet2"))
	if !fits || len(got.PCI) != 1 || got.PCI[0].PhysicalNetwork != "physnet2" {
		t.Fatalf("got %+v", got.PCI)
	}
	left := NewNode(report, []Allocation{got})
	for network, want := range map[string]bool{"physnet1": true, "physnet2": false, "physnet3": false, "": true} {
		if left.Fits(port(network)) != want {
			t.Errorf("a port on %q fits: %v", network, !want)
		}
	}
}

func TestLabelsTellPoolsApart(t *testing.T) {
	for _, c := range []struct {
		wanted, offered string
		fits            bool
	}{
		{"trusted=true", "", true},
		{"trusted=true", "trait=a", true},
		{"trusted=true", "trusted=", false},
		{"trusted=True", "trait=a,trusted=true", true},
		{"trait=a,trait=b", "trait=b,trait=c,trait=a", true},
		{"trait=a,trait=b", "trait=a,trait=c", false},
		{"", RemoteManaged, false},
		{RemoteManaged, RemoteManaged, true},
	} {
		report := &messages.NodeReport{PCIDevicePools: []messages.PCIPool{{VendorID: "8086", ProductID: "154c", Labels: c.offered, Count: 1}}}
		guest := &Guest{Devices: []DeviceRequest{{Count: 1, Specs: []DeviceSpec{{Labels: c.wanted}}}}}
		got, fits := NewNode(report, nil).Fit(guest)
		if fits != c.fits || fits && NewNode(report, []Allocation{got}).Fits(guest) {
			t.Errorf("%+v: got %v, or the one device twice", c, fits)
		}
	}
}
