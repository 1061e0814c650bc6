package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// mostWarnings bounds the warnings of one reply.
const mostWarnings = 10

// warn adds to the reply what is legal in the request but probably not meant. It changes no decision.
// Only a request that has such a fault pays for more than a few look-ups.
func (a *attempt) warn() {
	for _, doubt := range a.job.doubts {
		a.warnf("%s", doubt)
	}
	for _, ignored := range a.job.Request.Ignored {
		a.warnf("ignored by the caller: %.255s", ignored)
	}
	a.warnOfExtraSpecs()
	a.warnOfImage()
	a.warnOfHints()
	a.warnOfGroup()
	a.warnOfHosts()
	a.warnOfUnusedSlots()
	if a.reply.Error != nil {
		a.warnOfPlaces()
		return
	}
	for _, h := range a.chosen {
		for _, m := range a.names.ofAggregates(a.fleet).spellings(h.Host()) {
			if len(a.fleet.NodesOf(m.host)) == 0 {
				a.warnf("the aggregate %q lists %q, which is no host; %q is one, and was chosen as if it were not a member", m.aggregate, m.host, h.Host())
			}
		}
	}
}

func (a *attempt) warnf(format string, args ...any) {
	if a.hasWarnedEnough() {
		return
	}
	if text := fmt.Sprintf(format, args...); !slices.Contains(a.reply.Warnings, text) {
		a.reply.Warnings = append(a.reply.Warnings, text)
	}
}

func (a *attempt) hasWarnedEnough() bool { return len(a.reply.Warnings) >= mostWarnings }

func (a *attempt) runs(filter string) bool {
	for i := range a.prepared.Steps {
		if a.prepared.Steps[i].Name == filter {
			return true
		}
	}
	return false
}

// needs warns if the filter that reads a part of the request does not run.
func (a *attempt) needs(filter, field, key string) {
	r := a.prepared.Spec
	switch {
	case a.runs(filter):
	case slices.Contains(r.ListedFilters, filter):
		a.warnf("%s%.255s: has no effect, since force_hosts and force_nodes skip %s", field, key, filter)
	case r.Filters != nil:
		a.warnf("%s%.255s: has no effect, since %s is not in the request's filters", field, key, filter)
	default:
		a.warnf("%s%.255s: has no effect, since %s is not in enabled_filters", field, key, filter)
	}
}

const (
	aggregateSpecsFilter = "AggregateInstanceExtraSpecsFilter"
	extraSpecsField      = "flavor.extra_specs."
)

// misspelt gives the scopes of extra specs that the scheduler reads, by what people write for them, in lower case.
var misspelt = map[string]string{
	"aggregate_instance_extra_specs": "aggregate_instance_extra_specs", "aggregate_instance_extra_spec": "aggregate_instance_extra_specs",
	"aggregate_extra_specs": "aggregate_instance_extra_specs", "capabilities": "capabilities", "capability": "capabilities",
	"trait": "trait", "traits": "trait", "resources": "resources", "resource": "resources",
	"hw": "hw", "pci_passthrough": "pci_passthrough", "novasched": "novasched",
}

func (a *attempt) warnOfExtraSpecs() {
	specs := a.prepared.Spec.Flavor.ExtraSpecs
	for _, key := range sortedKeys(make([]string, 0, 8), specs) {
		scope, _, scoped := strings.Cut(key, ":")
		switch meant := misspelt[strings.ToLower(strings.TrimSpace(scope))]; {
		case !scoped:
			// A key without a scope is meant for the aggregates if one of them has it.
			if !a.runs(aggregateSpecsFilter) && a.names.ofAggregates(a.fleet).values[key] != nil {
				a.needs(aggregateSpecsFilter, extraSpecsField, key)
			}
		case scope == "traits":
			// Nova reads what follows "trait" as the name of a request group, so this key does count.
			a.warnf("%s%.255s: is read as a trait of the request group \"s\", so it does restrict the hosts; did you mean \"trait\"?", extraSpecsField, key)
		case meant != "" && meant != scope:
			a.warnf("%s%.255s: has no effect, since nothing reads the scope %q; did you mean %q?", extraSpecsField, key, scope, meant)
		case scope == "aggregate_instance_extra_specs":
			a.needs(aggregateSpecsFilter, extraSpecsField, key)
		case scope == "capabilities":
			a.needs("ComputeCapabilitiesFilter", extraSpecsField, key)
		case scope == "hw" || scope == "pci_passthrough":
			a.warnOfMisspeltSpec(key)
		case scope == "novasched":
			a.warnOfOwnSpec(key)
		}
	}
}

