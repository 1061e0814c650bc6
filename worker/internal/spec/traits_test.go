package spec

import (
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
)

func buildFor(t *testing.T, release string, r *messages.Request) (*plugin.RequestSpec, error) {
	t.Helper()
	b, err := New(plugin.Settings{"novasched.nova_release": {release}})
	if err != nil {
		t.Fatal(err)
	}
	return b.Build(r)
}

func TestFeaturesFollowTheRelease(t *testing.T) {
	tpm, uefi := texts{"hw_tpm_version": "2.0"}, texts{"hw_firmware_type": "uefi"}
	for _, c := range []struct {
		release           string
		specs, properties texts
		// want has the traits without COMPUTE_, then "!" for each warning; or else a part of the error.
		want string
	}{
		{"0", texts{"hw:ephemeral_encryption": "yes"}, texts{"hw_ephemeral_encryption_format": "luksv2"}, "EPHEMERAL_ENCRYPTION EPHEMERAL_ENCRYPTION_LUKSV2"},
		{"0", texts{"hw:ephemeral_encryption_format": "luks"}, texts{"hw_ephemeral_encryption": "false"}, ""},
		{"0", texts{"hw:ephemeral_encryption": "true"}, texts{"hw_ephemeral_encryption": "false"}, "hw:ephemeral_encryption: must agree"},
		{"0", texts{"hw:ephemeral_encryption": "true", "hw:ephemeral_encryption_format": "zip"}, nil, "must be one of plain, luks, luksv2"},
		{"26", texts{"accel:device_profile": "fpga"}, nil, "ACCELERATORS !"},
		{"2024.1", texts{"hw:maxphysaddr_mode": "emulate", "hw:maxphysaddr_bits": "42"}, texts{"hw_virtio_packed_ring": "True"}, "ADDRESS_SPACE_EMULATED NET_VIRTIO_PACKED"},
		{"2023.2", texts{"hw:maxphysaddr_mode": "emulate"}, texts{"hw_virtio_packed_ring": "True"}, "! !"},
		{"0", nil, texts{"hw_maxphysaddr_mode": "passthrough", "hw_sound_model": "virtio"}, "ADDRESS_SPACE_PASSTHROUGH SOUND_MODEL_VIRTIO"},
		{"0", texts{"hw:sound_model": "ich9"}, nil, ""},
		{"30", nil, texts{"hw_firmware_stateless": "true", "hw_firmware_type": "uefi"}, "SECURITY_STATELESS_FIRMWARE"},
		{"30", nil, texts{"hw_firmware_stateless": "true"}, "must be uefi"},
		{"0", texts{"hw:tpm_model": "tpm-crb"}, tpm, "SECURITY_TPM_2_0 !"},
		{"30", texts{"hw:tpm_model": "tpm-crb"}, tpm, "SECURITY_TPM_2_0 SECURITY_TPM_CRB"},
		{"2026.1", nil, tpm, "SECURITY_TPM_2_0 SECURITY_TPM_SECRET_SECURITY_USER SECURITY_TPM_TIS"},
		{"0", texts{"hw:tpm_secret_security": "host"}, tpm, "SECURITY_TPM_2_0 SECURITY_TPM_SECRET_SECURITY_HOST"},
		{"0", texts{"hw:tpm_secret_security": "guest"}, tpm, "must be one of user, host, deployment"},
		{"0", texts{"hw:mem_encryption": "true"}, uefi, ""},
		{"32", texts{"hw:mem_encryption": "true"}, uefi, "HW_CPU_X86_AMD_SEV"},
		{"0", texts{"hw:mem_encryption": "true", "hw:mem_encryption_model": "amd-sev-es"}, uefi, "HW_CPU_X86_AMD_SEV_ES"},
		{"31", texts{"hw:mem_encryption": "true", "hw:mem_encryption_model": "amd-sev-es"}, uefi, "!"},
		{"19", texts{"hw:ephemeral_encryption": "true", "accel:device_profile": "a", "hw:maxphysaddr_mode": "odd"}, nil, "! ! !"},
	} {
		spec, err := buildFor(t, c.release, request(c.specs, c.properties))
		if err != nil {
			if !strings.Contains(c.want, "must") || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%v: %v", c, err)
			}
			continue
		}
		got := strings.ReplaceAll(strings.Join(spec.RequiredTraits, " "), "COMPUTE_", "") + strings.Repeat(" !", len(spec.Warnings))
		if strings.TrimSpace(got) != c.want {
			t.Errorf("%v: got %q", c, got)
		}
	}
}

func TestPersistentMemoryImpliesOneCell(t *testing.T) {
	for release, cells := range map[string]bool{"0": true, "19": false} {
		spec, err := buildFor(t, release, request(texts{"hw:pmem": "4GB"}, nil))
		if err != nil || (spec.Guest != nil) != cells || cells && len(spec.Guest.Cells) != 1 {
			t.Errorf("release %s: got %+v, %v", release, spec.Guest, err)
		}
	}
}

func TestRequestedResourcesAddToTheFlavor(t *testing.T) {
	r := request(texts{"resources:VGPU": "1"}, nil)
	r.RequestedResources = []messages.RequestGroup{
		{Resources: map[string]int64{"NET_BW_EGR_KILOBIT_PER_SEC": 100, "VGPU": 1}, RequiredTraits: []string{"B"}},
		{Resources: map[string]int64{"NET_BW_EGR_KILOBIT_PER_SEC": 50, "VCPU": 1, "FPGA": 0}, RequiredTraits: []string{"A", "B"}, ForbiddenTraits: []string{"C"}},
	}
	const want = "DISK_GB=17 MEMORY_MB=1024 NET_BW_EGR_KILOBIT_PER_SEC=150 VCPU=5 VGPU=2 +A +B -C"
	if spec, err := build(t, r); err != nil || summary(spec) != want {
		t.Errorf("got %s, %v", summary(spec), err)
	}
}

func TestResolvedPCIRequestsReplaceTheAliases(t *testing.T) {
	r := request(texts{"pci_passthrough:alias": "unknown:1", "hw:pci_numa_affinity_policy": "preferred"}, nil)
	r.PCIRequests = []messages.PCIRequest{
		{Count: 2, AliasName: "gpu", Spec: []messages.PCISpec{{VendorID: "10de"}}},
		{Count: 1, NUMAPolicy: "required", Spec: []messages.PCISpec{{PhysicalNetwork: "net1"}}},
	}
	spec, err := build(t, r)
	if err != nil {
		t.Fatal(err)
	}
	d := spec.Guest.Devices
	if len(d) != 2 || d[0].Count != 2 || d[0].Policy != "preferred" || d[1].Policy != "required" || d[1].Specs[0].PhysicalNetwork != "net1" {
		t.Errorf("got %+v", d)
	}
	r.PCIRequests = make([]messages.PCIRequest, 33)
	if _, err := build(t, r); err == nil || !strings.Contains(err.Error(), "pci_requests: must hold at most 32") {
		t.Errorf("got %v", err)
	}
}
