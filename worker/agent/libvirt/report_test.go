package libvirt

import (
	"encoding/json"
	"strings"
	"testing"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/agent/storage"
)

// twoCells has what libvirt's test driver lacks: huge pages, threads, an offline CPU and a CPU model.
const twoCells = `<capabilities><host>
 <cpu><arch>x86_64</arch><model>Skylake-Server</model><vendor>Intel</vendor><topology sockets="1" cores="2" threads="2"/>
  <feature name="vmx"/><feature name="hle" policy="disable"/></cpu>
 <topology><cells>
  <cell id="0"><memory>8388608</memory><pages size="4">1048576</pages><pages size="2048">2048</pages><pages size="1048576">0</pages><cpus>
   <cpu id="0" socket_id="0" siblings="0,2"/><cpu id="1" socket_id="0" siblings="1,3"/>
   <cpu id="2" socket_id="0" siblings="0,2"/><cpu id="3" socket_id="0" siblings="1,3"/></cpus></cell>
  <cell id="1"><memory>8388608</memory><pages size="4">1048576</pages><pages size="2048">1024</pages><pages size="1048576">2</pages><cpus>
   <cpu id="4" socket_id="1" siblings="4-5"/><cpu id="5" socket_id="1" siblings="4-5"/><cpu id="6" socket_id="1" siblings="6"/><cpu id="7"/></cpus></cell>
 </cells></topology></host>
 <guest><os_type>hvm</os_type><arch name="x86_64"><domain type="qemu"/><domain type="kvm"/></arch></guest></capabilities>`

// hypervisorOf has domains of 1,024 MB, whose balloons hold half of that. Those that do not begin with "off" are active.
func hypervisorOf(t *testing.T, domains ...string) *hypervisor {
	t.Helper()
	h := &hypervisor{host: host{cpus: 7, memoryKB: 16 << 20, capabilities: *mustParse[capabilities](t, twoCells)}}
	for _, text := range domains {
		d := mustParse[domain](t, "<domain><name>vm</name><memory>1048576</memory><currentMemory>524288</currentMemory>"+text+"</domain>")
		if !strings.HasPrefix(text, "off") {
			d.ID = "1"
		}
		h.domains = append(h.domains, d)
	}
	return h
}