func (a *attempt) warnOfOwnSpec(key string) {
	known := []string{state.SpreadBySpec, state.MaxPerDomainSpec}
	switch group := a.prepared.Spec.Group; {
	case !slices.Contains(known, key):
		a.warnf("%s%.255s: has no effect; did you mean %q?", extraSpecsField, key, messages.Nearest(key, known))
	case group == nil:
		// A flavor with the rule also serves instances that are in no group.
	case group.Policy() != messages.AntiAffinity && group.Policy() != messages.SoftAntiAffinity:
		a.warnf("%s%s: has no effect under the %s policy", extraSpecsField, key, group.Policy())
	case group.SpreadBy() == "":
		a.warnf("%s%s: has no effect without an aggregate key in %s", extraSpecsField, key, state.SpreadBySpec)
	}
}

func (a *attempt) warnOfImage() {
	const filter = "ImagePropertiesFilter"
	if len(a.prepared.Spec.ImageProperties) == 0 || a.runs(filter) {
		return
	}
	for _, key := range [...]string{"hw_architecture", "img_hv_type", "hw_vm_mode", "img_hv_requested_version"} {
		if a.prepared.Spec.ImageProperties[key] != "" {
			a.needs(filter, "image.properties.", key)
		}
	}
}

// warnOfHints need not tell of a hint whose filter is not enabled, since that makes a request invalid unless it is forced.
func (a *attempt) warnOfHints() {
	hints := a.prepared.Spec.SchedulerHints
	for _, hint := range sortedKeys(nil, hints) {
		at := slices.IndexFunc(a.catalog.all, func(f *filter) bool { return slices.Contains(f.Hints, hint) })
		running := slices.ContainsFunc(a.prepared.Steps, func(s rules.Step) bool { return s.ID >= 0 && slices.Contains(a.catalog.all[s.ID].Hints, hint) })
		if at >= 0 && !running && len(hints[hint]) > 0 && !slices.Contains(a.catalog.weigherHints, hint) {
			a.needs(a.catalog.all[at].Name, "scheduler_hints.", hint)
		} else if hint == "same_host" || hint == "different_host" {
			for _, id := range hints[hint] {
				if len(a.fleet.HostsOf(id)) == 0 && !slices.Contains(a.prepared.Spec.InstanceUUIDs, id) {
					a.warnf("scheduler_hints.%s: no host has the instance %.255q", hint, id)
				}
				if a.hasWarnedEnough() {
					return
				}
			}
		}
	}
}

func (a *attempt) warnOfGroup() {
	const field, antiAffinityFilter = "instance_group.", "ServerGroupAntiAffinityFilter"
	group := a.prepared.Spec.Group
	if group == nil {
		return
	}
	weigher := softAntiAffinityWeigher
	switch group.Policy() {
	case messages.Affinity:
		a.needsGroupFilter("ServerGroupAffinityFilter")
	case messages.AntiAffinity:
		a.needsGroupFilter(antiAffinityFilter)
	case messages.SoftAffinity:
		weigher = "ServerGroupSoftAffinityWeigher"
		fallthrough
	default:
		if !weighs(a.prepared, weigher) && !a.mayOverride(weigher) {
			a.warnf("%spolicy: %s has no effect, since %s is not in weight_classes or its multiplier is 0", field, group.Policy(), weigher)
		}
	}
	if group.Policy() != messages.AntiAffinity && group.MaxPerHost() > 1 {
		a.warnf("%srules.max_server_per_host: has no effect under the %s policy", field, group.Policy())
	}
	if group.Policy() != messages.AntiAffinity && group.MaxPerDomain() > 1 {
		a.warnf("%srules.max_server_per_domain: has no effect under the %s policy", field, group.Policy())
	}
}

// needsGroupFilter is content with any filter that enforces the policy.
func (a *attempt) needsGroupFilter(filter string) {
	for i := range a.prepared.Steps {
		if a.prepared.Steps[i].EnforcesGroup {
			return
		}
	}
	a.needs(filter, "instance_group.", "policy")
}

// mayOverride says whether an aggregate gives a configured weigher another multiplier.
func (a *attempt) mayOverride(weigher string) bool {
	return slices.ContainsFunc(a.weighers, func(w *rules.Weigher) bool {
		return w.Name == weigher && a.names.ofAggregates(a.fleet).values[w.OverrideKey] != nil
	})
}
