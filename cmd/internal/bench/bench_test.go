package bench

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/cmd/internal/commands"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/embedded"
	"github.com/novasched/novasched/worker/workload"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func execute(ctx context.Context, line string) (string, error) {
	var out strings.Builder
	command := Commands()[0]
	command.SilenceErrors, command.SilenceUsage = true, true
	command.AddCommand(commands.All()...)
	command.SetArgs(strings.Fields(line))
	command.SetOut(&out)
	err := command.ExecuteContext(ctx)
	return out.String(), err
}

// deployment is a real server and worker in this process.
type deployment struct {
	*client.Client
	conn *nats.Conn
	// flags reach it, and leave --requests as a run's only bound.
	flags string
}

func deploy(t *testing.T) deployment {
	quiet := slog.New(slog.DiscardHandler)
	server, err := embedded.Start(embedded.Options{Listen: "127.0.0.1:0", DataDir: t.TempDir(), Logger: quiet})
	check(t, err)
	t.Cleanup(server.Stop)
	w, err := worker.Start(worker.Options{URL: server.URL(), NATS: server.ClientOptions(), Logger: quiet})
	check(t, err)
	t.Cleanup(func() { check(t, w.Stop()) })
	check(t, w.WaitReady(t.Context()))
	conn, err := nats.Connect(server.URL(), nats.Timeout(time.Minute))
	check(t, err)
	t.Cleanup(conn.Close)
	return deployment{client.New(conn), conn, " --duration 1h --nats " + server.URL()}
}

type holdings struct{ hosts, aggregates, claims, instances int64 }

func (d deployment) holds(t *testing.T) (h holdings) {
	for row, err := range d.Hosts(t.Context(), messages.Query{}) {
		check(t, err)
		h.hosts = h.hosts + 1
		h.claims = h.claims + row.PendingClaims
		h.instances = h.instances + row.NumInstances - row.PendingClaims
	}
	for _, err := range d.Aggregates(t.Context(), messages.AggregatesQuery{}) {
		check(t, err)
		h.aggregates++
	}
	return h
}

func TestARunPlacesMoreThanTheFleetHoldsAndCleansUp(t *testing.T) {
	d := deploy(t)
	out, err := execute(t.Context(), "--workload mixed --hosts 30 --in-flight 8 --requests 1500 --echo --live --format json"+d.flags)
	check(t, err)
	var r result
	check(t, json.Unmarshal([]byte(out), &r))
	if p := r.Placements; p.Succeeded+p.Refused != 1500 || p.Succeeded < 1400 || r.Echo.Succeeded != 1500 || p.P50MS <= 0 {
		t.Errorf("got %s", out)
	}
	if h := d.holds(t); h != (holdings{}) {
		t.Errorf("the run left %+v", h)
	}
}

func TestKeptInstancesRunUntilTheNextRun(t *testing.T) {
	d := deploy(t)
	_, err := execute(t.Context(), "--hosts 20 --instances 100 --requests 5 --keep"+d.flags)
	check(t, err)
	want := holdings{hosts: 20, claims: 25, instances: 100}
	for n := range 20 {
		want.instances += *workload.Workload{Seed: 1}.Report(n).NumInstances
	}
	if h := d.holds(t); h != want {
		t.Errorf("the run left %+v, want %+v", h, want)
	}
	out, err := execute(t.Context(), "--hosts 5 --requests 5"+d.flags)
	check(t, err)
	if h := d.holds(t); h != (holdings{}) || !strings.Contains(out, "P99 MS") {
		t.Errorf("the next run left %+v, and printed\n%s", h, out)
	}
}

func TestADeploymentWithNodesIsRefusedUnlessForcedAndKeepsThem(t *testing.T) {
	d := deploy(t)
	check(t, d.Report(t.Context(), messages.NodeReport{Host: "compute-000000", VCPUs: 1000, MemoryMB: 1 << 24, LocalGB: 1 << 20}))
	check(t, d.Heartbeat(t.Context(), "compute-000000"))
	check(t, d.UpdateAggregates(t.Context(), messages.Aggregate{Name: "ssd"}))
	line := "--workload mixed --hosts 12 --requests 50" + d.flags
	if _, err := execute(t.Context(), line); err == nil || !strings.Contains(err.Error(), "--force") {
		t.Errorf("got %v, want a refusal", err)
	}
	_, err := execute(t.Context(), line+" --force")
	check(t, err)
	if h := d.holds(t); h != (holdings{hosts: 1, aggregates: 1}) {
		t.Errorf("the run left %+v", h)
	}
}

