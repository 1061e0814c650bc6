package config_test

import (
	"strings"
	"testing"

	"github.com/novasched/novasched/worker/config"
)

const (
	gpuText = `!("CUSTOM_GPU" in host.traits) || "VGPU" in request.resources`
	gpuKey  = "filter:gpu.expression"
	gpuOn   = fs + "enabled_filters = gpu\n"
	ramKey  = "weigher:Ram.expression"
)

func TestExpressionsInEveryFormat(t *testing.T) {
	gpu := values{enabled: {"gpu"}, gpuKey: {gpuText}}
	run(t, []example{
		{name: "nova.conf", conf: gpuOn + "[filter:gpu]\nexpression = " + gpuText + " # why", want: gpu},
		{name: "quotes around all of it go", conf: gpuOn + "[Filter: gpu]\nexpression = '" + gpuText + "'", want: gpu},
		{name: "TOML with a colon", conf: gpuOn, files: list{"a.toml", "[\"filter:gpu\"]\nexpression = '" + gpuText + "'"}, want: gpu},
		{name: "TOML with a dot", conf: gpuOn, files: list{"a.toml", "[filter.gpu]\nexpression = '" + gpuText + "'"}, want: gpu},
		{name: "YAML with a colon", conf: gpuOn, files: list{"a.yaml", "filter:gpu:\n  expression: '" + gpuText + "'"}, want: gpu},
		{name: "YAML nested and folded", conf: gpuOn, files: list{"a.yaml", "filter:\n  gpu:\n    expression: >\n      " + gpuText + "\n"}, want: gpu},
		{name: "a flag", set: list{"enabled_filters=gpu", gpuKey + "=" + gpuText}, want: gpu},
		{
			name: "quotes at both ends may be its own, a dollar is a dollar, and a line may go on with ==",
			conf: gpuOn + "[filter:gpu]\nexpression = \"A\" in host.traits ||\n  # a comment\n  host.host == \"$a\"\nreason = no",
			want: values{enabled: {"gpu"}, gpuKey: {"\"A\" in host.traits ||\nhost.host == \"$a\""}, "filter:gpu.reason": {"no"}},
		},
		{
			name: "a weigher is one of all, keeps its case, and takes a variable", conf: "[weigher:Ram]\nexpression = host.free_ram_mb\nmultiplier = 2",
			env: list{"NOVASCHED_WEIGHER_RAM_MULTIPLIER=3"}, want: values{ramKey: {"host.free_ram_mb"}, "weigher:Ram.multiplier": {"3"}},
		},
		{name: "a filter that is not enabled", conf: "[filter:gpu]\nexpression = true", want: values{gpuKey: {"true"}}, problems: list{":2: warning: *not in enabled_filters"}},
		{
			name: "a section of Paste is no plug-in", conf: "[filter:authtoken]\nadmin_password = " + secret,
			want: values{}, problems: list{":2: warning: admin_password is ignored"},
		},
		{
			name: "a share of whole numbers", conf: "[weigher:Ram]\nexpression = host.free_ram_mb / host.total_usable_ram_mb",
			want: values{ramKey: {"host.free_ram_mb / host.total_usable_ram_mb"}}, problems: list{":2:31: warning: *drops the fraction"},
		},
	})
}

