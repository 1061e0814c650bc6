package cmd_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker/demo"
)

func TestTheDemoPlaysItsScenesAndLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	for _, variable := range []string{"TMPDIR", "HOME", "XDG_STATE_HOME"} {
		t.Setenv(variable, temp)
	}
	t.Setenv("NOVASCHED_SUBJECT_PREFIX", "elsewhere")
	expect(t, "demo", 0, "web node-", "db-3 node-", "NoValidHost", "Nearest miss",
		"0 used, 6 held", "vm-09-6 is on node-", "The goal is reached", "node-09 disabled ░░░░░░ 0/32", "36 nodes (34 up", "!level=", "!warning")
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestTheDemoStaysForTheCommandsItSuggests(t *testing.T) {
	address := harness.FreeAddress(t)
	running := start(t, "demo --stay --listen "+address)
	running.await(t, "hosts --watch")
	_, advice, _ := strings.Cut(running.String(), "export NATS_URL=nats://"+address)
	suggestions := strings.Split(strings.Replace(advice, "--watch", "", 1), "novasched ")[1:]
	if len(suggestions) < 3 {
		t.Errorf("want an address and commands to try in\n%s", running)
	}
	for _, line := range suggestions {
		expect(t, line+" --nats "+address, 0, "!warning")
	}
	expect(t, "events refused --since 7d --nats "+address, 0, "No valid host was found")
	expect(t, "demo --listen "+address, 1, address)
	if code := running.interrupt(); code != 0 {
		t.Errorf("exit %d\n%s", code, running)
	}
}

func TestSimulatedNodesConfirmClaimsAndMoveInstances(t *testing.T) {
	d := deploy(t)
	fleet, err := demo.StartNodes(t.Context(), d.Client)
	check(t, err)
	now := time.Now()
	boot := func() {
		check(t, fleet.Step(t.Context(), now))
		d.expect("claims", 0, "x node-")
		now = now.Add(demo.BootTime)
		check(t, fleet.Step(t.Context(), now))
		d.expect("claims", 0, "No claim")
	}
	d.expect("hosts node-01", 0, " 32/64×4", "4 instances")
	d.expect(small+"--id x --force-host node-01", 0)
	boot()
	d.expect("hosts node-01", 0, " 34/64×4", "5 instances (0 pending)")
	d.expect(small+"--id x --force-host node-02", 0)
	boot()
	d.expect("hosts node-01", 0, " 32/64×4", "4 instances")
}
