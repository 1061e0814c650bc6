package expression

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

func testNode(t *testing.T) *state.HostState {
	t.Helper()
	many := make([]string, 20_000)
	for i := range many {
		many[i] = fmt.Sprint(i)
	}
	m := state.New()
	m.Apply(&state.Record{Seq: 1, Batch: state.Batch{Ops: []state.Op{
		&messages.NodeReport{
			Host: "h1", Node: "n1", VCPUs: 8, VCPUsUsed: 3, VCPUsReserved: 1, MemoryMB: 4096, MemoryMBUsed: 1024, Traits: []string{"CUSTOM_GPU", "A"},
			CPUInfo: `{"features": ["avx"], "topology": {"cores": 4}}`, SupportedInstances: [][3]string{{"amd64", "KVM", "hvm"}},
			Stats: map[string]string{"rack": "r1", "many": strings.Join(many, ",")}, Metrics: map[string]float64{"d": 4, "b": 2, "a": 1, "c": 3, "zero": 0},
			Resources: map[string]messages.Inventory{"VGPU": {Total: 4, Used: 1}},
		},
		&messages.UpdateAggregates{Aggregates: []messages.Aggregate{
			{Name: "one", Hosts: []string{"h1"}, Metadata: map[string]string{"availability_zone": "east", "projects": "p2, p1"}},
		}},
	}}})
	return m.Nodes()[0]
}

func testSpec(t *testing.T, fields string) *plugin.RequestSpec {
	t.Helper()
	r := &messages.Request{InstanceUUIDs: []string{"vm"}, ProjectID: "p1", Flavor: messages.Flavor{Name: "small", VCPUs: 2, MemoryMB: 512}}
	if err := json.Unmarshal([]byte("{"+fields+"}"), r); err != nil {
		t.Fatal(err)
	}
	return &plugin.RequestSpec{Request: r, Demand: []state.Amount{{Class: "MEMORY_MB", N: r.Flavor.MemoryMB}, {Class: "VCPU", N: r.Flavor.VCPUs}}}
}

// checkOf prepares the filter of an expression of either kind.
func checkOf(t *testing.T, kind Kind, text string, spec *plugin.RequestSpec) filters.Check {
	t.Helper()
	all, _, err := Plugins(plugin.Settings{string(kind) + ":x.expression": {text}})
	if err != nil {
		t.Fatal(err)
	}
	prepare, _ := all[0].New(nil)
	check, _ := prepare(spec)
	return check
}

func TestAttributes(t *testing.T) {
	h := testNode(t)
	spec := testSpec(t, `"instance_group": {"policy": "affinity"}, "scheduler_hints": {"rack": ["r1"]}, "pci_requests": [{"count": 2, "spec": [{}]}]`)
	for _, text := range []string{
		`host.host == "h1" && host.nodename == "n1" && host.zone == "east" && host.aggregates == ["one"] && !host.service.disabled`,
		`host.free_ram_mb == 3072 && host.vcpus_used == 3 && host.cpu_allocation_ratio == 4.0 && host.free_ram_mb > 0.5`,
		`"A" in host.traits && !("B" in host.traits) && host.traits.exists(t, t.startsWith("CUSTOM_"))`,
		`"avx" in host.cpu_info.features && host.cpu_info.topology.cores + 1 == 5 && ["x86_64", "kvm", "hvm"] in host.supported_instances`,
		`host.stats.rack == "r1" && host.stats.num_instances == "0" && has(host.stats.rack) && !has(host.stats.row)`,
		`host.metrics.map(k, k) == ["a", "b", "c", "d", "zero"] && host.metrics[?"load"].orValue(7.0) == 7.0 && size(host.metadata) == 2`,
		`host.resources.VGPU.free == 3 && host.resources["VCPU"].capacity == 28 && host.resources.VCPU.used == 2 && !("PCPU" in host.resources)`,
		`request.project_id in host.metadata["projects"] && host.metadata == {"availability_zone": ["east"], "projects": ["p1", "p2"]}`,
		`request.flavor.name == "small" && request.resources.VCPU == 2 && request.num_instances == 1 && request.pci_requests[0].count == 2`,
		`has(request.instance_group) && request.instance_group.policy == "affinity" && request.instance_group.rules.max_server_per_host == 0`,
		`!has(request.image) && request.image.id == "" && !has(request.image.properties.os_type) && request.filters == [] && request.retry.hosts == []`,
		`request.resources.all(class, host.resources[class].free >= request.resources[class])`,
		`request.scheduler_hints[?"rack"].orValue([host.host]) == [host.stats.rack] && request.scheduler_hints[?"row"].orValue([host.host]) == ["h1"]`,
		`request.resources.VGPU > 0 || host.vcpus_total == 8`,
		`math.least(host.vcpus_total, 3) == 3 && host.host.matches("^h[0-9]$") && host.host.upperAscii() == "H1"`,
	} {
		if check := checkOf(t, Filter, text, spec); !check.Passes(h) {
			t.Errorf("%s: %s", text, check.Reason(h))
		}
	}
}

