package importer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
)

const (
	imageID = "00000000-0000-4000-8000-0000000000ff"
	flavors = "ID,Name,RAM,Disk,Ephemeral,VCPUs,Properties\n1,small,512,1,0,1,\n2,twin,512,1,0,1,\n3,twin,1024,1,0,2,\n"
	small   = `{"name":"small","vcpus":1,"memory_mb":512,"root_gb":1}`
)

func TestTheAPIsServersAreDescribedWithWhatPlacedThem(t *testing.T) {
	fleet := mustRead(t, Options{}, "hypervisors", hypervisors, "aggregates", aggregates, "servers", `{"servers": [
		{"id": "vm1", "name": "web", "tenant_id": "p", "addresses": {}, "OS-EXT-AZ:availability_zone": "west", "pinned_availability_zone": null,
		 "flavor": {"original_name": "gone", "vcpus": 2, "ram": 64, "disk": 1, "ephemeral": 0, "swap": 0, "extra_specs": {"hw:numa_cpus.0": "0"}},
		 "image": {"id": "`+imageID+`"}, "scheduler_hints": {"different_host": ["vm2"], "group": ["g"]}},
		{"id": "vm2", "addresses": {}, "OS-EXT-SRV-ATTR:host": "alpha", "OS-EXT-AZ:availability_zone": "west", "flavor": {"id": "1"}, "image": ""},
		{"id": "vm3", "status": "DELETED", "OS-EXT-SRV-ATTR:host": "alpha", "flavor": {"id": "1"}}]}`,
		"flavors", flavors, "groups", `{"server_groups": [{"id": "g", "name": "g", "policies": ["anti-affinity"], "members": ["vm1", "gone"]}]}`,
		"images", `{"images": [{"id": "`+imageID+`", "disk_format": "raw", "checksum": "x", "hw_architecture": "aarch64"}]}`)
	expect(t, fleet.Instances, `[{"instance_uuid":"vm1","name":"web","instance_group":{"uuid":"g","policy":"anti-affinity"},
		"flavor":{"name":"gone","vcpus":2,"memory_mb":64,"root_gb":1,"extra_specs":{"hw:numa_cpus.0":"0"}},
		"image":{"id":"`+imageID+`","disk_format":"raw","properties":{"hw_architecture":"aarch64"}},"project_id":"p","scheduler_hints":{"different_host":["vm2"]}},
		{"instance_uuid":"vm2","flavor":`+small+`,"availability_zone":"west","is_bfv":true}]`)
	expectNoNote(t, fleet, "the exports describe")
}

func TestServersThatCannotBeDescribedAreCounted(t *testing.T) {
	fleet := mustRead(t, Options{}, "hosts", "host,vcpus,memory_mb,running_vms\na,8,4096,5\nb,8,4096,1\n", "flavors", flavors,
		"servers", "ID,Flavor,Host,Availability Zone\nvm1,small,a,west\nvm2,twin,a,\nvm3,deleted,a,\nvm4,twin (3),b,\n")
	expect(t, fleet.Instances, `[{"instance_uuid":"vm1","flavor":`+small+`},
		{"instance_uuid":"vm4","flavor":{"name":"twin","vcpus":2,"memory_mb":1024,"root_gb":1}}]`)
	expectNote(t, fleet, "describe 2 of the 6 instances", "they are on: a", "several flavors have the name of theirs: twin",
		"2.47): deleted", "without their zone")
}

func TestAListOfGroupsSaysWhatItLacks(t *testing.T) {
	files := []string{"flavors", flavors, "servers", "ID,Flavor\nvm1,small\n", "groups"}
	expectNote(t, mustRead(t, Options{}, append(files, "ID,Name,Policy\ng,db,anti-affinity\n")...), "do not list their members")
	expectNote(t, mustRead(t, Options{}, append(files, "ID,Name,Policy,Members\ng,db,anti-affinity,vm1\n")...), "one member on a host")
}

func TestEachLineOfDescriptionsFitsOneMessage(t *testing.T) {
	var servers, scenario strings.Builder
	const count = 2000
	for i := range count {
		fmt.Fprintf(&servers, "vm%d,%s,small\n", i, strings.Repeat("n", 200))
	}
	fleet := mustRead(t, Options{}, "flavors", flavors, "servers", "ID,Name,Flavor\n"+servers.String())
	if err := WriteScenario(&scenario, fleet, ""); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(scenario.String()) {
		if len(line) > messages.MaxRequestBytes {
			t.Errorf("a line has %d bytes", len(line))
		}
	}
	expect(t, strings.Count(scenario.String(), "instance_uuid"), fmt.Sprint(count))
}
