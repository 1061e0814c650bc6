package importer

import (
	"fmt"
	"strings"
	"testing"
)

const faults = "testdata/faults/"

func optionsOf(t *testing.T, columns ...string) Options {
	t.Helper()
	var options Options
	for _, spec := range columns {
		if err := options.MapColumn(spec); err != nil {
			t.Fatal(err)
		}
	}
	return options
}

// expectHosts compares a line for each node: its vCPUs and its MB of memory, each as used/total, and its state.
func expectHosts(t *testing.T, fleet *Fleet, want ...string) {
	t.Helper()
	states := map[string]string{}
	for _, host := range fleet.Up {
		states[host] = " up"
	}
	for _, service := range fleet.Services {
		if orZero(service.Disabled) {
			states[service.Host] += " disabled for " + orZero(service.DisabledReason)
		}
	}
	var got []string
	for _, r := range fleet.Reports {
		got = append(got, fmt.Sprintf("%s %d/%d %d/%d%s", firstLabel(r.Host), r.VCPUsUsed, r.VCPUs, r.MemoryMBUsed, r.MemoryMB, states[r.Host]))
	}
	expectLines(t, got, want)
}

// expectInstances compares a line for each instance: its id, name, size and state.
func expectInstances(t *testing.T, fleet *Fleet, want ...string) {
	t.Helper()
	var got []string
	for _, d := range fleet.Instances {
		got = append(got, fmt.Sprintf("%s %s %dx%dx%d %s", d.InstanceUUID, d.Name, d.Flavor.VCPUs, d.Flavor.MemoryMB, d.Flavor.RootGB, d.State))
	}
	expectLines(t, got, want)
}

