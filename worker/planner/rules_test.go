package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
)

func inState(state messages.InstanceState) func(*vm) { return func(v *vm) { v.State = state } }

func hinting(hint string, ids ...string) func(*vm) {
	return func(v *vm) { v.SchedulerHints = map[string][]string{hint: ids} }
}

func (m *model) withHintFilters() *model {
	m.settings = plugin.Settings{"filter_scheduler.enabled_filters": {"ComputeFilter", "SameHostFilter", "DifferentHostFilter"}}
	return m
}

var (
	balancing = planner.Task{Goal: planner.GoalBalance, MaxMoves: 10}
	packing   = planner.Task{Goal: planner.GoalPack, MaxMoves: planner.NoLimit}
	mending   = planner.Task{Goal: planner.GoalMend}
)

func failureOf(hosts ...string) planner.Task {
	return planner.Task{Goal: planner.GoalFailure, Hosts: hosts}
}

func TestAGoalThatIsNotInTheTableIsAnError(t *testing.T) {
	p := hostsOf(t, 8, 8).planner()
	for _, task := range []planner.Task{{}, {Goal: "drian"}, {Goal: planner.GoalDrain}, {Goal: planner.GoalMakeRoom}} {
		if plan, err := p.Plan(t.Context(), task); err == nil {
			t.Errorf("%+v gave %+v", task, plan)
		}
	}
}

func TestTheStateDecidesHowAnInstanceMoves(t *testing.T) {
	m := hostsOf(t, 64, 64).fill("h0", 1, 1, 1, 1, 1, 1)
	for i, state := range []messages.InstanceState{
		messages.StateRunning, messages.StatePaused, messages.StateStopped, messages.StateSuspended, messages.StateError, messages.StateBusy,
	} {
		m.vms[i].State = state
	}
	m.drain("h0", false, "h0a>h1 h0b>h1 h0c>h1cold \n", "h0d@h0 is suspended; resume", "h0e@h0 is in error; repair", "h0f@h0 is busy")
	m.plan(failureOf("h0"), false, "h0a>h1restart h0b>h1restart h0c>h1restart h0e>h1restart", "h0d@h0 is suspended", "h0f@h0 is busy")
}

func cpu(arch, vendor string, features ...string) string {
	return fmt.Sprintf(`{"arch": %q, "vendor": %q, "features": ["%s"]}`, arch, vendor, strings.Join(features, `", "`))
}

func TestAMoveNeedsAPlatformThatCanRunTheGuest(t *testing.T) {
	source := messages.NodeReport{CPUInfo: cpu("x86_64", "Intel", "avx", "sse4.2"), HypervisorType: "QEMU", HypervisorVersion: 8002000}
	const never, coldOnly, unlessOneModel, live = "never", "cold", "live with one model", "live"
	for _, c := range []struct {
		want, reason string
		change       func(*messages.NodeReport)
	}{
		{live, "", func(r *messages.NodeReport) { r.CPUInfo = cpu("amd64", "Intel", "avx", "avx2", "sse4.2") }},
		{live, "", func(r *messages.NodeReport) { r.HypervisorVersion++ }},
		{live, "", func(r *messages.NodeReport) { r.CPUInfo, r.HypervisorVersion = "", 0 }},
		{unlessOneModel, "a CPU without avx", func(r *messages.NodeReport) { r.CPUInfo = cpu("x86_64", "Intel", "sse4.2") }},
		{unlessOneModel, "a CPU of AMD", func(r *messages.NodeReport) { r.CPUInfo = cpu("x86_64", "AMD", "avx", "sse4.2") }},
		{coldOnly, "older hypervisor", func(r *messages.NodeReport) { r.HypervisorVersion-- }},
		{never, "architecture aarch64", func(r *messages.NodeReport) { r.CPUInfo = cpu("aarch64", "ARM", "sve") }},
		{never, "architecture aarch64", func(r *messages.NodeReport) {
			r.CPUInfo, r.SupportedInstances = "", [][3]string{{"aarch64", "kvm", "hvm"}}
		}},
		{never, "the hypervisor Xen", func(r *messages.NodeReport) { r.HypervisorType = "Xen" }},
	} {
		m := hostsOf(t, 8, 8).fill("h0", 1)
		for i := range m.nodes {
			m.nodes[i].CPUInfo = source.CPUInfo
			m.nodes[i].HypervisorType = source.HypervisorType
			m.nodes[i].HypervisorVersion = source.HypervisorVersion
		}
		c.change(&m.nodes[1])
		m.drain("h0", c.want == live, c.reason)
		m.plan(failureOf("h0"), c.want != never, "")
		m.options = planner.Options{OneCPUModel: true}
		m.drain("h0", c.want == live || c.want == unlessOneModel, "!h1cold")
		m.options = planner.Options{AllowCold: true}
		m.drain("h0", c.want != never, map[string]string{live: "h0a>h1 ", unlessOneModel: "h0a>h1cold", coldOnly: "h0a>h1cold"}[c.want])
	}
}

