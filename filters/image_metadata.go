package filters

import (
	"slices"

	"github.com/novasched/novasched/filters/plugin"
)

var imageMetadataPrefilter = schedulerSwitch("image_metadata_prefilter",
	"Demand the traits for the image's disk buses, video model and network model (ImageMetadataFilter).")

var deviceTraits = []struct{ property, prefix string }{
	{"hw_disk_bus", "COMPUTE_STORAGE_BUS_"},
	{"hw_cdrom_bus", "COMPUTE_STORAGE_BUS_"},
	{"hw_video_model", "COMPUTE_GRAPHICS_MODEL_"},
	{"hw_vif_model", "COMPUTE_NET_VIF_MODEL_"},
}

var imageMetadataFilter = Filter{
	Name:    "ImageMetadataFilter",
	Options: []plugin.Option{imageMetadataPrefilter},
	Once:    true,
	Forced:  true,
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		var traits []string
		for _, device := range deviceTraits {
			if model := spec.ImageProperties[device.property]; model != "" {
				traits = append(traits, traitFor(device.prefix, model))
			}
		}
		return withTraits(slices.Compact(traits), nil), nil
	}),
}