func expectLines(t *testing.T, got, want []string) {
	t.Helper()
	if got, want := strings.Join(got, "\n"), strings.Join(want, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestOtherPlatformsHostsAreRead(t *testing.T) {
	proxmox := []string{"alder 0/32 92263/128675 up", "birch 0/32 20992/128675 up"}
	esx := []string{"esx1 0/32 308475/523910 up", "esx2 0/32 4199/523910 up disabled for maintenance", "esx3 0/32 0/523910"}
	for _, c := range []struct {
		file          string
		columns, want []string
	}{
		{"proxmox-nodes.csv", nil, proxmox},
		{"proxmox-nodes.csv", []string{"vcpus=maxcpu", "ignore=status"}, proxmox},
		{"proxmox-nodes.txt", nil, proxmox},
		{"powercli.csv", nil, esx},
		{"powercli.csv", []string{"host=Name", "vcpus=NumCpu", "memory_mb=MemoryTotalGB"}, esx},
		{"netbox.csv", []string{"host=Name"}, []string{
			"kvm1 0/64 0/262144 up", "kvm2 0/64 0/262144", "kvm3 0/64 0/262144", "kvm4 0/64 0/262144 up disabled for decommissioning",
		}},
		{"vhost-quarantine.csv", nil, []string{"esx1 60/32 327680/523910 up", "esx2 0/32 0/523910 up disabled for quarantine", "esx3 12/32 49152/523910 up"}},
	} {
		t.Run(fmt.Sprint(c.file, c.columns), func(t *testing.T) {
			fleet, err := Read([]string{faults + c.file}, optionsOf(t, c.columns...))
			if err != nil {
				t.Fatal(err)
			}
			expectHosts(t, fleet, c.want...)
		})
	}
}

func TestADialectsHeadersMayBeWrittenAsWords(t *testing.T) {
	expectHosts(t, mustRead(t, Options{}, "nodes", "Node,Max CPU,Max mem,Mem\na,8,16 GiB,1 GiB\n"), "a 0/8 1024/16384 up")
}

func TestProxmoxsResourcesAreNodesAndGuestsInBytes(t *testing.T) {
	fleet := mustRead(t, Options{}, "resources.json", `[
		{"id": "qemu/100", "type": "qemu", "vmid": 100, "name": "web", "node": "alder", "status": "running", "cpu": 0.1, "maxcpu": 2,
		 "mem": 1000, "maxmem": 4294967296, "disk": 0, "maxdisk": 34359738368, "template": 0},
		{"id": "lxc/101", "type": "lxc", "vmid": 101, "name": "dns", "node": "cedar", "status": "unknown", "maxcpu": 1, "maxmem": 536870912},
		{"id": "qemu/900", "type": "qemu", "vmid": 900, "name": "base", "node": "alder", "status": "stopped", "maxcpu": 2, "maxmem": 1, "template": 1},
		{"id": "node/alder", "type": "node", "node": "alder", "status": "online", "cpu": 0.12, "maxcpu": 32,
		 "mem": 2147483648, "maxmem": 68719476736, "disk": 5000000000, "maxdisk": 100000000000},
		{"id": "node/cedar", "type": "node", "node": "cedar", "status": "offline"},
		{"id": "storage/alder/local", "type": "storage", "node": "alder", "storage": "local", "status": "available", "disk": 1, "maxdisk": 2}]`)
	expectHosts(t, fleet, "alder 2/32 4096/65536 up", "cedar 1/0 512/0")
	expectInstances(t, fleet, "100 web 2x4096x32 running", "101 dns 1x512x0 ")
	expect(t, []any{fleet.Reports[0].LocalGB, fleet.Instances[0].IsBFV}, `[0,true]`)
}

func TestASheetOfVMsDescribesInstances(t *testing.T) {
	fleet := mustReadPaths(t, faults+"vinfo.csv", faults+"vhost-quarantine.csv")
	expectInstances(t, fleet, "mail mail 4x16384x50 running", "shop-db shop-db 8x32768x500 running",
		"shop-web shop-web 2x4096x50 running", "wiki wiki 4x8192x50 running")
	expect(t, fleet.Reports[0].Instances, `["mail","shop-db"]`)
	expect(t, fleet.Reports[1].MemoryMBUsed, "4096")
	expect(t, fleet.Aggregates, `[{"name":"cluster:prod","hosts":["esx1.example.org","esx2.example.org"],"metadata":{"cluster":"prod"}},
		{"name":"cluster:test","hosts":["esx3.example.org"],"metadata":{"cluster":"test"}}]`)
}

func TestEverySpellingOfASheetOfVMsReadsTheSame(t *testing.T) {
	for name, c := range map[string]struct {
		text    string
		columns []string
	}{
		"a power state":        {text: "name,host,vCPUs,memory (GB),power state\ndb,a,4,8,on\nweb,a,2,4,off\n"},
		"only a VM's state":    {text: "Name,Host,vCPUs,Memory MB,Status\ndb,a,4,8192,Active\nweb,a,2,4096,Shut off\n"},
		"the host's full name": {text: "VM,Host,CPUs,RAM,State\ndb,A.example.org,4,8 GB,running\nweb,a.example.org,2,4 GB,stopped\n"},
		"PowerCLI":             {text: "Name,PowerState,NumCpu,MemoryMB,MemoryGB,VMHost\ndb,PoweredOn,4,8192,8,a\nweb,PoweredOff,2,4096,4,a\n"},
		"NetBox":               {text: "Name,Status,Cluster,Device,VCPUs,Memory (MB)\ndb,Active,prod,a,4.00,8192\nweb,Offline,prod,a,2.00,4096\n"},
		"the user's columns": {
			text:    "Gast;Server;Kerne;Speicher;An\ndb;a;4;8;yes\nweb;a;2;4;no\n",
			columns: []string{"vm_name=Gast", "vm_host=Server", "vm_vcpus=Kerne", "vm_memory_mb=Speicher*1024", "vm_state=An"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			fleet := mustRead(t, optionsOf(t, c.columns...), "hosts", header+"a,16,65536\nb,16,65536\n", "vms", c.text)
			expectHosts(t, fleet, "a 6/16 12288/65536 up", "b 0/16 0/65536 up")
			expectInstances(t, fleet, "db db 4x8192x0 running", "web web 2x4096x0 stopped")
		})
	}
}

func TestNamesakesAreTwoVMsAndARepeatedRowIsOne(t *testing.T) {
	const columns = "VM,Host,CPUs,Memory MB\n"
	fleet := mustRead(t, Options{}, "hosts", header+"a,16,4096\nb,16,4096\n",
		"first", columns+"web,a,1,64\nweb,b,2,64\nweb,b,2,64\n", "second", columns+"web,a,1,128\n")
	expectInstances(t, fleet, "web web 1x128x0 ", "web#2 web 2x64x0 ")
	expectHosts(t, fleet, "a 1/16 128/4096 up", "b 2/16 64/4096 up")
}

func TestHostsThatLookLikeVMsAreHostsWithoutTheirNames(t *testing.T) {
	fleet := mustRead(t, optionsOf(t, "ignore=Name"), "hosts", "Name,Host,vCPUs,Memory MB,Power state\nbig box,a,16,4096,on\n")
	expectHosts(t, fleet, "a 0/16 0/4096 up")
}

func TestAnyColumnCanBecomeAggregates(t *testing.T) {
	fleet := mustRead(t, optionsOf(t, "aggregate:room=Saal"), "hosts", "host,vcpus,memory_mb,Rack,Saal,IP\na,1,64,r1,north,192.0.2.1/24\nb,1,64,,north,\n")
	expect(t, fleet.Aggregates, `[{"name":"rack:r1","hosts":["a"],"metadata":{"rack":"r1"}},{"name":"room:north","hosts":["a","b"],"metadata":{"room":"north"}}]`)
	expect(t, fleet.Reports[0].HostIP, `"192.0.2.1"`)
}

func TestNovasServersHaveTheirStates(t *testing.T) {
	var got []string
	for _, d := range mustReadPaths(t, faults+"server-states").Instances {
		got = append(got, d.Name+" "+string(d.State))
	}
	expectLines(t, got, []string{"archive stopped", "web running", "broken error", "grown busy", "moving busy"})

	fleet := mustRead(t, Options{}, "flavors", flavors, "servers", "ID,Flavor,Status,Task State\n"+
		"1,small,ACTIVE,image_uploading\n2,small,PAUSED,None\n3,small,SUSPENDED,\n4,small,RESCUE,\n5,small,UNKNOWN,\n")
	expectInstances(t, fleet, "1  1x512x1 busy", "2  1x512x1 paused", "3  1x512x1 suspended", "4  1x512x1 busy", "5  1x512x1 ")
}

func TestReportsSayWhatCanRunAGuest(t *testing.T) {
	arm := mustReadPaths(t, faults+"other-arch").Reports[0]
	expect(t, []any{arm.Host, arm.CPUInfo, arm.HypervisorVersion}, `["arm1","{\"arch\":\"aarch64\",\"vendor\":\"ARM\"}",8002002]`)

	fleet := mustRead(t, Options{}, "hosts", "host,vcpus,memory_mb,arch,traits,hypervisor_version\n"+
		"a,1,64,arm64,,8.2\nb,1,64,,HW_ARCH_X86_64,QEMU 10.0.3\nc,1,64,,,\"6,002,000\"\n")
	var got []string
	for _, r := range fleet.Reports {
		got = append(got, fmt.Sprint(r.CPUInfo, r.HypervisorVersion))
	}
	expectLines(t, got, []string{`{"arch":"aarch64"}8002000`, `{"arch":"x86_64"}10000003`, "6002000"})
}

func TestTheUserSettlesWhetherASheetListsVMs(t *testing.T) {
	const doubtful = "name,host,vcpus,memory_mb\ndb,a,2,64\n"
	expectHosts(t, mustRead(t, optionsOf(t, "vm_name=name"), "hosts", header+"a,16,4096\n", "vms", doubtful), "a 2/16 64/4096 up")
	expectHosts(t, mustRead(t, optionsOf(t, "ignore=name"), "hosts", doubtful), "a 0/2 0/64 up")
	expectHosts(t, mustRead(t, Options{}, "hosts", "name,host,vcpus,memory_mb\nA,a.example.org,2,64\n"), "a 0/2 0/64 up")
}

func TestTheTotalsCountHostsThatAreDown(t *testing.T) {
	fleet, err := Read([]string{faults + "netbox.csv"}, optionsOf(t, "host=Name"))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, fleet.Totals(), `{"VCPUs":256,"MemoryMB":1048576,"Up":1,"Down":2,"Disabled":1}`)
}

func TestSeveralClustersAreCellsUnlessCellsAreGiven(t *testing.T) {
	files := []string{faults + "vinfo.csv", faults + "vhost-quarantine.csv"}
	fleet, err := Read(files, optionsOf(t, "cell=Datacenter"))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, []any{fleet.Reports[1].Cell, fleet.Reports[2].Cell}, `["DC1","DC1"]`)
	fleet = mustReadPaths(t, files...)
	expectNote(t, fleet, "each cluster is a cell", "prod, test")
	expect(t, []any{fleet.Reports[1].Cell, fleet.Reports[2].Cell, len(fleet.Aggregates)}, `["prod","test",2]`)
}

func TestProxmoxsContainersAndUnlistedMemoryAreKnown(t *testing.T) {
	fleet := mustRead(t, Options{}, "nodes", "node,maxcpu,maxmem,mem\na,8,16 GiB,10 GiB\nb,8,16 GiB,100 MiB\n",
		"guests", "type,vmid,name,node,status,maxcpu,maxmem\nqemu,100,web,a,running,1,1 GiB\nlxc,101,dns,a,running,1,1 GiB\n")
	expect(t, []any{fleet.Instances[0].Flavor.ExtraSpecs, fleet.Instances[1].Flavor.ExtraSpecs}, `[null,{"guest:container":"true"}]`)
	expectNote(t, fleet, "belongs to no listed VM", "8192 MB on a")
	expectNoNote(t, fleet, "MB on b")
}
