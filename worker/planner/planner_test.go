package planner_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
)

// hostsOf makes h0, h1 and so on, with 24 vCPUs and so many GB each.
func hostsOf(t *testing.T, gigabytes ...int64) *model {
	m := &model{t: t}
	for i, gb := range gigabytes {
		m.nodes = append(m.nodes, messages.NodeReport{Host: fmt.Sprint("h", i), VCPUs: 24, CPUAllocationRatio: 1, MemoryMB: gb * 1024})
	}
	return m
}

func (m *model) add(host, id string, gigabytes int64) *vm {
	v := &vm{host: host, InstanceDescription: messages.InstanceDescription{InstanceUUID: id, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: gigabytes * 1024}}}
	m.vms = append(m.vms, v)
	return v
}

// fill adds instances that are named for their host and their place on it: h0a, h0b.
func (m *model) fill(host string, gigabytes ...int64) *model {
	for _, gb := range gigabytes {
		m.add(host, fmt.Sprintf("%s%c", host, 'a'+m.on(host)), gb)
	}
	return m
}

func (m *model) zone(name string, hosts ...string) *model {
	return m.aggregate("availability_zone", name, hosts...)
}

func (m *model) aggregate(key, value string, hosts ...string) *model {
	m.aggregates = append(m.aggregates, messages.Aggregate{Name: value, Hosts: hosts, Metadata: map[string]string{key: value}})
	return m
}

// with changes some instances.
func (m *model) with(change func(*vm), ids ...string) *model {
	for _, id := range ids {
		change(m.vm(id))
	}
	return m
}

func inGroup(g *messages.InstanceGroup) func(*vm) { return func(v *vm) { v.InstanceGroup = g } }

func knownAs(k knowledge) func(*vm) { return func(v *vm) { v.known = k } }

// expect has the moves judged, and looks for texts in the plan's words. A text that begins with ! must be absent.
func (m *model) expect(plan *planner.Plan, err error, reached bool, texts ...string) {
	m.t.Helper()
	check(m.t, err)
	m.clone().carryOut(plan, asListed)
	m.clone().carryOut(plan, latestFirst)
	words := plan.Summary + "\n" + strings.Join(plan.Warnings, "\n") + "\n"
	for _, move := range plan.Moves {
		words += fmt.Sprintf("%s>%s%s ", move.InstanceUUID, move.To.Host, strings.TrimPrefix(move.How(), "live"))
	}
	for _, stuck := range plan.Stuck {
		words += fmt.Sprintf("\n%s@%s %s", stuck.InstanceUUID, stuck.Host, stuck.Reason)
	}
	for _, text := range texts {
		if bare, absent := strings.CutPrefix(text, "!"); strings.Contains(words, bare) == absent || plan.Reached != reached {
			m.t.Errorf("want reached %v and %q in\n%s", reached, text, words)
		}
	}
}

// plan plans a task with the model's options, and goes on as expect does.
func (m *model) plan(task planner.Task, reached bool, texts ...string) *planner.Plan {
	m.t.Helper()
	task.Options = m.options
	plan, err := m.planner().Plan(m.t.Context(), task)
	m.expect(plan, err, reached, texts...)
	return plan
}

func (m *model) drain(hosts string, reached bool, texts ...string) *planner.Plan {
	m.t.Helper()
	return m.plan(planner.Task{Goal: planner.GoalDrain, Hosts: strings.Fields(hosts)}, reached, texts...)
}

func TestADrainSearches(t *testing.T) {
	// The weighers choose where there is room to spare.
	hostsOf(t, 16, 16, 64).fill("h0", 4).drain("h0", true, "h0a>h2")
	// Neither the roomiest nor the tightest fit places these six.
	hostsOf(t, 32, 10, 10).fill("h0", 5, 4, 4, 3, 2, 2).drain("h0", true, "with 6 moves", "!make way")
	hostsOf(t, 32, 32, 32).fill("h0", 24).fill("h1", 16).fill("h2", 12).drain("h0", true, "includes 1 move to make way")
	// The only instance that could make way needs another to make way first.
	m := hostsOf(t, 32, 20, 12, 6).fill("h0", 20).fill("h1", 10).fill("h2", 6)
	m.drain("h0", true, "h2a>h3 h1a>h2 h0a>h1")
}