func TestAFailureRefusesTheNodeAndShowsWhatWasRead(t *testing.T) {
	h, spec := testNode(t), testSpec(t, "")
	for _, c := range []struct {
		kind       Kind
		text, want string
	}{
		{Filter, `!("CUSTOM_GPU" in host.traits) || "VGPU" in request.resources`, `fails the expression ("CUSTOM_GPU" in host.traits = true, "VGPU" in request.resources = false)`},
		{Filter, `host.free_ram_mb < request.flavor.memory_mb || has(request.image)`, `fails the expression (host.free_ram_mb = 3072, request.flavor.memory_mb = 512, has(request.image) = false)`},
		{Filter, `request.flavor.name in host.metadata.projects`, `fails the expression (request.flavor.name = "small", host.metadata.projects = ["p1", "p2"])`},
		{Filter, `!(host.metrics["load"] > 0.5)`, `cannot be judged: no such key: load (host.metrics["load"] is missing)`},
		{Filter, `request.resources.VGPU < host.vcpus_total`, `cannot be judged: no such key: VGPU (request.resources.VGPU is missing, host.vcpus_total = 8)`},
		{Filter, `1.0 / host.metrics.zero > 0.5`, `cannot be judged: division by zero (host.metrics.zero = 0.0)`},
		{Filter, `1.0 / -host.metrics.zero < 0.5`, `cannot be judged: division by zero (host.metrics.zero = 0.0)`},
		{Filter, `host.cpu_info.topology.cores`, `cannot be judged: 4 is no bool (host.cpu_info.topology.cores = 4)`},
		{Filter, `host.stats.many.split(",").all(n, n != "x")`, `cannot be judged: operation cancelled: actual cost limit exceeded (host.stats.many = "0,1,2,`},
		{Weigher, `100 / host.total_usable_disk_gb`, `cannot be weighed: division by zero (host.total_usable_disk_gb = 0)`},
		{Weigher, `math.sqrt(-host.metrics.a)`, `cannot be weighed: double("NaN") is no finite number (host.metrics.a = 1.0)`},
	} {
		check := checkOf(t, c.kind, c.text, spec)
		if got := check.Reason(h); check.Passes(h) || !strings.HasPrefix(got, c.want) || len(got) > 300 {
			t.Errorf("%s passes: %t, with\n%s\nwant\n%s", c.text, check.Passes(h), got, c.want)
		}
	}
}

func TestPromisesFollowFromTheExpression(t *testing.T) {
	other := testSpec(t, `"project_id": "p2", "flavor": {"vcpus": 4, "memory_mb": 512}`)
	for _, c := range []struct {
		text    string
		reads   filters.Reads
		sameKey bool
	}{
		{`!("CUSTOM_GPU" in host.traits) || "VGPU" in request.resources`, filters.ReadsKind, true},
		{`request.project_id in host.metadata.projects`, filters.ReadsKind, false},
		{`host.zone == "a" || host.total_usable_ram_mb > request.flavor.memory_mb`, filters.ReadsIdentity, true},
		{`host.vcpus_total > 8 || request.flavor.vcpus > 3`, filters.ReadsIdentity, false},
		{`host.traits.exists(t, host.stats[t] == request.project_id)`, filters.ReadsUsage, false},
		{`["VCPU"].all(c, request.resources[c] < .host.vcpus_used)`, filters.ReadsUsage, false},
	} {
		a, b := checkOf(t, Filter, c.text, testSpec(t, "")), checkOf(t, Filter, c.text, other)
		if a.Reads != c.reads || (a.Key == b.Key) != c.sameKey {
			t.Errorf("%s reads %d, with the keys %q and %q", c.text, a.Reads, a.Key, b.Key)
		}
	}
	all, _, _ := Plugins(plugin.Settings{"filter:x.expression": {`!("rack" in request.scheduler_hints) || request.scheduler_hints.row == []`}})
	if !slices.Equal(all[0].Hints, []string{"rack", "row"}) {
		t.Errorf("takes the hints %v", all[0].Hints)
	}
}

