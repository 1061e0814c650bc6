package filters

import (
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

func aggregatedFleet() *state.HostStateMap {
	return newFleet(
		&report{Host: "a"}, &report{Host: "b"}, &report{Host: "c"}, &report{Host: "d"},
		aggregate("one", "a", texts{
			"availability_zone": "az1, az2", "ssd": "true", "speed": "fast, 10", "filter_tenant_id": "p1", "instance_type": "m1, m2",
			"os_distro": "windows", "my.tier": "gold", "trait:CUSTOM_A": "required", "trait:CUSTOM_B": "required",
		}),
		aggregate("two", "b", texts{"ssd": "false", "filter_tenant_id_2": "p2", "filter_tenant_id": "p3,p4", "trait:CUSTOM_A": "required"}),
		aggregate("three", "c", texts{"owner": "p5", "trait:CUSTOM_A": "forbidden"}),
	)
}

func TestAvailabilityZone(t *testing.T) {
	zone := func(name string) messages.Request { return messages.Request{AvailabilityZone: name} }
	run(t, "AvailabilityZoneFilter", aggregatedFleet(), []trial{
		{name: "no zone is any", passing: "a b c d"},
		{name: "a host may be in several", request: zone("az2"), passing: "a"},
		{name: "the others are in the default zone", request: zone("nova"), passing: "b c d", reason: "is in zone az1, az2, not nova"},
		{name: "which has an option", request: zone("main"), settings: plugin.Settings{"DEFAULT.default_availability_zone": {"main"}}, passing: "b c d"},
	})
}

func TestAggregateInstanceExtraSpecs(t *testing.T) {
	run(t, "AggregateInstanceExtraSpecsFilter", aggregatedFleet(), []trial{
		{name: "other scopes do not count", request: withSpecs(texts{"hw:ssd": "x"}), passing: "a b c d"},
		{name: "no value fails", request: withSpecs(texts{"ssd": "false"}), passing: "b", reason: `needs ssd "false", its aggregates have true`},
		{name: "the scope is optional", request: withSpecs(texts{"aggregate_instance_extra_specs:ssd": "true"}), passing: "a"},
		{name: "a value that is no number spoils no other", request: withSpecs(texts{"speed": ">= 5"}), passing: "a"},
		{name: "all must match", request: withSpecs(texts{"speed": ">= 5", "ssd": "false"})},
	})
}

func TestAggregateImagePropertiesIsolation(t *testing.T) {
	image := func(properties texts) plugin.RequestSpec { return plugin.RequestSpec{ImageProperties: properties} }
	namespaced := plugin.Settings{"filter_scheduler.aggregate_image_properties_isolation_namespace": {"my"}}
	run(t, "AggregateImagePropertiesIsolation", aggregatedFleet(), []trial{
		{name: "an image without the key goes anywhere", spec: image(texts{"other": "x", "os_distro": ""}), passing: "a b c d"},
		{name: "so does one with the value", spec: image(texts{"os_distro": "windows"}), passing: "a b c d"},
		{name: "another value is kept out", spec: image(texts{"os_distro": "debian"}), passing: "b c d", reason: `takes images whose os_distro is windows, not "debian"`},
		{name: "a custom property counts", spec: image(texts{"my.tier": "tin"}), passing: "b c d"},
		{name: "a namespace keeps its keys", spec: image(texts{"my.tier": "tin"}), settings: namespaced, passing: "b c d"},
		{name: "and hides all others", spec: image(texts{"os_distro": "debian"}), settings: namespaced, passing: "a b c d"},
	})
}

func TestTenants(t *testing.T) {
	project := func(id string) messages.Request { return messages.Request{ProjectID: id} }
	run(t, "AggregateMultiTenancyIsolation", aggregatedFleet(), []trial{
		{name: "a project may use its own and open hosts", request: project("p1"), passing: "a c d", reason: `is kept for the project p2, p3, p4, not "p1"`},
		{name: "keys may have a suffix", request: project("p2"), passing: "b c d"},
		{name: "values may be lists", request: project("p4"), passing: "b c d"},
		{name: "no project gets open hosts", passing: "c d"},
	})
	required := plugin.Settings{"scheduler.placement_aggregate_required_for_tenants": {"true"}}
	run(t, "TenantAggregateFilter", aggregatedFleet(), []trial{
		{name: "a named project stays in its aggregates", request: project("p1"), passing: "a", reason: `is in no aggregate whose filter_tenant_id is "p1"`},
		{name: "under any suffix", request: project("p2"), settings: required, passing: "b"},
		{name: "an unnamed one goes anywhere", request: project("p5"), passing: "a b c d"},
		{name: "unless an aggregate is required", request: project("p5"), settings: required},
		{name: "which also refuses a request without a project", settings: required},
	})
}

func TestAggregateTypeAffinity(t *testing.T) {
	flavor := func(name string) messages.Request { return messages.Request{Flavor: messages.Flavor{Name: name}} }
	run(t, "AggregateTypeAffinityFilter", aggregatedFleet(), []trial{
		{name: "a listed flavor goes anywhere", request: flavor("m2"), passing: "a b c d"},
		{name: "another is kept out", request: flavor("m"), passing: "b c d", reason: `is kept for the flavor m1, m2, not "m"`},
	})
}

func TestIsolatedAggregates(t *testing.T) {
	traits := func(names ...string) plugin.RequestSpec { return plugin.RequestSpec{RequiredTraits: names} }
	run(t, "IsolatedAggregatesFilter", aggregatedFleet(), []trial{
		{name: "a plain request is kept out", passing: "c d", reason: "is kept for requests that require the trait CUSTOM_A, CUSTOM_B"},
		{name: "some of the traits are not enough", spec: traits("CUSTOM_A"), passing: "b c d"},
		{name: "all of them are", spec: traits("CUSTOM_A", "CUSTOM_B", "CUSTOM_C"), passing: "a b c d"},
	})
}
