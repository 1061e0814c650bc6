package filters

import (
	"strings"

	"github.com/novasched/novasched/filters/plugin"
)

var imageTypeSupport = schedulerSwitch("query_placement_for_image_type_support",
	"Demand the trait COMPUTE_IMAGE_TYPE_<disk_format> of the image (ImageTypeFilter).")

var imageTypeFilter = Filter{
	Name:    "ImageTypeFilter",
	Options: []plugin.Option{imageTypeSupport},
	Once:    true,
	Forced:  true,
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		if spec.IsBFV || spec.Image == nil || spec.Image.DiskFormat == "" {
			return Check{}, nil
		}
		return withTraits([]string{traitFor("COMPUTE_IMAGE_TYPE_", spec.Image.DiskFormat)}, nil), nil
	}),
}

func traitFor(prefix, value string) string {
	return prefix + strings.ToUpper(strings.ReplaceAll(value, "-", "_"))
}
