package filters

import (
	"slices"

	"github.com/novasched/novasched/filters/plugin"
)

var imageMetadataPrefilter = schedulerSwitch("image_metadata_prefilter",
	"Demand the traits for the image's architecture, disk buses, and video, network and vIOMMU models (ImageMetadataFilter).")

// deviceTraits has, for each property, the start of its trait, and the Nova release that added it to the prefilter, if a later one did.
var deviceTraits = []struct {
	property, prefix string
	since            plugin.Release
}{
	{"hw_disk_bus", "COMPUTE_STORAGE_BUS_", 0},
	{"hw_cdrom_bus", "COMPUTE_STORAGE_BUS_", 0},
	{"hw_video_model", "COMPUTE_GRAPHICS_MODEL_", 0},
	{"hw_vif_model", "COMPUTE_NET_VIF_MODEL_", 0},
	{"hw_architecture", "HW_ARCH_", 25},
	{"hw_emulation_architecture", "COMPUTE_ARCH_", 25},
	{"hw_viommu_model", "COMPUTE_VIOMMU_MODEL_", 26},
}

var imageMetadataFilter = Filter{
	Name:    "ImageMetadataFilter",
	Options: []plugin.Option{imageMetadataPrefilter},
	Once:    true,
	Forced:  true,
	New: func(s plugin.Settings) (Prepare, error) {
		release := s.NovaRelease()
		return func(spec *plugin.RequestSpec) (Check, error) {
			var traits []string
			for _, device := range deviceTraits {
				if model := spec.ImageProperties[device.property]; model != "" && release.Knows(device.since) {
					traits = append(traits, traitFor(device.prefix, model))
				}
			}
			return withTraits(slices.Compact(traits), nil), nil
		}, nil
	},
}
