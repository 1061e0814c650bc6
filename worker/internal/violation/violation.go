// Package violation finds the instances that run where their server group or a filter does not allow them.
// Room is no part of that: a node may be over its allocation ratio, or disabled, without any of its instances being misplaced.
package violation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// Finder judges the instances of one map. It changes nothing, but nobody else may use the map or the scheduler during a call.
type Finder struct {
	Fleet     *state.HostStateMap
	Scheduler *scheduler.Scheduler
}

// On lists the violations of a node's instances.
func (f Finder) On(h *state.HostState) (found []messages.Violation) {
	instances := h.Instances()
	for i := range instances {
		if v := f.Of(&instances[i]); v != nil {
			found = append(found, *v)
		}
	}
	return found
}

// Mark gives each row of a listing its violation.
func (f Finder) Mark(rows []messages.InstanceRow) {
	for i := range rows {
		inst, runs := f.Fleet.Running(rows[i].InstanceUUID)
		if runs && !rows[i].Pending && !rows[i].Leftover {
			rows[i].Violation = f.Of(&inst)
		}
	}
}

// Of returns the first violation of an instance, or nil.
func (f Finder) Of(inst *state.Instance) *messages.Violation {
	// A description that holds only a size lacks the project, the image and the extra specs that the filters would ask for.
	if settled(inst) && !inst.SizeOnly {
		if v := f.ofFilters(inst); v != nil {
			return v
		}
	}
	return f.OfGroup(inst)
}

// settled says whether an instance is known, and in one place.
func settled(inst *state.Instance) bool {
	return inst.Description != nil && !inst.Pending && !inst.Moving && !inst.Duplicate && !inst.Leftover
}

func newViolation(inst *state.Instance, reason string) *messages.Violation {
	return &messages.Violation{InstanceUUID: inst.ID, Name: inst.Name, Host: inst.Node.Host(), Node: inst.Node.Node(), Reason: reason}
}

func (f Finder) ofFilters(inst *state.Instance) (found *messages.Violation) {
	f.Scheduler.DropUnreadHints(inst.Description)
	request := inst.Description.Request()
	// A description that the scheduler refuses cannot be judged. Plans name such an instance as invalid.
	_ = f.Scheduler.InspectMove(&request, func(plan *rules.Prepared, _ state.Draft) {
		for step := range plan.Checks {
			if lasting(step) && !step.Passes(inst.Node) {
				found = newViolation(inst, fmt.Sprintf("is on a host that no longer passes %s (%s)", step.Name, step.Why(inst.Node)))
				found.Filter = step.Name
				return
			}
		}
	})
	return found
}

// lasting says whether a step must hold for as long as an instance runs, and not only when it arrives.
func lasting(step *rules.Step) bool {
	switch step.Name {
	case "ComputeFilter":
		return false
	case "SameHostFilter":
		return len(step.Only) > 0 // with none, the instances that it named are gone
	case "DifferentHostFilter":
		return step.Passes != nil
	default:
		return step.Static() && len(step.Needs) == 0
	}
}

// OfGroup is Of for the server group alone, which costs much less.
func (f Finder) OfGroup(inst *state.Instance) *messages.Violation {
	if !settled(inst) || inst.Description.InstanceGroup == nil {
		return nil
	}
	group := inst.Description.InstanceGroup
	if group.Policy != messages.Affinity && group.Policy != messages.AntiAffinity {
		return nil
	}
	draft := f.Fleet.Draft([]string{inst.ID}, group)
	defer draft.Discard()
	why := whyBroken(draft.Census(), inst.Node)
	if why == "" {
		return nil
	}
	name := strings.TrimSpace(fmt.Sprintf("%s group %s", group.Policy, group.UUID))
	v := newViolation(inst, fmt.Sprintf("is in the broken %s: %s", name, why))
	v.Policy, v.Group = group.Policy, group.UUID
	return v
}

func whyBroken(census *state.Census, h *state.HostState) string {
	if census.Policy() == messages.Affinity {
		if hosts := census.Hosts(); len(hosts) > 1 {
			return fmt.Sprintf("its members are on %d hosts, such as %s and %s", len(hosts), slices.Min(hosts), slices.Max(hosts))
		}
		return ""
	}
	key := census.SpreadBy()
	domain, inOne := census.Domain(h)
	switch {
	case census.Members(h) > census.MaxPerHost():
		return fmt.Sprintf("%d members share %s, and max_server_per_host is %d", census.Members(h), h.Host(), census.MaxPerHost())
	case key != "" && !inOne:
		return fmt.Sprintf("it is spread by %s, of which %s has no single value", key, h.Host())
	case key != "" && census.InDomain(h) > census.MaxPerDomain():
		return fmt.Sprintf("%d members share the %s %.80q, and max_server_per_domain is %d", census.InDomain(h), key, domain, census.MaxPerDomain())
	}
	return ""
}