func TestAMoveWaitsForItsFailureDomain(t *testing.T) {
	m := hostsOf(t, 16, 16, 16, 4).aggregate("rack", "a", "h0").aggregate("rack", "b", "h1", "h2").aggregate("rack", "c", "h3")
	m.fill("h0", 8).fill("h1", 4).with(inGroup(groups[2]), "h0a", "h1a").drain("h0 h1", true, "h1a>h3 h0a>h2")
}

func TestWhatCannotGoHasItsReason(t *testing.T) {
	hostsOf(t, 32, 16).fill("h0", 20).drain("h0", false, "RamFilter leaves none of 1 node (h1 needs 20480 MB", "Proven")
	hostsOf(t, 32, 32, 32).fill("h0", 20).fill("h1", 20).fill("h2", 18).
		drain("h0", false, "the nearest is h2 (RamFilter: needs 20480 MB, 14336 MB left of 32768)", "hold 2 of 18432 MB of RAM or more, and would have to hold 3")
	hostsOf(t, 32, 16).fill("h0", 7, 4).fill("h1", 3, 3).drain("h0", false, "1024 MB of RAM short")
	hostsOf(t, 8, 8).fill("h0", 1).fill("h1", 1).with(inGroup(groups[0]), "h0a", "h1a").drain("h0", false, "max_server_per_host is 1", "Proven: its server group")
	hostsOf(t, 8).fill("h0", 1).drain("h0", false, "no other node is up and enabled")
	// The two full hosts would have to swap instances, which no order of moves does.
	hostsOf(t, 8, 10, 10).fill("h0", 2).fill("h1", 5, 4).fill("h2", 6, 3).drain("h0", false, "Not proven: the search gave up")

	m := hostsOf(t, 64, 64).fill("h0", 1, 1, 1, 1, 1, 1, 1, 1).with(inGroup(groups[4]), "h0a", "h0h").with(func(v *vm) { v.Movable = new(false) }, "h0b")
	m.with(knownAs(byID), "h0c").with(knownAs(notAtAll), "h0d").with(knownAs(bySize), "h0e")
	m.vm("h0f").Flavor.ExtraSpecs = map[string]string{"hw:cpu_policy": "red"}
	m.tail = []line{{Subject: "scheduler.select_destinations", Data: messages.Request{
		InstanceUUIDs: []string{"new"}, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1}, ForceHosts: []string{"h0"},
	}}}
	m.drain("h0", false, "h0a@h0 is a member of the affinity group", "h0b@h0 is described as movable: false", "h0c@h0 is unknown",
		"counts 1 instance that it does not name", "h0e>h1 h0g>h1", "only the size is known of 1 moved instance (h0e)", "h0f@h0 has a description that the scheduler refuses", "new@h0 has a pending claim")
}

func TestUsageWithNoInstanceIsNotEmpty(t *testing.T) {
	m := hostsOf(t, 64, 64, 64)
	m.tail = []line{
		{Subject: "compute.state.h0", Data: messages.NodeReport{Host: "h0", VCPUs: 8, MemoryMB: 8192, VCPUsUsed: 2, MemoryMBUsed: 4096}},
		{Subject: "compute.state.h1", Data: messages.NodeReport{Host: "h1", VCPUs: 8, MemoryMB: 8192, MemoryMBUsed: 512}},
	}
	m.drain("h0", false, "uses 2 vCPUs and 4096 MB that belong to no instance")
	m.drain("h1", true, "with 0 moves")
	plan, err := m.planner().Plan(t.Context(), planner.Task{Goal: planner.GoalPack, MaxMoves: planner.NoLimit})
	m.expect(plan, err, true, "1 unknown", "!proven")
	if slices.Contains(plan.Emptied, "h0") {
		t.Errorf("%v are switched off", plan.Emptied)
	}
}

