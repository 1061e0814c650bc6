package filters

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/state"
)

// tenantKey begins the aggregate keys that name projects.
const tenantKey = "filter_tenant_id"

var aggregateMultiTenancyIsolation = Filter{
	Name: "AggregateMultiTenancyIsolation",
	Once: true,
	New: withoutSettings(func(spec *plugin.RequestSpec) (Check, error) {
		project := spec.ProjectID
		return Check{
			Reads:  ReadsKind,
			Key:    project,
			Passes: func(h *state.HostState) bool { return admits(h, project) },
			Reason: func(h *state.HostState) string {
				return fmt.Sprintf("is kept for the project %s, not %q", listed(tenantsOf(h)), project)
			},
		}, nil
	}),
}

func admits(h *state.HostState, project string) bool {
	open := true
	for key, projects := range h.AggregateValues() {
		if strings.HasPrefix(key, tenantKey) {
			if project != "" && among(projects, project) {
				return true
			}
			open = false
		}
	}
	return open
}

func tenantsOf(h *state.HostState) (all []string) {
	for key, projects := range h.AggregateValues() {
		if strings.HasPrefix(key, tenantKey) {
			all = append(all, projects...)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
