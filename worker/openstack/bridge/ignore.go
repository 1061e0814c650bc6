package bridge

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
)

// The scheduler refuses a request with a constraint that no enabled filter reads. Nova places it without that
// constraint. So this file takes such constraints out of a call, and says so in the request, where explain shows it.

// mostIgnored is the protocol's limit.
const mostIgnored = 10

func (j *Job) ignore(format string, args ...any) {
	if len(j.request.Ignored) < mostIgnored {
		j.request.Ignored = append(j.request.Ignored, fmt.Sprintf(format, args...))
	}
}

// groupFilters holds the filter of each hard policy.
var groupFilters = map[messages.Policy]string{
	messages.Affinity: "ServerGroupAffinityFilter", messages.AntiAffinity: "ServerGroupAntiAffinityFilter",
}

// ignoreUnread takes what was built from the whole request.
func (j *Job) ignoreUnread(built *plugin.RequestSpec) error {
	for _, hint := range slices.Sorted(maps.Keys(j.request.SchedulerHints)) {
		if !j.rules.hints[hint] {
			j.ignore("the hint %.64q, which no enabled filter reads", hint)
			delete(j.request.SchedulerHints, hint)
		}
	}
	// Nova's API takes a hard group only if its own configuration has the filter, so the policy is meant to hold.
	if group := j.request.InstanceGroup; group != nil && groupFilters[group.Policy] != "" {
		j.require(groupFilters[group.Policy])
	}
	if built.Guest == nil {
		return nil
	}
	hasCells, hasDevices := len(built.Guest.Cells) > 0, len(built.Guest.Devices) > 0
	switch {
	case hasDevices && hasCells && j.rules.enables(numaFilter):
		j.require(pciFilter) // Nova's NUMA filter fits a guest's devices too
	case hasDevices && !j.rules.enables(pciFilter):
		j.ignore("the PCI devices, since %s is not enabled", pciFilter)
		j.dropDevices()
	}
	if hasCells && !j.rules.enables(numaFilter) {
		j.ignore("the NUMA cells, pinned CPUs and page size, since %s is not enabled", numaFilter)
		return j.dropCells(built)
	}
	return nil
}

// require runs a filter for this request, whether it is enabled or not.
func (j *Job) require(filter string) {
	if j.rules.enables(filter) {
		return
	}
	if j.request.Filters == nil {
		j.request.Filters = new(slices.Clone(j.rules.enabled))
	}
	*j.request.Filters = append(*j.request.Filters, filter)
}

func (j *Job) dropDevices() {
	j.request.PCIRequests = nil
	delete(j.request.Flavor.ExtraSpecs, "pci_passthrough:alias")
}

// cellKey matches the extra specs and image properties that give a guest NUMA cells, or that are invalid without them.
var cellKey = regexp.MustCompile(`^hw[:_](numa_|cpu_policy|cpu_thread_policy|cpu_dedicated_mask|cpu_realtime|emulator_threads_policy|mem_page_size|locked_memory|pmem)` +
	`|^resources[\w-]*:[PV]CPU$`)

// dropCells keeps the amounts and the traits that follow from the guest's layout, since Nova asks Placement for those in any case.
func (j *Job) dropCells(built *plugin.RequestSpec) error {
	j.ignoresNUMA = true
	missing := amountsOf(built)
	isCellKey := func(key, _ string) bool { return cellKey.MatchString(key) }
	specs := map[string]string{}
	maps.Copy(specs, j.request.Flavor.ExtraSpecs)
	maps.DeleteFunc(specs, isCellKey)
	specs["resources:VCPU"] = strconv.FormatInt(missing["VCPU"], 10)
	j.request.Flavor.ExtraSpecs = specs
	if j.request.Image != nil {
		maps.DeleteFunc(j.request.Image.Properties, isCellKey)
	}
	plain, err := j.rules.build(j.request)
	if err != nil {
		return err
	}
	for _, amount := range plain.Demand {
		missing[amount.Class] -= amount.N
	}
	maps.DeleteFunc(missing, func(_ string, n int64) bool { return n <= 0 })
	if len(missing)+len(built.RequiredTraits)+len(built.ForbiddenTraits) > 0 {
		j.request.RequestedResources = append(j.request.RequestedResources, messages.RequestGroup{
			RequesterID: "guest", Resources: missing, RequiredTraits: built.RequiredTraits, ForbiddenTraits: built.ForbiddenTraits,
		})
	}
	return nil
}
