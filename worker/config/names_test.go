package config_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/weighers"
)

func TestOptionNames(t *testing.T) {
	run(t, []example{
		{
			name: "the old names in DEFAULT are read",
			conf: "[DEFAULT]\nscheduler_default_filters = RamFilter\nscheduler_available_filters = nova.scheduler.filters.standard_filters\n" +
				"scheduler_weight_classes = nova.scheduler.weights.ram.RAMWeigher\nscheduler_host_subset_size = 2\nscheduler_max_attempts = 5\n" +
				"ram_weight_multiplier = -1\npci_alias = " + aliasA + "\nscheduler_driver = any\n[cells]\nram_weight_multiplier = 10",
			want: values{
				enabled: {"RamFilter"}, available: {"all_filters"}, classes: {"RAMWeigher"}, subset: {"2"},
				"scheduler.max_attempts": {"5"}, ram: {"-1"}, "pci.alias": {aliasA},
			},
		},
		{
			name: "today's name wins within a file", conf: fs + "ram_weight_multiplier = 2\n[DEFAULT]\nram_weight_multiplier = 3",
			want: values{ram: {"2"}}, problems: list{"nova.conf:4: warning: *line 2"},
		},
		{
			name: "an old name in a later file wins", conf: fs + "ram_weight_multiplier = 2",
			files: list{"b.conf", "[DEFAULT]\nram_weight_multiplier = 3"}, want: values{ram: {"3"}},
		},
		{
			name: "an option in the wrong section is ignored, with a warning",
			conf: "[scheduler]\nhost_subset_size = 4\n[DEFAULT]\ncpu_weight_multiplier = 2\n[filter-scheduler]\nisolated_hosts = a\n" + fs + "scheduler_max_attempts = 2",
			want: values{},
			problems: list{
				":2: warning: host_subset_size*[scheduler]*[filter_scheduler]", ":4: warning: cpu_weight_multiplier*[DEFAULT]*[filter_scheduler]",
				":6: warning: isolated_hosts*[filter-scheduler]*[filter_scheduler]", ":8: warning: *[filter_scheduler]*[scheduler] as max_attempts",
			},
		},
		{
			name: "an unknown option of the scheduler is a warning",
			conf: fs + "Host_Subset_Size = 4\nshards = 2\n[DEFAULT]\ncpu_alocation_ratio = 2\nscheduler_magic = 1",
			want: values{},
			problems: list{
				":2: warning: *did you mean host_subset_size?", ":3: warning: shards in [filter_scheduler] is unknown",
				":5: warning: *did you mean cpu_allocation_ratio?", ":6: warning: scheduler_magic",
			},
		},
		{
			name: "the rest of Nova's options pass in silence",
			conf: "[DEFAULT]\nreserved_host_memory_mb = 512\ndebug = true\n[scheduler]\nworkers = 2\n[pci]\ndevice_spec = {}\n[vault]\nrequired = true",
			want: values{},
		},
		{
			name: "a switch of Nova's that would change placements is a warning",
			conf: "[scheduler]\nquery_placement_for_routed_network_aggregates = True", want: values{}, problems: list{":2: warning: *networks"},
		},
	})
}

