package cmd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

// twoZones has room for 16 + 4 GB in east, where a has a GPU, and for 8 GB in west.
const twoZones = `
{"time": "2026-01-01T00:00:00Z", "subject": "nova.compute.state.a", "data": {"host": "a", "vcpus": 64, "memory_mb": 16384, "resources": {"VGPU": {"total": 1}}}}
{"subject": "nova.compute.state.b", "data": {"host": "b", "vcpus": 64, "memory_mb": 17408, "memory_mb_reserved": 1024, "memory_mb_used": 13312, "instances": ["old"], "ram_allocation_ratio": 1}}
{"subject": "nova.compute.state.c", "data": {"host": "c", "vcpus": 64, "memory_mb": 8192}}
{"subject": "nova.compute.heartbeat.a"}
{"subject": "nova.compute.heartbeat.b"}
{"subject": "nova.compute.heartbeat.c"}
{"subject": "nova.scheduler.update_aggregates", "data": {"aggregates": [{"name": "east", "hosts": ["a", "b"], "metadata": {"availability_zone": "east"}}, {"name": "west", "hosts": ["c"], "metadata": {"availability_zone": "west"}}, {"name": "r1", "hosts": ["b", "c"], "metadata": {"rack": "r1"}}]}}
`

const flavors = `{"flavors": [
{"name": "small", "vcpus": 1, "ram": 1024, "disk": 0, "extra_specs": {}},
{"name": "large", "vcpus": 4, "ram": 8192, "disk": 0, "extra_specs": {}},
{"name": "odd", "vcpus": 1, "ram": 1024, "disk": 0, "extra_specs": {"hw:cpu_policy": "both"}}]}`

func TestCapacityGivesEveryFlavorByDomain(t *testing.T) {
	capacity := "capacity --fleet " + harness.WriteFile(t, "fleet.jsonl", twoZones) + " --flavors " + harness.WriteFile(t, "flavors.json", flavors)
	expect(t, capacity+" --by zone", 0, "east west TOTAL", "small 1 1024 20 8 28 MEMORY_MB", "large 4 8192 2 1 3", "odd cannot be asked for")
	expect(t, capacity+" --by rack", 0, "r1 (no rack) TOTAL", "small 1 1024 12 16 28")
	expect(t, capacity+" --by rack --zone east", 0, "small 1 1024 4 16 20")
	expect(t, capacity+" --by zone --format json", 0, `"fit":28,"domains":{"east":20,"west":8}`)
	expect(t, capacity, 0, "small 1 1024 28")
	expect(t, capacity+" --by rakc", 1, `the nearest is "rack"`)
	expect(t, capacity+" --flavor small --flavor large", 0, "small 1 1024 28", "large 4 8192 3", "!odd")
	expect(t, capacity+" --flavor large --zone west --zone east", 0, "west east TOTAL", "large 4 8192 1 2 3")
	expect(t, capacity+" --flavor large", 0, "room for 3 more")
	expect(t, capacity+" --flavor odd --by zone", 1, "hw:cpu_policy")
}

func TestCapacityAnswersNoOtherQuestionInSilence(t *testing.T) {
	capacity := "capacity --vcpus 1 --ram 1G --fleet " + harness.WriteFile(t, "fleet.jsonl", twoZones)
	expect(t, capacity, 0, "room for 28 more", "!warning")
	expect(t, capacity+" --ram 2G", 2, "--ram is given as 1G and as 2G")
	expect(t, capacity+" --flavor a --flavor b", 2, "--flavors FILE")
	expect(t, capacity+" --zone eats", 1, `no zone is named "eats"; the nearest is "east"`)
	expect(t, capacity+" --set DEFAULT.ram_allocation_ratio=2", 0, "room for 52 more", "does not apply to 1 of 3 nodes")
	expect(t, capacity+" --set DEFAULT.cpu_allocation_ratio=2", 0, "!warning")
	expect(t, capacity+" --set DEFAULT.default_schedule_zone=west", 0, "room for 8 more", "only that zone is counted")
	expect(t, capacity+" --set DEFAULT.default_schedule_zone=west --by zone", 0, " 20 8 28", "!warning")
	expect(t, capacity+" --extra-spec resources:VGPU=1", 0, "first, on 1 node: VGPU", "THEY HAVE NO ResourceFilter 2 VGPU")
	for _, spec := range []string{"hw:cpu_policy=dedicated", "hw:numa_nodes=1"} {
		expect(t, capacity+" --set filter_scheduler.enabled_filters=NUMATopologyFilter --extra-spec "+spec, 0,
			"room for 0 more", "no NUMA layout is known for 3 of the nodes", "!runs out")
	}
}

