package cmd_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker"
)

// deployMany starts workers on one server, and returns the last of them and its log.
func deployMany(t *testing.T, count int, settings plugin.Settings) (d deployment, w *worker.Worker, log *background) {
	server := startServer(t)
	for range count {
		log = new(background)
		started, err := worker.Start(worker.Options{URL: server.URL(), NATS: server.ClientOptions(), Logger: slog.New(slog.NewTextHandler(log, nil)), Settings: settings})
		check(t, err)
		t.Cleanup(func() { check(t, started.Stop()) })
		check(t, started.WaitReady(t.Context()))
		w = started
	}
	conn := harness.Connect(t, server.URL())
	return deployment{Client: client.New(conn), t: t, conn: conn, url: server.URL()}, w, log
}

func eventLines(output string) []string {
	return slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool { return !strings.HasPrefix(line, "{") })
}

func TestThreeWorkersPublishEachEventOnceAndTheJournalGivesTheSame(t *testing.T) {
	t.Parallel()
	d, _, _ := deployMany(t, 3, plugin.Settings{"DEFAULT.service_down_time": {"3600"}})
	follower := start(t, "events --format json --nats "+d.url)
	follower.await(t, "Following nova.events.*")
	report := messages.NodeReport{Host: "a", VCPUs: 8, MemoryMB: 16384, LocalGB: 100}
	check(t, d.Report(t.Context(), report))
	check(t, d.Heartbeat(t.Context(), "a"))
	for _, id := range []string{"x", "x", "y", "z", "z2"} {
		d.expect(fmt.Sprintf("schedule --vcpus 1 --ram 512 --project p --id %.1s --request-id r-%[1]s", id), 0)
	}
	d.expect("schedule --vcpus 1 --ram 512 --dry-run", 0)
	d.expect("schedule --vcpus 1 --ram 99G --id big", 1)
	d.expect("release y", 0)
	d.expect("service force-down a", 0)
	check(t, d.UpdateService(t.Context(), messages.UpdateService{Host: "a", ForcedDown: new(false)}))
	report.Instances = []string{"x"}
	check(t, d.Report(t.Context(), report)) // no worker has a reason of its own to write after this
	want := []string{
		"placed x a p", "placed y a p", "placed z a p", "released z a replaced", "placed z a p", "refused big RamFilter",
		"released y a", "host_down a forced_down", "host_up a", "confirmed x a",
	}
	follower.await(t, `"kind":"confirmed"`)

	var journalled strings.Builder
	if code := execute(t.Context(), &journalled, "events --after 0 --follow=false --format json --nats "+d.url); code != 0 {
		t.Fatal(&journalled)
	}
	lines := eventLines(journalled.String())
	var got []string
	var events []messages.Event
	for _, line := range lines {
		var e messages.Event
		check(t, json.Unmarshal([]byte(line), &e))
		if e.Filter != "" {
			e.Reason = e.Filter
		}
		events, got = append(events, e), append(got, strings.Join(strings.Fields(fmt.Sprintln(e.Kind, e.InstanceUUID, e.Host, e.ProjectID, e.Reason)), " "))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the journal gives %q", got)
	}
	harness.Eventually(t, "all events have come", func() bool { return len(eventLines(follower.String())) >= len(want) })
	if published := eventLines(follower.String()); !slices.Equal(slices.Sorted(slices.Values(published)), slices.Sorted(slices.Values(lines))) {
		t.Errorf("published:\n%s\nin the journal:\n%s", follower, &journalled)
	}
	d.read(fmt.Sprintf("events released confirmed --follow=false --after %d", events[5].Seq), 0, "released y on a (request r-y)", "confirmed x on a", "!replaced", "!host_up")
	d.read("events --after 99999", 1, "the journal ends at entry")
	d.read("events plased", 2, `"placed"`)
}

func TestOnAQuietJournalClaimsExpireAndHostsGoDownAndTheMetricsShowIt(t *testing.T) {
	t.Parallel()
	d, w, log := deployMany(t, 2, plugin.Settings{"DEFAULT.service_down_time": {"2"}, "novasched.claim_ttl": {"1"}})
	follower := start(t, "events --nats "+d.url)
	follower.await(t, "Following")
	shows := func(series string) bool {
		page := httptest.NewRecorder()
		w.Handler().ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
		return strings.Contains(page.Body.String(), "\nnovasched_"+series+"\n")
	}
	check(t, d.Report(t.Context(), messages.NodeReport{Host: "a", VCPUs: 8, CPUAllocationRatio: 2, VCPUsUsed: 3, MemoryMB: 16384}))
	harness.Eventually(t, "the metrics count the host", func() bool {
		check(t, d.Heartbeat(t.Context(), "a"))
		return shows(`capacity{class="VCPU",zone="nova"} 16`) && shows(`usage{class="VCPU",zone="nova"} 3`)
	})
	harness.Eventually(t, "an instance is placed", func() bool {
		check(t, d.Heartbeat(t.Context(), "a"))
		return execute(t.Context(), new(strings.Builder), "schedule --vcpus 1 --ram 512 --id x --nats "+d.url) == 0
	})
	follower.await(t, "expired    x on a")
	follower.await(t, "host_down  a (silent)")
	log.await(t, `msg="a host is down" host=a`)
	harness.Eventually(t, "the zone has no capacity", func() bool { return shows(`capacity{class="VCPU",zone="nova"} 0`) })
	check(t, d.Heartbeat(t.Context(), "a"))
	follower.await(t, "host_up    a")
	log.await(t, `msg="a host is up again" host=a`)
}
