package planner_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
)

func (m *model) roll(task planner.Task, reached bool, waves string, texts ...string) {
	m.t.Helper()
	task.Goal = planner.GoalRolling
	var got [][]string
	for _, wave := range m.plan(task, reached, append(texts, "")...).Waves {
		got = append(got, wave.Hosts)
	}
	if fmt.Sprint(got) != waves {
		m.t.Errorf("the waves are %v, not %s", got, waves)
	}
}

func TestRollingEmptiesEveryHostOnce(t *testing.T) {
	m := hostsOf(t, 16, 16, 16, 16).aggregate("rack", "a", "h0", "h1").aggregate("rack", "b", "h2", "h3").fill("h0", 4, 4).fill("h2", 4).fill("h3", 2, 2, 2)
	m.roll(planner.Task{}, true, "[[h1] [h2] [h0] [h3]]", "with 6 moves")
	m.roll(planner.Task{MaxHosts: 9}, true, "[[h1 h2] [h0 h3]]")
	m.roll(planner.Task{Each: "rack"}, true, "[[h0 h1] [h2 h3]]")
	m.roll(planner.Task{Each: "rack", MaxHosts: 1}, true, "[[h1] [h0] [h2] [h3]]", "with 6 moves")
	m.roll(planner.Task{Done: []string{"h1", "h2"}}, true, "[[h0] [h3]]", "2 hosts can be emptied")
	m.tail = []line{{Subject: "scheduler.update_service", Data: map[string]any{"host": "h3", "disabled": true}}}
	m.roll(planner.Task{Each: "rack"}, true, "[[h2 h3] [h1] [h0]]")
}

func TestRollingNamesTheHostsThatCannotBeEmptied(t *testing.T) {
	m := hostsOf(t, 32, 16, 16, 16).fill("h0", 20).fill("h1", 1).fill("h2", 1).fill("h3", 1).with(func(v *vm) { v.Movable = new(false) }, "h1a")
	m.down = []string{"h3"}
	m.roll(planner.Task{}, false, "[[h2]]", "No wave empties h0, h1, h3", "h0a@h0 does not fit", "Proven", "h1a@h1 is described as movable", "h3a@h3 is on a host that is down")
}

func TestRollingLeavesAZoneOnlyToEmptyAllOfIt(t *testing.T) {
	m := hostsOf(t, 16, 16, 64, 64).zone("east", "h0", "h1").zone("west", "h2", "h3").fill("h0", 4).fill("h1", 4)
	m.roll(planner.Task{MaxHosts: 4, Hosts: []string{"h0", "h1"}}, true, "[[h0] [h1]]", "!>h2", "!>h3")
	m.roll(planner.Task{Each: "zone"}, true, "[[h0 h1] [h2 h3]]")
}

func TestMendingMakesTheFewestMoves(t *testing.T) {
	hostsOf(t, 8, 8).fill("h0", 1).plan(mending, true, "No server group is broken")
	m := hostsOf(t, 16, 16, 16).fill("h0", 4, 1, 2).with(inGroup(groups[0]), "h0a", "h0b", "h0c")
	m.plan(mending, true, "With 2 moves", "!h0a>")
	m.with(func(v *vm) { v.Movable = new(false) }, "h0b").plan(mending, true, "With 2 moves", "!h0b>")

	// One move both takes an instance to its zone and parts its group.
	m = hostsOf(t, 16, 16, 16).zone("east", "h2").fill("h0", 4, 1).with(inGroup(groups[0]), "h0a", "h0b")
	m.with(func(v *vm) { v.AvailabilityZone = "east" }, "h0a").plan(mending, true, "With 1 move", "h0a>h2")

	m = hostsOf(t, 16, 16, 64, 16).aggregate("rack", "a", "h0", "h1", "h2").aggregate("rack", "b", "h3").fill("h0", 1).fill("h1", 2)
	m.with(inGroup(groups[2]), "h0a", "h1a").plan(mending, true, "With 1 move", "h0a>h3")

	m = hostsOf(t, 16, 16, 16).fill("h0", 4).fill("h1", 4, 4, 8).with(inGroup(groups[4]), "h0a", "h1a", "h1b")
	m.plan(mending, true, "With 2 moves")
	m.vms = m.vms[:3]
	m.plan(mending, true, "With 1 move", "h0a>h1")

	m = hostsOf(t, 16, 16).withHintFilters().fill("h0", 1, 1).with(hinting("different_host", "h0a"), "h0b")
	m.plan(mending, true, "With 1 move", "h0b>h1")
}

func TestMendingFindsWhatAFilterNoLongerAllows(t *testing.T) {
	m := hostsOf(t, 16, 16, 16).aggregate("filter_tenant_id", "theirs", "h0").fill("h0", 8, 4).fill("h1", 12).fill("h2", 10)
	m.settings = plugin.Settings{"filter_scheduler.enabled_filters": {"ComputeFilter", "AggregateMultiTenancyIsolation"}}
	m.with(func(v *vm) { v.ProjectID = "ours" }, "h0a", "h1a", "h2a").with(knownAs(bySize), "h0b")
	m.tail = []line{{Subject: "scheduler.update_service", Data: map[string]any{"host": "h0", "disabled": true}}}
	plan := m.plan(mending, false, "h0a@h0 does not fit")
	if len(plan.Violations) != 1 || plan.Violations[0].Filter != "AggregateMultiTenancyIsolation" {
		t.Errorf("%+v", plan.Violations)
	}
	m.vm("h2a").Flavor.MemoryMB = 4096
	m.plan(mending, true, "With 1 move", "h0a>h2")
}

func TestBalancingExchangesThroughAThirdHost(t *testing.T) {
	// Neither of the first two hosts has room for one more, and an instance would unbalance the small one.
	m := hostsOf(t, 16, 16, 8).fill("h0", 8, 8).fill("h1", 8, 8).with(func(v *vm) { v.Flavor.VCPUs = 11 }, "h0a", "h0b")
	m.nodes[2].MemoryMB, m.nodes[2].VCPUs = 16384, 24
	m.add("h2", "fixed", 8).Movable = new(false)
	m.vm("fixed").Flavor.VCPUs = 12
	plan := m.plan(balancing, true, "With 3 moves")
	if first, last := plan.Moves[0], plan.Moves[len(plan.Moves)-1]; first.InstanceUUID != last.InstanceUUID || first.To.Host != "h2" || !slices.Contains(last.After, 1) {
		t.Errorf("%+v", plan.Moves)
	}
	m.plan(planner.Task{Goal: planner.GoalBalance, MaxMoves: 2}, true, "With 2 moves")
}

func TestBalancingSaysWhyItIsStuck(t *testing.T) {
	hostsOf(t, 16, 16).fill("h0", 8).plan(balancing, true, "too large to even it further")
	hostsOf(t, 16, 16).zone("east", "h0").fill("h0", 4, 4).plan(balancing, true, "It would help to move h0a to h1", "is in zone nova, not east", "--cross-zones")
	hostsOf(t, 16, 16).fill("h0", 4).with(inState(messages.StateError), "h0a").plan(balancing, true, "No instance may move")
}