func TestARunningInstanceIsStoppedOnlyIfItMustBeAndMayBe(t *testing.T) {
	m := hostsOf(t, 16, 64, 8).fill("h0", 8, 4)
	m.nodes[0].HypervisorVersion = 2
	m.nodes[1].HypervisorVersion = 1
	m.nodes[2].HypervisorVersion = 2
	m.drain("h0", false, "give --allow-cold")
	m.options.AllowCold = true
	m.drain("h0", true, "h0a>h2 h0b>h1cold")
	m.with(inState(messages.StatePaused), "h0a", "h0b").drain("h0", false, "!h1cold")

	m = hostsOf(t, 16, 16).fill("h0", 4)
	m.vm("h0a").Flavor.ExtraSpecs = map[string]string{"hw:tpm_version": "2.0"}
	m.drain("h0", false, "cannot migrate live with its virtual TPM; stop it first, or give --allow-cold")
}

func TestAnInstanceStaysInItsZone(t *testing.T) {
	m := hostsOf(t, 16, 8, 64).zone("east", "h0", "h1").zone("west", "h2").fill("h0", 12, 2)
	m.drain("h0", false, "h0b>h1", "give --cross-zones")
	m.plan(failureOf("h0"), false, "h0b>h1")
	m.plan(balancing, true, "!>h2")
	m.plan(packing, true, "!>h2")
	m.drain("h0 h1", true, "h0a>h2 h0b>h2")
	m.down = []string{"h1"}
	m.drain("h0", true, "h0a>h2 h0b>h2")
	m.down, m.options.CrossZones = nil, true
	m.drain("h0", true, "h0a>h2")
	m.vm("h0a").AvailabilityZone = "east"
	m.drain("h0", false, "!h0a>", "!--cross-zones")
}

func TestEveryGoalKeepsToTheChosenHosts(t *testing.T) {
	m := hostsOf(t, 16, 16, 16, 16).fill("h0", 4, 4).fill("h2", 4, 4, 4, 4).with(inGroup(groups[0]), "h2a", "h2b")
	within := func(task planner.Task) planner.Task {
		task.Hosts = []string{"h0", "h1"}
		return task
	}
	m.plan(within(balancing), true, "With 1 move", "to 0.0000", "h0a>h1")
	m.plan(within(packing), true, "1 of 2 hosts")
	m.plan(within(mending), true, "No server group is broken")
	m.plan(within(planner.Task{Goal: planner.GoalRolling}), true, "2 hosts can be emptied in 2 waves, with 2 moves")
	request := &messages.Request{RequestID: "room", Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 16384}}
	m.plan(planner.Task{Goal: planner.GoalMakeRoom, Request: request, Hosts: []string{"h0"}}, true, "After 2 moves, the request fits on h0")
	failures, err := m.planner().Failures(t.Context(), within(planner.Task{Each: "host"}))
	if err != nil || len(failures.Cases) != 2 {
		t.Errorf("got %v, %+v", err, failures)
	}
}

func TestAHostIsNotEmptyWhileAMigrationHoldsRoomThere(t *testing.T) {
	m := hostsOf(t, 16, 16, 16)
	m.nodes[0].VCPUsUsed, m.nodes[0].MemoryMBUsed = 2, 4096
	m.drain("h0", false, "a migration may still hold them")
	m.fill("h0", 1).drain("h0", false, "h0a>", "uses 2 vCPUs and 4096 MB")
	// The same on every node is a reserve that the reports do not name.
	for i := range m.nodes {
		m.nodes[i].VCPUsUsed, m.nodes[i].MemoryMBUsed = 2, 4096
	}
	m.drain("h0", true, "with 1 move")
}

func TestMovesKeepTheHintsOfOtherInstances(t *testing.T) {
	m := hostsOf(t, 16, 64).withHintFilters().fill("h0", 1).fill("h1", 1).with(hinting("different_host", "h0a"), "h1a")
	m.drain("h0", false, "has h1a, whose different_host names this instance")
	m.plan(packing, false, "0 of 2")

	m = hostsOf(t, 16, 6, 8).withHintFilters().fill("h0", 4, 4).with(hinting("same_host", "h0b"), "h0a")
	if plan := m.drain("h0", true, "h0b>h2 h0a>h2"); !slices.Equal(plan.Moves[1].After, []int{0}) {
		t.Errorf("%+v", plan.Moves)
	}
	m.plan(balancing, true, "!>h1")
	m.vm("h0a").Movable = new(false)
	m.drain("h0", false, "h0b@h0 must stay with h0a")
}