func TestAFilterThatLetsNothingPassDoesNotRunOut(t *testing.T) {
	fleet := harness.WriteFile(t, "fleet.jsonl", node("a", `, "stats": {"gpu": "T4"}`)+node("b", "")+node("c", ""))
	capacity := "capacity --vcpus 1 --ram 1G --extra-spec capabilities:gpu=T4 --fleet " + fleet
	expect(t, capacity, 0, "runs out first, on 1 node", "ComputeCapabilitiesFilter 2 0")
	expect(t, capacity+" --by zone", 0, "!ComputeCapabilitiesFilter")
}

func TestCapacitySupposesHostsBoughtAndLost(t *testing.T) {
	capacity := "capacity --vcpus 1 --ram 1G --fleet " + harness.WriteFile(t, "fleet.jsonl", twoZones)
	expect(t, capacity+" --add-hosts 2 --like b --by zone", 0, " 52 8 60")
	expect(t, capacity+" --add-hosts 2 --like b --add-hosts 1 --like c --without b", 0, "room for 64 more", "takes away 1 instance")
	expect(t, capacity+" --without a,c", 0, "room for 4 more", "!warning")
	expect(t, capacity+" --without aa", 1, `the nearest is "a"`)
	expect(t, capacity+" --add-hosts 2", 2, "--like")
	expect(t, capacity+" --add-hosts 9999999 --like a", 2, "from 1 to")
}

func TestAScenariosClaimsCanBeConfirmed(t *testing.T) {
	var file strings.Builder
	report := func(host string) {
		fmt.Fprintf(&file, `{"subject": "nova.compute.state.%s", "data": {"host": %[1]q, "vcpus": 64, "memory_mb": 6144}}`+"\n", host)
		fmt.Fprintf(&file, `{"subject": "nova.compute.heartbeat.%s"}`+"\n", host)
	}
	for _, host := range []string{"a", "b", "c", "d"} {
		report(host)
	}
	for n := range 12 {
		fmt.Fprintf(&file, `{"subject": "nova.scheduler.select_destinations", "data": {"instance_uuids": ["vm%d"], "flavor": {"vcpus": 1, "memory_mb": 1024}}}`+"\n", n)
	}
	packing := " --set filter_scheduler.ram_weight_multiplier=-0.5 --set filter_scheduler.cpu_weight_multiplier=0 --set filter_scheduler.io_ops_weight_multiplier=-9 "
	path := harness.WriteFile(t, "month.jsonl", file.String())
	expect(t, "replay"+packing+path, 0, "in use: 4 of 4", "confirms any of its 12 claims")
	expect(t, "replay --confirm-claims"+packing+path, 0, "in use: 2 of 4", "RAM GB 12 24", "!warning")

	// The instances outlast the file's own reports. A release ends one, and a request moves another.
	report("a")
	file.WriteString(`{"subject": "nova.scheduler.release", "data": {"instance_uuids": ["vm0"]}}
{"subject": "nova.scheduler.select_destinations", "data": {"instance_uuids": ["vm1"], "force_hosts": ["d"], "flavor": {"vcpus": 1, "memory_mb": 2048}}}`)
	expect(t, "hosts --confirm-claims"+packing+"--fleet "+harness.WriteFile(t, "later.jsonl", file.String()), 0, " 4/6 4 0 b", " 2/6 1 0 4 nodes", "11 instances (0 pending)")

	file.WriteString(`
{"subject": "nova.scheduler.select_destinations", "data": {"instance_uuids": ["vm1"], "resize": true, "force_hosts": ["d"], "flavor": {"vcpus": 1, "memory_mb": 5120}}}`)
	resized := " --confirm-claims" + packing + "--fleet " + harness.WriteFile(t, "resized.jsonl", file.String())
	expect(t, "hosts d"+resized, 0, " 5/6 1 0 ")
	expect(t, "instances vm1"+resized, 0, "vm1 d running 1 5120")
}