func TestMovesStayInServiceAndInTheirCell(t *testing.T) {
	m := hostsOf(t, 16, 64, 64, 8).fill("h0", 4)
	m.nodes[0].Cell = "one"
	m.nodes[1].Cell = "two"
	m.nodes[2].Cell = "one"
	m.nodes[3].Cell = "one"
	m.down = []string{"h0", "h2"}
	m.settings = plugin.Settings{"filter_scheduler.enabled_filters": {"AllHostsFilter"}}
	m.drain("h0", true, "h0a>h3restart")
}

func TestFailuresComeWorstFirst(t *testing.T) {
	m := hostsOf(t, 32, 32, 16, 16).aggregate("rack", "a", "h0").aggregate("rack", "b", "h1", "h2").fill("h0", 4).fill("h1", 16, 16).fill("h2", 16)
	failures, err := m.planner().Failures(t.Context(), planner.Task{Each: "rack"})
	check(t, err)
	worst, other := failures.Cases[0], failures.Cases[1]
	if failures.Reached || worst.Name != "b" || worst.Restarted != 2 || worst.Lack() != "16384 MB of RAM for 1" || !worst.Stuck[0].Proven || !other.Survived {
		t.Errorf("%+v", failures)
	}
	if worst.Before.RAM != 52.0/96 || worst.After.RAM != 36.0/48 || !strings.Contains(failures.Warnings[0], "1 host (h3)") {
		t.Errorf("%+v", failures)
	}
	if _, err := m.planner().Failures(t.Context(), planner.Task{Each: "rakc"}); err == nil || !strings.Contains(err.Error(), `did you mean "rack"`) {
		t.Errorf("got %v", err)
	}
}

func TestAFailureIsProvenWhereOnlyItsGroupsHostsHaveRoom(t *testing.T) {
	m := hostsOf(t, 16, 16, 16).fill("h0", 8).fill("h1", 2).fill("h2", 12).with(inGroup(groups[0]), "h0a", "h1a")
	plan, err := m.planner().Plan(t.Context(), planner.Task{Goal: planner.GoalFailure, Hosts: []string{"h0"}})
	m.expect(plan, err, false, "Proven: its server group rules out every node that has room")
}

func TestPackingKeepsItsLimits(t *testing.T) {
	m := hostsOf(t, 20, 20, 20, 20).fill("h0", 10).fill("h1", 5, 5).fill("h2", 4, 3, 3).fill("h3", 4, 2, 2, 2)
	for _, c := range []struct {
		maxMoves int
		headroom float64
		want     string
	}{
		{planner.NoLimit, 0, "2 of 4 hosts in service can be switched off"},
		{2, 0, "1 of 4 hosts in service can be switched off after 1 move"},
		{planner.NoLimit, 0.2, "1 of 4"},
		{planner.NoLimit, 0.4, "0 of 4 hosts in service can be switched off after 0 moves. It is proven"},
	} {
		plan, err := m.planner().Plan(t.Context(), planner.Task{Goal: planner.GoalPack, MaxMoves: c.maxMoves, Headroom: c.headroom})
		m.expect(plan, err, c.headroom < 0.4, c.want)
		for _, n := range plan.Nodes {
			if ram := n.After.Resources["MEMORY_MB"]; float64(ram.Used) > (1-c.headroom)*float64(ram.Capacity) {
				t.Errorf("%+v with a headroom of %v", n, c.headroom)
			}
		}
	}
}

func TestBalancingStopsWhenNothingHelps(t *testing.T) {
	m := hostsOf(t, 16, 16).fill("h0", 4, 4, 4, 4)
	plan, err := m.planner().Plan(t.Context(), planner.Task{Goal: planner.GoalBalance, MaxMoves: 100})
	m.expect(plan, err, true, "With 2 moves", "to 0.0000")
	plan, err = m.planner().Plan(t.Context(), planner.Task{Goal: planner.GoalBalance, MaxMoves: 0})
	m.expect(plan, err, true, "no move was allowed", "!No move lowers")
	plan, err = m.with(knownAs(byID), "h0a", "h0b", "h0c", "h0d").planner().Plan(t.Context(), planner.Task{Goal: planner.GoalBalance, MaxMoves: 100})
	m.expect(plan, err, false, "No move", "4 unknown")
}

