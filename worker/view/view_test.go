package view

import (
	"strconv"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

func TestHeadroomNeverRoundsRoomAwayOrUp(t *testing.T) {
	for want, stock := range map[string]Stock{
		"48 GB of 3 TB free":       {Class: state.MemoryMB, Free: 48 << 10, Capacity: 3 << 20},
		"512 MB of 8 GB free":      {Class: state.MemoryMB, Free: 512, Capacity: 8 << 10},
		"255 of 256 GB free":       {Class: state.MemoryMB, Free: 256<<10 - 1, Capacity: 256 << 10},
		"0 of 3.9 TB free":         {Class: state.DiskGB, Capacity: 4000},
		"2 of 8 free, 4\u00a0held": stockOf(state.VCPU, messages.ResourceUsage{Used: 2, Held: 4, Capacity: 8}),
		"1 of 12,000 free":         {Class: state.VCPU, Free: 1, Capacity: 12000},
	} {
		if got := stock.Headroom(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyAFullNodeShowsAsFull(t *testing.T) {
	for share, want := range map[float64]float64{0: 0, 0.001: 1, 0.5: 50, 0.996: 99, 1: 100, 1.5: 150} {
		if got := WholePercent(share); got != want {
			t.Errorf("%v is %v%%, want %v%%", share, got, want)
		}
	}
	if got := Percent(99_999, 100_000) + " " + Percent(3, 2); got != ">99.9% 150.0%" {
		t.Errorf("got %s", got)
	}
}

func TestUsageCountsANodeThatIsDownAndDisabledAsBoth(t *testing.T) {
	row := func(host string, up, disabled bool, used int64) messages.HostRow {
		detail := &messages.HostDetail{Resources: map[string]messages.ResourceUsage{state.VCPU: {Used: used, Capacity: 10}}}
		return messages.HostRow{Host: host, Up: up, Disabled: disabled, NumInstances: used, Detail: detail}
	}
	usage := UsageOf([]messages.HostRow{row("a", true, false, 15), row("a", true, false, 2), row("b", false, true, 0), row("c", false, false, 1)})
	if got, want := usage.Totals(), "4 nodes (2 up, 2 down, 1 disabled; 1 both down and disabled), 18 instances (0 pending)"; got != want {
		t.Errorf("got %s", got)
	}
	if got := usage.Stock(state.VCPU); got != (Stock{Class: state.VCPU, Used: 17, Capacity: 20, Free: 8}) || usage.Hosts != 3 || usage.HostsInUse != 2 {
		t.Errorf("got %+v of %+v", got, usage)
	}
}

func TestAStoragePoolCountsOnce(t *testing.T) {
	var rows []messages.HostRow
	for _, pool := range []string{"ceph", "", "ceph", "nfs", ""} {
		detail := &messages.HostDetail{Resources: map[string]messages.ResourceUsage{state.DiskGB: {Used: 1, Capacity: 100}}}
		rows = append(rows, messages.HostRow{Up: true, StoragePool: pool, Detail: detail})
	}
	if got := UsageOf(rows).Stock(state.DiskGB).Headroom(); got != "396 of 400 GB free" {
		t.Errorf("two pools and two local disks give %s", got)
	}
}

func TestAFormLeavesTheRequestUnderItAlone(t *testing.T) {
	base := messages.Request{Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1}, Image: &messages.Image{ID: "old"}}
	var form RequestForm
	for name, text := range map[string]string{"image": "new", "vcpus": "010"} {
		if err := form.Set(name, text); err != nil {
			t.Fatal(err)
		}
	}
	request, err := form.Request(base)
	if err != nil || request.Image.ID != "new" || request.Flavor.VCPUs != 10 || base.Image.ID != "old" {
		t.Errorf("got %+v, %v", request, err)
	}
}

func FuzzAmount(f *testing.F) {
	for _, seed := range []string{"", "0", "8G", "1.5 TiB", "-1", "nan", "inf", "1e300", "gb", "4gg", "0x1p4m"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, err := amountOf(gigabyte)([]string{text})
		if err != nil {
			return
		}
		again, err := amountOf(gigabyte)([]string{strconv.FormatInt(n, 10)})
		if err != nil || again != n || n < 0 || n > messages.MaxCount {
			t.Errorf("%q is %d, which reads back as %d, %v", text, n, again, err)
		}
	})
}
