package filters

import (
	"slices"

	"github.com/novasched/novasched/filters/plugin"
)

var registry = []Filter{
	aggregateCoreFilter,
	aggregateDiskFilter,
	aggregateImagePropertiesIsolation,
	aggregateInstanceExtraSpecsFilter,
	aggregateIoOpsFilter,
	aggregateMultiTenancyIsolation,
	aggregateNumInstancesFilter,
	aggregateRAMFilter,
	aggregateTypeAffinityFilter,
	allHostsFilter,
	availabilityZoneFilter,
	computeCapabilitiesFilter,
	computeFilter,
	coreFilter,
	differentHostFilter,
	diskFilter,
	exactCoreFilter,
	exactDiskFilter,
	exactRAMFilter,
	imageMetadataFilter,
	imagePropertiesFilter,
	imageTypeFilter,
	ioOpsFilter,
	isolatedAggregatesFilter,
	isolatedHostsFilter,
	jsonFilter,
	metricsFilter,
	numInstancesFilter,
	numaTopologyFilter,
	pciPassthroughFilter,
	ramFilter,
	resourceFilter,
	retryFilter,
	sameHostFilter,
	serverGroupAffinityFilter,
	serverGroupAntiAffinityFilter,
	simpleCIDRAffinityFilter,
	tenantAggregateFilter,
	traitsFilter,
}

// Register adds a filter. Call it before cmd.Main. It panics if a name is taken.
func Register(f Filter) {
	for _, name := range append([]string{f.Name}, f.Aliases...) {
		if _, taken := Lookup(name); taken {
			panic("filters: " + name + " is registered twice")
		}
	}
	registry = append(registry, f)
}

// All lists the registered filters.
func All() []Filter { return slices.Clone(registry) }

// Lookup finds a filter by its short name or an alias.
func Lookup(name string) (Filter, bool) {
	for _, f := range registry {
		if f.Name == name || slices.Contains(f.Aliases, name) {
			return f, true
		}
	}
	return Filter{}, false
}

// AlwaysOn lists, in their order, the filters that run after the listed ones
// under these settings, unless they are listed or stood for.
func AlwaysOn(s plugin.Settings) []string {
	names := []string{
		availabilityZoneFilter.Name, traitsFilter.Name, coreFilter.Name, ramFilter.Name, diskFilter.Name, resourceFilter.Name,
	}
	for _, f := range switched {
		if s.Bool(f.Options[0]) {
			names = append(names, f.Name)
		}
	}
	return names
}

// switched holds the filters that their first option makes always-on.
var switched = []Filter{tenantAggregateFilter, isolatedAggregatesFilter, imageTypeFilter, imageMetadataFilter}

func schedulerSwitch(name, help string) plugin.Option {
	return plugin.Option{Section: "scheduler", Name: name, Kind: plugin.Bool, Default: "false", Help: help}
}