func mustParse[T any](t *testing.T, text string) *T {
	t.Helper()
	value, err := parse[T](text, nil)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func readingOf(t *testing.T, h *hypervisor) *Reading {
	t.Helper()
	reading, err := h.reading(Options{DedicatedCPUs: []int64{4, 5, 6}})
	if err != nil {
		t.Fatal(err)
	}
	return reading
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	text, _ := json.Marshal(got)
	want = strings.Join(strings.Fields(want), "")
	if string(text) != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func TestAnEmptyHostHasItsCellsAndItsCPU(t *testing.T) {
	report := readingOf(t, hypervisorOf(t)).Report
	expect(t, []any{report.VCPUs, report.SupportedInstances, json.RawMessage(report.CPUInfo)}, `[4, [["x86_64","qemu","hvm"], ["x86_64","kvm","hvm"]],
		{"arch":"x86_64", "features":["vmx"], "model":"Skylake-Server", "topology":{"cells":2,"sockets":1,"cores":2,"threads":2}, "vendor":"Intel"}]`)
	expect(t, report.NUMATopology.Cells[1], `{"id":1, "socket":1, "pcpuset":[4,5,6], "siblings":[[4,5],[6]], "memory_mb":8192,
		"mempages":[{"size_kb":4,"total":1048576}, {"size_kb":2048,"total":1024}, {"size_kb":1048576,"total":2}]}`)
}

func TestADomainIsChargedToTheCellsThatHoldIt(t *testing.T) {
	// Each case wants the node's shared CPUs, the vCPUs and MB in use, and the extra specs. Then, for
	// each cell, its pinned CPUs, the vCPUs and MB in use, and the pages in use of each size.
	for name, c := range map[string]struct{ domain, want string }{
		"one that floats":            {`<vcpu>2</vcpu>`, `[4,2,1024,{}, [null,0,0,0,0,0], [null,0,0,0,0,0]]`},
		"one that is kept to a cell": {`<vcpu cpuset="0-3,^2">2</vcpu>`, `[4,2,1024,{}, [null,2,1024,262144,0,0], [null,0,0,0,0,0]]`},
		"a pinned one with an emulator CPU": {
			`<vcpu>2</vcpu><cputune><vcpupin vcpu="0" cpuset="4"/><vcpupin vcpu="1" cpuset="5"/><emulatorpin cpuset="6"/></cputune>`,
			`[4,0,1024,{"hw:cpu_policy":"dedicated","hw:emulator_threads_policy":"isolate"}, [null,0,0,0,0,0], [[4,5,6],0,1024,262144,0,0]]`,
		},
		"one that is half pinned, outside the dedicated CPUs": {
			`<vcpu cpuset="0-2">2</vcpu><cputune><vcpupin vcpu="1" cpuset="3"/></cputune>`,
			`[3,1,1024,{"hw:cpu_dedicated_mask":"1","hw:cpu_policy":"mixed"}, [[3],1,1024,262144,0,0], [null,0,0,0,0,0]]`,
		},
		"one that may run on every CPU by name":         {`<vcpu cpuset="0-7">2</vcpu>`, `[4,2,1024,{}, [null,0,0,0,0,0], [null,0,0,0,0,0]]`},
		"one that is kept to shared and dedicated CPUs": {`<vcpu cpuset="3-4">2</vcpu>`, `[4,2,1024,{}, [null,0,0,0,0,0], [[4],0,0,0,0,0]]`},
		"I/O threads on dedicated CPUs": {
			`<vcpu>1</vcpu><cputune><iothreadpin iothread="1" cpuset="5-6"/><iothreadpin iothread="2" cpuset="0"/></cputune>`,
			`[4,1,1024,{}, [null,0,0,0,0,0], [[5,6],0,0,0,0,0]]`,
		},
		"a pinned one whose second vCPU is unplugged": {
			`<vcpu current="2">3</vcpu><vcpus><vcpu id="0" enabled="yes"/><vcpu id="1" enabled="no"/><vcpu id="2" enabled="yes"/></vcpus>
			<cputune><vcpupin vcpu="0" cpuset="4"/><vcpupin vcpu="1" cpuset="5"/><vcpupin vcpu="2" cpuset="6"/><emulatorpin cpuset="4,6"/></cputune>`,
			`[4,0,1024,{"hw:cpu_policy":"dedicated"}, [null,0,0,0,0,0], [[4,6],0,1024,262144,0,0]]`,
		},
		"a module in another cell and in huge pages": {
			`<vcpu cpuset="0-1">1</vcpu><cpu><numa><cell id="0" cpus="0" memory="786432"/></numa></cpu><devices><memory model="dimm">
			<source><pagesize>2048</pagesize><nodemask>1</nodemask></source><target><size>262144</size><node>0</node></target></memory></devices>`,
			`[4,1,1024,{}, [null,1,768,196608,0,0], [null,0,256,0,128,0]]`,
		},
		"a virtio-mem module of which a quarter may be used": {
			`<vcpu cpuset="0-1">1</vcpu><devices><memory model="virtio-mem">
			<target><size>524288</size><requested>131072</requested><current>0</current></target></memory></devices>`,
			`[4,1,640,{}, [null,1,640,163840,0,0], [null,0,0,0,0,0]]`,
		},
		"huge pages of no size and no cell": {
			`<vcpu>1</vcpu><memoryBacking><hugepages/></memoryBacking>`,
			`[4,1,1024,{"hw:mem_page_size":"2048"}, [null,0,512,0,256,0], [null,0,512,0,256,0]]`,
		},
		"huge pages that only one cell has": {
			`<vcpu>1</vcpu><memoryBacking><hugepages><page size="1048576"/></hugepages></memoryBacking>`,
			`[4,1,1024,{"hw:mem_page_size":"1048576"}, [null,0,0,0,0,0], [null,0,1024,0,0,1]]`,
		},
		"two guest cells, bound crosswise, one in huge pages": {
			`<vcpu>2</vcpu><cpu><numa><cell id="0" cpus="0" memory="262144"/><cell id="1" cpus="1" memory="786432"/></numa></cpu>
			<numatune><memory nodeset="0-1"/><memnode cellid="0" nodeset="1"/><memnode cellid="1" nodeset="0"/></numatune>
			<memoryBacking><hugepages><page size="2048" nodeset="1"/></hugepages></memoryBacking>`,
			`[4,2,1024,{"hw:mem_page_size":"2048","hw:numa_nodes":"2"}, [null,0,768,0,384,0], [null,0,256,65536,0,0]]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			report := readingOf(t, hypervisorOf(t, c.domain)).Report
			got := []any{report.VCPUs, report.VCPUsUsed, report.MemoryMBUsed, report.InstanceSizes[0].ExtraSpecs}
			for _, cell := range report.NUMATopology.Cells {
				got = append(got, []any{cell.PinnedCPUs, cell.VCPUsUsed, cell.MemoryMBUsed, cell.MemPages[0].Used, cell.MemPages[1].Used, cell.MemPages[2].Used})
			}
			expect(t, got, c.want)
		})
	}
}

func TestHugePagesOfOtherProgramsAreReserved(t *testing.T) {
	const inHugePages = `<vcpu cpuset="0-1">1</vcpu><memoryBacking><hugepages><page size="2048"/></hugepages></memoryBacking>`
	h := hypervisorOf(t, inHugePages, "off"+inHugePages)
	h.Cells[0].Pages[1].taken = 600
	expect(t, readingOf(t, h).Report.NUMATopology.Cells[0].MemPages[1], `{"size_kb":2048, "total":2048, "used":1024, "reserved":88}`)
}

func TestOnlyAnActiveGuestThatMayRunOnDedicatedCPUsGetsAWarning(t *testing.T) {
	warnings := readingOf(t, hypervisorOf(t, `<vcpu>1</vcpu>`, `off<vcpu>1</vcpu>`, `<vcpu cpuset="0-3">1</vcpu>`)).Warnings
	if len(warnings) != 1 || !strings.Contains(warnings[0], "dedicated") {
		t.Errorf("got %q", warnings)
	}
}

func TestOnlyAPoolOnAServerHasAName(t *testing.T) {
	for text, want := range map[string]string{
		`"netfs"><source><host name="Files"/><dir path="/vms/"/><format type="auto"/></source>`:            "nfs://files/vms",
		`"netfs"><source><host name="g1"/><dir path="vms"/><format type="glusterfs"/></source>`:            "glusterfs://g1/vms",
		`"gluster"><source><host name="g1"/><name>vms</name><dir path="/sub"/></source>`:                   "glusterfs://g1/vms",
		`"rbd"><source><host name="m2" port="6789"/><host name="m1"/><name>vms</name></source>`:            "rbd://m1,m2/vms",
		`"iscsi"><source><host name="portal"/><device path="iqn.2020-01.org.example:vms"/></source>`:       "iscsi:///iqn.2020-01.org.example:vms",
		`"dir"><uuid>00000000-0000-4000-8000-000000000001</uuid><target><path>/srv/images</path></target>`: "",
		`"logical"><source><device path="/dev/sdb"/><name>vms</name></source>`:                             "",
		`"zfs"><source><name>tank</name></source>`:                                                         "",
	} {
		if got := mustParse[pool](t, "<pool type="+text+"</pool>").sharedAs(); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestAPoolHasTheFreshFiguresOfItsOwnFileSystemOnly(t *testing.T) {
	h := hypervisorOf(t, `<vcpu>1</vcpu>`)
	h.pool = &pool{Capacity: 100 << 30, Allocation: 10 << 30, Available: 90 << 30}
	h.disks = map[string]diskUse{"": {size: 20 << 30, unwritten: 15 << 30}}
	for totalGB, want := range map[int64]string{100: `[100,60,25]`, 70: `[100,20,75]`} {
		h.fileSystem = storage.FileSystem{Total: totalGB << 30, Used: 60 << 30, Free: (totalGB - 60) << 30}
		report := readingOf(t, h).Report
		expect(t, []int64{report.LocalGB, report.LocalGBUsed, *report.DiskAvailableLeast}, want)
	}
}

func TestLibvirtsStatesBecomeOurs(t *testing.T) {
	for v, want := range map[vitals]messages.InstanceState{
		{state: virt.DomainBlocked}: messages.StateRunning,
		{state: virt.DomainRunning, reason: int32(virt.DomainRunningMigrated)}:   messages.StateRunning,
		{state: virt.DomainRunning, reason: int32(virt.DomainRunningPostcopy)}:   messages.StateBusy,
		{state: virt.DomainPaused, reason: int32(virt.DomainPausedSnapshot)}:     messages.StateBusy,
		{state: virt.DomainPaused, reason: int32(virt.DomainPausedIoerror)}:      messages.StateError,
		{state: virt.DomainPaused, reason: int32(virt.DomainPausedFromSnapshot)}: messages.StatePaused,
		{state: virt.DomainShutoff, reason: int32(virt.DomainShutoffCrashed)}:    messages.StateStopped,
		{state: virt.DomainCrashed}:     messages.StateError,
		{state: virt.DomainPmsuspended}: messages.StateSuspended,
	} {
		if got := v.instanceState(); got != want {
			t.Errorf("%+v: got %s, want %s", v, got, want)
		}
	}
}
