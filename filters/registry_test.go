package filters

import (
	"slices"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

func TestSwitchesAddAlwaysOnFiltersLast(t *testing.T) {
	six := []string{"AvailabilityZoneFilter", "TraitsFilter", "CoreFilter", "RamFilter", "DiskFilter", "ResourceFilter"}
	for option, added := range map[string][]string{
		"placement_aggregate_required_for_tenants": nil,
		"limit_tenants_to_placement_aggregate":     {"TenantAggregateFilter"},
		"enable_isolated_aggregate_filtering":      {"IsolatedAggregatesFilter"},
		"query_placement_for_image_type_support":   {"ImageTypeFilter"},
		"image_metadata_prefilter":                 {"ImageMetadataFilter"},
	} {
		got := AlwaysOn(plugin.Settings{"scheduler." + option: {"True"}})
		if want := slices.Concat(six, added); !slices.Equal(got, want) {
			t.Errorf("with %s: %q, want %q", option, got, want)
		}
		for _, name := range got {
			if f, _ := Lookup(name); !f.Forced {
				t.Errorf("%s does not run for a forced request", name)
			}
		}
	}
}

func TestAggregateFormsStandForTheirAlwaysOnFilter(t *testing.T) {
	for _, name := range []string{"CoreFilter", "RamFilter", "DiskFilter"} {
		if f, _ := Lookup("Aggregate" + name); f.StandsFor != name || !f.Forced {
			t.Errorf("Aggregate%s stands for %q, forced %v", name, f.StandsFor, f.Forced)
		}
	}
}

func TestDefaultsAreValid(t *testing.T) {
	for _, f := range All() {
		for _, o := range f.Options {
			if err := o.Validate(o.Default); err != nil && o.Default != "" || o.Help == "" {
				t.Errorf("%s: error %v, help %q", o.Key(), err, o.Help)
			}
		}
	}
	if defaultArchitecture.Validate("z80") == nil {
		t.Error("an unknown default architecture is valid")
	}
}

func TestATakenNameCannotBeRegistered(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	Register(Filter{Name: "Mine", Aliases: []string{"GroupAffinityFilter"}})
}

func TestARequestThatDoesNotConcernAFilterCostsNoAllocation(t *testing.T) {
	// These judge every request by its own project, flavor name or demand.
	concerned := []string{"AggregateMultiTenancyIsolation", "AggregateTypeAffinityFilter", "ExactCoreFilter", "ExactRamFilter", "ExactDiskFilter"}
	spec := &plugin.RequestSpec{Request: &messages.Request{Flavor: messages.Flavor{ExtraSpecs: texts{"quota:cpu_shares": "10"}}}, Fleet: state.New()}
	for _, f := range All() {
		prepare := prepareOf(t, f.Name, nil)
		if n := testing.AllocsPerRun(10, func() { _, _ = prepare(spec) }); n > 0 && !slices.Contains(concerned, f.Name) {
			t.Errorf("%s allocates %v times", f.Name, n)
		}
	}
}
