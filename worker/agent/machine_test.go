package agent

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if text, _ := json.Marshal(got); string(text) != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

// fakeSysfs has cell 2 with one core of two threads and an offline CPU, and cell 10 with memory alone.
func fakeSysfs(t *testing.T) string {
	root := t.TempDir()
	t.Setenv("HOST_SYS", root)
	for name, text := range map[string]string{
		"node/online":         "2,10",
		"node/node2/cpulist":  "0-1,4",
		"node/node2/meminfo":  "Node 2 MemTotal:       1048576 kB\nNode 2 MemFree: 1 kB",
		"node/node10/cpulist": "",
		"node/node10/meminfo": "Node 10 MemTotal: 65536 kB",

		"node/node2/hugepages/hugepages-2048kB/nr_hugepages":   "256",
		"node/node2/hugepages/hugepages-2048kB/free_hugepages": "200",
		"cpu/cpu0/topology/thread_siblings_list":               "0,4",
		"cpu/cpu4/topology/thread_siblings_list":               "0,4",
		"cpu/cpu0/topology/physical_package_id":                "1",
		"cpu/cpu4/topology/physical_package_id":                "1",
	} {
		write(t, filepath.Join(root, "devices/system", name), text+"\n")
	}
	return root
}

func TestTopologyHasSiblingsAndHugePages(t *testing.T) {
	fakeSysfs(t)
	topology, err := readTopology()
	if err != nil {
		t.Fatal(err)
	}
	small := os.Getpagesize() >> 10
	expect(t, topology.Cells, fmt.Sprintf(`[{"id":2,"socket":1,"cpuset":[0,4],"siblings":[[0,4]],"memory_mb":1024,`+
		`"mempages":[{"size_kb":%d,"total":%d},{"size_kb":2048,"total":256,"used":56}]},`+
		`{"id":10,"memory_mb":64,"mempages":[{"size_kb":%d,"total":%d}]}]`, small, 524288/small, small, 65536/small))
}

func TestASystemWithoutCellsHasNoTopology(t *testing.T) {
	t.Setenv("HOST_SYS", t.TempDir())
	if topology, err := readTopology(); topology != nil || err != nil {
		t.Errorf("got %v, %v", topology, err)
	}
}

func TestAnUnreadableCellIsAnErrorAndNotAnEmptyCell(t *testing.T) {
	write(t, filepath.Join(fakeSysfs(t), "devices/system/node/node2/cpulist"), "0-x")
	if _, err := readTopology(); err == nil || !strings.Contains(err.Error(), "cpulist") {
		t.Errorf("got %v", err)
	}
}

func TestFlagsBecomeTheTraitsOfTheirArchitecture(t *testing.T) {
	flags := []string{"fpu", "sse4_2", "aes", "vmx", "avx512_vnni", "asimd"}
	expect(t, traitsOf("x86_64", flags),
		`["HW_ARCH_X86_64","HW_CPU_X86_SSE42","HW_CPU_X86_AESNI","HW_CPU_X86_VMX","HW_CPU_X86_INTEL_VMX","HW_CPU_X86_AVX512VNNI"]`)
	expect(t, traitsOf("aarch64", flags), `["HW_ARCH_AARCH64","HW_CPU_AARCH64_AES","HW_CPU_AARCH64_ASIMD"]`)
	expect(t, traitsOf("s390x", flags), `["HW_ARCH_S390X"]`)
}

func TestTheRealMachineIsProbed(t *testing.T) {
	fakeSysfs(t)
	report, err := (&Options{Host: "a", DiskPath: t.TempDir()}).probe(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if report.VCPUs < int64(runtime.NumCPU()) || report.MemoryMB == 0 || *report.DiskAvailableLeast > report.LocalGB ||
		!slices.Contains(report.Traits, "HW_CPU_HYPERTHREADING") || !strings.Contains(report.CPUInfo, `"threads":2`) {
		t.Errorf("got %+v", report)
	}
}
