package worker_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
)

func TestWhatHasWaitedInTheSocketIsNotActedOn(t *testing.T) {
	d := deploy(t, "")
	network := newLink("")
	w := d.launch(network.options())
	w.waitReady(true)
	d.report("a")
	replies, err := d.Conn.SubscribeSync(nats.NewInbox())
	check(t, err)

	network.held.Lock()
	// None of these has an id, as from a caller that is not our client.
	late := map[string]string{
		"nova.scheduler.update_service": `{"host": "a", "disabled": true}`,
		selectSubject:                   `{"flavor": {"vcpus": 1, "memory_mb": 1}, "force_hosts": "a"}`,
		"nova.compute.heartbeat.a":      "",
	}
	for subject, payload := range late {
		check(t, d.Conn.PublishRequest(subject, replies.Subject, []byte(payload)))
	}
	w.waitForReason("paused")
	network.held.Unlock()
	for range late {
		if reply, status := d.nextReply(replies); status != "503" || !strings.Contains(reply.Error.Message, "nothing changed") {
			t.Errorf("got %s %+v", status, reply)
		}
	}
	d.expectClaims(0)
	for row, err := range d.patient.Hosts(t.Context(), messages.Query{}) {
		if err != nil || row.Disabled || row.Up {
			t.Errorf("got %+v, %v", row, err)
		}
	}
}

// freeze stops the loops of some workers, in the fold of one bad report.
func (d *deployment) freeze(workers ...*running) (resume func()) {
	for _, w := range workers {
		w.stall.Lock()
	}
	resume = sync.OnceFunc(func() {
		for _, w := range workers {
			w.stall.Unlock()
		}
	})
	d.t.Cleanup(resume)
	check(d.t, d.Conn.Publish("nova.compute.state.b", []byte("rubbish")))
	for _, w := range workers {
		w.waitForLog("dropped a report")
	}
	return resume
}

func TestAStuckWorkerLeavesTheQueueGroupAndStillShowsItsMetrics(t *testing.T) {
	d := deploy(t, "")
	w := d.start()
	d.addHost("a")
	w.waitForMetric(`hosts{state="up"} 1`)
	resume := d.freeze(w)
	replies := d.burst(1)
	w.waitForReason("stuck")
	d.expectNoResponders()
	if status, metrics := w.get("/metrics"); status != http.StatusOK ||
		!strings.Contains(metrics, "\nnovasched_ready 0\n") || !strings.Contains(metrics, `novasched_hosts{state="up"} 1`) {
		t.Errorf("/metrics answers %d:\n%s", status, metrics)
	}
	if _, status := d.nextReply(replies); status != "503" {
		t.Errorf("the request that it held got %q", status)
	}
	resume()
	w.waitReady(true)
	d.place("after")
	d.expectClaims(1)
}

func TestEachOfABurstOfLargeRequestsIsAnswered(t *testing.T) {
	const requests, size = 600, 238 << 10
	d := deployIn(t, t.TempDir(), "max_pending: 512MB")
	d.start()
	d.addHost("a")
	// Many short names take far longer to decode than to receive.
	large := request("vm")
	large.DryRun = true
	for len(large.IgnoreHosts) < size/16 {
		large.IgnoreHosts = append(large.IgnoreHosts, fmt.Sprintf("host%011d", len(large.IgnoreHosts)))
	}
	payload, err := messages.JSON.Marshal(&large)
	for ; len(payload) > size && err == nil; payload, err = messages.JSON.Marshal(&large) {
		large.IgnoreHosts = large.IgnoreHosts[500:]
	}
	replies, subscribeErr := d.Conn.SubscribeSync(nats.NewInbox())
	check(t, errors.Join(err, subscribeErr))
	for range requests {
		check(t, d.Conn.PublishRequest(selectSubject, replies.Subject, payload))
	}
	for range requests {
		if reply, status := d.nextReply(replies); status != "" && status != "503" {
			t.Fatal(reply.Error)
		}
	}
}

func TestWhatALimitRefusesIsCountedAndLogged(t *testing.T) {
	d := deploy(t, "")
	w := d.start()
	w.waitForMetric(`over_limit_total{limit="reports_of_host"} 0`)
	report := messages.NodeReport{Host: "greedy", VCPUs: 1, MemoryMB: 1, Instances: make([]string, 90_000)}
	for node := 0; !w.logged("exceeds a limit"); node++ {
		if node == 20 {
			t.Fatal("no limit was reached")
		}
		report.Node = fmt.Sprint("node", node)
		for i := range report.Instances {
			report.Instances[i] = fmt.Sprint(node, "-", i)
		}
		check(t, d.patient.Report(t.Context(), report))
		d.claims() // the worker has folded the report once it answers
	}
	w.waitForMetric(`over_limit_total{limit="reports_of_host"} 1`)
	w.waitForLog("host=greedy")
}
