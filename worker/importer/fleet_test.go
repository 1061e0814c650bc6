package importer

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	hypervisors = `{"hypervisors": [
	 {"id": 7, "hypervisor_hostname": "a.example", "service": {"host": "alpha", "disabled_reason": null},
	  "state": "up", "status": "enabled", "hypervisor_type": "QEMU", "cpu_info": "{\"arch\": \"aarch64\"}",
	  "vcpus": 16, "vcpus_used": 20, "memory_mb": 4096, "memory_mb_used": 1536, "local_gb": 100, "local_gb_used": 10,
	  "disk_available_least": -5, "running_vms": 1, "current_workload": 1, "servers": [{"name": "web", "uuid": "vm1"}]},
	 {"id": 8, "hypervisor_hostname": "b.example", "service": {"host": "beta", "disabled_reason": "fan"},
	  "state": "down", "status": "disabled", "cpu_info": "", "vcpus": 0, "memory_mb": 2048, "disk_available_least": null}]}`
	services = `{"services": [
	 {"binary": "nova-conductor", "host": "alpha", "status": "disabled", "state": "down", "zone": "internal"},
	 {"binary": "nova-compute", "host": "alpha", "status": "enabled", "state": "up", "forced_down": true, "zone": "west"}]}`
	aggregates = `{"aggregates": [{"name": "fast", "hosts": ["alpha"], "availability_zone": "west", "metadata": {"ssd": true}}]}`

	withoutCapacity = `{"hypervisors": [{"id": "00000000-0000-4000-8000-00000000000a", "hypervisor_hostname": "a.example",
	 "service": {"host": "alpha"}, "state": "up"}]}`
	providers = `{"resource_providers": [
	 {"uuid": "root", "name": "a.example", "generation": 4, "root_provider_uuid": "root"},
	 {"uuid": "card", "name": "a.example_gpu0", "generation": 9, "root_provider_uuid": "root"}]}`
	inventories = `{"resource_provider_generation": 4, "inventories": {
	 "VCPU": {"total": 8, "reserved": 0, "allocation_ratio": 2.0}, "MEMORY_MB": {"total": 4096, "reserved": 512, "allocation_ratio": 1.0}}}`
	usages = `{"resource_provider_generation": 4, "usages": {"VCPU": 3, "MEMORY_MB": 1024}}`

	clientList = `[{"ID": 1, "Hypervisor Hostname": "a.example", "State": "up", "vCPUs": 4, "Memory MB": 64}]`
)

// read takes pairs of an argument and the text of its file.
func read(t *testing.T, options Options, files ...string) (*Fleet, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	var args []string
	for pair := range slices.Chunk(files, 2) {
		_, path := cutOwner(pair[0])
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(pair[1]), 0o600)); err != nil {
			t.Fatal(err)
		}
		args = append(args, pair[0])
	}
	return Read(args, options)
}

func mustRead(t *testing.T, options Options, files ...string) *Fleet {
	t.Helper()
	fleet, err := read(t, options, files...)
	if err != nil {
		t.Fatal(err)
	}
	return fleet
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	text, _ := json.Marshal(got)
	want = strings.NewReplacer("\n", "", "\t", "").Replace(want)
	if string(text) != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func expectNote(t *testing.T, fleet *Fleet, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if notes := strings.Join(fleet.Notes, "\n"); !strings.Contains(notes, part) {
			t.Errorf("no note says %q:\n%s", part, notes)
		}
	}
}

func lacking(fleet *Fleet, missing string) []string {
	for _, gap := range fleet.Gaps {
		if gap.Missing == missing {
			return gap.Nodes
		}
	}
	return nil
}

func TestNovaExportsJoinByTheServiceHost(t *testing.T) {
	fleet := mustRead(t, Options{}, "aggregates", aggregates, "services", services, "hypervisors", hypervisors)
	expect(t, fleet.Reports, `[{"host":"alpha","node":"a.example","vcpus":16,"memory_mb":4096,"local_gb":100,
		"vcpus_used":20,"memory_mb_used":1536,"local_gb_used":10,"disk_available_least":-5,"instances":["vm1"],
		"num_instances":1,"num_io_ops":1,"hypervisor_type":"QEMU","cpu_info":"{\"arch\":\"aarch64\"}",
		"supported_instances":[["aarch64","qemu","hvm"],["aarch64","kvm","hvm"]]},
		{"host":"beta","node":"b.example","vcpus":0,"memory_mb":2048}]`)
	expect(t, fleet.Services, `[{"host":"alpha","disabled":false,"forced_down":true},{"host":"beta","disabled":true,"disabled_reason":"fan"}]`)
	expect(t, fleet.Aggregates, `[{"name":"fast","hosts":["alpha"],"metadata":{"availability_zone":"west","ssd":"true"}}]`)
	expect(t, fleet.Up, `["alpha"]`)
	expectNote(t, fleet, "0 vCPUs")
	expect(t, lacking(fleet, "memory_mb_used"), `["b.example"]`)
	for _, missing := range []string{"NUMA topology", "PCI pools", "metrics", "failed builds", "allocation ratios"} {
		expect(t, lacking(fleet, missing), `["a.example","b.example"]`)
	}
}

