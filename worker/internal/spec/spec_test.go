package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
)

type texts = map[string]string

func request(specs, properties texts) *messages.Request {
	return &messages.Request{
		Flavor: messages.Flavor{VCPUs: 4, MemoryMB: 1024, RootGB: 10, EphemeralGB: 5, SwapMB: 1025, ExtraSpecs: specs},
		Image:  &messages.Image{Properties: properties},
	}
}

func build(t testing.TB, r *messages.Request) (*plugin.RequestSpec, error) {
	t.Helper()
	b, err := New(nil)
	if err != nil {
		t.Fatal(err)
	}
	return b.Build(r)
}

// summary writes the demand, then +required and -forbidden traits.
func summary(spec *plugin.RequestSpec) string {
	var words []string
	for _, a := range spec.Demand {
		words = append(words, fmt.Sprintf("%s=%d", a.Class, a.N))
	}
	for _, trait := range spec.RequiredTraits {
		words = append(words, "+"+trait)
	}
	for _, trait := range spec.ForbiddenTraits {
		words = append(words, "-"+trait)
	}
	return strings.Join(words, " ")
}

func TestDemandAndTraits(t *testing.T) {
	const plain = "DISK_GB=17 MEMORY_MB=1024 VCPU=4"
	for _, c := range []struct {
		name              string
		specs, properties texts
		want              string
	}{
		{"swap is rounded up", nil, nil, plain},
		{"a class is set or removed", texts{"resources:VCPU": "1", "resources:DISK_GB": "0", "resources:MEMORY_MB": " 4.0"}, nil, "MEMORY_MB=4 VCPU=1"},
		{"groups add up", texts{"resources:VGPU": "1", "resources1:VGPU": "2", "resources_a-B:VGPU": "0", "resources2:FPGA": "0"}, nil, plain + " VGPU=3"},
		{"a group replaces the flavor's size too", texts{"resources1:MEMORY_MB": "1"}, nil, "DISK_GB=17 MEMORY_MB=1 VCPU=4"},
		{"other keys are no groups", texts{"resources.x:VGPU": "?", "resources": "?", "trait": "?", "my:trait:X": "?"}, nil, plain},
		{
			"traits are sorted and distinct, and an image only requires",
			texts{"trait:B": "required", "trait1:A": "required", "trait:C": "forbidden"}, texts{"trait:B": "required", "trait:D": "forbidden"}, plain + " +A +B -C",
		},
		{"secure boot may be required", nil, texts{"os_secure_boot": "required"}, plain + " +COMPUTE_SECURITY_UEFI_SECURE_BOOT"},
		{"or optional", texts{"os:secure_boot": "optional"}, nil, plain},
		{"a TPM has a trait for each version", texts{"hw:tpm_version": "1.2"}, texts{"hw_tpm_version": "1.2"}, plain + " +COMPUTE_SECURITY_TPM_1_2"},
		{"and a model from either side", texts{"hw:tpm_model": "tpm-crb"}, texts{"hw_tpm_version": "2.0"}, plain + " +COMPUTE_SECURITY_TPM_2_0"},
		{"encrypted memory takes a context", texts{"hw:mem_encryption": "Yes"}, texts{"hw_firmware_type": "uefi"}, "DISK_GB=17 MEMORY_MB=1024 MEM_ENCRYPTION_CONTEXT=1 VCPU=4"},
		{"plain memory takes none", texts{"hw:mem_encryption": "false"}, nil, plain},
		{"each pmem label takes a namespace", texts{"hw:pmem": "4gb, ,a--b,4GB"}, nil, "CUSTOM_PMEM_NAMESPACE_4GB=2 CUSTOM_PMEM_NAMESPACE_A_B=1 " + plain},
		{
			"dedicated CPUs replace shared ones", texts{"hw:cpu_policy": "dedicated", "hw:emulator_threads_policy": "isolate", "hw:cpu_thread_policy": "isolate"}, nil,
			"DISK_GB=17 MEMORY_MB=1024 PCPU=5 -HW_CPU_HYPERTHREADING",
		},
		{"a mixed guest has both", texts{"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "0"}, nil, "DISK_GB=17 MEMORY_MB=1024 PCPU=1 VCPU=3"},
		{"PCPU as a resource counts once", texts{"resources1:PCPU": "4"}, nil, "DISK_GB=17 MEMORY_MB=1024 PCPU=4"},
		{"hyperthreading is an ordinary trait", texts{"trait:HW_CPU_HYPERTHREADING": "required"}, nil, plain + " +HW_CPU_HYPERTHREADING"},
	} {
		t.Run(c.name, func(t *testing.T) {
			spec, err := build(t, request(c.specs, c.properties))
			if err != nil {
				t.Fatal(err)
			}
			if got := summary(spec); got != c.want {
				t.Errorf("%s, want %s", got, c.want)
			}
		})
	}
}

func TestAVolumeTakesThePlaceOfTheRootDiskOnly(t *testing.T) {
	r := request(nil, nil)
	r.IsBFV = true
	if spec, err := build(t, r); err != nil || spec.Wants("DISK_GB") != 7 {
		t.Errorf("%v, %v; want 7 GB", spec, err)
	}
}

func TestInvalidRequestsNameTheField(t *testing.T) {
	type given struct{ specs, properties texts }
	for want, requests := range map[string][]given{
		"flavor.extra_specs.resources:A: must be a whole number": {
			{specs: texts{"resources:A": "-1"}}, {specs: texts{"resources:A": "1.5"}}, {specs: texts{"resources:A": ""}},
			{specs: texts{"resources:A": "1099511627777"}}, {specs: texts{"resources:A": "x", "resources:B": "x", "trait:C": "x"}},
		},
		"flavor: must demand at most":                       {{specs: texts{"resources:A": "1099511627776", "resources1:A": "1"}}},
		"flavor.extra_specs.resources1:: must name":         {{specs: texts{"resources1:": "1"}}},
		"flavor.extra_specs.trait:: must name":              {{specs: texts{"trait:": "required"}}},
		"flavor.extra_specs.trait1:X: must be required":     {{specs: texts{"trait1:X": "Required"}}},
		"image.properties.trait:X: must be required":        {{properties: texts{"trait:X": "yes"}}},
		"image.properties.architecture: must be one of":     {{properties: texts{"architecture": "z80"}}},
		"image.properties.img_hv_type: must be one of":      {{properties: texts{"img_hv_type": "kmv"}}},
		"image.properties.hw_vm_mode: must be one of":       {{properties: texts{"hw_vm_mode": ""}}},
		"image.properties.os_secure_boot: must be one of":   {{properties: texts{"os_secure_boot": "yes"}}},
		"flavor.extra_specs.os:secure_boot: must agree":     {{texts{"os:secure_boot": "required"}, texts{"os_secure_boot": "disabled"}}},
		"flavor.extra_specs.hw:tpm_version: must be one of": {{specs: texts{"hw:tpm_version": "2"}}},
		"flavor.extra_specs.hw:tpm_model: must be one of":   {{specs: texts{"hw:tpm_version": "2.0", "hw:tpm_model": "x"}}},
		"must be 2.0 for the model tpm-crb":                 {{specs: texts{"hw:tpm_version": "1.2", "hw:tpm_model": "tpm-crb"}}},
		"flavor.extra_specs.hw:mem_encryption: must agree":  {{texts{"hw:mem_encryption": "no"}, texts{"hw_mem_encryption": "true"}}},
		"image.properties.hw_firmware_type: must be uefi":   {{specs: texts{"hw:mem_encryption": "true"}}},
		"image.properties.hw_machine_type: must be a q35":   {{properties: texts{"hw_mem_encryption": "1", "hw_firmware_type": "uefi", "hw_machine_type": "pc"}}},
		"hw:cpu_policy": {{specs: texts{"hw:cpu_policy": "pinned"}}},
	} {
		for _, r := range requests {
			if _, err := build(t, request(r.specs, r.properties)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%v: error %v, want %q", r, err, want)
			}
		}
	}
}

func TestImagePropertiesAreMadeCanonical(t *testing.T) {
	for name, c := range map[string]struct{ given, want texts }{
		"old names and synonyms are read": {
			texts{"architecture": "AMD64", "hypervisor_type": "xapi", "vm_mode": "baremetal", "vmware_ostype": "Other"},
			texts{"hw_architecture": "x86_64", "img_hv_type": "xen", "hw_vm_mode": "hvm", "os_distro": "Other"},
		},
		"a current name beats an old one": {texts{"architecture": "aarch64", "hw_architecture": "i386"}, texts{"hw_architecture": "i686"}},
		"free text keeps its case":        {texts{"os_type": "Linux", "mine": "Gold"}, texts{"os_type": "linux", "mine": "Gold"}},
		"an adapter is a bus and a model": {texts{"vmware_adaptertype": "paraVirtual"}, texts{"hw_disk_bus": "scsi", "hw_scsi_model": "vmpvscsi"}},
		"or only a bus":                   {texts{"vmware_adaptertype": "ide"}, texts{"hw_disk_bus": "ide"}},
	} {
		t.Run(name, func(t *testing.T) {
			spec, err := build(t, request(nil, c.given))
			if err != nil || !maps.Equal(spec.ImageProperties, c.want) {
				t.Errorf("%+v, %v; want %v", spec, err, c.want)
			}
		})
	}
}

func TestVersionRequirements(t *testing.T) {
	versions := []int64{0, 4001999, 4002, 4002000, 6002001, 8000000}
	for text, want := range map[string][]int64{
		">=4.2, <8.0": {0, 4002, 4002000, 6002001},
		"==4.2.0":     {0, 4002, 4002000},
		"!= 4.2":      {0, 4001999, 6002001, 8000000},
		">6.2":        {0, 6002001, 8000000},
		"<=4.1.999":   {0, 4001999},
		"<4.10":       {0, 4001999, 4002, 4002000},
	} {
		spec, err := build(t, request(nil, texts{"img_hv_requested_version": text, "hypervisor_version_requires": "==1.0"}))
		if err != nil {
			t.Fatal(err)
		}
		if got := slices.DeleteFunc(slices.Clone(versions), func(v int64) bool { return !spec.AcceptsVersion(v) }); !slices.Equal(got, want) {
			t.Errorf("%s accepts %v, want %v", text, got, want)
		}
	}
	for _, text := range []string{"", "4.2", "=4.2", "=>4.2", ">=4", ">=4.2.0.1", ">=4.x", ">=4.2,", ">=-4.2", strings.Repeat(">1.0,", 32) + ">1.0"} {
		_, err := build(t, request(nil, texts{"hypervisor_version_requires": text}))
		if err == nil || !strings.HasPrefix(err.Error(), "image.properties.hypervisor_version_requires: ") {
			t.Errorf("%q: error %v", text, err)
		}
	}
}

func FuzzBuild(f *testing.F) {
	f.Add("resources1:VCPU", "2", "architecture", "amd64")
	f.Add("trait:X", "forbidden", "hypervisor_version_requires", ">=4.2, <8.0")
	f.Add("hw:pmem", "a,é,,b", "vmware_adaptertype", "lsiLogicsas")
	f.Add("hw:cpu_policy", "dedicated", "hw_tpm_version", "2.0")
	f.Fuzz(func(t *testing.T, key, value, property, text string) {
		r := request(texts{key: value}, texts{property: text})
		spec, err := build(t, r)
		if !maps.Equal(r.Flavor.ExtraSpecs, texts{key: value}) || !maps.Equal(r.Image.Properties, texts{property: text}) {
			t.Errorf("the request changed: %+v", r)
		}
		if err != nil {
			return
		}
		for i, a := range spec.Demand {
			if a.N <= 0 || a.N > messages.MaxCount || i > 0 && spec.Demand[i-1].Class >= a.Class || cap(spec.Demand) > len(spec.Demand) {
				t.Errorf("demand %v of capacity %d", spec.Demand, cap(spec.Demand))
			}
		}
		if spec.AcceptsVersion != nil && !spec.AcceptsVersion(0) {
			t.Error("a node with no version fails")
		}
	})
}

func BenchmarkBuild(b *testing.B) {
	builder, err := New(nil)
	if err != nil {
		b.Fatal(err)
	}
	for name, r := range map[string]*messages.Request{
		"plain":       request(nil, nil),
		"constrained": request(texts{"trait:HW_CPU_X86_AVX512F": "required"}, texts{"hw_architecture": "x86_64"}),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := builder.Build(r); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
