package libvirt

import (
	"encoding/json"
	"strings"
	"testing"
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

func readingOf(t *testing.T, domains ...string) *Reading {
	t.Helper()
	host, err := parse[capabilities](twoCells, nil)
	if err != nil {
		t.Fatal(err)
	}
	h := hypervisor{cpus: 7, memoryKB: 16 << 20, capabilities: *host}
	for _, text := range domains {
		d, err := parse[domain]("<domain><memory>1048576</memory><currentMemory>524288</currentMemory>"+text+"</domain>", nil)
		if err != nil {
			t.Fatal(err)
		}
		h.domains = append(h.domains, d)
	}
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
	report := readingOf(t).Report
	expect(t, []any{report.VCPUs, report.SupportedInstances, json.RawMessage(report.CPUInfo)}, `[4, [["x86_64","qemu","hvm"], ["x86_64","kvm","hvm"]],
		{"arch":"x86_64", "features":["vmx"], "model":"Skylake-Server", "topology":{"cells":2,"sockets":1,"cores":2,"threads":2}, "vendor":"Intel"}]`)
	expect(t, report.NUMATopology.Cells[1], `{"id":1, "socket":1, "pcpuset":[4,5,6], "siblings":[[4,5],[6]], "memory_mb":8192,
		"mempages":[{"size_kb":4,"total":1048576}, {"size_kb":2048,"total":1024}, {"size_kb":1048576,"total":2}]}`)
}

func TestADomainIsChargedToTheCellsThatHoldIt(t *testing.T) {
	// Each case wants the node's shared CPUs, the vCPUs and MB in use, and the extra specs. Then, for
	// each cell, its pinned CPUs, the vCPUs and MB in use, and the pages in use of each size.
	for name, c := range map[string]struct{ domain, want string }{
		"one that floats":            {`<vcpu>2</vcpu>`, `[4,2,512,{}, [null,0,0,0,0,0], [null,0,0,0,0,0]]`},
		"one that is kept to a cell": {`<vcpu cpuset="0-3,^2">2</vcpu>`, `[4,2,512,{}, [null,2,512,131072,0,0], [null,0,0,0,0,0]]`},
		"a pinned one with an emulator CPU": {
			`<vcpu>2</vcpu><cputune><vcpupin vcpu="0" cpuset="4"/><vcpupin vcpu="1" cpuset="5"/><emulatorpin cpuset="6"/></cputune>`,
			`[4,0,512,{"hw:cpu_policy":"dedicated"}, [null,0,0,0,0,0], [[4,5,6],0,512,131072,0,0]]`,
		},
		"one that is half pinned, outside the dedicated CPUs": {
			`<vcpu cpuset="0-2">2</vcpu><cputune><vcpupin vcpu="1" cpuset="3"/></cputune>`,
			`[3,1,512,{"hw:cpu_dedicated_mask":"1","hw:cpu_policy":"mixed"}, [[3],1,512,131072,0,0], [null,0,0,0,0,0]]`,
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
			report := readingOf(t, c.domain).Report
			got := []any{report.VCPUs, report.VCPUsUsed, report.MemoryMBUsed, report.InstanceSizes[0].ExtraSpecs}
			for _, cell := range report.NUMATopology.Cells {
				got = append(got, []any{cell.PinnedCPUs, cell.VCPUsUsed, cell.MemoryMBUsed, cell.MemPages[0].Used, cell.MemPages[1].Used, cell.MemPages[2].Used})
			}
			expect(t, got, c.want)
		})
	}
}