func TestMistakesInExpressionsHaveTheirPlace(t *testing.T) {
	filter := func(text string) string { return gpuOn + "[filter:gpu]\nexpression = " + text }
	const nearest = "error: *host.fre_ram_mb is no attribute; the nearest is host.free_ram_mb"
	run(t, []example{
		{name: "an unknown attribute", conf: filter("1 < host.fre_ram_mb"), problems: list{"nova.conf:4:18: " + nearest}},
		{name: "on a later line", conf: filter("true &&\n  # host\n\t1 < host.fre_ram_mb"), problems: list{"nova.conf:6:6: " + nearest}},
		{name: "after escapes in TOML", conf: gpuOn, files: list{"a.toml", "[filter.gpu]\n" + `expression = "\"é\" == host.fre_ram_mb"`}, problems: list{"a.toml:2:24: " + nearest}},
		{name: "in folded YAML", conf: gpuOn, files: list{"a.yaml", "filter:gpu:\n  expression: >-\n    true &&\n    host.fre_ram_mb > 1"}, problems: list{"a.yaml:4:5: " + nearest}},
		{name: "in a flag", conf: gpuOn, set: list{gpuKey + "=1 < host.fre_ram_mb"}, problems: list{"--set: error: *column 5: host.fre_ram_mb"}},
		{name: "a type error", conf: filter("host.free_ram_mb * 0.5 > 1.0"), problems: list{":4:31: error: *(int, double)*double(x)"}},
		{name: "an end too soon", conf: filter("host.free_ram_mb >"), problems: list{":4:32: error: *Syntax error"}},
		{name: "too high a cost", conf: filter("host.traits.all(a, host.traits.exists(b, a < b))"), problems: list{":4:14: error: *costs too much"}},
		{name: "YAML would drop the not", conf: gpuOn, files: list{"a.yaml", "filter:gpu:\n  expression: ! host.service.disabled"}, problems: list{":2: error: *unknown filter gpu", "a.yaml:2: error: *tag*single quotes"}},
		{name: "TOML needs quotes", files: list{"a.toml", "[filter:gpu]\nexpression = 'true'"}, problems: list{"a.toml:1: error: *[filter.NAME]"}},
		{name: "no expression", conf: gpuOn + "[filter:gpu]\nreason = no", problems: list{":4: error: [filter:gpu] has no expression"}},
		{name: "an indented option", conf: filter("true\n  password = " + secret), problems: list{":5: error: *indented"}},
		{name: "a second line that is not indented", conf: filter("true\n&& host.num_io_ops == 0"), problems: list{":5: error: *indent it"}},
		{name: "pasted from a page", conf: filter("true\u00a0|| “A” in host.traits"), problems: list{":4:19: error: *type it again"}},
		{name: "a name that is taken", conf: "[filter:RamFilter]\nexpression = true\nreason = no", problems: list{":2: error: *RamFilter is taken"}},
		{name: "a name with a dot", conf: "[filter:a.b]\nexpression = true", problems: list{":2: error: *letters, digits"}},
		{name: "a weigher among the filters", conf: gpuOn + "[weigher:gpu]\nexpression = 1", problems: list{":2: error: gpu is a weigher"}},
		{name: "a misspelt name", conf: fs + "weight_classes = ram_shar, ram_share\n[weigher:ram_share]\nexpression = 1", problems: list{":2: error: *nearest name is ram_share"}},
	})
}

func TestAmendmentsMayNameRecordedExpressions(t *testing.T) {
	from := config.Sources{Amends: true, Set: list{"weigher:ram_share.multiplier=5", "enabled_filters=ComputeFilter,gpu_hosts"}}
	if loaded, err := config.Load(from); err != nil || len(loaded.Problems) > 0 || strings.Join(loaded.Settings[enabled], " ") != "ComputeFilter gpu_hosts" {
		t.Errorf("got %v, %v", loaded.Settings, loaded.Problems)
	}
	from.Set = list{"enabled_filters=ComputeFiltr"}
	if _, err := config.Load(from); err == nil {
		t.Error("a slip for a class passed")
	}
}

func TestInitialRatios(t *testing.T) {
	const ratio, initial = "DEFAULT.cpu_allocation_ratio", "DEFAULT.initial_cpu_allocation_ratio"
	const conf = "[DEFAULT]\ninitial_cpu_allocation_ratio = 2\n"
	run(t, []example{
		{name: "stands in", conf: conf, want: values{initial: {"2"}, ratio: {"2"}}},
		{name: "for 0 too", conf: conf + "cpu_allocation_ratio = 0.0", want: values{initial: {"2"}, ratio: {"2"}}},
		{name: "gives way", conf: conf + "cpu_allocation_ratio = 8", want: values{initial: {"2"}, ratio: {"8"}}},
	})
}
