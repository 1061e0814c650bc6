package cmd_test

import (
	"os"
	"strings"
	"testing"
)

// inFolder writes files, given as names and texts in turn, to a new working directory.
func inFolder(t *testing.T, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		check(t, os.WriteFile(files[i], []byte(files[i+1]), 0o600))
	}
}

// node writes the scenario lines of a live node with 8 vCPUs and 64 GB.
func node(host, fields string) string {
	return `{"subject": "nova.compute.state.` + host + `", "data": {"host": "` + host + `", "vcpus": 8, "memory_mb": 65536` + fields + "}}\n" +
		`{"subject": "nova.compute.heartbeat.` + host + `"}` + "\n"
}

func call(method, data string) string {
	return `{"subject": "nova.scheduler.` + method + `", "data": ` + data + "}\n"
}

func TestInitialRatiosAndTheDefaultZone(t *testing.T) {
	east := node("e", `, "memory_mb_used": 8192`) +
		call("update_aggregates", `{"aggregates": [{"name": "e", "hosts": ["e"], "metadata": {"availability_zone": "east"}}]}`)
	inFolder(t, "east.jsonl", east, "bare.jsonl", node("a", ""), "two.jsonl", east+node("a", `, "instances": ["old"]`), "nova.conf", `[DEFAULT]
initial_cpu_allocation_ratio = 2.0
initial_ram_allocation_ratio = 1.5
reserved_host_memory_mb = 8192
default_schedule_zone = east
`)
	const tiny = " --vcpus 1 --ram 512 --config nova.conf"
	expect(t, "capacity --fleet east.jsonl"+tiny, 0, "room for 16 ")
	expect(t, "capacity --fleet bare.jsonl"+tiny, 0, "room for 16 ", "no host is there")
	expect(t, "capacity --fleet two.jsonl"+tiny, 0, "room for 16 ")
	expect(t, "schedule --fleet two.jsonl --id new"+tiny, 0, "new e ")
	expect(t, "schedule --fleet two.jsonl --id new --zone nova"+tiny, 0, "new a ")
	expect(t, "schedule --fleet two.jsonl --id old"+tiny, 0, "old a ")
}

func TestPortsGetTheirDevicesAndBandwidth(t *testing.T) {
	pool := func(network string) string {
		return `, "pci_device_pools": [{"vendor_id": "8086", "product_id": "154c", "dev_type": "type-VF", "physical_network": "` + network + `", "count": 1}]`
	}
	const bandwidth = `, "resources": {"NET_BW_EGR_KILOBIT_PER_SEC": {"total": 1000}}`
	inFolder(t, "fleet.jsonl", node("a", pool("red")+bandwidth)+node("b", pool("blue"))+node("c", pool("blue")+bandwidth),
		"port.json", `{"flavor": {"vcpus": 1, "memory_mb": 512}, "pci_requests": [{"count": 1, "spec": [{"physical_network": "blue"}]}],
			"requested_resources": [{"resources": {"NET_BW_EGR_KILOBIT_PER_SEC": 100}}]}`)
	const port = "schedule --fleet fleet.jsonl --request port.json --id x"
	expect(t, port+" --filters PciPassthroughFilter", 0, "x c ")
	expect(t, port+" --filters PciPassthroughFilter --id y", 1, "NoValidHost")
	expect(t, port, 2, "pci_requests needs PciPassthroughFilter")
}

func TestImagesGatherOrSpreadByTheirProperties(t *testing.T) {
	described := func(id, properties string) string {
		return `{"instance_uuid": "` + id + `", "flavor": {"vcpus": 1, "memory_mb": 512}, "image": {"properties": {` + properties + `}}}`
	}
	inFolder(t, "fleet.jsonl", node("a", `, "instances": ["1", "2"]`)+node("b", `, "instances": ["3"]`)+node("c", `, "instances": ["4"]`)+
		call("describe_instances", `{"instances": [`+strings.Join([]string{
			described("1", `"os_type": "linux"`), described("2", `"os_type": "Linux"`), described("3", `"os_distro": "debian"`), described("4", `"os_type": "windows"`),
		}, ",")+`]}`))
	const debian = "schedule --fleet fleet.jsonl --id x --vcpus 1 --ram 512 --image-property os_type=linux --image-property os_distro=debian " +
		"--set weight_classes=ImagePropertiesWeigher --set image_props_weight_multiplier="
	expect(t, debian+"1 --explain", 0, "1 a 1.000", "2 b 0.500", "3 c 0.000")
	expect(t, debian+"-1", 0, "x c ")
	expect(t, debian+"1 --set image_props_weight_setting=os_distro=10,os_type=1", 0, "x b ")
}

func TestExpressionsAreCheckedOverriddenAndExplained(t *testing.T) {
	inFolder(t, "fleet.jsonl", node("a", `, "metrics": {"watts": 300}`)+node("b", `, "metrics": {"watts": 100}`)+node("c", "")+node("d", `, "metrics": {"watts": 200}`)+
		call("update_aggregates", `{"aggregates": [{"name": "solar", "hosts": ["d"], "metadata": {"power_weight_multiplier": "4"}}]}`),
		"good.conf", "[weigher:power]\nexpression = host.metrics.watts\nmultiplier = -1\n[filter_scheduler]\nweight_classes = power",
		"bad.conf", "[weigher:power]\nexpression = host.metrcs.watts")
	expect(t, "config check --config good.conf", 0, "weigher:power.expression good.conf:2 host.metrics.watts")
	expect(t, "config check --config bad.conf", 2, "bad.conf:2:14: error:", "the nearest is host.metrics")
	expect(t, "config check --config bad.conf --format json", 2, `"line":2,"column":14`)
	expect(t, "schedule --fleet fleet.jsonl --config good.conf --vcpus 1 --ram 512 --explain", 0,
		"1 d 2.000", "3 a -1.000", "c weigher:power cannot be weighed: no such key: watts (host.metrics.watts is missing)")
	const inRack = `schedule --fleet fleet.jsonl --vcpus 1 --ram 512 --id x --hint on=c --set filter:pin.expression=host.host==request.scheduler_hints.on[0]`
	expect(t, inRack+" --set enabled_filters=pin", 0, "x c ")
	expect(t, inRack, 2, "scheduler_hints.on needs pin")
}