func TestTheClientsAggregatesReadTheSameInEveryFormat(t *testing.T) {
	for name, text := range map[string]string{
		"JSON":       `[{"ID": 3, "Name": "fast", "Availability Zone": "west", "Properties": {"tenants": "p,q"}, "Hosts": ["b", "a"]}]`,
		"older JSON": `[{"ID": 3, "Name": "fast", "Availability Zone": "west", "Properties": "tenants='p,q'", "Hosts": "b, a"}]`,
		"CSV":        "ID,Name,Availability Zone,Properties,Hosts\n3,fast,west,\"{'tenants': 'p,q'}\",\"['b', 'a']\"\n",
		"a table":    "| ID | Name | Availability Zone | Properties | Hosts |\n| 3 | fast | west | tenants='p,q' | b, a |\n",
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, mustRead(t, Options{}, "export", text).Aggregates,
				`[{"name":"fast","hosts":["a","b"],"metadata":{"availability_zone":"west","tenants":"p,q"}}]`)
		})
	}
}

func TestHypervisorsWithoutCapacityAreRefusedWithTheRemedy(t *testing.T) {
	for _, text := range []string{withoutCapacity, `[{"ID": "x", "Hypervisor Hostname": "a", "vCPUs": "", "Memory MB": ""}]`} {
		_, err := read(t, Options{}, "export", text)
		if err == nil || !strings.Contains(err.Error(), "2.87") || !strings.Contains(err.Error(), "Placement") {
			t.Errorf("got %v", err)
		}
	}
}

func TestIncompleteHostsAreLeftOutOnRequest(t *testing.T) {
	fleet := mustRead(t, Options{SkipIncomplete: true}, "hosts", header+"a,n/a,64\nb,2,64\n")
	expect(t, fleet.Up, `["b"]`)
	expectNote(t, fleet, "left out, since no file gives vcpus", "a (hosts: line 2)")
}

func TestAListingSaysThatItGuessesTheServiceHost(t *testing.T) {
	fleet := mustRead(t, Options{}, "listing", clientList, "aggregates", "Name,Hosts\nfast,\"a, gone\"\n")
	expect(t, fleet.Up, `["a"]`)
	expectNote(t, fleet, "guessed", "a.example on a", "service host: gone")
	expect(t, lacking(fleet, "local_gb"), `["a.example"]`)
}

func TestServersFindTheirHypervisorByItsShortName(t *testing.T) {
	const clientList = `[{"ID": 1, "Hypervisor Hostname": "c1.example.org", "vCPUs": 8, "Memory MB": 8192}]`
	for _, host := range []string{"c1", "c1.example.org"} {
		fleet := mustRead(t, Options{}, "hypervisors", clientList, "servers", `{"servers": [{"id": "vm1", "OS-EXT-SRV-ATTR:host": "`+host+`"}]}`)
		expect(t, []any{fleet.Reports[0].Host, fleet.Reports[0].Instances}, `["`+host+`",["vm1"]]`)
	}
}

func TestShowCompletesAListingAndOverrulesIt(t *testing.T) {
	show := `{"id": 1, "hypervisor_hostname": "a.example", "service_host": "alpha", "vcpus": 6, "aggregates": ["fast"]}`
	fleet := mustRead(t, Options{}, "listing", clientList, "show", show)
	expect(t, fleet.Reports, `[{"host":"alpha","node":"a.example","vcpus":6,"memory_mb":64}]`)
	expect(t, fleet.Aggregates, `[{"name":"fast","hosts":["alpha"],"metadata":{}}]`)
	expectNote(t, fleet, "show overrules listing: vcpus of a.example")
}

func TestOnlyALastPageWithANextLinkIsReported(t *testing.T) {
	page := `{"hypervisors": [], "hypervisors_links": [{"rel": "next", "href": "..."}]}`
	expectNote(t, mustRead(t, Options{}, "pages", hypervisors+page), "one page of several")
	if notes := mustRead(t, Options{}, "pages", page+hypervisors).Notes; strings.Contains(strings.Join(notes, ""), "page") {
		t.Errorf("got %q", notes)
	}
}

func TestAServiceOfAnUnreachableCellIsDown(t *testing.T) {
	fleet := mustRead(t, Options{}, "hosts", header+"a,2,64\n", "services", `{"services": [{"binary": "nova-compute", "host": "a", "status": "UNKNOWN"}]}`)
	expect(t, fleet.Up, `null`)
	expectNote(t, fleet, "UNKNOWN")
}

func TestServersBecomeTheirNodesInstances(t *testing.T) {
	fleet := mustRead(t, Options{}, "hypervisors", hypervisors,
		"api", `{"servers": [{"id": "vm1", "OS-EXT-SRV-ATTR:hypervisor_hostname": "a.example"}, {"id": "shelved"}]}`,
		"client", "ID,Name,Networks,Host\nvm2,db,{},alpha\nvm3,db,{},gamma\n")
	expect(t, fleet.Reports[0].Instances, `["vm1","vm2"]`)
	expectNote(t, fleet, "servers on no host", "not one node of these files: gamma")
}

