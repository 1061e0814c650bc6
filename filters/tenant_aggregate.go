package filters

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

var (
	limitTenants = schedulerSwitch("limit_tenants_to_placement_aggregate",
		"Keep a project inside the aggregates whose filter_tenant_id names it (TenantAggregateFilter).")
	tenantAggregateRequired = schedulerSwitch("placement_aggregate_required_for_tenants",
		"With limit_tenants_to_placement_aggregate, refuse a project that no aggregate names.")
)

var tenantAggregateFilter = Filter{
	Name:    "TenantAggregateFilter",
	Options: []plugin.Option{limitTenants, tenantAggregateRequired},
	Once:    true,
	Forced:  true,
	New: func(s plugin.Settings) (Prepare, error) {
		var homeless Check
		if s.Bool(tenantAggregateRequired) {
			homeless = Check{
				Reads:  ReadsKind,
				Passes: func(*state.HostState) bool { return false },
				Reason: func(*state.HostState) string {
					return "no aggregate names the project, and " + tenantAggregateRequired.Name + " is on"
				},
			}
		}
		return func(spec *plugin.RequestSpec) (Check, error) {
			project := spec.ProjectID
			if project == "" || !anyNames(spec.Fleet.Aggregates(), project) {
				return homeless, nil
			}
			return Check{
				Reads:  ReadsKind,
				Key:    project,
				Passes: func(h *state.HostState) bool { return anyNames(h.Aggregates(), project) },
				Reason: func(*state.HostState) string {
					return fmt.Sprintf("is in no aggregate whose %s is %q", tenantKey, project)
				},
			}, nil
		}, nil
	},
}

// anyNames takes each value whole, as Placement does: a comma separates nothing here.
func anyNames(aggregates []*messages.Aggregate, project string) bool {
	return slices.ContainsFunc(aggregates, func(a *messages.Aggregate) bool {
		for key, value := range a.Metadata {
			if value == project && strings.HasPrefix(key, tenantKey) {
				return true
			}
		}
		return false
	})
}
