package fleet_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
)

func randomFleet(random *rand.Rand) string {
	var file strings.Builder
	for i := range 8 {
		host := fmt.Sprint("h", i/2+i%2*random.IntN(2))
		file.WriteString(typed("compute.state."+host, fmt.Sprintf(`{"host": %q, "node": "n%d", "vcpus": %d, "memory_mb": %d, "memory_mb_used": 700,
			"memory_mb_reserved": 512, "ram_allocation_ratio": 1.5, "local_gb": 200, "disk_available_least": %d, "resources": {"VGPU": {"total": %d}},
			"numa_topology": {"cells": [{"id": 0, "cpuset": [0], "pcpuset": [1, 2, 3], "memory_mb": 8192}, {"id": 1, "pcpuset": [4, 5, 6], "memory_mb": 8192}]}}`,
			host, i, 1+random.IntN(8), 1024+random.IntN(16384), random.IntN(200), random.IntN(4))) + beat(host))
	}
	return strings.ReplaceAll(file.String(), "\n\t", " ") + typed("scheduler.update_service", `{"host": "h1", "disabled": true}`) +
		ask(`, "instance_group": {"uuid": "old", "policy": "affinity"}`)
}

func TestCapacityIsHowOftenTheRequestIsPlaced(t *testing.T) {
	settings := plugin.Settings{
		"filter_scheduler.max_instances_per_host": {"9"},
		"filter_scheduler.enabled_filters": {
			"ComputeFilter", "DiskFilter", "NumInstancesFilter", "JsonFilter", "NUMATopologyFilter", "ServerGroupAffinityFilter", "ServerGroupAntiAffinityFilter",
		},
	}
	for name, c := range map[string]struct{ specs, more string }{
		"plain":               {},
		"other classes":       {specs: `"resources:VGPU": 1`},
		"pinned CPUs":         {specs: `"hw:cpu_policy": "dedicated"`},
		"a query of usage":    {more: `, "scheduler_hints": {"query": [">", "$free_ram_mb", 3000]}`},
		"forced hosts":        {more: `, "force_hosts": ["h1", "h2"]`},
		"anti-affinity":       {more: `, "instance_group": {"uuid": "old", "policy": "anti-affinity", "rules": {"max_server_per_host": 3}}`},
		"a new affinity":      {more: `, "instance_group": {"uuid": "new", "policy": "affinity"}`},
		"an earlier affinity": {more: `, "instance_group": {"uuid": "old", "policy": "affinity"}`},
	} {
		t.Run(name, func(t *testing.T) {
			var request messages.Request
			payload := fmt.Appendf(nil, `{"flavor": {"vcpus": 2, "memory_mb": 1000, "root_gb": 15, "extra_specs": {%s}}%s}`, c.specs, c.more)
			if err := messages.Unmarshal(payload, &request); err != nil {
				t.Fatal(err)
			}
			for seed := range uint64(10) {
				f := load(t, randomFleet(rand.New(rand.NewPCG(seed, 0))), settings)
				capacity, err := f.Capacity(request)
				placed := int64(0)
				for reply, _ := f.Schedule(request); reply.Error == nil; reply, _ = f.Schedule(request) {
					placed++
				}
				if err != nil || capacity.Fit != placed || capacity.AtLeast || placed == 0 {
					t.Errorf("seed %d: %d were placed, but the capacity was %+v, %v", seed, placed, capacity, err)
				}
			}
		})
	}
}

func TestCapacitySaysWhatRunsOutWithoutPlacingEachInstance(t *testing.T) {
	huge := typed("compute.state.huge", `{"host": "huge", "vcpus": 1000000000, "memory_mb": 1000000000000}`) + beat("huge")
	down := typed("compute.state.down", `{"host": "down", "vcpus": 8, "memory_mb": 8192}`)
	f := load(t, huge+down+node("a", 1024)+node("b", 1<<20)+node("c", 100), nil)
	got, err := f.Capacity(messages.Request{Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 500}})
	want := fleet.Capacity{
		Fit: 2_000_000_034, Nodes: 3, Excluded: []fleet.Limit{{Filter: "ComputeFilter", Nodes: 1}},
		Limits: []fleet.Limit{
			{Filter: "RamFilter", Resource: "MEMORY_MB", Nodes: 3, Fit: 2_000_000_002},
			{Filter: "CoreFilter", Resource: "VCPU", Nodes: 1, Fit: 32},
		},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the capacity is %+v, %v", got, err)
	}
}
