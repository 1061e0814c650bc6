package filters

import (
	"fmt"
	"slices"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

// tenantKey begins the aggregate keys that name projects.
const tenantKey = "filter_tenant_id"

var aggregateMultiTenancyIsolation = Filter{
	Name: "AggregateMultiTenancyIsolation",
	Once: true,
	New: func(plugin.Settings) (Prepare, error) {
		admitting := remembering(func(project string) Check {
			return Check{
				Reads:  ReadsKind,
				Key:    project,
				Passes: func(h *state.HostState) bool { return admits(h, project) },
				Reason: func(h *state.HostState) string {
					return fmt.Sprintf("is kept for the project %s, not %q", listed(tenantsOf(h)), project)
				},
			}
		})
		return func(spec *plugin.RequestSpec) (Check, error) { return admitting(spec.ProjectID), nil }, nil
	},
}

func admits(h *state.HostState, project string) bool {
	open := true
	for _, projects := range h.AggregateValuesUnder(tenantKey) {
		if project != "" && among(projects, project) {
			return true
		}
		open = false
	}
	return open
}

func tenantsOf(h *state.HostState) (all []string) {
	for _, projects := range h.AggregateValuesUnder(tenantKey) {
		all = append(all, projects...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}
