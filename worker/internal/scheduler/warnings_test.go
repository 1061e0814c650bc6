package scheduler

import (
	"fmt"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
)

func warnedFleet(t *testing.T, settings plugin.Settings, member string) *rig {
	r := fleetOf(t, settings, map[string]int64{"Compute-1": 9000, "compute-2": 8000})
	r.apply(&messages.UpdateAggregates{Aggregates: []messages.Aggregate{
		{Name: "fast", Hosts: []string{member}, Metadata: map[string]string{"ssd": "true", "availability_zone": "east", "rack": "1"}},
	}})
	return r
}

func TestWhatIsProbablyNotMeantGetsAWarning(t *testing.T) {
	specs := func(key, value string) string { return fmt.Sprintf(`"extra_specs": {%q: %q}}`, key, value) }
	const plain = `"name": "m1"}, `
	for fields, want := range map[string]string{
		specs("aggregate_instance_extra_specs:ssd", "true"): "ssd: has no effect, since AggregateInstanceExtraSpecsFilter is not in enabled_filters",
		specs("ssd", "true"):                                                                "extra_specs.ssd: has no effect, since AggregateInstanceExtraSpecsFilter",
		specs("capabilities:x", "1") + `, "filters": []`:                                    "ComputeCapabilitiesFilter is not in the request's filters",
		specs("traits:CUSTOM_X", "required"):                                                `is read as a trait of the request group "s"`,
		specs("hw:cpu_polcy", "dedicated"):                                                  `nothing reads it; did you mean "hw:cpu_policy"?`,
		specs("hw:numa_cpu.1", "0"):                                                         `did you mean "hw:numa_cpus.1"?`,
		specs("pci_passthrough:aliases", "a:1"):                                             `did you mean "pci_passthrough:alias"?`,
		specs("HW:cpu_policy", "dedicated"):                                                 `did you mean "hw"?`,
		specs("novasched:spreadby", "rack"):                                                 `did you mean "novasched:spread_by"?`,
		specs("novasched:spread_by", "rack") + `, "instance_group": {"policy": "affinity"}`: "has no effect under the affinity policy",

		plain + `"filters": [], "image": {"properties": {"hw_architecture": "aarch64"}}`:         "hw_architecture: has no effect, since ImagePropertiesFilter",
		plain + `"force_hosts": ["compute-2"], "instance_group": {"policy": "anti-affinity"}`:    "force_hosts and force_nodes skip ServerGroupAntiAffinityFilter",
		plain + `"force_hosts": ["compute-2"], "scheduler_hints": {"same_host": "x"}`:            "same_host: has no effect, since SameHostFilter",
		plain + `"filters": ["DifferentHostFilter"], "scheduler_hints": {"different_host": "x"}`: `no host has the instance "x"`,
		plain + `"instance_group": {"policy": "soft-affinity"}`:                                  "ServerGroupSoftAffinityWeigher is not in weight_classes or its multiplier is 0",
		plain + `"instance_group": {"policy": "anti-affinity", "rules": {"spread_by": "Rack"}}`:  `no aggregate has the key "Rack"; did you mean "rack"?`,
		plain + `"instance_group": {"policy": "anti-affinity", "rules": {"spread_by": "zone"}}`:  `did you mean "availability_zone"?`,
		plain + `"instance_group": {"policy": "affinity", "rules": {"max_server_per_host": 2}}`:  "max_server_per_host: has no effect under the affinity policy",
		plain + `"availability_zone": "EAST"`:                                                    `"EAST" is no zone; did you mean "east"?`,
		plain + `"ignore_hosts": ["compute-3"]`:                                                  `ignore_hosts: "compute-3" is no host`,
		plain + `"force_hosts": ["compute-2", "compute-3"]`:                                      `force_hosts: "compute-3" is no host`,
		plain + `"force_nodes": ["compute-1"]`:                                                   `"compute-1" is no node, but "Compute-1" is`,
		plain + `"requested_destination": {"host": "compute-1"}`:                                 `"compute-1" is no host, but "Compute-1" is`,
		plain + `"requested_destination": {"host": "compute-2", "node": "Compute-2"}`:            `"Compute-2" is no node, but "compute-2" is`,

		// These are as they were meant.
		plain + `"availability_zone": "east"`:                                       "",
		plain + `"force_hosts": ["COMPUTE-1"], "ignore_hosts": ["compute-2"]`:       "",
		plain + `"instance_group": {"policy": "soft-anti-affinity"}`:                "",
		specs("quota:disk_read_iops_sec", "100"):                                    "",
		specs("hw:cpu_max_sockets", "2"):                                            "",
		specs("hw:of_a_vendor", "1"):                                                "",
		specs("description", "small"):                                               "",
		specs("novasched:spread_by", "rack"):                                        "",
		specs("ssd", "true") + `, "filters": ["AggregateInstanceExtraSpecsFilter"]`: "",
		specs("trait:CUSTOM_NONE", "required") + `, "availability_zone": "nova"`:    "",
	} {
		r := warnedFleet(t, plugin.Settings{"filter_scheduler.soft_affinity_weight_multiplier": {"0"}}, "compute-2")
		request := messages.Request{RequestID: "r"}
		if err := messages.Unmarshal([]byte(`{"request_id": "r", "flavor": {"vcpus": 1, "memory_mb": 512, `+fields+`}`), &request); err != nil {
			t.Fatalf("%s: %v", fields, err)
		}
		if got := r.claim(&request).Warnings; want == "" && got != nil || want != "" && (len(got) != 1 || !strings.Contains(got[0], want)) {
			t.Errorf("%s:\ngot  %q\nwant %q", fields, got, want)
		}
	}
}

func TestAMemberInAnotherCaseGetsAWarningUntilItIsMended(t *testing.T) {
	r := warnedFleet(t, nil, "compute-1")
	reply := r.ask(1, "")
	if want := `the aggregate "fast" lists "compute-1", which is no host; "Compute-1" is one`; reply.Selections[0].Host != "Compute-1" ||
		len(reply.Warnings) != 1 || !strings.Contains(reply.Warnings[0], want) {
		t.Errorf("got %s", show(reply))
	}
	r.apply(&messages.UpdateAggregates{Aggregates: []messages.Aggregate{{Name: "fast", Hosts: []string{"Compute-1", "COMPUTE-2"}}}})
	if reply := r.ask(1, `, "ignore_hosts": ["compute-2"]`); reply.Warnings != nil {
		t.Errorf("once it is mended: %q", reply.Warnings)
	}
	if reply := r.ask(1, `, "ignore_hosts": ["Compute-1"]`); len(reply.Warnings) != 1 {
		t.Errorf("on the host that is listed in capitals: %q", reply.Warnings)
	}
}

func TestWarningsAreFew(t *testing.T) {
	request := &messages.Request{RequestID: "r", Flavor: small, IgnoreHosts: ids("nobody", 5000)}
	if got := warnedFleet(t, nil, "compute-2").claim(request).Warnings; len(got) != mostWarnings {
		t.Errorf("got %d warnings", len(got))
	}
}
