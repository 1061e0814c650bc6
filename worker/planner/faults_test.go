package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/replay"
)

// modelOfFile reads a scenario of testdata into a model, so that the moves for it can be judged.
func modelOfFile(t *testing.T, name string, filters ...string) *model {
	t.Helper()
	m := &model{t: t}
	if filters != nil {
		m.settings = plugin.Settings{"filter_scheduler.enabled_filters": filters}
	}
	player, err := replay.Load(t.Context(), "testdata/"+name, replay.Options{Settings: m.settings, Warn: func(text string) { t.Error(text) }})
	check(t, err)
	for _, h := range player.Fleet().State().Nodes() {
		empty := *h.Report()
		empty.Instances = nil
		empty.VCPUsUsed, empty.MemoryMBUsed = 0, 0
		if topology := empty.NUMATopology; topology != nil {
			empty.NUMATopology = new(messages.NUMATopology)
			for _, cell := range topology.Cells {
				pages := []messages.MemPages{{SizeKB: 4, Total: cell.MemoryMB * 256}}
				empty.NUMATopology.Cells = append(empty.NUMATopology.Cells, messages.NUMACell{ID: cell.ID, PCPUSet: cell.PCPUSet, MemoryMB: cell.MemoryMB, MemPages: pages})
			}
		}
		m.nodes = append(m.nodes, empty)
		if !h.Up(m.settings.DownTime()) {
			m.down = append(m.down, h.Host())
		}
		for _, inst := range h.Instances() {
			m.vms = append(m.vms, &vm{InstanceDescription: *inst.Description, host: h.Host()})
		}
	}
	return m
}

func TestInputsThatOnceGotAWrongPlan(t *testing.T) {
	drainN1 := planner.Task{Goal: planner.GoalDrain, Hosts: []string{"n1"}}
	for _, c := range []struct {
		file    string
		filters []string
		task    planner.Task
		reached bool
		want    []string
	}{
		{"dead-host.jsonl", nil, packing, false, []string{"0 of 2 hosts", "room is kept for 2 instances"}},
		{"dead-host.jsonl", nil, failureOf("n2"), false, []string{"c>n3restart", "2 instances cannot go"}},
		{"older-hypervisor.jsonl", nil, balancing, true, []string{">new2", "!>old1"}},
		{"soft-group.jsonl", nil, balancing, true, []string{"With 1 move", "job-1>n3"}},
		{"hint-of-another.jsonl", []string{"ComputeFilter", "DifferentHostFilter"}, drainN1, true, []string{"primary>n3"}},
		{"broken-group.jsonl", nil, balancing, true, []string{"fw-1 is in the broken anti-affinity group fw: 2 members share n1"}},
		{"broken-group.jsonl", nil, mending, true, []string{"With 1 move"}},
		{"pack-unlike-hosts.jsonl", nil, packing, true, []string{"3 of 4 hosts", "proven"}},
		{"pack-numa.jsonl.gz", []string{"ComputeFilter", "NUMATopologyFilter"}, packing, true, []string{"3 of 24 hosts", "proven"}},
		{"balance-by-exchange.jsonl", nil, balancing, true, []string{"to 0.0000", "cpu-1>n2 mem-1>n1"}},
		{"all-over-ratio.jsonl", nil, balancing, true, []string{"No node has room", "at or over its allocation ratio"}},
		{"lone-affinity-member.jsonl", nil, drainN1, true, []string{"app>n2 "}},
	} {
		t.Run(fmt.Sprint(c.file, " ", c.task.Goal), func(t *testing.T) {
			modelOfFile(t, c.file, c.filters...).plan(c.task, c.reached, c.want...)
		})
	}
}

func TestALargeFleetOfPinnedGuestsIsPackedToItsVolume(t *testing.T) {
	m := modelOfFile(t, "pack-slow.jsonl.gz", "ComputeFilter", "NUMATopologyFilter")
	plan, err := m.planner().Plan(t.Context(), packing)
	check(t, err)
	m.carryOut(plan, latestFirst)
	if len(plan.Emptied) != 11 {
		t.Error(plan.Summary)
	}
}

func TestEachFailureCountsWhatIsWrongAlready(t *testing.T) {
	failures, err := modelOfFile(t, "dead-host.jsonl").planner().Failures(t.Context(), planner.Task{Each: "host"})
	if err != nil || failures.Reached || !strings.Contains(failures.Summary, "not survived in 2 of 3 cases") || len(failures.Cases[0].Stuck) != 2 {
		t.Errorf("got %v, %+v", err, failures)
	}
	failures, err = modelOfFile(t, "broken-group.jsonl").planner().Failures(t.Context(), planner.Task{Each: "host"})
	if err != nil || !slices.ContainsFunc(failures.Warnings, func(text string) bool { return strings.Contains(text, "2 members share n1") }) {
		t.Errorf("got %v, %+v", err, failures)
	}
}

func TestAClassInUseWithNoInstanceIsNotEmpty(t *testing.T) {
	m := hostsOf(t, 16, 16, 16)
	m.nodes[0].Resources = map[string]messages.Inventory{"CUSTOM_GOLD": {Total: 1, Used: 1}}
	m.nodes[1].Resources = map[string]messages.Inventory{"CUSTOM_GOLD": {Total: 2, Used: 1, Reserved: 1}}
	m.drain("h0", false, "names no instance, but uses 1 CUSTOM_GOLD")
	m.drain("h1", true, "with 0 moves")
	m.tail = []line{{Subject: "compute.state.h0", Data: m.nodes[0]}} // which does not count its instances
	m.drain("h0", false, "names no instance, but uses 1 CUSTOM_GOLD")
}

func TestMuchMemoryBeyondTheNamedInstancesIsNotOverhead(t *testing.T) {
	m := hostsOf(t, 64, 64).fill("h0", 1)
	report := m.report(m.nodes[0])
	report.NumInstances = nil
	m.tail = []line{{Subject: "compute.state.h0", Data: &report}}
	report.MemoryMBUsed = 3 << 10
	m.drain("h0", true, "h0a>h1")
	report.MemoryMBUsed = 41 << 10
	m.drain("h0", false, "h0a>h1", "40960 MB that belong to no instance")
	report.MemoryMBReserved = 40 << 10
	m.drain("h0", true, "h0a>h1")
}

func TestARunningContainerMovesOnlyCold(t *testing.T) {
	m := hostsOf(t, 16, 16).fill("h0", 1)
	m.vm("h0a").Flavor.ExtraSpecs = map[string]string{messages.ContainerSpec: "true"}
	m.drain("h0", false, "as a container; stop it first, or give --allow-cold", "!no effect")
	m.options.AllowCold = true
	m.drain("h0", true, "h0a>h1cold", "!no effect")
}
