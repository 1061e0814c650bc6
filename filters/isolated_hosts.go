package filters

import (
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var (
	isolatedImages = plugin.Option{
		Section: "filter_scheduler", Name: "isolated_images", Kind: plugin.List,
		Help: "The ids of the images that run only on isolated_hosts.",
	}
	isolatedHosts = plugin.Option{
		Section: "filter_scheduler", Name: "isolated_hosts", Kind: plugin.List,
		Help: "The hosts for isolated_images.",
	}
	restrictIsolatedHosts = plugin.Option{
		Section: "filter_scheduler", Name: "restrict_isolated_hosts_to_isolated_images", Kind: plugin.Bool, Default: "true",
		Help: "Keep all other images off isolated_hosts.",
	}
)

var isolatedHostsFilter = Filter{
	Name:    "IsolatedHostsFilter",
	Options: []plugin.Option{isolatedImages, isolatedHosts, restrictIsolatedHosts},
	Once:    true,
	New: func(s plugin.Settings) (Prepare, error) {
		images, hosts := slices.Sorted(slices.Values(s.List(isolatedImages))), slices.Sorted(slices.Values(s.List(isolatedHosts)))
		isolated := Check{
			Reads:  ReadsIdentity,
			Key:    "isolated",
			Passes: func(h *state.HostState) bool { return among(hosts, h.Host()) },
			Reason: func(*state.HostState) string { return "is not in isolated_hosts, but the image is in isolated_images" },
		}
		var ordinary Check
		if s.Bool(restrictIsolatedHosts) && len(hosts) > 0 {
			ordinary = Check{
				Reads:  ReadsIdentity,
				Key:    "ordinary",
				Passes: func(h *state.HostState) bool { return !among(hosts, h.Host()) },
				Reason: func(*state.HostState) string { return "is in isolated_hosts, but the image is not in isolated_images" },
			}
		}
		return func(spec *plugin.RequestSpec) (Check, error) {
			if spec.Image != nil && spec.Image.ID != "" && among(images, spec.Image.ID) {
				return isolated, nil
			}
			return ordinary, nil
		}, nil
	},
}