func TestAShareFailsOnlyByItsDivisor(t *testing.T) {
	for text, want := range map[string]filters.Reads{
		`1.0 - double(host.free_ram_mb) / double(host.total_usable_ram_mb)`: filters.ReadsIdentity,
		`double(host.free_ram_mb) * 0.5`:                                    filters.ReadsKind,
		`double(host.vcpus_total) / double(host.vcpus_used)`:                filters.ReadsUsage,
		`double(host.free_ram_mb) * 1e300`:                                  filters.ReadsUsage,
		`double(host.free_ram_mb * host.free_disk_mb)`:                      filters.ReadsUsage,
		`1.0 / (double(host.vcpus_used) - 1.0)`:                             filters.ReadsUsage,
		`host.metrics.load / double(host.vcpus_total)`:                      filters.ReadsUsage,
		`1.0` + strings.Repeat(` * double(host.free_ram_mb)`, 20):           filters.ReadsUsage,
	} {
		if got := checkOf(t, Weigher, text, testSpec(t, "")).Reads; got != want {
			t.Errorf("%s: reads %d, want %d", text, got, want)
		}
	}
}

func TestWhatDoesNotCompile(t *testing.T) {
	for _, c := range []struct {
		kind       Kind
		text, want string
	}{
		{Filter, `request.memory_mb > 1`, "1:1 request.memory_mb is no attribute; the nearest is request.flavor.memory_mb"},
		{Filter, `host.vcpus > 1`, "1:1 host.vcpus is no attribute; the nearest is host.vcpus_total"},
		{Filter, `host.metadata.rack == "a"`, "1:20 found no matching overload for '_==_' applied to '(list(string), string)'; to look for a text in a list, write"},
		{Filter, `true and false`, "1:6 Syntax error: mismatched input 'and' expecting <EOF>; write && for and"},
		{Filter, `has(request.flavour)`, "1:5 request.flavour is no attribute"},
		{Filter, `request.dry_run`, "1:1 request.dry_run is no attribute"},
		{Filter, `[host].exists(h, h.free_ram_mb > 1)`, "1:2 host is no value by itself"},
		{Filter, `free_ram_mb > 1`, "1:1 undeclared reference to 'free_ram_mb'"},
		{Filter, `has(host.cell)`, "1:9 host.cell is always there"},
		{Filter, `host.resources["VGPU"].fre > 1`, "1:23 a resource has no fre"},
		{Filter, `host.host.matches(request.project_id)`, "1:18 the pattern of matches must be written"},
		{Filter, `host.host.matches("(")`, "1:19 invalid matches argument"},
		{Filter, `{"a": 1, "b": 2}.map(k, k)[0] == host.host`, "1:21 a map that is written in the expression has no order"},
		{Filter, `host.free_ram_mb`, "1:1 a filter must give a bool"},
		{Weigher, `host.host`, "1:1 a weigher must give a number"},
		{Weigher, strings.Repeat("1+", 3000) + "1", "1:1 is 6001 bytes long"},
	} {
		mistakes := Section{Kind: c.kind, Name: "x"}.Check(c.text)
		if len(mistakes) != 1 || !strings.HasPrefix(fmt.Sprintf("%d:%d %s", mistakes[0].Line, mistakes[0].Column, mistakes[0].Message), c.want) {
			t.Errorf("%.60s: got %v, want %s", c.text, mistakes, c.want)
		}
	}
}
