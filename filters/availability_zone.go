package filters

import (
	"fmt"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var availabilityZoneFilter = Filter{
	Name:   "AvailabilityZoneFilter",
	Once:   true,
	Forced: true,
	New: func(s plugin.Settings) (Prepare, error) {
		fallback := []string{s.DefaultZone()}
		zonesOf := func(h *state.HostState) []string {
			if zones := h.AggregateValuesOf("availability_zone"); len(zones) > 0 {
				return zones
			}
			return fallback
		}
		inZone := remembering(func(zone string) Check {
			return Check{
				Reads:  ReadsKind,
				Key:    zone,
				Passes: func(h *state.HostState) bool { return among(zonesOf(h), zone) },
				Reason: func(h *state.HostState) string { return fmt.Sprintf("is in zone %s, not %s", listed(zonesOf(h)), zone) },
			}
		})
		return func(spec *plugin.RequestSpec) (Check, error) {
			if spec.AvailabilityZone == "" {
				return Check{}, nil
			}
			return inZone(spec.AvailabilityZone), nil
		}, nil
	},
}
