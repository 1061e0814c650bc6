package guest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state/hardware"
	"github.com/novasched/novasched/worker/internal/options"
)

func newReader(t testing.TB) *Reader {
	t.Helper()
	r, err := New(plugin.Settings{aliasOption.Key(): {
		`{"name": "t4", "product_id": "1eb8", "numa_policy": "preferred"}`,
		`{"name": "nic", "product_id": "154c"}`,
		`{"name": "nic", "product_id": "1520"}`,
		`{"name": "classy", "resource_class": "gpu"}`,
	}})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// read takes key=value words. Those that begin with image/ or hw_ are the image's.
func read(r *Reader, vcpus, memoryMB int64, words string) (Wants, error) {
	flavor, image := &messages.Flavor{VCPUs: vcpus, MemoryMB: memoryMB, ExtraSpecs: map[string]string{}}, map[string]string{}
	for word := range strings.FieldsSeq(words) {
		key, value, _ := strings.Cut(word, "=")
		if name, ofImage := strings.CutPrefix(key, "image/"); ofImage || strings.HasPrefix(key, "hw_") {
			image[name] = value
		} else {
			flavor.ExtraSpecs[key] = value
		}
	}
	return r.Read(flavor, image)
}

// describe writes a cell as {shared dedicated MB}.
func describe(w Wants) string {
	var parts []string
	add := func(holds bool, format string, args ...any) {
		if holds {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	if g := w.Guest; g != nil {
		add(g.Cells != nil, "%v", g.Cells)
		add(g.PageSizeKB != 0, "pages %d", g.PageSizeKB)
		add(g.ThreadPolicy != "", "%s", g.ThreadPolicy)
		add(g.IsolateEmulator, "emulator")
		for _, d := range g.Devices {
			add(true, "%d %s of %d kinds, %s", d.Count, d.Alias, len(d.Specs), d.Policy)
		}
	}
	add(w.Pinned, "VCPU %d PCPU %d", w.VCPU, w.PCPU)
	add(w.RequiredTraits != nil, "with %v", w.RequiredTraits)
	add(w.ForbiddenTraits != nil, "without %v", w.ForbiddenTraits)
	return strings.Join(parts, "; ")
}

const (
	dedicated = "hw:cpu_policy=dedicated "
	mixed     = "hw:cpu_policy=mixed "
	twoCells  = "hw:numa_nodes=2 hw:numa_mem.0=1024 hw:numa_mem.1=3072 "
)

var valid = map[string]struct{ words, want string }{
	"unrelated keys ask for nothing":          {"hw:rng=1 hw_disk_bus=scsi hw:cpu_policy=shared resources:VCPU=0", ""},
	"the threads trait alone is ordinary":     {"hw:numa_nodes=1 trait:HW_CPU_HYPERTHREADING=required", "[{4 0 4096}]"},
	"cells split evenly":                      {"hw_numa_nodes=2", "[{2 0 2048} {2 0 2048}]"},
	"cells split as told":                     {twoCells + "hw:numa_cpus.0=1 hw:numa_cpus.1=^1,0-3", "[{1 0 1024} {3 0 3072}]"},
	"an image may pin":                        {"hw_cpu_policy=dedicated", "[{0 4 4096}]; VCPU 0 PCPU 4"},
	"a dedicated flavor overrules its image":  {dedicated + "hw_cpu_policy=shared", "[{0 4 4096}]; VCPU 0 PCPU 4"},
	"resources:PCPU pins":                     {"resources:PCPU=3 resources1:PCPU=1", "[{0 4 4096}]; VCPU 0 PCPU 4"},
	"an isolated emulator takes one more CPU": {dedicated + "hw:emulator_threads_policy=isolate", "[{0 4 4096}]; emulator; VCPU 0 PCPU 5"},
	"a mask from ^ starts from all vCPUs":     {mixed + "hw:cpu_dedicated_mask=^0 hw:numa_nodes=2", "[{1 1 2048} {0 2 2048}]; VCPU 1 PCPU 3"},
	"real-time vCPUs are the dedicated ones":  {mixed + "hw:cpu_realtime=yes hw:cpu_realtime_mask=0 hw_cpu_realtime_mask=2-3", "[{2 2 4096}]; VCPU 2 PCPU 2"},
	"require demands threads":                 {dedicated + "hw_cpu_thread_policy=require", "[{0 4 4096}]; require; VCPU 0 PCPU 4; with [HW_CPU_HYPERTHREADING]"},
	"forbidding threads isolates": {
		dedicated + "trait:HW_CPU_HYPERTHREADING=forbidden", "[{0 4 4096}]; isolate; VCPU 0 PCPU 4; without [HW_CPU_HYPERTHREADING]"},
	"a page size implies a cell":    {"hw:mem_page_size=2MB", "[{4 0 4096}]; pages 2048"},
	"an image refines large":        {"hw:mem_page_size=large hw_mem_page_size=1GB", "[{4 0 4096}]; pages 1048576"},
	"aliases keep their own policy": {"pci_passthrough:alias=t4:2,nic:1", "2 t4 of 1 kinds, preferred; 1 nic of 2 kinds, legacy"},
	"the flavor's policy overrides": {"pci_passthrough:alias=t4:2 hw:pci_numa_affinity_policy=required", "2 t4 of 1 kinds, required"},
	"socket alone demands a trait":  {"hw:pci_numa_affinity_policy=socket", "with [COMPUTE_SOCKET_PCI_NUMA_AFFINITY]"},
}

func TestWhatFlavorsAndImagesWant(t *testing.T) {
	for name, c := range valid {
		t.Run(name, func(t *testing.T) {
			if wants, err := read(newReader(t), 4, 4096, c.words); err != nil || describe(wants) != c.want {
				t.Errorf("got %q, %v; want %q", describe(wants), err, c.want)
			}
		})
	}
}

// invalid maps requests to the words that their errors must hold.
var invalid = map[string]string{
	"hw:cpu_policy=pinned":                         "hw:cpu_policy dedicated",
	"hw:cpu_policy=shared hw_cpu_policy=dedicated": "hw:cpu_policy hw_cpu_policy",
	"hw:cpu_policy=shared hw_cpu_policy=mixed":     "hw:cpu_policy hw_cpu_policy",
	mixed + "hw_cpu_policy=dedicated":              "hw:cpu_policy hw_cpu_policy",
	dedicated + "resources:VCPU=4":                 "hw:cpu_policy resources:VCPU",
	"resources:PCPU=2 resources:VCPU=2":            "resources:PCPU resources:VCPU",
	"resources:PCPU=2":                             "resources:PCPU vcpus",

	"hw_cpu_thread_policy=prefer":                                                         "hw_cpu_thread_policy hw:cpu_policy",
	"hw:emulator_threads_policy=isolate":                                                  "hw:emulator_threads_policy hw:cpu_policy",
	"resources:PCPU=4 hw:emulator_threads_policy=isolate":                                 "resources:PCPU hw:emulator_threads_policy 5",
	dedicated + "hw:cpu_thread_policy=isolate hw_cpu_thread_policy=prefer":                "hw:cpu_thread_policy hw_cpu_thread_policy",
	dedicated + "hw:cpu_thread_policy=isolate image/trait:HW_CPU_HYPERTHREADING=required": "hw:cpu_thread_policy trait:HW_CPU_HYPERTHREADING",

	mixed:                                         "hw:cpu_policy hw:cpu_dedicated_mask",
	dedicated + "hw:cpu_dedicated_mask=0":         "hw:cpu_policy hw:cpu_dedicated_mask",
	mixed + "hw:cpu_dedicated_mask=0-3":           "hw:cpu_dedicated_mask all",
	mixed + "hw:cpu_dedicated_mask=3-1":           "hw:cpu_dedicated_mask like",
	mixed + "hw:cpu_dedicated_mask=1-99999999999": "hw:cpu_dedicated_mask vCPU 4",
	"hw:cpu_realtime=true":                        "hw:cpu_realtime hw:cpu_policy",
	dedicated + "hw:cpu_realtime=true":            "hw:cpu_realtime_mask hw:emulator_threads_policy",

	mixed + "hw:cpu_realtime=1 hw:cpu_realtime_mask=0 hw:cpu_dedicated_mask=0": "hw:cpu_realtime hw:cpu_dedicated_mask",

	"hw:numa_nodes=0":                                   "hw:numa_nodes 128",
	"hw:numa_nodes=99999999999":                         "hw:numa_nodes 128",
	"hw:numa_nodes=3":                                   "hw:numa_nodes divide",
	"hw:numa_nodes=2 hw_numa_nodes=2":                   "hw:numa_nodes hw_numa_nodes",
	twoCells + "hw:numa_cpus.0=0-3":                     "hw:numa_nodes hw:numa_cpus.N",
	twoCells + "hw:numa_cpus.0=0-2 hw:numa_cpus.1=2-3":  "hw:numa_cpus.1 earlier",
	twoCells + "hw:numa_cpus.0=0 hw:numa_cpus.1=2-3":    "hw:numa_cpus.0 hw:numa_cpus.1 leave",
	twoCells + "hw_numa_mem.0=4096":                     "hw:numa_mem.0 hw_numa_mem.0",
	dedicated + "hw:numa_cpus.0=0-3 hw:numa_mem.0=1024": "hw:numa_mem.0 4096 1024",

	"hw:mem_page_size=huge":                     "hw:mem_page_size 2MB",
	"hw_mem_page_size=large":                    "hw:mem_page_size hw_mem_page_size",
	"hw:mem_page_size=2MB hw_mem_page_size=1GB": "hw:mem_page_size hw_mem_page_size",
	"hw:locked_memory=true":                     "hw:locked_memory hw:mem_page_size",

	"pci_passthrough:alias=t4":                                              "pci_passthrough:alias counts",
	"pci_passthrough:alias=t4:-1":                                           "pci_passthrough:alias counts",
	"pci_passthrough:alias=t5:1":                                            `pci_passthrough:alias "t5" "t4"?`,
	"pci_passthrough:alias=classy:1":                                        "pci_passthrough:alias vendor_id",
	"pci_passthrough:alias=t4:1" + strings.Repeat(",t4:1", 32):              "pci_passthrough:alias 32",
	"hw:pci_numa_affinity_policy=legacy hw_pci_numa_affinity_policy=socket": "hw:pci_numa_affinity_policy hw_pci_numa_affinity_policy",
}

func TestAContradictionNamesItsKeys(t *testing.T) {
	for words, named := range invalid {
		_, err := read(newReader(t), 4, 4096, words)
		for want := range strings.FieldsSeq(named) {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want it to hold %s", words, err, want)
			}
		}
	}
}

func TestAHugeFlavorIsReadAsSpans(t *testing.T) {
	wants, err := read(newReader(t), 1<<40, 1<<40, mixed+"hw:numa_nodes=2 hw:cpu_dedicated_mask=0-99999999999,^7")
	if err != nil || wants.PCPU != 99999999999 || wants.Guest.Cells[1].SharedCPUs != 1<<39 {
		t.Errorf("got %s, %v", describe(wants), err)
	}
}

func TestAPlainFlavorAllocatesNothing(t *testing.T) {
	r, flavor := newReader(t), &messages.Flavor{VCPUs: 1, ExtraSpecs: map[string]string{"resources:VGPU": "1"}}
	if n := testing.AllocsPerRun(10, func() { _, _ = r.Read(flavor, nil) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestLinesOfOneAliasMustAgree(t *testing.T) {
	for key, value := range map[string]string{"numa_policy": "required", "device_type": "type-VF"} {
		_, err := New(plugin.Settings{aliasOption.Key(): {`{"name": "a"}`, fmt.Sprintf(`{"name": "a", %q: %q}`, key, value)}})
		if err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("got %v, want it to name %s", err, key)
		}
	}
}

func TestTheOptionsThatItReadsAreDeclared(t *testing.T) {
	for _, read := range []plugin.Option{aliasOption, packOption} {
		if !slices.ContainsFunc(options.Deciding(), func(o plugin.Option) bool { return o.Key() == read.Key() }) {
			t.Errorf("no filter declares %s", read.Key())
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range valid {
		f.Add(uint64(4), uint64(4096), c.words)
	}
	for words := range invalid {
		f.Add(uint64(4), uint64(4096), words)
	}
	r := newReader(f)
	f.Fuzz(func(t *testing.T, vcpus, memoryMB uint64, words string) {
		whole := hardware.GuestCell{SharedCPUs: int64(min(vcpus, messages.MaxCount)), MemoryMB: int64(min(memoryMB, messages.MaxCount))}
		wants, err := read(r, whole.SharedCPUs, whole.MemoryMB, words)
		if err != nil || wants.Guest == nil || wants.Guest.Cells == nil {
			return
		}
		var sum hardware.GuestCell
		if wants.Guest.IsolateEmulator {
			sum.DedicatedCPUs++
		}
		for _, c := range wants.Guest.Cells {
			sum.SharedCPUs += c.SharedCPUs + c.DedicatedCPUs
			sum.DedicatedCPUs += c.DedicatedCPUs
			sum.MemoryMB += c.MemoryMB
		}
		whole.DedicatedCPUs = wants.PCPU
		if sum != whole {
			t.Errorf("the cells of %s add up to %v, not %v", describe(wants), sum, whole)
		}
	})
}

func FuzzMasksAgreeWithBits(f *testing.F) {
	f.Add([]byte{0, 9, 0, 3, 1, 1, 5, 0, 1, 8, 4, 0})
	f.Fuzz(func(t *testing.T, rules []byte) {
		var text strings.Builder
		var in [2]uint64
		for ; len(rules) >= 3; rules = rules[3:] {
			first := rules[0] % 32
			last := rules[0]%32 + rules[1]%32
			excludes := rules[2] % 2
			fmt.Fprintf(&text, "%s%d-%d,", "^"[:excludes], first, last)
			in[excludes] |= 1<<(last+1) - 1<<first
		}
		m, _ := parseMask(text.String(), nil)
		var got uint64
		for _, s := range m {
			got += 1<<s.end - 1<<s.start
		}
		if got != in[0]&^in[1] {
			t.Errorf("%s is %v", &text, m)
		}
	})
}
