package filters

import (
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
)

func TestTraits(t *testing.T) {
	fleet := newFleet(
		&report{Host: "a", Traits: []string{"X", "COMPUTE_IMAGE_TYPE_RAW", "COMPUTE_STORAGE_BUS_SCSI", "COMPUTE_NET_VIF_MODEL_SPAPR_VLAN"}},
		&report{Host: "b", Traits: []string{"X", "Y", "COMPUTE_STORAGE_BUS_SCSI", "COMPUTE_STORAGE_BUS_IDE", "COMPUTE_GRAPHICS_MODEL_QXL"}},
	)
	run(t, "TraitsFilter", fleet, []trial{
		{name: "all required traits must be there", spec: plugin.RequestSpec{RequiredTraits: []string{"X", "Y"}}, passing: "b", reason: "lacks the trait Y"},
		{
			name: "no forbidden one may be", spec: plugin.RequestSpec{RequiredTraits: []string{"X"}, ForbiddenTraits: []string{"Y"}},
			passing: "a", reason: "has the forbidden trait Y",
		},
		{name: "a reason stays short", spec: plugin.RequestSpec{RequiredTraits: []string{"A", "B", "C", "D", "E", "F"}}, reason: "lacks the trait A, B, C, D and 2 more"},
	})
	raw := &messages.Image{DiskFormat: "raw"}
	run(t, "ImageTypeFilter", fleet, []trial{
		{name: "the format needs its trait", request: messages.Request{Image: raw}, passing: "a", reason: "lacks the trait COMPUTE_IMAGE_TYPE_RAW"},
		{name: "unless the instance boots from a volume", request: messages.Request{Image: raw, IsBFV: true}, passing: "a b"},
		{name: "or the format is not given", request: messages.Request{Image: &messages.Image{}}, passing: "a b"},
	})
	image := func(properties texts) plugin.RequestSpec { return plugin.RequestSpec{ImageProperties: properties} }
	run(t, "ImageMetadataFilter", fleet, []trial{
		{name: "other properties need nothing", spec: image(texts{"os_distro": "debian"}), passing: "a b"},
		{name: "the architecture needs its trait", spec: image(texts{"hw_architecture": "x86_64"}), reason: "lacks the trait HW_ARCH_X86_64"},
		{name: "an emulated one another", spec: image(texts{"hw_emulation_architecture": "s390x"}), reason: "lacks the trait COMPUTE_ARCH_S390X"},
		{name: "and so does a vIOMMU", spec: image(texts{"hw_viommu_model": "intel"}), reason: "lacks the trait COMPUTE_VIOMMU_MODEL_INTEL"},
		{name: "each bus needs its trait", spec: image(texts{"hw_disk_bus": "scsi", "hw_cdrom_bus": "ide"}), passing: "b"},
		{name: "so does the video model", spec: image(texts{"hw_video_model": "qxl"}), passing: "b"},
		{name: "a dash is an underscore", spec: image(texts{"hw_vif_model": "spapr-vlan"}), passing: "a"},
	})
}

func TestImageProperties(t *testing.T) {
	fleet := newFleet(
		&report{Host: "a", HypervisorVersion: 6002000, SupportedInstances: [][3]string{{"x86_64", "kvm", "hvm"}, {"aarch64", "qemu", "hvm"}}},
		&report{Host: "b", HypervisorVersion: 8000000, SupportedInstances: [][3]string{{"AMD64", "QEMU", "hv"}}},
		&report{Host: "c"},
	)
	image := func(properties texts) plugin.RequestSpec {
		spec := plugin.RequestSpec{ImageProperties: properties}
		if properties["img_hv_requested_version"] != "" {
			spec.AcceptsVersion = func(version int64) bool { return version >= 7000000 }
		}
		return spec
	}
	arm := plugin.Settings{"filter_scheduler.image_properties_default_architecture": {"AArch64"}}
	run(t, "ImagePropertiesFilter", fleet, []trial{
		{name: "an image that asks nothing goes anywhere", passing: "a b c"},
		{name: "a node's triples are made canonical", spec: image(texts{"hw_architecture": "x86_64"}), passing: "a b", reason: "needs x86_64/any/any, supports none"},
		{name: "one triple must hold all", spec: image(texts{"hw_architecture": "x86_64", "img_hv_type": "qemu"}), passing: "b"},
		{name: "the default architecture holds without an image", settings: arm, passing: "a"},
		{name: "and for an image that names none", settings: arm, spec: image(texts{"hw_vm_mode": "hvm"}), passing: "a"},
		{name: "but not for one that does", settings: arm, spec: image(texts{"hw_architecture": "x86_64"}), passing: "a b"},
		{
			name: "the version must be met", spec: image(texts{"hw_architecture": "x86_64", "img_hv_requested_version": ">=7.0"}),
			passing: "b", reason: `needs a hypervisor version ">=7.0", has 6002000`,
		},
		{name: "a version alone asks nothing", spec: image(texts{"img_hv_requested_version": ">=7.0"}), passing: "a b c"},
	})
}

func TestIsolatedHosts(t *testing.T) {
	settings := func(restrict string, images ...string) plugin.Settings {
		return plugin.Settings{
			"filter_scheduler.isolated_hosts": {"z", "a"}, "filter_scheduler.isolated_images": images,
			"filter_scheduler.restrict_isolated_hosts_to_isolated_images": {restrict},
		}
	}
	secret := messages.Request{Image: &messages.Image{ID: "secret"}}
	run(t, "IsolatedHostsFilter", newFleet(&report{Host: "a"}, &report{Host: "b"}), []trial{
		{name: "an isolated image needs an isolated host", settings: settings("false", "secret"), request: secret, passing: "a"},
		{name: "other images are kept off it", settings: settings("true", "secret"), passing: "b"},
		{name: "even with no isolated image", settings: settings("true"), request: secret, passing: "b"},
		{name: "unless that is switched off", settings: settings("false", "secret"), passing: "a b"},
	})
}
