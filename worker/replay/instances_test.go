package replay

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
)

func fault(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/faults/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAMoveKeepsItsGroup(t *testing.T) {
	p := playText(t, fault(t, "move-forgets-group.jsonl"), Options{})
	if got, want := p.outcomes(), "a NoValidHost NoValidHost NoValidHost"; got != want || p.err != nil {
		t.Errorf("got %s (%v), want %s", got, p.err, want)
	}
	// With a third host the move is made, and the member still counts on both of its hosts.
	lines := strings.SplitAfter(fault(t, "move-forgets-group.jsonl"), "\n")
	p = playText(t, strings.Join(slices.Concat(lines[:8], []string{node("c", 16384)}, lines[8:9], lines[7:8], lines[9:]), ""), Options{})
	if got, want := p.outcomes(), "a NoValidHost c NoValidHost c"; got != want || p.err != nil {
		t.Errorf("got %s (%v), want %s", got, p.err, want)
	}
}

func TestAResizeNeedsRoomOnlyForItsGrowth(t *testing.T) {
	plain := fault(t, "resize-in-place.jsonl")
	if got := playText(t, plain, Options{}).outcomes(); got != "NoValidHost a" {
		t.Errorf("without resize: %s", got)
	}
	resizes := strings.ReplaceAll(plain, `"instance_uuids"`, `"resize": true, "instance_uuids"`)
	described := typed("scheduler.describe_instances", `{"instances": [{"instance_uuid": "vm1", "flavor": {"vcpus": 2, "memory_mb": 12288}}]}`)
	crowded := strings.Replace(resizes, `["vm1"]`, `["vm1", "vm2"]`, 1)
	afterReport := func(scenario, line string) string { return strings.Replace(scenario, "\n", "\n"+line, 1) }
	for name, c := range map[string]struct{ scenario, outcomes, warning string }{
		"the node's only instance": {resizes, "a a", "all that its node uses"},
		"a described instance":     {afterReport(crowded, described), "a a", ""},
		"one of unknown size":      {crowded, "NoValidHost a", "room for the whole new size"},
		"one that does not run":    {strings.Replace(resizes, `["vm1"]`, `[]`, 1), "NoValidHost a", "no node lists"},
	} {
		p := playText(t, c.scenario, Options{})
		if got := p.outcomes(); got != c.outcomes || p.err != nil {
			t.Errorf("%s: got %s (%v), want %s", name, got, p.err, c.outcomes)
		}
		if got := strings.Join(p.answers[0].Reply.Warnings, ""); !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") {
			t.Errorf("%s: the warnings are %q", name, got)
		}
	}
}

func TestAPinnedInstanceGrowsIntoItsOwnCPUs(t *testing.T) {
	report := func(more string) string {
		return typed("compute.state.a", `{"host": "a", "vcpus": 0, "memory_mb": 8192, `+more+`"pcpuset": [0, 1, 2, 3], "memory_mb": 8192}]}}`)
	}
	pinned := func(vcpus, more string) string {
		return typed("scheduler.select_destinations",
			`{"instance_uuids": ["vm"], "flavor": {"vcpus": `+vcpus+`, "memory_mb": 1024, "extra_specs": {"hw:cpu_policy": "dedicated"}}`+more+`}`)
	}
	scenario := report(`"numa_topology": {"cells": [{"id": 0, `) + beat("a") + pinned("3", "") +
		report(`"instances": ["vm"], "memory_mb_used": 1024, "numa_topology": {"cells": [{"id": 0, "pinned_cpus": [0, 1, 2], "memory_mb_used": 1024, `) +
		pinned("4", "") + pinned("5", `, "resize": true`) + pinned("4", `, "resize": true`) + pinned("2", `, "resize": true`)
	p := playText(t, scenario, Options{Settings: plugin.Settings{"filter_scheduler.enabled_filters": {"NUMATopologyFilter"}}})
	if got, want := p.outcomes(), "a NoValidHost NoValidHost a a"; got != want || p.err != nil {
		t.Errorf("got %s (%v), want %s", got, p.err, want)
	}
}

func TestAMoveThatNamesNoProjectKeepsTheInstancesOwn(t *testing.T) {
	running := typed("compute.state.a", `{"host": "a", "vcpus": 8, "memory_mb": 4096, "instances": ["vm"]}`)
	p := playText(t, node("a", 4096)+ask(`, "instance_uuids": ["vm"], "project_id": "p", "image": {"id": "i"}`)+running+
		node("b", 4096)+ask(`, "instance_uuids": ["vm"], "ignore_hosts": ["a"]`), Options{})
	moved, _ := p.player.state.Instance("vm")
	if d := moved.Description; moved.Node.Host() != "b" || d.ProjectID != "p" || d.Image == nil || d.Image.ID != "i" {
		t.Errorf("on %s, the instance is %+v", moved.Node.Host(), d)
	}
	if warnings := p.answers[1].Reply.Warnings; len(warnings) != 1 || !strings.HasPrefix(warnings[0], "project_id: ") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestPublishingARecordingSendsDescriptionsAndEachChangeOnce(t *testing.T) {
	s := simulate(t, 2, 200)
	player, err := Open(tempFile(t, s.recording(len(s.entries)/2)), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer player.Close() //nolint:errcheck // the file was only read
	start, described := player.state.Time(), 0
	err = player.Inputs(t.Context(), func(at time.Time, message any) error {
		if _, ok := message.(*messages.DescribeInstances); ok && at.Equal(start) {
			described++
		}
		return nil
	})
	if err != nil || described == 0 {
		t.Errorf("%d nodes had their instances described: %v", described, err)
	}

	change := `{"subject": "nova.scheduler.delete_aggregate", "change_id": "c", "data": {"name": "a"}}` + "\n"
	player, err = Open(tempFile(t, change+change), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer player.Close() //nolint:errcheck // the file was only read
	sent := 0
	if err := player.Inputs(t.Context(), func(time.Time, any) error { sent++; return nil }); err != nil || sent != 1 {
		t.Errorf("the change was sent %d times: %v", sent, err)
	}
}

func TestAnInstanceThatWasShrunkHoldsNoMoreThanItsNewSize(t *testing.T) {
	report := func(usedMB, instances string) string {
		return typed("compute.state.a", `{"host": "a", "vcpus": 8, "memory_mb": 16000, "memory_mb_used": `+usedMB+`, "instances": [`+instances+`]}`)
	}
	sized := func(id, mb, more string) string {
		return typed("scheduler.select_destinations", `{"instance_uuids": ["`+id+`"], "flavor": {"vcpus": 1, "memory_mb": `+mb+`}`+more+`}`)
	}
	const resize = `, "resize": true`
	shrunk := report("0", "") + beat("a") + sized("vm", "12000", "") + report("12000", `"vm"`) + sized("vm", "2000", resize) + report("2000", `"vm"`)
	for name, then := range map[string]string{
		"while the resize is pending": sized("other", "14000", ""),
		"after a plain release":       typed("scheduler.release", `{"instance_uuids": ["vm"]}`) + sized("other", "14000", "") + report("16000", `"vm", "other"`),
	} {
		p := playText(t, shrunk+then+sized("vm", "12000", resize)+sized("vm", "1000", resize), Options{})
		if got, want := p.outcomes(), "a a a NoValidHost a"; got != want || p.err != nil {
			t.Errorf("%s: got %s (%v), want %s", name, got, p.err, want)
		}
	}
}
