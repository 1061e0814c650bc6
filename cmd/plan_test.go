package cmd_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
)

const planFleet = " --fleet ../docs/examples/planning.jsonl"

func TestPlanRefusesBadUsage(t *testing.T) {
	for line, want := range map[string]string{
		"drain":                                       "name the hosts",
		"drain compute-1 --format yaml":               "must be table, json or openstack",
		"drain compute-1 --html -":                    "--html needs a file's name",
		"failures compute-1 --each rack":              "excludes hosts",
		"failures --each rack --format openstack":     "is for one failure",
		"rolling --max-hosts 0":                       "at least 1",
		"balance --max-moves -1":                      "at least 0",
		"pack --headroom 100":                         "below 100",
		"pack --headroom NaN":                         "below 100",
		"make-room --vcpus 1 --ram 1G --hint a=b":     "no known hint",
		"make-room --vcpus 1 --ram 1G --count 0":      "at least 1",
		"pack --html ../docs/examples/planning.jsonl": "would overwrite",
	} {
		expect(t, "plan "+line+planFleet, 2, want)
	}
	expect(t, "plan drain compute-9"+planFleet, 1, `"compute-9"`)
	expect(t, "plan failures --each rak"+planFleet, 1, `did you mean "rack"`)
}

func TestPlanTakesSettingsAndGivesJSON(t *testing.T) {
	expect(t, "plan drain compute-5 --format json"+planFleet, 0,
		`"moves":[{"instance_uuid":"db-3"`, `"from":{"host":"compute-5","node":"compute-5"},"to":{"host":"compute-6","node":"compute-6"}`, `"stuck":[]`)
	expect(t, "plan drain compute-5 --format json --set cpu_allocation_ratio=0.5"+planFleet, 1, `"moves":[]`, `"stuck":[{"instance_uuid":"db-3"`, "CoreFilter")
	expect(t, "plan failures compute-5 --format openstack"+planFleet, 0, "server evacuate --host compute-6 --wait db-3", "!--disable")
}

func TestPlanReadsTheLiveFleetAndChangesNothing(t *testing.T) {
	d := deploy(t, "a", "b")
	const name = "<script>alert(1)</script>"
	check(t, d.Report(t.Context(), messages.NodeReport{
		Host: "a", VCPUs: 8, MemoryMB: 16384, VCPUsUsed: 2, MemoryMBUsed: 4096, Instances: []string{"other"},
		InstanceSizes: []messages.InstanceSize{{InstanceUUID: "vm", Name: name, VCPUs: 1, MemoryMB: 2048}},
	}))
	d.expect("instances --host a", 0, "vm")
	page := filepath.Join(t.TempDir(), "plan.html")
	for _, goal := range []string{"drain a", "failures"} {
		d.read("plan "+goal+" --html "+page, 1, "other a is unknown", "only the size is known")
		html, err := os.ReadFile(page)
		check(t, err)
		if text := string(html); !strings.Contains(text, "is unknown") || !strings.Contains(text, `class="gauges"`) || strings.Contains(text, "<script") ||
			goal == "drain a" && !strings.Contains(text, "&lt;script&gt;") {
			t.Errorf("the page of %s is\n%s", goal, html)
		}
	}
	d.expect("instances --host b", 0, "!vm")
}

func TestPlanHeedsWhatAnImportKnows(t *testing.T) {
	imported := func(folder string) string {
		file := filepath.Join(t.TempDir(), "fleet.jsonl")
		folder = "../worker/importer/testdata/faults/" + folder
		expect(t, "import "+folder+"/hypervisors.json "+folder+"/servers.json --out "+file, 0)
		return " --fleet " + file
	}
	otherArch := imported("other-arch")
	expect(t, "plan drain x1 --allow-cold"+otherArch, 1, "shop", "has the architecture aarch64, not x86_64")
	expect(t, "plan failures --each host"+otherArch, 1, "not survived in 1 of 3 cases")
	const id = "11111111-0000-4000-8000-00000000000"
	expect(t, "plan drain c1 --format openstack"+imported("server-states"), 1,
		"server migrate --host c2 "+id+"2", "resize confirm "+id+"2", "--live-migration --host c2 --wait "+id+"3",
		id+"4 (c1): is in error", id+"5 (c1): is busy", id+"6 (c1): is busy", "fail 'The goal is not reached.")
}

func TestABrokenGroupShowsUntilItIsMended(t *testing.T) {
	const reason = "fw-1 is in the broken anti-affinity group fw"
	expect(t, "instances --misplaced --fleet ../worker/planner/testdata/broken-group.jsonl", 0, "MISPLACED", reason, "2 instances (0 pending)")

	d := deploy(t, "a", "b")
	check(t, d.Report(t.Context(), messages.NodeReport{Host: "a", VCPUs: 8, MemoryMB: 16384, InstanceSizes: []messages.InstanceSize{
		{InstanceUUID: "fw-1", VCPUs: 1, MemoryMB: 512}, {InstanceUUID: "fw-2", VCPUs: 1, MemoryMB: 512},
	}}))
	d.expect("describe fw-1 --group fw --policy anti-affinity", 0)
	d.expect("instances", 0, "!MISPLACED")
	d.expect("describe fw-2 --group fw --policy anti-affinity", 0)
	d.expect("instances", 0, "MISPLACED", reason)
	d.read("plan mend", 0, "With 1 move, none is left of 2 misplaced instances.")
}