func TestAHintThatNoEnabledFilterReadsHoldsNoInstanceBack(t *testing.T) {
	m := hostsOf(t, 8, 8).fill("h0", 1, 1, 1).fill("h1", 1)
	m.with(hinting("different_host", "h1a"), "h0a").with(hinting("heat_stack_id", "s"), "h0b").with(hinting("different_host", "h0c"), "h1a")
	m.inherits = true
	m.drain("h0", true, "h0a>h1 h0b>h1 h0c>h1")
}

func TestAGuestWithCellsMovesThoughTheirFilterIsNotEnabled(t *testing.T) {
	m := hostsOf(t, 8, 64, 8).fill("h0", 2)
	m.vm("h0a").Flavor = messages.Flavor{VCPUs: 2, MemoryMB: 2048, ExtraSpecs: map[string]string{"hw:numa_nodes": "2"}}
	m.inherits = true
	m.drain("h0", true, "h0a>h1")

	// Once the layouts are known, it goes to no host that would turn it away.
	for i, cells := range []int64{2, 1, 2} {
		m.nodes[i].NUMATopology = new(messages.NUMATopology)
		for id := range cells {
			m.nodes[i].NUMATopology.Cells = append(m.nodes[i].NUMATopology.Cells, messages.NUMACell{
				ID: id, CPUSet: []int64{id}, MemoryMB: 4096, MemPages: []messages.MemPages{{SizeKB: 4, Total: 4096 * 256}},
			})
		}
	}
	m.drain("h0", true, "h0a>h2")
}

func TestASoftGroupDecidesBetweenEqualMoves(t *testing.T) {
	together := &messages.InstanceGroup{UUID: "near", Policy: messages.SoftAffinity}
	for group, want := range map[*messages.InstanceGroup]string{groups[3]: "h0a>h2", together: "h0a>h1"} {
		for _, sizes := range [][]int64{{16, 64, 32}, {16, 32, 64}} {
			m := hostsOf(t, sizes...).fill("h0", 4).fill("h1", 8).fill("h2", 8).with(inGroup(group), "h0a", "h1a")
			m.drain("h0", true, want)
			m.with(func(v *vm) { v.Movable = new(false) }, "h1a", "h2a").plan(packing, true, want)
		}
	}
}

func TestAnAffinityGroupMovesAsAWhole(t *testing.T) {
	m := hostsOf(t, 16, 10, 16).fill("h0", 6, 6).fill("h2", 6).with(inGroup(groups[4]), "h0a", "h0b")
	m.drain("h0", false, "give --move-groups", "2 held by a rule")
	m.options.MoveGroups = true
	m.drain("h0", true, "h2a>h1 h0a>h2, with its group h0b>h2, with its group")
	m.plan(failureOf("h0"), false, "is one of 2 that must share a host")
	m.plan(planner.Task{Goal: planner.GoalRolling}, true, "3 waves")
	m.plan(planner.Task{Goal: planner.GoalPack, MaxMoves: 1}, true, "1 of 3", "!h0a>")
}

func TestRoomIsKeptForTheInstancesOfHostsThatAreDown(t *testing.T) {
	m := hostsOf(t, 16, 16, 16).fill("h0", 14).fill("h1", 4, 4, 4, 4)
	m.down = []string{"h0"}
	m.plan(balancing, true, "No move", "room is kept for 1 instance")
	m.plan(packing, false, "0 of 2")
	m.plan(failureOf("h1"), false, "h1d>h2", "h0a@h0 waits on a host that is down")

	// The packing makes the room that the instance lacks now.
	m = hostsOf(t, 16, 16, 16).fill("h0", 14).fill("h1", 4).fill("h2", 4)
	m.down = []string{"h0"}
	m.plan(packing, false, "0 of 2", "no room for 1 instance")

	m = hostsOf(t, 16, 16, 16, 16).fill("h0", 10).fill("h1", 4).fill("h2", 4).fill("h3", 4)
	m.down = []string{"h0"}
	m.plan(packing, true, "1 of 3", "!h0a>")
	failures, err := m.planner().Failures(t.Context(), planner.Task{Each: "host"})
	if err != nil || !failures.Reached || len(failures.Cases) != 4 || slices.ContainsFunc(failures.Cases, func(f planner.Failure) bool { return len(f.Moves) != 1 }) {
		t.Errorf("got %v, %+v", err, failures)
	}
}

