package agent

import (
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
)

func smallMachine() *messages.NodeReport {
	return &messages.NodeReport{
		Host: "a", VCPUs: 4, MemoryMB: 1024, LocalGB: 100, DiskAvailableLeast: new(int64(70)),
		Traits: []string{"HW_ARCH_X86_64"}, SupportedInstances: [][3]string{{"x86_64", "kvm", "hvm"}},
		NUMATopology: &messages.NUMATopology{Cells: []messages.NUMACell{{
			CPUSet: []int64{0, 1, 2, 3}, MemoryMB: 1024, MemPages: []messages.MemPages{{SizeKB: 4, Total: 9}, {SizeKB: 2048, Total: 8}},
		}}},
	}
}

const (
	idle     = `"vcpus_used": 0, "memory_mb_used": 0`
	detailed = "\ufeff" + `{"instances": ["vm1"], "vcpus_used": "1", "memory_mb_used": 512, "memory_mb": null,
		"traits": "CUSTOM_SSD", "hypervisor_type": "CH",
		"numa_topology": {"cells": [{"id": 0, "pcpuset": [2, 3], "pinned_cpus": [3], "mempages": [{"size_kb": 2048, "used": 2}]}]}}`
)

func TestUsageIsLaidOverTheMachine(t *testing.T) {
	report, err := mergeUsage(smallMachine(), []byte(detailed))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, report, `{"host":"a","node":"a","vcpus":2,"memory_mb":1024,"local_gb":100,"vcpus_used":1,"memory_mb_used":512,`+
		`"local_gb_used":30,"disk_available_least":70,"instances":["vm1"],"traits":["CUSTOM_SSD","HW_ARCH_X86_64"],`+
		`"hypervisor_type":"CH","supported_instances":[["x86_64","ch","hvm"]],"numa_topology":{"cells":[{"id":0,"cpuset":[0,1],`+
		`"pcpuset":[2,3],"pinned_cpus":[3],"memory_mb":1024,"mempages":[{"size_kb":4,"total":9},{"size_kb":2048,"total":8,"used":2}]}]}}`)
}

func TestADiskFromTheFileHidesTheMeasuredOne(t *testing.T) {
	report, err := mergeUsage(smallMachine(), []byte(`{`+idle+`, "local_gb": 9000, "local_gb_used": 5}`))
	if err != nil || report.LocalGB != 9000 || report.LocalGBUsed != 5 || report.DiskAvailableLeast != nil {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestTheSizesOfAllInstancesGiveTheUsage(t *testing.T) {
	report, err := mergeUsage(smallMachine(), []byte(`{"memory_mb_reserved": 100, "instance_sizes": [
		{"instance_uuid": "vm1", "name": "web", "vcpus": 2, "memory_mb": 256},
		{"instance_uuid": "vm2", "vcpus": 1, "memory_mb": 64, "extra_specs": {"hw:cpu_policy": "dedicated"}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, []any{report.Instances, report.VCPUsUsed, report.MemoryMBUsed, report.InstanceSizes[0].Name}, `[["vm1","vm2"],2,420,"web"]`)
}

func TestAFileAddsReservesAndTraitsToLibvirtsReading(t *testing.T) {
	machine := smallMachine()
	machine.MemoryMBUsed = 256
	report, err := mergeSettings(machine, []byte(`{"memory_mb_reserved": 100, "traits": ["CUSTOM_SSD"]}`))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, []any{report.MemoryMBUsed, report.Traits}, `[356,["CUSTOM_SSD","HW_ARCH_X86_64"]]`)
	if _, err := mergeSettings(machine, []byte(`{`+idle+`}`)); err == nil || !strings.Contains(err.Error(), "comes from libvirt") {
		t.Errorf("usage beside libvirt's: got %v", err)
	}
}

const oneSize = `{"instance_uuid": "vm1", "vcpus": 1, "memory_mb": 1}`

var badUsage = map[string]struct{ text, want string }{
	"a truncated file":         {"", "empty"},
	"an empty map":             {"{}", "vcpus_used: is required"},
	"a list":                   {"[]", "JSON map"},
	"instances without usage":  {`{"instances": ["vm1"], "vcpus_used": 1}`, "memory_mb_used: is required"},
	"sizes of some instances":  {`{"instances": ["vm2"], "instance_sizes": [` + oneSize + `]}`, "vcpus_used: is required"},
	"one size twice":           {`{"instance_sizes": [` + oneSize + `,` + oneSize + `]}`, "twice"},
	"a negative count":         {`{"vcpus_used": -1, "memory_mb_used": 0}`, "vcpus_used: must be a whole number"},
	"a field given twice":      {`{` + idle + `, "vcpus_used": 3}`, "vcpus_used"},
	"the tail of an old file":  {`{` + idle + `}, "instances": []}`, "payload"},
	"another host's file":      {`{` + idle + `, "host": "b"}`, "--host"},
	"a host that is no name":   {`{` + idle + `, "host": {}}`, "--host"},
	"usage without reserve":    {`{` + idle + `, "memory_mb_reserved": 512}`, "must include what is reserved"},
	"a disk without its usage": {`{` + idle + `, "local_gb": 5}`, "local_gb_used: is required"},
	"a cell that is not there": {`{` + idle + `, "numa_topology": {"cells": [{"id": 7}]}}`, "cells[1].memory_mb"},
}

func TestBadUsageIsRefusedWithItsCause(t *testing.T) {
	for name, c := range badUsage {
		t.Run(name, func(t *testing.T) {
			if _, err := mergeUsage(smallMachine(), []byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestNoHalfWrittenFilePasses(t *testing.T) {
	for length := range len(detailed) {
		if report, err := mergeUsage(smallMachine(), []byte(detailed[:length])); err == nil {
			t.Errorf("the first %d bytes gave %+v", length, report)
		}
	}
}

func FuzzMergeUsage(f *testing.F) {
	f.Add(detailed)
	for _, c := range badUsage {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		report, err := mergeUsage(smallMachine(), []byte(text))
		if err != nil {
			return
		}
		if _, err := asReport("a", report); err != nil {
			t.Errorf("a worker would drop %+v: %v", report, err)
		}
	})
}

func TestOnASharedPoolANodeCountsOnlyItsOwnInstances(t *testing.T) {
	const sizes = `"local_gb_reserved": 2, "instance_sizes": [{"instance_uuid": "vm1", "vcpus": 1, "memory_mb": 1, "disk_gb": 5}]`
	for _, c := range []struct{ mounted, file, want string }{
		{"", sizes, `["",32]`},
		{"nfs://files/vms", sizes, `["nfs://files/vms",7]`},
		{"", sizes + `, "storage_pool": "san"`, `["san",7]`},
		{"nfs://files/vms", sizes + `, "storage_pool": ""`, `["",32]`},
		{"nfs://files/vms", sizes + `, "local_gb": 50, "local_gb_used": 9`, `["",9]`},
	} {
		machine := smallMachine()
		machine.StoragePool = c.mounted
		report, err := mergeUsage(machine, []byte("{"+c.file+"}"))
		if err != nil {
			t.Fatal(err)
		}
		expect(t, []any{report.StoragePool, report.LocalGBUsed}, c.want)
	}
}