func TestPluginNames(t *testing.T) {
	const thirdParty = fs + "available_filters = nova.scheduler.filters.all_filters\navailable_filters = acme.LeaseFilter\n" +
		"enabled_filters = ComputeFilter,LeaseFilter\nweight_classes = acme.all_weighers, RAMWeigher"
	run(t, []example{
		{
			name: "class paths and aliases become short names",
			conf: fs + "enabled_filters = nova.scheduler.filters.core_filter.CoreFilter,GroupAffinityFilter,CoreFilter,acme.RackFilter",
			want: values{enabled: {"CoreFilter", "ServerGroupAffinityFilter", "RackFilter"}},
		},
		{
			name: "all weighers include a custom one",
			conf: fs + "weight_classes = nova.scheduler.weights.all_weighers,acme.RackWeigher", want: values{classes: {"all_weighers"}},
		},
		{
			name: "a weigher that is listed twice stays so", conf: fs + "weight_classes = RAMWeigher,RAMWeigher",
			want: values{classes: {"RAMWeigher", "RAMWeigher"}}, problems: list{":2: warning: *counts twice"},
		},
		{
			name:     "each wrong name has its line and the nearest right one",
			conf:     fs + "enabled_filters = ComputeFiltr,\n  ramfilter\nweight_classes = RamWeigher",
			problems: list{":2: error: *ComputeFiltr*ComputeFilter", ":3: error: *ramfilter*RamFilter", ":4: error: *RamWeigher*RAMWeigher"},
		},
		{
			name: "a weigher among the filters is called that, and is never skipped", skip: true,
			conf:     fs + "enabled_filters = RAMWeigher\nweight_classes = RamFilter",
			problems: list{":2: error: RAMWeigher is a weigher", ":3: error: RamFilter is a filter"},
		},
		{name: "a missing comma is never skipped", skip: true, conf: fs + "enabled_filters = RamFilter CoreFilter", problems: list{":2: error: *commas"}},
		{name: "all filters cannot be enabled at once", conf: fs + "enabled_filters = all_filters", problems: list{":2: error: *available_filters"}},
		{name: "a third party's plug-in is an error", conf: thirdParty, problems: list{":3: error: *--skip-unknown-plugins", ":4: error", ":5: error"}},
		{
			name: "a third party's plug-in can be skipped", conf: thirdParty, skip: true,
			want:     values{available: {"all_filters"}, enabled: {"ComputeFilter"}, classes: {"RAMWeigher"}},
			problems: list{":3: warning: *acme.LeaseFilter", ":4: warning", ":5: warning"},
		},
		{
			name: "Nova's that are missing come with advice", conf: fs + "enabled_filters = TrustedFilter,nova.scheduler.filters.type_filter.TypeAffinityFilter",
			problems: list{":2: error: *TrustedFilter*trait", ":2: error: *TypeAffinityFilter*AggregateTypeAffinityFilter"},
		},
		{
			name: "the image weigher has factors, which may go on over lines",
			conf: fs + "weight_classes = nova.scheduler.weights.image_props.ImagePropertiesWeigher\nimage_props_weight_setting = os_distro=10,\n  os_type=1",
			want: values{classes: {"ImagePropertiesWeigher"}, "filter_scheduler.image_props_weight_setting": {"os_distro=10", "os_type=1"}},
		},
		{
			name: "an enabled filter must be available", conf: fs + "available_filters = RamFilter\nenabled_filters = RamFilter,JsonFilter",
			problems: list{":3: error: JsonFilter*not in available_filters"},
		},
		{
			name:     "a bad alias, and one that contradicts another, have their lines",
			conf:     "[pci]\nalias = {\nalias = " + aliasA + "\nalias = " + `{"name":"a","numa_policy":"required"}` + "\nalias = " + aliasB,
			problems: list{":2: error: pci.alias", ":4: error: *numa_policy", ":4: warning: *no vendor_id"},
		},
		{
			name:     "an alias without both ids gets a warning",
			conf:     "[pci]\nalias = " + `{"name":"bare"}` + "\nalias = " + `{"name":"any","vendor_id":"10de"}`,
			want:     values{"pci.alias": {`{"name":"bare"}`, `{"name":"any","vendor_id":"10de"}`}},
			problems: list{`:2: warning: *"bare" has no vendor_id or product_id`, `:3: warning: *"any" has no product_id`},
		},
		{
			name: "an enabled plug-in judges its own options", conf: fs + "enabled_filters = RackFilter\n[acme]\nrack = attic",
			problems: list{":4: error: RackFilter: there is no rack in the attic"},
		},
	})
}

func TestAnotherPackagesClassIsNotTakenForABuiltInOne(t *testing.T) {
	var names []string
	for _, f := range filters.All() {
		names = append(names, f.Name)
	}
	for _, w := range weighers.All() {
		names = append(names, w.Name)
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "Rack") }) {
		_, err := example{set: list{"enabled_filters=acme." + name}}.load(t)
		if err == nil || !strings.Contains(err.Error(), "unknown filter acme."+name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
