// Package monitoring holds the alert rules and the dashboard of docs/deploy to promtool and to a real worker.
package monitoring

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

const alerts, dashboard = "../../docs/deploy/alerts.yml", "../../docs/deploy/grafana-dashboard.json"

func TestMain(m *testing.M) { harness.Main(m) }

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	program, err := exec.LookPath("promtool")
	harness.Need(t, err == nil, "promtool")
	command := harness.Command(t, program, args...)
	command.Stdin = strings.NewReader(input)
	if out, err := command.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, out)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestTheAlertsAreValidAndFire(t *testing.T) {
	promtool(t, "", "check", "rules", "--lint-fatal", alerts)
	promtool(t, "", "test", "rules", "testdata/alerts_test.yml", "testdata/pace_test.yml")
}

func TestTheDashboardsQueriesAreValid(t *testing.T) {
	var board struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal(read(t, dashboard), &board); err != nil || len(board.Panels) == 0 {
		t.Fatalf("%d panels: %v", len(board.Panels), err)
	}
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			rules += "  - record: panel\n    expr: |\n      " + strings.ReplaceAll(target.Expr, "$__rate_interval", "5m") + "\n"
		}
	}
	promtool(t, "", "check", "rules", "--lint=none", harness.WriteFile(t, "dashboard.yml", rules))
}

func TestAWorkerHasEveryMetricThatTheyRead(t *testing.T) {
	worker := harness.Serve(t)
	c := client.New(harness.Connect(t, worker.URL), client.WithTimeout(harness.Patience))
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, host := range []string{"a", "b"} {
		check(c.Report(t.Context(), messages.NodeReport{Host: host, VCPUs: 8, MemoryMB: 1024, LocalGB: 100, StoragePool: "shared"}))
		check(c.Heartbeat(t.Context(), host))
	}
	var page string
	expect := func(line string) {
		t.Helper()
		harness.Eventually(t, "/metrics has "+line, func() bool {
			_, page = worker.Get("/metrics")
			return strings.Contains(page, "\nnovasched_"+line+"\n")
		})
	}
	_, err := c.Reserve(t.Context(), messages.Reserve{
		Name: "r", Count: 2, Request: messages.Request{ProjectID: "p", Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1000}},
	})
	check(err)
	expect(`held{class="MEMORY_MB",zone="nova"} 2000`)
	expect(`capacity{class="DISK_GB",zone="nova"} 100`)
	expect(`reservation_short{reservation="r"} 0`)
	check(c.UpdateService(t.Context(), messages.UpdateService{Host: "a", Disabled: new(true)}))
	expect(`reservation_short{reservation="r"} 1`)
	for _, name := range regexp.MustCompile(`novasched_\w+`).FindAllString(string(read(t, alerts))+string(read(t, dashboard)), -1) {
		if strings.HasPrefix(name, "novasched_openstack_") {
			continue // only a bridge has it, and the OpenStack lab looks there
		}
		if !strings.Contains(page, "\n"+name+" ") && !strings.Contains(page, "\n"+name+"{") {
			t.Errorf("/metrics lacks %s", name)
		}
	}
	promtool(t, page, "check", "metrics")
}
