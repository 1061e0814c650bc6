package importer

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"
)

func mustReadPaths(t *testing.T, paths ...string) *Fleet {
	t.Helper()
	fleet, err := Read(paths, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return fleet
}

func expectNoNote(t *testing.T, fleet *Fleet, part string) {
	t.Helper()
	if notes := strings.Join(fleet.Notes, "\n"); strings.Contains(notes, part) {
		t.Errorf("a note says %q:\n%s", part, notes)
	}
}

// The files in testdata/client are one made-up cloud, as the formatters of the
// openstack client print it. The number in a name is the --max-width.
func TestASessionReadsTheSameInEveryFormat(t *testing.T) {
	want := mustReadPaths(t, "testdata/client/json.txt")
	expect(t, want.Services, `[{"host":"cmp2","disabled":true,"disabled_reason":"fans | rack 7 wait for new parts"},{"host":"compute-east-01","disabled":false}]`)
	expect(t, want.Reports[0].Resources, `{"CUSTOM_ACCELERATOR_LARGE":{"total":2,"used":1,"allocation_ratio":1}}`)
	expect(t, want.Instances[1:], `[{"instance_uuid":"5eed0016-1c2d-4e3f-8a4b-000162c42580","name":"web1","state":"stopped",
		"instance_group":{"uuid":"5eed0033-1c2d-4e3f-8a4b-000336699cc0","policy":"soft-affinity"},
		"flavor":{"name":"g.small","vcpus":1,"memory_mb":2048,"root_gb":10,"ephemeral_gb":5,"swap":512},"availability_zone":"east","is_bfv":true},
		{"instance_uuid":"5eed0017-1c2d-4e3f-8a4b-000172e455c0","name":"db-replica","state":"running",
		"instance_group":{"uuid":"5eed0032-1c2d-4e3f-8a4b-000326496c80","policy":"anti-affinity","rules":{"max_server_per_host":2}},
		"flavor":{"name":"g.medium","vcpus":2,"memory_mb":4096,"root_gb":20,
		"extra_specs":{"aggregate_instance_extra_specs:ssd":"true","hw:cpu_policy":"shared"}},
		"image":{"id":"5eed001e-1c2d-4e3f-8a4b-0001e3c5a780"},"project_id":"p2","availability_zone":"east"}]`)
	for _, name := range []string{"yaml", "csv", "table", "table-120", "table-80", "table-34"} {
		t.Run(name, func(t *testing.T) {
			got := mustReadPaths(t, "testdata/client/"+name+".txt")
			if strings.Contains(name, "-") {
				expectNote(t, got, "wrapped")
			} else if !reflect.DeepEqual(got.Notes, want.Notes) {
				t.Errorf("got the notes %q", got.Notes)
			}
			got.Notes = want.Notes
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
}

func TestOutputOfSeveralCommandsNeedsNoPrompts(t *testing.T) {
	for _, name := range []string{"json", "yaml", "csv", "table"} {
		t.Run(name, func(t *testing.T) {
			session, err := os.ReadFile("testdata/client/" + name + ".txt")
			if err != nil {
				t.Fatal(err)
			}
			// The services and the aggregates are two lists in a row.
			_, lists, _ := strings.Cut(string(session), "compute service list")
			parts := strings.Split("\n"+lists, "admin@ctl:~$")
			_, services, _ := strings.Cut(parts[0][1:], "\n")
			_, aggregates, _ := strings.Cut(parts[1], "\n")
			if fleet := mustRead(t, Options{}, "both", services+aggregates); len(fleet.Services) != 2 || len(fleet.Aggregates) != 2 {
				t.Errorf("got %+v", fleet)
			}
		})
	}
}

func TestPastedHypervisorsAreRead(t *testing.T) {
	for _, name := range []string{"pasted-with-prompt.txt", "hypervisor-list.yaml"} {
		reports := mustReadPaths(t, "testdata/faults/"+name).Reports
		if len(reports) != 2 {
			t.Fatalf("%s: got %+v", name, reports)
		}
		expect(t, reports[1], `{"host":"cmp2.example.org","node":"cmp2.example.org","vcpus":32,"memory_mb":65536,"vcpus_used":8,
			"memory_mb_used":16384,"host_ip":"192.0.2.2","hypervisor_type":"QEMU"}`)
	}
}

func TestATableOfFieldAndValueIsOneThing(t *testing.T) {
	fleet := mustReadPaths(t, "testdata/faults/hypervisor-show.txt")
	if r := fleet.Reports[0]; r.Host != "cmp1" || r.VCPUs != 32 || r.MemoryMBUsed != 8192 || r.LocalGB != 500 || !strings.Contains(r.CPUInfo, "Skylake") {
		t.Errorf("got %+v", r)
	}
	expect(t, fleet.Aggregates, `[{"name":"fast","hosts":["cmp1"],"metadata":{}}]`)
	flavors, err := Flavors("testdata/faults/flavor-show.txt")
	if err != nil {
		t.Fatal(err)
	}
	expect(t, flavors, `[{"name":"g.medium","vcpus":4,"memory_mb":8192,"root_gb":60,"ephemeral_gb":10,"extra_specs":{
		"aggregate_instance_extra_specs:ssd":"true","capabilities:cpu_info:vendor":"Intel","hw:pci_numa_affinity_policy":"preferred","hw_rng:allowed":"True"}}]`)
}

func TestWhatASessionLacksIsAWarning(t *testing.T) {
	expectNote(t, mustRead(t, Options{}, "loop", clientList+"\nNo hypervisor with a name or ID of 'b' exists.\n"), "skipped", "loop: line 2")
	expectNote(t, mustRead(t, Options{}, "head", "+--+\n| host | vcpus | memory_mb |\n+--+\n| a | 1 | 64 |\n"), "rows may be missing")
	later := mustRead(t, Options{}, "twice", clientList+strings.Replace(clientList, "64", "128", 1))
	expectNote(t, later, "overrule")
	expect(t, later.Reports[0].MemoryMB, "128")
}

func TestAFolderIsReadWithoutWhatIsNoExport(t *testing.T) {
	mustRead(t, Options{}, "cloud/hypervisors.json", withoutCapacity, "cloud/placement/a.example/inventories.json", inventories)
	for name, text := range map[string]string{"nova.conf": "[DEFAULT]\nhost = a\n", ".hidden": "{", "photo": "\x00", "fleet.jsonl": `{"subject": "x", "data": {}}`} {
		if err := os.WriteFile("cloud/"+name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	fleet := mustReadPaths(t, "cloud")
	expect(t, fleet.Reports[0].VCPUs, "8")
	expectNote(t, fleet, "cloud/fleet.jsonl, cloud/nova.conf, cloud/photo")
	if err := os.WriteFile("cloud/services.json", []byte(services[:50]), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Read([]string{"cloud"}, Options{}); err == nil || !strings.Contains(err.Error(), "services.json: the JSON is cut off") {
		t.Errorf("a broken export in a folder: got %v", err)
	}
}

// heapAtEnd is an empty reader. It notes how much memory is in use when all before it has been read.
type heapAtEnd struct{ bytes *uint64 }

func (h heapAtEnd) Read([]byte) (int, error) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	*h.bytes = stats.HeapAlloc
	return 0, io.EOF
}

func TestAServerListIsNotHeldInMemory(t *testing.T) {
	const servers, padding = 400, 30_000
	for name, format := range map[string][3]string{
		"the API's JSON":    {`{"servers": [`, `{"id": "vm%d", "user_data": "%s"},`, `{"id": "last"}]}`},
		"the client's JSON": {`[`, `{"ID": "vm%d", "Flavor": "small", "Networks": "%s"},`, `{"ID": "last", "Flavor": "small"}]`},
		"YAML":              {"", "- ID: vm%d\n  Flavor: small\n  Networks: %s\n", ""},
		"CSV":               {"ID,Flavor,Networks\n", "vm%d,small,%s\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after uint64
			parts, filler := []io.Reader{strings.NewReader(format[0])}, strings.Repeat("x", padding)
			head, tail, _ := strings.Cut(format[1], "%s")
			for i := range servers {
				parts = append(parts, strings.NewReader(fmt.Sprintf(head, i)), strings.NewReader(filler), strings.NewReader(tail))
			}
			_, _ = heapAtEnd{&before}.Read(nil)
			parts = append(parts, heapAtEnd{&after}, strings.NewReader(format[2]))
			if err := NewInventory(Options{}).Add(Source{Name: name}, io.MultiReader(parts...)); err != nil {
				t.Fatal(err)
			}
			if after == 0 || after > before+servers*padding/2 {
				t.Errorf("the heap grew from %d to %d bytes for a list of %d", before, after, servers*padding)
			}
		})
	}
}
