package commands

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/bench"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/embedded"
	"github.com/novasched/novasched/worker/workload"
)

func benchMust(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func runBench(ctx context.Context, line string) (string, error) {
	var out strings.Builder
	command := benchCommand()
	command.SilenceErrors, command.SilenceUsage = true, true
	command.AddCommand(replayCommand())
	command.SetArgs(strings.Fields(line))
	command.SetOut(&out)
	err := command.ExecuteContext(ctx)
	return out.String(), err
}

// benchTarget is a real server and worker in this process.
type benchTarget struct {
	*client.Client
	conn *nats.Conn
	// flags reach it, and leave --requests as a run's only bound.
	flags string
}

func startBenchTarget(t *testing.T) benchTarget {
	quiet := slog.New(slog.DiscardHandler)
	server, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir(), Logger: quiet})
	benchMust(t, err)
	t.Cleanup(server.Stop)
	w, err := worker.Start(worker.Options{URL: server.URL(), NATS: server.ClientOptions(), Logger: quiet})
	benchMust(t, err)
	t.Cleanup(func() { benchMust(t, w.Stop()) })
	benchMust(t, w.WaitReady(t.Context()))
	conn, err := nats.Connect(server.URL(), nats.Timeout(time.Minute))
	benchMust(t, err)
	t.Cleanup(conn.Close)
	return benchTarget{client.New(conn), conn, " --duration 1h --nats " + server.URL()}
}

type holdings struct{ hosts, aggregates, claims, instances int64 }

func (d benchTarget) holds(t *testing.T) (h holdings) {
	for row, err := range d.Hosts(t.Context(), messages.Query{}) {
		benchMust(t, err)
		h.hosts = h.hosts + 1
		h.claims = h.claims + row.PendingClaims
		h.instances = h.instances + row.NumInstances - row.PendingClaims
	}
	for _, err := range d.Aggregates(t.Context(), messages.AggregatesQuery{}) {
		benchMust(t, err)
		h.aggregates++
	}
	return h
}

func TestBenchARunPlacesMoreThanTheFleetHoldsAndCleansUp(t *testing.T) {
	d := startBenchTarget(t)
	out, err := runBench(t.Context(), "--workload mixed --hosts 30 --in-flight 8 --requests 1500 --echo --live --format json"+d.flags)
	benchMust(t, err)
	var r bench.Result
	benchMust(t, json.Unmarshal([]byte(out), &r))
	if p := r.Placements; p.Succeeded+p.Refused != 1500 || p.Succeeded < 1400 || r.Echo.Succeeded != 1500 || p.P50MS <= 0 {
		t.Errorf("got %s", out)
	}
	if h := d.holds(t); h != (holdings{}) {
		t.Errorf("the run left %+v", h)
	}
}

func TestBenchKeptInstancesRunUntilTheNextRun(t *testing.T) {
	d := startBenchTarget(t)
	_, err := runBench(t.Context(), "--hosts 20 --instances 100 --requests 5 --keep"+d.flags)
	benchMust(t, err)
	want := holdings{hosts: 20, claims: 25, instances: 100}
	for n := range 20 {
		want.instances += *workload.Workload{Seed: 1}.Report(n).NumInstances
	}
	if h := d.holds(t); h != want {
		t.Errorf("the run left %+v, want %+v", h, want)
	}
	out, err := runBench(t.Context(), "--hosts 5 --requests 5"+d.flags)
	benchMust(t, err)
	if h := d.holds(t); h != (holdings{}) || !strings.Contains(out, "P99 MS") {
		t.Errorf("the next run left %+v, and printed\n%s", h, out)
	}
}

func TestBenchADeploymentWithNodesIsRefusedUnlessForcedAndKeepsThem(t *testing.T) {
	d := startBenchTarget(t)
	benchMust(t, d.Report(t.Context(), messages.NodeReport{Host: "compute-000000", VCPUs: 1000, MemoryMB: 1 << 24, LocalGB: 1 << 20}))
	benchMust(t, d.Heartbeat(t.Context(), "compute-000000"))
	benchMust(t, d.UpdateAggregates(t.Context(), messages.Aggregate{Name: "ssd"}))
	line := "--workload mixed --hosts 12 --requests 50" + d.flags
	if _, err := runBench(t.Context(), line); err == nil || !strings.Contains(err.Error(), "--force") {
		t.Errorf("got %v, want a refusal", err)
	}
	_, err := runBench(t.Context(), line+" --force")
	benchMust(t, err)
	if h := d.holds(t); h != (holdings{hosts: 1, aggregates: 1}) {
		t.Errorf("the run left %+v", h)
	}
}

func TestBenchLiveNodesReportAgainAndAnInterruptedRunCleansUp(t *testing.T) {
	d := startBenchTarget(t)
	ctx, interrupt := context.WithTimeout(t.Context(), 2*time.Minute)
	defer interrupt()
	seen := map[string]string{}
	_, err := d.conn.Subscribe(messages.DefaultPrefix.Report(">"), func(report *nats.Msg) {
		if first, again := seen[report.Subject]; again && first != string(report.Data) {
			interrupt()
		}
		seen[report.Subject] = string(report.Data)
	})
	benchMust(t, errors.Join(err, d.conn.Flush()))
	if _, err := runBench(ctx, "--hosts 120 --live"+d.flags); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want an interruption", err)
	}
	if h := d.holds(t); h != (holdings{}) {
		t.Errorf("the run left %+v", h)
	}
}

func TestBenchAnInvalidRequestEndsTheRunWithItsCause(t *testing.T) {
	_, err := runBench(t.Context(), "--workload plain-pinned --hosts 3"+startBenchTarget(t).flags)
	if err == nil || !strings.Contains(err.Error(), "NUMATopologyFilter") {
		t.Errorf("got %v", err)
	}
}

func TestBenchBadFlagsAreNamed(t *testing.T) {
	for _, line := range []string{
		"--workload fancy", "--workload plain-fast", "--hosts 0", "--in-flight 0", "--requests 0", "--duration 0s",
		"--instances -1", "--instances 1 --workload plain-pinned",
	} {
		if _, err := runBench(t.Context(), line); !config.IsMistake(err) || !strings.Contains(err.Error(), strings.Fields(line)[0]) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestBenchScenariosReplayUnderTheirConfiguration(t *testing.T) {
	for name, want := range map[string]string{"plain": "selections", "mixed-unique-packing": "selections", "plain-pinned": "pinned_cpus"} {
		config, file := filepath.Join(t.TempDir(), "nova.conf"), filepath.Join(t.TempDir(), "scenario.jsonl")
		scenario, err := runBench(t.Context(), "scenario --hosts 100 --requests 300 --workload "+name+" --write-config "+config)
		benchMust(t, errors.Join(err, os.WriteFile(file, []byte(scenario), 0o600)))
		replies, err := runBench(t.Context(), "replay --format json "+file+" --config "+config)
		benchMust(t, err)
		if placed, released := strings.Count(replies, want), strings.Count(scenario, ".release"); placed < 290 || released != 200 {
			t.Errorf("%s: %d of 300 replies have %s, and there are %d releases", name, placed, want, released)
		}
	}
}