func TestMakingRoom(t *testing.T) {
	m := hostsOf(t, 32, 32, 32).fill("h0", 4, 4, 4, 4).fill("h1", 12, 8).fill("h2", 2, 2, 2, 2, 2, 2, 2, 2)
	try := func(gigabytes int64, r messages.Request, reached bool, texts ...string) {
		t.Helper()
		r.RequestID, r.Flavor = "room", messages.Flavor{VCPUs: 1, MemoryMB: gigabytes * 1024}
		plan, err := m.planner().Plan(t.Context(), planner.Task{Goal: planner.GoalMakeRoom, Request: &r})
		m.expect(plan, err, reached, texts...)
	}
	try(16, messages.Request{}, true, "fits already")
	try(24, messages.Request{}, true, "After 1 move, the request fits on h1")
	try(24, messages.Request{ForceHosts: []string{"h2"}}, true, "After 4 moves, the request fits on h2")
	try(20, messages.Request{NumInstances: 2}, true, "fits on h")
	try(12, messages.Request{NumInstances: 2, InstanceGroup: &messages.InstanceGroup{Policy: messages.Affinity}}, true, "After 1 move, the request fits on h1")
	try(28, messages.Request{Resize: true, InstanceUUIDs: []string{"h1a"}}, true, "After 1 move, the request fits on h1", "h1b>")
	try(24, messages.Request{NumInstances: 2}, false, "4096 MB of RAM short", "!>")
	try(40, messages.Request{}, false, "RamFilter leaves none of 3 nodes", "Proven")
}

func TestRoomForPinnedCPUsNeedsToKnowWhoHasThem(t *testing.T) {
	m := hostsOf(t, 32, 32)
	m.settings = plugin.Settings{"filter_scheduler.enabled_filters": {"NUMATopologyFilter"}}
	pinned := messages.Flavor{VCPUs: 2, MemoryMB: 1024, ExtraSpecs: map[string]string{"hw:cpu_policy": "dedicated"}}
	for i := range m.nodes {
		cell := messages.NUMACell{MemoryMB: 32768, PCPUSet: []int64{0, 1, 2, 3}, MemPages: []messages.MemPages{{SizeKB: 4, Total: 32768 * 256}}}
		m.nodes[i].NUMATopology = &messages.NUMATopology{Cells: []messages.NUMACell{cell}}
		v := m.add(m.nodes[i].Host, fmt.Sprint("vm", i), 1)
		v.Flavor, v.NUMA = pinned, &messages.NUMAClaim{Cells: []messages.CellClaim{{VCPUs: 2, MemoryMB: 1024, PinnedCPUs: []int64{1, 2}}}}
	}
	pinned.VCPUs = 4
	plan, err := m.planner().Plan(t.Context(), planner.Task{Goal: planner.GoalMakeRoom, Request: &messages.Request{RequestID: "room", Flavor: pinned}})
	m.expect(plan, err, true, "After 1 move")
	plan, err = m.with(knownAs(withoutHardware), "vm0", "vm1").planner().Plan(t.Context(), planner.Task{Goal: planner.GoalMakeRoom, Request: &messages.Request{RequestID: "room", Flavor: pinned}})
	m.expect(plan, err, false, "Not proven", "are not known")
	m.drain("h0", true, "vm0>h1")
}

func TestACancelledPlanLeavesTheFleetAsItWas(t *testing.T) {
	m := hostsOf(t, 16, 16).fill("h0", 4, 4, 4)
	loaded := m.load()
	before := fmt.Sprint(loaded.State().HostsOf("h0a"), loaded.State().Nodes()[1].FreeRAMMB())
	p, err := loaded.Planner()
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	p.Progress = func(share float64) {
		if share > 0 {
			cancel()
		}
	}
	if _, err := p.Plan(ctx, planner.Task{Goal: planner.GoalBalance, MaxMoves: 5}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if after := fmt.Sprint(loaded.State().HostsOf("h0a"), loaded.State().Nodes()[1].FreeRAMMB()); after != before {
		t.Errorf("%s became %s", before, after)
	}
}
