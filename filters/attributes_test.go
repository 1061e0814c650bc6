package filters

import (
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

func describedFleet() *state.HostStateMap {
	return newFleet(
		&report{
			Host: "a", VCPUs: 8, VCPUsUsed: 3, MemoryMB: 4096, MemoryMBUsed: 1024, LocalGB: 10, LocalGBUsed: 2, HostIP: "10.0.0.1",
			HypervisorType: "QEMU", HypervisorVersion: 6002000, NumIOOps: 2, FailedBuilds: 1, RAMAllocationRatio: 1.5,
			CPUInfo:            `{"vendor":"Intel","features":["aes","avx2"],"topology":{"cores":8},"maxphysaddr":{"bits":46}}`,
			SupportedInstances: [][3]string{{"x86_64", "KVM", "hvm"}}, Stats: texts{"rack": "r1", "gpu": `{"count":2}`},
			Metrics: map[string]float64{"load": 1, "heat": 0},
		},
		&report{Host: "b", VCPUs: 4, MemoryMB: 512, Stats: texts{"rack": "r2", "num_instances": "9"}, Metrics: map[string]float64{"load": 1}},
		&report{Host: "c", VCPUs: 2, MemoryMB: 256},
		&messages.UpdateService{Host: "c", Disabled: new(true), DisabledReason: new("fan")},
	)
}

func TestComputeCapabilities(t *testing.T) {
	one := func(key, value string) messages.Request { return withSpecs(texts{key: value}) }
	run(t, "ComputeCapabilitiesFilter", describedFleet(), []trial{
		{name: "other scopes do not count", request: one("hw:vcpus_total", "1"), passing: "a b c"},
		{name: "the CPU must have the address bits", request: one("hw:maxphysaddr_bits", "46"), passing: "a"},
		{name: "one bit more is too many", request: one("hw:maxphysaddr_bits", "47")},
		{name: "Nova 28 does not read them", settings: plugin.Settings{"novasched.nova_release": {"28"}}, request: one("hw:maxphysaddr_bits", "47"), passing: "a b c"},
		{name: "an attribute is compared", request: one("capabilities:free_ram_mb", "<= 512"), passing: "b c", reason: `needs capabilities:free_ram_mb "<= 512", has "3072"`},
		{name: "a path leads into cpu_info", request: one("capabilities:cpu_info:topology:cores", "8"), passing: "a", reason: `needs capabilities:cpu_info:topology:cores "8", has no such value`},
		{name: "a part of a feature is found", request: one("capabilities:cpu_info:features", "<all-in> avx aes"), passing: "a"},
		{name: "cpu_info is a text too", request: one("capabilities:cpu_info", "<in> Intel"), passing: "a"},
		{name: "triples are searched", request: one("capabilities:supported_instances", "<in> kvm"), passing: "a"},
		{name: "a missing value fails even a negation", request: one("capabilities:rack", "s!= r1"), passing: "b"},
		{name: "a stat may hold a map", request: one("capabilities:stats:gpu:count", "= 2"), passing: "a"},
		{name: "a path through a number is missing", request: one("capabilities:vcpus_total:x", "8")},
		{name: "a bare key counts where it is a stat", request: one("rack", "r2"), passing: "b c", reason: `needs rack "r2", has "r1"`},
		{name: "a bare attribute counts everywhere", request: one("vcpus_total", "4"), passing: "b"},
		{name: "so does a counted stat", request: one("io_workload", "2"), passing: "a"},
		{name: "a counted stat beats a reported one", request: one("capabilities:stats:num_instances", "0"), passing: "a b c"},
		{name: "a whole ratio has its point", request: one("capabilities:ram_allocation_ratio", "1.0"), passing: "b c"},
		{name: "a boolean has its capital", request: one("capabilities:service:disabled", "True"), passing: "c"},
		{name: "a missing version is 0", request: one("capabilities:hypervisor_version", "== 0"), passing: "b c"},
		{name: "a numeric operator fails on text", request: one("capabilities:hypervisor_type", "!= 4")},
	})
}

func TestJSON(t *testing.T) {
	ask := func(query string) messages.Request { return withHint("query", query) }
	nested := func(depth int) messages.Request {
		return ask(strings.Repeat(`["and",`, depth) + "true" + strings.Repeat("]", depth))
	}
	run(t, "JsonFilter", describedFleet(), []trial{
		{name: "an empty list is true", request: ask(`[]`), passing: "a b c"},
		{name: "the first is held against each other", request: ask(`[">", "$vcpus_total", 1, 3.5]`), passing: "a b", reason: "the query is false: $vcpus_total is 2"},
		{name: "texts are ordered", request: ask(`["<=", "$host", "b"]`), passing: "a b"},
		{name: "paths lead into maps", request: ask(`["and", ["=", "$cpu_info.vendor", "Intel"], ["<", "$cpu_info.topology.cores", 9]]`), passing: "a"},
		{name: "usage is read", request: ask(`["and", ["=", "$vcpus_used", 3], ["=", "$disk_mb_used", 2048], ["=", "$free_disk_mb", 8192], ["=", "$num_io_ops", 2]]`), passing: "a"},
		{name: "a boolean is a number", request: ask(`["=", "$service.disabled", 1]`), passing: "c"},
		{name: "maps equal themselves", request: ask(`["and", ["=", "$stats", "$stats"], "$service"]`), passing: "a b c"},
		{name: "in looks among texts", request: ask(`["in", "$nodename", "x", "c", 4, "a"]`), passing: "a c"},
		{name: "and among attributes", request: ask(`["in", "r2", "x", "$stats.rack"]`), passing: "b"},
		{name: "a dropped first argument promotes the next", request: ask(`["in", "$stats.rack", "x", "y", "x"]`), passing: "c"},
		{name: "one argument is too few", request: ask(`["=", "$nothing", null, "", 1]`), reason: `the query is false: "$nothing" is no attribute`},
		{name: "a number and a text have no order", request: ask(`["or", [">", "$host", 1], ["<=", "$host", 1], ["=", "$stats.io_workload", 2]]`)},
		{name: "which spoils only that comparison", request: ask(`["or", [">", "$host", 1], ["=", "$host", "b"]]`), passing: "b"},
		{name: "a whole not holds if any argument is false", request: ask(`["not", true, "$service.disabled"]`), passing: "a b"},
		{name: "an inner not is true unless empty", request: ask(`["and", ["not", "$host_ip"]]`), passing: "a"},
		{name: "two nots compare as lists", request: ask(`["<", ["not", "$vcpus_used"], ["not", 0]]`), passing: "a"},
		{name: "32 levels are allowed", request: nested(32), passing: "a b c"},
		{name: "33 are not", request: nested(33), invalid: "scheduler_hints.query: must be nested at most 32 deep"},
		{name: "nor are 20000", request: nested(20000), invalid: "at most 32 deep"},
		{name: "in takes any number of texts", request: ask(`["in", "$host"` + strings.Repeat(`,"x"`, 9000) + `,"b"]`), passing: "b"},
		{name: "other arguments are bounded", request: ask(`["or"` + strings.Repeat(",0", 9000) + "]"), invalid: "at most 4096 arguments"},
		{name: "a query is JSON", request: ask(`["=", 1`), invalid: "scheduler_hints.query: must be valid JSON"},
		{name: "and a list", request: ask(`{}`), invalid: "must be a list"},
		{name: "an unknown operator is named", request: ask(`["or", true, ["!=", 1, 2]]`), invalid: `not "!="`},
		{name: "a map is no argument", request: ask(`["=", {}, {}]`), invalid: "not a map"},
	})
}

func TestTheWeakestAttributeSetsWhatACheckReads(t *testing.T) {
	for _, c := range []struct {
		trial
		want Reads
	}{
		{trial{filter: "JsonFilter", request: withHint("query", `["=", "$cpu_info.vendor", "$hypervisor_type"]`)}, ReadsKind},
		{trial{filter: "JsonFilter", request: withHint("query", `["=", "$host", "$hypervisor_type"]`)}, ReadsIdentity},
		{trial{filter: "JsonFilter", request: withHint("query", `["or", ["and", "$free_ram_mb"], "$host"]`)}, ReadsUsage},
		{trial{filter: "ComputeCapabilitiesFilter", request: withSpecs(texts{"capabilities:cpu_info:vendor": "AMD", "a:b": "c"})}, ReadsKind},
		{trial{filter: "ComputeCapabilitiesFilter", request: withSpecs(texts{"capabilities:service:disabled": "True"})}, ReadsIdentity},
		{trial{filter: "ComputeCapabilitiesFilter", request: withSpecs(texts{"vcpus_total": "4", "ssd": "true"})}, ReadsUsage},
	} {
		if check, _ := c.prepare(t, describedFleet()); check.Reads != c.want {
			t.Errorf("%s reads %d for %+v, want %d", c.filter, check.Reads, c.request, c.want)
		}
	}
}

func TestMetrics(t *testing.T) {
	run(t, "MetricsFilter", describedFleet(), []trial{
		{name: "no setting demands nothing", passing: "a b c"},
		{name: "every named metric is demanded", settings: plugin.Settings{"metrics.weight_setting": {"load=1", "heat=0"}}, passing: "a", reason: "does not report the metric heat"},
	})
}

func TestCompute(t *testing.T) {
	for want, change := range map[string]state.Op{
		"is disabled":      &messages.UpdateService{Host: "a", Disabled: new(true)},
		"is disabled: fan": &messages.UpdateService{Host: "a", Disabled: new(true), DisabledReason: new("fan")},
		"is forced down":   &messages.UpdateService{Host: "a", ForcedDown: new(true)},
	} {
		fleet := newFleet(&report{Host: "a"}, &messages.Heartbeat{Host: "a"}, change)
		run(t, "ComputeFilter", fleet, []trial{{name: "a host fails if it " + want, reason: want}})
	}
	fleet := newFleet(&report{Host: "a"})
	run(t, "ComputeFilter", fleet, []trial{{name: "a report is no heartbeat", reason: "is down: it has sent no heartbeat"}})
	fold(fleet, 0, &messages.Heartbeat{Host: "a"})
	fold(fleet, time.Minute)
	run(t, "ComputeFilter", fleet, []trial{{name: "a heartbeat lasts 60 seconds", passing: "a"}})
	fold(fleet, time.Minute+time.Millisecond)
	run(t, "ComputeFilter", fleet, []trial{
		{name: "and no longer", reason: "is down: its last heartbeat is 61 s old, and service_down_time is 60"},
		{name: "unless the option says so", settings: plugin.Settings{"DEFAULT.service_down_time": {"90"}}, passing: "a"},
	})
}

// fuzzCheck wants a short reason for every refusal, and the promises kept.
func fuzzCheck(t *testing.T, c trial, fleet *state.HostStateMap) {
	check, err := c.prepare(t, fleet)
	if err != nil {
		if !strings.HasPrefix(err.Error(), "scheduler_hints.") {
			t.Errorf("%q names no field", err)
		}
		return
	}
	for _, h := range fleet.Nodes() {
		if !passes(check, h) {
			if reason := check.Reason(h); reason == "" || len(reason) > 8192 {
				t.Errorf("reason %q", reason)
			}
		}
	}
	checkPromises(t, check, fleet)
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`["and", [">=", "$free_ram_mb", 1024], ["in", "$host", "a", "$nodename"]]`, `["<", ["not", []], "$supported_instances"]`,
		`["=", "$stats.gpu.count", "$", "$.", "$service.x.y"]`, `[["or"]]`, `[null]`, `["=", 1e999]`, `["=", "$cpu_info.topology", "$stats"]`,
	} {
		f.Add(seed)
	}
	fleet := describedFleet()
	f.Fuzz(func(t *testing.T, query string) {
		fuzzCheck(t, trial{filter: "JsonFilter", request: withHint("query", query)}, fleet)
	})
}

func FuzzCapabilities(f *testing.F) {
	f.Add("capabilities:cpu_info:features", "<all-in> aes avx")
	f.Add("capabilities:", "<or>")
	f.Add("capabilities:stats:gpu::", "= nan")
	f.Add("service", "s< {")
	fleet := describedFleet()
	f.Fuzz(func(t *testing.T, key, value string) {
		key = key[:min(len(key), messages.MaxNameBytes)]
		fuzzCheck(t, trial{filter: "ComputeCapabilitiesFilter", request: withSpecs(texts{key: value})}, fleet)
	})
}
