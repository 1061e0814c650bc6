package importer

import (
	"fmt"
	"testing"
)

func expectDisks(t *testing.T, fleet *Fleet, want ...string) {
	t.Helper()
	var got []string
	for _, r := range fleet.Reports {
		got = append(got, fmt.Sprintf("%d/%d %s", r.LocalGBUsed, r.LocalGB, r.StoragePool))
	}
	expectLines(t, got, want)
}

func TestASharingProviderIsThePoolOfTheNodesInItsAggregates(t *testing.T) {
	const (
		diskless = `{"inventories": {"VCPU": {"total": 8}, "MEMORY_MB": {"total": 4096}}}`
		member   = `{"aggregates": ["00000000-0000-4000-8000-000000000001"]}`
	)
	fleet := mustRead(t, Options{}, "a=a", diskless+member, "b=b", diskless+member, "c=c", diskless,
		"d=d", `{"inventories": {"VCPU": {"total": 8}, "MEMORY_MB": {"total": 4096}, "DISK_GB": {"total": 50}}}`+member,
		"ceph=ceph", `{"inventories": {"DISK_GB": {"total": 900, "reserved": 10}}} {"usages": {"DISK_GB": 31}} {"traits": ["MISC_SHARES_VIA_AGGREGATE"]}`+member,
		"flavors", flavors, "servers", "ID,Flavor,Host\nvm1,small,b\n")
	expectDisks(t, fleet, "40/900 ceph", "11/900 ceph", "0/0 ", "0/50 ")
}

func TestNovasNodesThatShowOnePoolShareIt(t *testing.T) {
	const shared = "115/135715 c1:disk"
	expectDisks(t, mustReadPaths(t, faults+"one-disk-pool.json"), shared, shared, shared, shared)

	var ownDisks Options
	if err := ownDisks.Assume("storage_pool=none"); err != nil {
		t.Fatal(err)
	}
	const (
		columns = ",vcpus,memory_mb,local_gb,local_gb_used,disk_available_least,id\n"
		ofNova  = "hypervisor_hostname" + columns
		onePool = "a,1,64,4000,100,3000,1\nb,1,64,4000,900,3001,2\n"
	)
	expectDisks(t, mustRead(t, Options{}, "one pool", ofNova+onePool), "100/4000 a:disk", "900/4000 a:disk")
	expectDisks(t, mustRead(t, ownDisks, "one pool", ofNova+onePool), "100/4000 ", "900/4000 ")
	expectDisks(t, mustRead(t, Options{}, "new disks", ofNova+"a,1,64,100,0,70,1\nb,1,64,100,0,70,2\n"), "0/100 ", "0/100 ")
	expectDisks(t, mustRead(t, Options{}, "not measured", ofNova+"a,1,64,100,0,0,1\nb,1,64,100,50,0,2\n"), "0/100 ", "50/100 ")
	expectDisks(t, mustRead(t, Options{}, "too much in use", ofNova+"a,1,64,100,60,9,1\nb,1,64,100,90,9,2\n"), "60/100 ", "90/100 ")
	expectNoNote(t, mustRead(t, Options{}, "used disks", ofNova+"a,1,64,4000,100,3700,1\nb,1,64,4000,900,2900,2\n"), "one disk pool")

	sheet := mustRead(t, Options{}, "sheet", "host"+columns+onePool)
	expectDisks(t, sheet, "100/4000 ", "900/4000 ")
	expectNote(t, sheet, "--assume storage_pool=NAME")
}
