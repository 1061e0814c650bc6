package filters

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var (
	isolationNamespace = plugin.Option{
		Section: "filter_scheduler", Name: "aggregate_image_properties_isolation_namespace",
		Help: "If set, only aggregate keys that begin with it and the separator are held against an image.",
	}
	isolationSeparator = plugin.Option{
		Section: "filter_scheduler", Name: "aggregate_image_properties_isolation_separator", Default: ".",
		Help: "What follows the namespace in such a key.",
	}
)

var aggregateImagePropertiesIsolation = Filter{
	Name:    "AggregateImagePropertiesIsolation",
	Options: []plugin.Option{isolationNamespace, isolationSeparator},
	Once:    true,
	New: func(s plugin.Settings) (Prepare, error) {
		prefix := s.String(isolationNamespace)
		if prefix != "" {
			prefix += s.String(isolationSeparator)
		}
		counts := func(key, value string) bool { return value != "" && strings.HasPrefix(key, prefix) }
		return func(spec *plugin.RequestSpec) (Check, error) {
			properties, key := pairsOf(spec.ImageProperties, counts)
			if properties == nil {
				return Check{}, nil
			}
			return Check{
				Reads:  ReadsKind,
				Key:    key,
				Cost:   lookupSteps * int64(len(properties)),
				Passes: func(h *state.HostState) bool { return refusedProperty(h, properties) < 0 },
				Reason: func(h *state.HostState) string {
					p := properties[max(0, refusedProperty(h, properties))]
					return fmt.Sprintf("takes images whose %s is %s, not %.80q", p.key, listed(h.AggregateValuesOf(p.key)), p.value)
				},
			}, nil
		}, nil
	},
}

// refusedProperty is the index of the first property that the node's aggregates have other values for, or -1.
func refusedProperty(h *state.HostState, properties []pair) int {
	return slices.IndexFunc(properties, func(p pair) bool {
		values := h.AggregateValuesOf(p.key)
		return len(values) > 0 && !among(values, p.value)
	})
}
