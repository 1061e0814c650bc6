package importer

import (
	"fmt"
	"testing"
)

func TestRVToolsUsageIsNotCapacity(t *testing.T) {
	fleet := mustReadPaths(t, "testdata/faults/vhost.csv")
	expect(t, fleet.Reports[0], `{"host":"esx1.example.org","node":"esx1.example.org","vcpus":40,"memory_mb":786432,
		"vcpus_used":148,"memory_mb_used":524288,"num_instances":30,"hypervisor_version":7000003,"cpu_info":"{\"model\":\"Xeon 6248\"}"}`)
	expect(t, []int64{fleet.Reports[1].VCPUs, fleet.Reports[2].VCPUs}, `[40,40]`)
	expect(t, fleet.Services[:2], `[{"host":"esx1.example.org","disabled":false},{"host":"esx2.example.org","disabled":true,"disabled_reason":"maintenance"}]`)
}

func TestAPercentageIsNoAmount(t *testing.T) {
	const hosts = "host,vcpus,memory_mb,CPU %,Memory used (%),Disk pct\na,8,1024,50,25,10\n"
	fleet := mustRead(t, Options{}, "hosts", hosts)
	expect(t, fleet.Reports, `[{"host":"a","node":"a","vcpus":8,"memory_mb":1024}]`)
	expectNote(t, fleet, "reads one): CPU %, Disk pct, Memory used (%)")
	var options Options
	if err := options.MapColumn("memory_mb_used=Memory used (%)"); err != nil {
		t.Fatal(err)
	}
	_, err := read(t, options, "hosts", hosts)
	expect(t, fmt.Sprint(err), `"hosts: line 2: Memory used (%) is a percentage, not an amount"`)
}

func TestAColumnThatTheUserChoseEndsTheDoubt(t *testing.T) {
	var options Options
	if err := options.MapColumn("vcpus=Cores"); err != nil {
		t.Fatal(err)
	}
	expect(t, mustRead(t, options, "hosts", "Host,CPUs,Cores,Memory MB\na,2,40,64\n").Reports[0].VCPUs, "40")
	expect(t, mustRead(t, Options{}, "hosts", "host,vcpus,cores,memory_mb\na,80,40,64\n").Reports[0].VCPUs, "80")
}

func TestNamesThatLookAlikeGetAWarning(t *testing.T) {
	expectNote(t, mustReadPaths(t, "testdata/faults/zone-spellings.csv"), `zones that differ only`, `"WEST" and "west"`)
	fleet := mustRead(t, Options{}, "hosts", "host,vcpus,memory_mb,aggregates\nCmp1,1,64,fast-disk\ncmp1,1,64,fast_disk\ncmp-1,1,64,\n")
	expectNote(t, fleet, `as in Nova: "Cmp1" and "cmp1"`+"\n", `"fast-disk" and "fast_disk"`)
}

func TestUnlikeChildProvidersGetAWarning(t *testing.T) {
	const folder = "testdata/faults/unlike-gpus"
	fleet := mustReadPaths(t, folder)
	expect(t, fleet.Reports[0].Resources, `{"PGPU":{"total":2,"used":1,"allocation_ratio":1,"max_unit":1}}`)
	expectNote(t, fleet, "unlike child providers were summed", "PGPU of gpu0")
	const child = folder + "/bbbbbbbb-0000-4000-8000-00000000000"
	expectNoNote(t, mustReadPaths(t, folder+"/providers.txt", child+"1-inv.txt", child+"2-inv.txt", child+"3-inv.txt"), "unlike")
}

const pinnedInventory = "resource_class,total,used\nVCPU,2,0\nPCPU,5,3\nMEMORY_MB,4096,1024\n"

func TestDedicatedCPUsGetAnAssumedLayout(t *testing.T) {
	fleet := mustRead(t, Options{}, "a=inventory", pinnedInventory)
	expect(t, fleet.Reports[0].NUMATopology, `{"cells":[{"id":0,"cpuset":[0,1],"pcpuset":[2,3,4,5,6],"pinned_cpus":[2,3,4],"memory_mb":4096,"memory_mb_used":1024}]}`)
	expectNote(t, fleet, "assumed to lie evenly in cells, 1 to a node")

	fleet = mustRead(t, Options{}, "a=inventory", pinnedInventory, "host", `{"host": "a", "cpu_info": {"topology": {"cells": 2}}}`)
	expect(t, fleet.Reports[0].NUMATopology, `{"cells":[{"id":0,"cpuset":[0],"pcpuset":[1,2,3],"pinned_cpus":[1,2],"memory_mb":2048,"memory_mb_used":512},
		{"id":1,"cpuset":[4],"pcpuset":[5,6],"pinned_cpus":[5],"memory_mb":2048,"memory_mb_used":512}]}`)

	var options Options
	if err := options.Assume("numa_cells=0"); err != nil {
		t.Fatal(err)
	}
	expect(t, mustRead(t, options, "a=inventory", pinnedInventory).Reports[0].NUMATopology, `null`)
}
