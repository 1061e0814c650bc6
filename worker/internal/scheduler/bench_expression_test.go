package scheduler

import (
	"fmt"
	"maps"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/workload"
)

// BenchmarkExpressions is BenchmarkCycle's plain workload under configurations with expressions.
func BenchmarkExpressions(b *testing.B) {
	for name, policy := range map[string]plugin.Settings{
		"host": {
			"filter_scheduler.enabled_filters": {"ComputeFilter", "gpu_hosts"},
			"filter_scheduler.weight_classes":  {"ram_share"},
			"filter:gpu_hosts.expression":      {`!("CUSTOM_GPU" in host.traits) || "VGPU" in request.resources`},
			"weigher:ram_share.expression":     {"double(host.free_ram_mb) / double(host.total_usable_ram_mb)"},
			"weigher:ram_share.multiplier":     {"2"},
		},
		"host-and-flavor": {
			"filter_scheduler.weight_classes": {"share_left"},
			"weigher:share_left.expression":   {"double(host.free_ram_mb - request.flavor.memory_mb) / double(host.total_usable_ram_mb)"},
		},
		"best-fit": {
			"filter_scheduler.weight_classes": {"best_fit"},
			"weigher:best_fit.expression":     {"host.free_ram_mb - request.flavor.memory_mb"},
			"weigher:best_fit.multiplier":     {"-1"},
		},
	} {
		for _, hosts := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", name, hosts), func(b *testing.B) {
				w := workload.Workload{Hosts: hosts, Seed: 1}
				settings := w.Settings()
				maps.Copy(settings, policy)
				r := newRig(b, settings)
				for n := range w.Hosts {
					report := w.Report(n)
					if n%10 == 0 {
						report.Traits = append(report.Traits, "CUSTOM_GPU")
					}
					r.apply(report, &messages.Heartbeat{Host: w.Host(n)})
				}
				cycle(b, r, w, w.Request, nil)
			})
		}
	}
}