func TestACopyOfAnInstanceThatWasRestartedIsNotMoved(t *testing.T) {
	m := hostsOf(t, 16, 16, 16).fill("h0", 4, 4)
	m.down = []string{"h0"}
	m.tail = []line{{Subject: "compute.state.h1", Data: messages.NodeReport{Host: "h1", VCPUs: 8, MemoryMB: 4096, MemoryMBUsed: 4096, Instances: []string{"h0a"}}}}
	plan, err := m.planner().Plan(t.Context(), failureOf("h0"))
	if err != nil || !plan.Reached || len(plan.Moves) != 1 || plan.Moves[0].InstanceUUID != "h0b" {
		t.Errorf("got %v, %+v", err, plan)
	}
}

func TestAMoveWithinAStoragePoolNeedsNoDisk(t *testing.T) {
	m := hostsOf(t, 16, 16, 64, 16).fill("h0", 4, 4).with(func(v *vm) { v.Flavor.RootGB = 45 }, "h0a", "h0b")
	for i, pool := range []string{"one", "one", "two", "two"} {
		m.nodes[i].StoragePool, m.nodes[i].LocalGB = pool, 100
	}
	m.nodes[2].LocalGB, m.nodes[3].LocalGB = 50, 50
	m.down = []string{"h2", "h3"}
	m.drain("h0", true, "h0a>h1 h0b>h1")
	m.down = nil
	m.plan(failureOf("h0"), true, "h0a>h1restart h0b>h1restart", "!new disks")
	m.plan(failureOf("h0", "h1"), false, "with new disks")
	// The other pool has room for one disk, however many nodes it has.
	m.drain("h0 h1", false, "1 of 2 hosts can be emptied; the plan has 1 move")
}

func TestPlanningAgainAvoidsWhatHasFailed(t *testing.T) {
	m := hostsOf(t, 16, 64, 16, 16).fill("h0", 4, 4)
	m.options.Forbidden = func(id, host string) bool { return id == "h0a" && host == "h1" }
	m.drain("h0", true, "h0a>h2", "h0b>h1")
	m.plan(planner.Task{Goal: planner.GoalDrain, Hosts: []string{"h0"}, Done: []string{"h3"}}, true, "h0a>h3 h0b>h3")
	m.options = planner.Options{Keep: []string{"h0a"}, Forbidden: func(string, string) bool { return true }}
	m.drain("h0", false, "h0a@h0 must not move again", "is ruled out as a target")
}

func TestOnlyMovesThatNeedAnotherWaitForIt(t *testing.T) {
	plan := hostsOf(t, 32, 32, 32).fill("h0", 24, 1).fill("h1", 16).fill("h2", 12).drain("h0", true, "3 moves")
	for _, move := range plan.Moves {
		if waits := len(move.After) > 0; waits != (move.InstanceUUID == "h0a") {
			t.Errorf("%+v", plan.Moves)
		}
	}
}

func TestHeldRoomIsNeitherTakenNorSwitchedOff(t *testing.T) {
	m := hostsOf(t, 16, 16, 8).fill("h0", 6).fill("h2", 6)
	m.tail = []line{{Subject: "scheduler.reserve", Data: map[string]any{
		"name": "launch", "count": 1, "project_id": "shop", "flavor": messages.Flavor{VCPUs: 1, MemoryMB: 12288},
	}}}
	m.plan(packing, true, "1 of 3", "h2a>h0", "reservations hold room on 1 host (h1), which therefore stay on")
	m.drain("h0", false, "4096 MB left")
	m.drain("h1", true, "the workers move elsewhere")
	if plan := m.plan(planner.Task{Goal: planner.GoalBalance}, true, ""); plan.Before != hostsOf(t, 16, 16, 8).fill("h0", 6).fill("h2", 6).plan(balancing, true, "").Before {
		t.Errorf("held room counts as load: %+v", plan.Before)
	}
}

func TestAGroupIsNotBlamedForWhatSomethingElseRulesOut(t *testing.T) {
	for _, group := range groups[:3] {
		for _, sizes := range [][]int64{{32}, {32, 8}, {32, 32}} {
			m := hostsOf(t, sizes...).aggregate("rack", "a", "h0").aggregate("rack", "b", "h1").fill("h0", 20).with(inGroup(group), "h0a")
			if sizes[len(sizes)-1] == 32 && len(sizes) > 1 {
				m.fill("h1", 20)
			}
			m.drain("h0", false, "Proven", "!server group")
			m.plan(failureOf("h0"), false, "Proven", "!server group")
		}
	}
}
