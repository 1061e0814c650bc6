package scheduler

import (
	"fmt"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
)

// traitFleet has nodes with 100 CPU features and 100 traits. No two have the same traits.
func traitFleet(t *testing.T, hosts int, settings plugin.Settings) *rig {
	r := newRig(t, settings)
	for _, host := range ids("h", hosts) {
		r.apply(&messages.NodeReport{
			Host: host, Node: host, VCPUs: 64, MemoryMB: 65536, Traits: append(ids("CUSTOM_T", 99), "CUSTOM_"+host),
			CPUInfo: `{"features": ["` + strings.Join(ids("feature", 100), `", "`) + `"]}`,
		})
	}
	return r
}

func TestTheTurnsOfAnExpressionsLoopsAreCharged(t *testing.T) {
	const avoids = `request.scheduler_hints.avoid.all(name, !(name in host.cpu_info.features))`
	for name, settings := range map[string]plugin.Settings{
		"picky":         {"filter_scheduler.enabled_filters": {"picky"}, "filter:picky.expression": {avoids}},
		"weigher:picky": {"filter_scheduler.enabled_filters": {}, "weigher:picky.expression": {avoids + " ? 1.0 : 0.0"}},
	} {
		t.Run(name, func(t *testing.T) {
			// The length of 500 short names alone would stay within the budget on so few nodes.
			r := traitFleet(t, 300, settings)
			avoiding := func(names int) *messages.Request {
				return &messages.Request{RequestID: fmt.Sprint("r", names), Flavor: small, SchedulerHints: map[string][]string{"avoid": ids("n", names)}}
			}
			expectOverBudget(t, r.claim(avoiding(500)).Error, name)
			if reply := r.claim(avoiding(10)); reply.Error != nil {
				t.Errorf("a short hint: %v", reply.Error)
			}
		})
	}
}

func TestALoopOverANodesOwnTraitsFitsTheBudgetOfAnyFleet(t *testing.T) {
	const hosts = 200
	r := traitFleet(t, hosts, plugin.Settings{
		"filter_scheduler.enabled_filters": {"picky"},
		"filter:picky.expression":          {`host.traits.all(trait, trait != request.project_id)`},
	})
	if reply := r.claim(&messages.Request{RequestID: "r", Flavor: small, ProjectID: "shop"}); reply.Error != nil || r.spent() > hosts*stepsPerNode {
		t.Errorf("it took %d steps for each node, and got %v", r.spent()/hosts, reply.Error)
	}
}