func TestPlacementGivesCapacityHoweverItsFilesAreNamed(t *testing.T) {
	for name, files := range map[string][]string{
		"by argument":   {"a.example=i", inventories, "a.example=u", usages},
		"by name":       {"inventories-a.example.json", inventories, "a.example/usages.json", usages},
		"by UUID":       {"00000000-0000-4000-8000-00000000000a.json", inventories + usages},
		"by generation": {"providers", providers, "i", inventories, "u", usages},
		"the client's":  {"a.example.csv", "resource_class,allocation_ratio,reserved,total,used\nVCPU,2.0,0,8,3\nMEMORY_MB,1.0,512,4096,1024\n"},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, mustRead(t, Options{}, append(files, "hypervisors", withoutCapacity)...).Reports,
				`[{"host":"alpha","node":"a.example","vcpus":8,"memory_mb":4096,"vcpus_used":3,"memory_mb_used":1536,
				"memory_mb_reserved":512,"cpu_allocation_ratio":2,"ram_allocation_ratio":1}]`)
		})
	}
}

func TestReservedMemoryIsCountedOnce(t *testing.T) {
	expect(t, mustRead(t, Options{}, "hypervisors", hypervisors, "a.example=i", inventories).Reports[0].MemoryMBUsed, "1536")
	fleet := mustRead(t, Options{}, "a.example=i", inventories)
	expect(t, fleet.Reports[0].MemoryMBUsed, "512")
	expect(t, lacking(fleet, "memory_mb_used"), `["a.example"]`)
}

func TestATreeOfProvidersIsOneNode(t *testing.T) {
	fleet := mustRead(t, Options{}, "providers", providers,
		"root=i", `{"inventories": {"PCPU": {"total": 8}, "MEMORY_MB": {"total": 64, "max_unit": 32}}, "usages": {"PCPU": 2, "MEMORY_MB": 70}}`,
		"root=a", `{"allocations": {"vm1": {"resources": {"PCPU": 2}}}}`,
		"a.example_gpu0.json", `{"inventories": {"VGPU": {"total": 4, "reserved": 1}}, "usages": {"VGPU": 2}}`,
		"card=t", `[{"name": "CUSTOM_FAST_CARD"}]`,
		"segment=s", `{"inventories": {"IPV4_ADDRESS": {"total": 253}}}`,
		"pool=p", `{"inventories": {"DISK_GB": {"total": 9000}}}`)
	expectNoNote(t, fleet, "segment")
	expect(t, fleet.Reports, `[{"host":"a.example","node":"a.example","vcpus":0,"memory_mb":64,"memory_mb_used":70,"instances":["vm1"],
		"resources":{"PCPU":{"total":8,"used":2},"VGPU":{"total":4,"used":3,"reserved":1}},"traits":["CUSTOM_FAST_CARD"],
		"numa_topology":{"cells":[{"id":0,"pcpuset":[0,1,2,3,4,5,6,7],"pinned_cpus":[0,1],"memory_mb":64,"memory_mb_used":64}]}}]`)
	expectNote(t, fleet, "only dedicated CPUs", "more memory or disk in use", "shared storage: pool", "max_unit")
}

func TestTwoAnswersForOneProviderAreRefused(t *testing.T) {
	if _, err := read(t, Options{}, "a=first", inventories, "a=second", inventories); err == nil || !strings.Contains(err.Error(), "both hold") {
		t.Errorf("got %v", err)
	}
}

func TestColumnsAreMappedAndMissingFieldsAssumed(t *testing.T) {
	var options Options
	for _, spec := range []string{"host=Serial No", "vcpus=quota_milli", "memory_mb=ram*1024", "resources:vgpu=Cards", "stats:card=Model", "ignore=status"} {
		if err := options.MapColumn(spec); err != nil {
			t.Fatal(err)
		}
	}
	if err := options.Assume("local_gb=1 TB"); err != nil {
		t.Fatal(err)
	}
	fleet := mustRead(t, options, "nodes", "serial no,quota_milli,RAM,cards,model,Status,Shelf,Disk,AZ\n"+
		"x1,2500,0.5,2,T4,sold,r1,,east\nx2,4000,1,,,sold,r1,20,nova\n")
	expect(t, fleet.Reports, `[{"host":"x1","node":"x1","vcpus":2,"memory_mb":512,"local_gb":1024,
		"resources":{"VGPU":{"total":2}},"stats":{"card":"T4"}},{"host":"x2","node":"x2","vcpus":4,"memory_mb":1024,"local_gb":20}]`)
	expect(t, fleet.Aggregates, `[{"name":"zone:east","hosts":["x1"],"metadata":{"availability_zone":"east"}}]`)
	expectNote(t, fleet, "reads one): Shelf", "read as GB")

	if _, err := read(t, options, "hosts", header+"a,2,64\n"); err == nil || !strings.Contains(err.Error(), `"Serial No"`) {
		t.Errorf("a column that no file has: got %v", err)
	}
}
