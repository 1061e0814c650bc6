package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker"
	"github.com/novasched/novasched/worker/internal/natstest"
)

const stream = "novasched-nova"

var (
	check      = natstest.Check
	eventually = natstest.Eventually
)

// deployment is a server and its callers. patient retries, and once does not.
type deployment struct {
	*natstest.Server
	t             *testing.T
	patient, once *client.Client
}

func deploy(t *testing.T, config string) *deployment {
	t.Parallel()
	return deployIn(t, t.TempDir(), config)
}

func deployIn(t *testing.T, data, config string) *deployment {
	server := natstest.Start(t, data, config)
	return &deployment{server, t, client.New(server.Conn, client.WithAttempts(40)),
		client.New(server.Conn, client.WithAttempts(1), client.WithTimeout(natstest.Patience))}
}

// running is a worker and its log.
type running struct {
	*worker.Worker
	t   *testing.T
	mu  sync.Mutex
	log strings.Builder
	// While a test holds stall, the fold cannot get past logging a dropped report.
	stall sync.Mutex
}

// launch takes settings as section.name=value.
func (d *deployment) launch(options []nats.Option, settings ...string) *running {
	d.t.Helper()
	w := &running{t: d.t}
	o := worker.Options{URL: d.URL, NATS: options, Logger: slog.New(slog.NewTextHandler(w, nil))}
	o.Settings = plugin.Settings{"DEFAULT.service_down_time": {"86400"}}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		o.Settings[name] = []string{value}
	}
	var err error
	w.Worker, err = worker.Start(o)
	check(d.t, err)
	d.t.Cleanup(func() {
		if err := w.Stop(); d.t.Failed() {
			d.t.Logf("a worker ended with %v:\n%s", err, &w.log)
		}
	})
	return w
}

func (d *deployment) start(settings ...string) *running {
	d.t.Helper()
	w := d.launch(nil, settings...)
	w.waitReady(true)
	return w
}

func (w *running) Write(line []byte) (int, error) {
	w.mu.Lock()
	w.log.Write(line)
	w.mu.Unlock()
	if strings.Contains(string(line), "dropped a report") {
		w.stall.Lock()
		defer w.stall.Unlock()
	}
	return len(line), nil
}

func (w *running) logged(text string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Contains(w.log.String(), text)
}

func (w *running) waitForLog(text string) {
	w.t.Helper()
	eventually(w.t, "the worker logs "+text, func() bool { return w.logged(text) })
}

func (w *running) get(path string) (status int, body string) {
	recorder := httptest.NewRecorder()
	w.Handler().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, path, nil))
	return recorder.Code, recorder.Body.String()
}

func (w *running) waitReady(ready bool) {
	w.t.Helper()
	eventually(w.t, fmt.Sprint("readiness is ", ready), func() bool {
		status, _ := w.get("/readyz")
		return status == http.StatusOK == ready
	})
}

func (w *running) waitForMetric(line string) {
	w.t.Helper()
	eventually(w.t, line, func() bool {
		_, metrics := w.get("/metrics")
		return strings.Contains(metrics, "\nnovasched_"+line+"\n")
	})
}

func (d *deployment) report(host string) {
	d.t.Helper()
	check(d.t, d.patient.Report(d.t.Context(), messages.NodeReport{Host: host, VCPUs: 100_000, MemoryMB: 1 << 20}))
}

func (d *deployment) addHost(host string) {
	d.t.Helper()
	d.report(host)
	check(d.t, d.patient.Heartbeat(d.t.Context(), host))
}

func request(id string) messages.Request {
	return messages.Request{RequestID: id, InstanceUUIDs: []string{id}, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1}}
}

func (d *deployment) place(id string) (host string) {
	d.t.Helper()
	reply, err := d.patient.Schedule(d.t.Context(), request(id))
	check(d.t, err)
	return reply.Selections[0].Host
}

func (d *deployment) claims() (list []string) {
	d.t.Helper()
	for row, err := range d.patient.Claims(d.t.Context(), messages.Query{}) {
		check(d.t, err)
		list = append(list, row.InstanceUUID+"@"+row.Host)
	}
	return list
}

func (d *deployment) expectClaims(n int) {
	d.t.Helper()
	if got := d.claims(); len(got) != n {
		d.t.Fatalf("there are %d claims, want %d: %.20q", len(got), n, got)
	}
}

// ended waits for a worker to stop by itself, and says why it did.
func (w *running) ended() error {
	ctx, cancel := context.WithTimeout(w.t.Context(), natstest.Patience)
	defer cancel()
	select {
	case <-w.Done():
	case <-ctx.Done():
	}
	return w.Stop()
}
