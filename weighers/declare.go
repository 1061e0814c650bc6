package weighers

import (
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

func multiplier(name, value, help string) plugin.Option {
	return plugin.Option{Section: "filter_scheduler", Name: name, Kind: plugin.Float, Default: value, Help: help}
}

// byNode is the New of a weigher that reads neither settings nor the request.
func byNode(raw func(*state.HostState) float64) func(plugin.Settings) (Scale, error) {
	return func(plugin.Settings) (Scale, error) { return Scale{Raw: raw}, nil }
}

// byRequest is the New of a weigher that reads the request, but no settings.
func byRequest(prepare func(*plugin.RequestSpec) Score) func(plugin.Settings) (Scale, error) {
	return func(plugin.Settings) (Scale, error) { return Scale{Prepare: prepare}, nil }
}
