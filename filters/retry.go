package filters

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

var retryFilter = Filter{
	Name: "RetryFilter",
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		if spec.Retry == nil || len(spec.Retry.Hosts) == 0 {
			return Check{}, nil
		}
		var key []byte
		tried := make(map[[2]string]bool, len(spec.Retry.Hosts))
		for _, node := range spec.Retry.Hosts {
			tried[node], key = true, appendKey(key, node[:]...)
		}
		return Check{
			Reads:  ReadsIdentity,
			Key:    string(key),
			Passes: func(h *state.HostState) bool { return !tried[[2]string{h.Host(), h.Node()}] },
			Reason: func(*state.HostState) string {
				return "is in retry.hosts: it was tried, or the caller has ruled it out, as the bridge does once Placement turns it down"
			},
		}, nil
	}),
}
