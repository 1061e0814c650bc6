package libvirt

import (
	"testing"

	"github.com/beevik/etree"

	"github.com/novasched/novasched/messages"
)

func TestAGuestGetsItsNewCPUsAndCells(t *testing.T) {
	shared := map[int64][]int64{0: {0, 1}, 1: {8, 9}}
	for name, c := range map[string]struct {
		claim         *messages.NUMAClaim
		before, after string
	}{
		"pinned vCPUs, with their helpers and their memory": {
			&messages.NUMAClaim{Cells: []messages.CellClaim{{ID: 1, VCPUs: 2, PinnedCPUs: []int64{12, 13}}}},
			`<vcpu cpuset="4-5">2</vcpu><cputune><shares>5</shares><vcpupin vcpu="0" cpuset="4"/><vcpupin vcpu="1" cpuset="5"/><emulatorpin cpuset="4-5"/>` +
				`<iothreadpin iothread="1" cpuset="7"/></cputune><numatune><memory mode="strict" nodeset="0"/></numatune>`,
			`<vcpu cpuset="12,13">2</vcpu><cputune><shares>5</shares><emulatorpin cpuset="12,13"/><iothreadpin iothread="1" cpuset="12,13"/>` +
				`<vcpupin vcpu="0" cpuset="12"/><vcpupin vcpu="1" cpuset="13"/></cputune><numatune><memory mode="strict" nodeset="1"/></numatune>`,
		},
		"two cells that change places, and an emulator with a CPU of its own": {
			&messages.NUMAClaim{Cells: []messages.CellClaim{{ID: 1, VCPUs: 1, PinnedCPUs: []int64{12}}, {ID: 0, VCPUs: 1, PinnedCPUs: []int64{4}}}, EmulatorCPUs: []int64{13}},
			`<cpu><numa><cell id="0" cpus="1"/><cell id="1" cpus="0"/></numa></cpu><numatune><memnode cellid="0" nodeset="0"/><memnode cellid="1" nodeset="1"/></numatune>`,
			`<cpu><numa><cell id="0" cpus="1"/><cell id="1" cpus="0"/></numa></cpu><numatune><memnode cellid="0" nodeset="1"/><memnode cellid="1" nodeset="0"/></numatune>` +
				`<cputune><vcpupin vcpu="1" cpuset="12"/><vcpupin vcpu="0" cpuset="4"/><emulatorpin cpuset="13"/></cputune>`,
		},
		"a guest with both kinds of vCPU": {
			&messages.NUMAClaim{Cells: []messages.CellClaim{{ID: 1, VCPUs: 2, PinnedCPUs: []int64{12}}}},
			`<cputune><vcpupin vcpu="0" cpuset="0-1"/><vcpupin vcpu="1" cpuset="5"/></cputune>`,
			`<cputune><vcpupin vcpu="1" cpuset="12"/><vcpupin vcpu="0" cpuset="8,9"/></cputune>`,
		},
		"a shared guest is kept off the target's dedicated CPUs": {nil, `<vcpu cpuset="0-3">2</vcpu>`, `<vcpu cpuset="0,1,8,9">2</vcpu>`},
		"a shared guest keeps the CPUs that the target offers":   {nil, `<vcpu cpuset="8-9">2</vcpu>`, `<vcpu cpuset="8-9">2</vcpu>`},
		"a guest that names no CPU stays as it is":               {nil, `<vcpu>2</vcpu>`, `<vcpu>2</vcpu>`},
	} {
		domain, err := parse("<domain>"+c.before+"</domain>", nil)
		if err != nil {
			t.Fatal(err)
		}
		repin(domain, c.claim, shared)
		if got, _ := etree.NewDocumentWithRoot(domain).WriteToString(); got != "<domain>"+c.after+"</domain>" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
