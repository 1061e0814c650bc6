package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

func TestMetricsCountWhatHappenedAndAreDocumented(t *testing.T) {
	t.Parallel()
	worker := harness.Serve(t, neverDown...)
	p := dial(t, worker.URL)
	p.join("a", 1)
	p.report("silent", `{"host": "silent", "vcpus": 1, "memory_mb": 1}`)
	p.report("broken", `{}`)
	p.schedule(firstRequest).is(onHostA)
	p.schedule(`"request_id": "r2"`).fails("NoValidHost", "RamFilter")
	p.schedule(`"typo": 1`).fails("InvalidRequest", "typo")
	var page string
	for _, line := range []string{
		`decisions_total{filter="",outcome="placed"} 1`, `decisions_total{filter="RamFilter",outcome="refused"} 1`,
		`decisions_total{filter="",outcome="invalid"} 1`, `request_duration_seconds_count{method="select_destinations"} 3`,
		`hosts{state="up"} 1`, `hosts{state="down"} 1`, `pending_claims 1`, `dropped_events_total{kind="report"} 1`, `ready 1`,
	} {
		harness.Eventually(t, "/metrics has "+line, func() bool {
			_, page = worker.Get("/metrics")
			return strings.Contains(page, "\nnovasched_"+line+"\n")
		})
	}
	manual, err := os.ReadFile("../../docs/monitoring.md")
	p.must(err)
	for _, match := range regexp.MustCompile(`# TYPE (novasched_\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(string(manual), "`"+match[1]+"`") {
			t.Errorf("docs/monitoring.md lacks %s", match[1])
		}
	}
}

func TestAWorkerIsDiscoverableAsAService(t *testing.T) {
	t.Parallel()
	p := dial(t, harness.Serve(t).URL)
	p.prefix = "$SRV"
	p.send("PING", nil).is(`{"name": "novasched"}`)
	var info struct {
		Endpoints []struct {
			Subject    string
			QueueGroup string `json:"queue_group"`
		}
	}
	p.send("INFO.novasched", nil).into(&info)
	groups := map[string]string{}
	for _, endpoint := range info.Endpoints {
		groups[endpoint.Subject] = endpoint.QueueGroup
	}
	for method := range strings.FieldsSeq("select_destinations release update_aggregates delete_aggregate update_service delete_node hosts claims aggregates") {
		if groups["nova.scheduler."+method] != "novasched" {
			t.Errorf("%s is not in the queue group: %v", method, groups)
		}
	}
}

func TestAWorkerIsAliveButNotReadyWhileNATSIsAway(t *testing.T) {
	t.Parallel()
	server := harness.NATS(t, "")
	worker := harness.Join(t, server.URL, neverDown...)
	dial(t, server.URL).join("a", 1)
	server.Kill()
	harness.Eventually(t, "the worker is not ready", func() bool {
		status, _ := worker.Get("/readyz")
		return status == http.StatusServiceUnavailable
	})
	if status, body := worker.Get("/healthz"); status != http.StatusOK {
		t.Errorf("/healthz: %d %s", status, body)
	}
	server.Restart()
	worker.WaitReady()
	dial(t, server.URL).schedule(firstRequest).is(onHostA)
}

func TestAJSONLogIsAllJSONAndNamesTheDataFolder(t *testing.T) {
	t.Parallel()
	config := harness.WriteFile(t, "nova.conf", "[filter_scheduler]\nhost_subset_sise = 2\n")
	worker := harness.Serve(t, "--log-format", "json", "--log-level", "debug", "--config", config)
	worker.Stop()
	for line := range strings.Lines(worker.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("no JSON: %s", line)
		}
	}
	for _, want := range []string{worker.Data, "host_subset_sise", `"DEBUG"`} {
		if !strings.Contains(worker.Log(), want) {
			t.Errorf("the log lacks %s", want)
		}
	}
}