func TestLiveNodesReportAgainAndAnInterruptedRunCleansUp(t *testing.T) {
	d := deploy(t)
	ctx, interrupt := context.WithTimeout(t.Context(), 2*time.Minute)
	defer interrupt()
	seen := map[string]string{}
	_, err := d.conn.Subscribe(messages.DefaultPrefix.Report(">"), func(report *nats.Msg) {
		if first, again := seen[report.Subject]; again && first != string(report.Data) {
			interrupt()
		}
		seen[report.Subject] = string(report.Data)
	})
	check(t, errors.Join(err, d.conn.Flush()))
	if _, err := execute(ctx, "--hosts 120 --live"+d.flags); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want an interruption", err)
	}
	if h := d.holds(t); h != (holdings{}) {
		t.Errorf("the run left %+v", h)
	}
}

func TestAnInvalidRequestEndsTheRunWithItsCause(t *testing.T) {
	_, err := execute(t.Context(), "--workload plain-pinned --hosts 3"+deploy(t).flags)
	if err == nil || !strings.Contains(err.Error(), "NUMATopologyFilter") {
		t.Errorf("got %v", err)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for _, line := range []string{
		"--workload fancy", "--workload plain-fast", "--hosts 0", "--in-flight 0", "--requests 0", "--duration 0s",
		"--instances -1", "--instances 1 --workload plain-pinned",
	} {
		if _, err := execute(t.Context(), line); !config.IsMistake(err) || !strings.Contains(err.Error(), strings.Fields(line)[0]) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestScenariosReplayUnderTheirConfiguration(t *testing.T) {
	for name, want := range map[string]string{"plain": "selections", "mixed-unique-packing": "selections", "plain-pinned": "pinned_cpus"} {
		config, file := filepath.Join(t.TempDir(), "nova.conf"), filepath.Join(t.TempDir(), "scenario.jsonl")
		scenario, err := execute(t.Context(), "scenario --hosts 100 --requests 300 --workload "+name+" --write-config "+config)
		check(t, errors.Join(err, os.WriteFile(file, []byte(scenario), 0o600)))
		replies, err := execute(t.Context(), "replay --format json "+file+" --config "+config)
		check(t, err)
		if placed, released := strings.Count(replies, want), strings.Count(scenario, ".release"); placed < 290 || released != 200 {
			t.Errorf("%s: %d of 300 replies have %s, and there are %d releases", name, placed, want, released)
		}
	}
}

func TestPreparedRequestsRepeatUnderNewIDs(t *testing.T) {
	r, err := prepare(workload.Workload{Mixed: true}, 7)
	check(t, err)
	ids := map[string]bool{}
	for _, n := range []int{0, 7, 12_345_678, 14} {
		var got, want messages.Request
		payload, err := messages.MessagePack.Marshal(r.request(n))
		check(t, errors.Join(err, messages.Unmarshal(payload, &want), messages.Unmarshal(r.payload(n), &got)))
		want.RequestID = got.RequestID
		if ids[got.RequestID] || !reflect.DeepEqual(got, want) {
			t.Errorf("request %d is %+v, want %+v under a new id", n, got, want)
		}
		ids[got.RequestID] = true
	}
}

func TestPercentilesAreNearestRanks(t *testing.T) {
	var m meter
	for ms := 200; ms > 0; ms-- {
		m.succeeded(time.Duration(ms) * time.Millisecond)
	}
	f := m.finish()
	if got := [...]float32{f.P50MS, f.P90MS, f.P99MS, f.P999MS, f.MaxMS}; got != [...]float32{100, 180, 198, 200, 200} {
		t.Errorf("got %v", got)
	}
}
