package worker_test

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/internal/natstest"
)

func (w *running) expectEnd(words string) {
	w.t.Helper()
	if err := w.ended(); err == nil || !strings.Contains(err.Error(), words) {
		w.t.Errorf("it ended with %v, want %q", err, words)
	}
}

// oldServer greets as a nats-server of some version, and then answers only pings.
type oldServer string

func (version oldServer) Dial(string, string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	go func() {
		fmt.Fprintf(theirs, "INFO {\"version\":%q,\"headers\":true,\"jetstream\":true,\"max_payload\":1048576}\r\n", string(version))
		for lines := bufio.NewScanner(theirs); lines.Scan(); {
			if lines.Text() == "PING" {
				// A pipe has no buffer, so this must not keep the client's next write waiting.
				go fmt.Fprint(theirs, "PONG\r\n")
			}
		}
	}()
	return ours, nil
}

func TestAServerWithoutBatchedReadsIsRefused(t *testing.T) {
	d := deploy(t, "")
	for _, version := range []oldServer{"2.9.10", "2.10.29", "1.4.1"} {
		d.launch([]nats.Option{nats.SetCustomDialer(version)}).expectEnd(string(version) + " is too old: novasched needs 2.11")
	}
}

func TestAMissingPermissionNamesTheRole(t *testing.T) {
	d := deploy(t, `no_auth_user: root, authorization {users: [{user: root, password: p}
		{user: deaf, password: p, permissions: {subscribe: "nothing"}}
		{user: mute, password: p, permissions: {publish: "nothing"}}]}`)
	d.start()
	for _, user := range []string{"deaf", "mute"} {
		login := nats.UserInfo(user, "p")
		d.launch([]nats.Option{login}).expectEnd("lacks the worker role")
		conn, err := nats.Connect(d.URL, login, nats.Timeout(natstest.Patience), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		check(t, err)
		t.Cleanup(conn.Close)
		// The attempt would outlast the test, if the client waited for its end.
		caller := client.New(conn, client.WithTimeout(time.Hour))
		_, scheduleErr := caller.Schedule(t.Context(), request("vm"))
		_, loadErr := fleet.Journal{Conn: conn, Prefix: messages.DefaultPrefix}.Load(t.Context(), fleet.Options{})
		for role, err := range map[string]error{
			"the caller role": scheduleErr, "the operator role": caller.DeleteAggregate(t.Context(), "a"),
			"node role": caller.Heartbeat(t.Context(), "a"), "the operator or worker role": loadErr,
		} {
			if !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), role) {
				t.Errorf("%s got %v, want %q", user, err, role)
			}
		}
	}
}

func TestAStreamThatDiscardsIsNotServed(t *testing.T) {
	d := deploy(t, "")
	w := d.start()
	d.addHost("a")
	d.place("vm")
	edit := func(name string, change func(*jetstream.StreamConfig)) (undo func()) {
		sound := d.Stream(name).CachedInfo().Config
		update := func(config jetstream.StreamConfig) {
			_, err := d.JS.UpdateStream(t.Context(), config)
			check(t, err)
		}
		changed := sound
		change(&changed)
		update(changed)
		return func() { update(sound) }
	}
	for words, change := range map[string]func(*jetstream.StreamConfig){
		"with max_age 1h":           func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour },
		"with max_msgs 1000":        func(c *jetstream.StreamConfig) { c.MaxMsgs, c.Discard = 1000, jetstream.DiscardOld },
		"with max_bytes 1000000":    func(c *jetstream.StreamConfig) { c.MaxBytes, c.Discard = 1e6, jetstream.DiscardOld },
		"with max_msgs_per_subject": func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 1000 },
	} {
		for _, name := range []string{stream, "OBJ_" + stream} {
			undo := edit(name, change)
			d.launch(nil).expectEnd(words)
			undo()
		}
	}
	undo := edit(stream, func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour })
	w.waitForReason("nats stream edit novasched-nova --max-age=0")
	d.expectNoResponders()
	undo()
	w.waitReady(true)
	d.expectClaims(1)
}

func (w *running) waitForReason(words string) {
	w.t.Helper()
	eventually(w.t, "/readyz says "+words, func() bool {
		_, reason := w.get("/readyz")
		return strings.Contains(reason, words)
	})
}

func (d *deployment) expectNoResponders() {
	d.t.Helper()
	eventually(d.t, "nobody serves", func() bool {
		_, err := d.Conn.Request("nova.scheduler.claims", nil, time.Second)
		return errors.Is(err, nats.ErrNoResponders)
	})
}

// hubAndLeaf returns two JetStreams of which the second is a leaf of the first.
func hubAndLeaf(t *testing.T) (hub, leaf *deployment) {
	port := natstest.FreePort(t)
	hub = deploy(t, fmt.Sprintf("server_name: hub, jetstream {domain: hub}, leafnodes {listen: \"127.0.0.1:%d\"}", port))
	leaf = deployIn(t, t.TempDir(), fmt.Sprintf("server_name: leaf, jetstream {domain: leaf}, leafnodes {remotes: [{url: \"nats://127.0.0.1:%d\"}]}", port))
	return hub, leaf
}

func TestAWorkerBehindALeafMakesNoSecondJournal(t *testing.T) {
	hub, leaf := hubAndLeaf(t)
	first := hub.start("novasched.snapshot_records=1")
	leaf.addHost("a")
	leaf.place("before")
	first.waitForLog("saved a snapshot")
	stray := leaf.launch(nil)
	stray.waitForReason("jetstream_domain")
	check(t, errors.Join(stray.Stop(), first.Stop()))

	leaf.start("novasched.jetstream_domain=hub", "novasched.snapshot_records=1").waitForMetric("pending_claims 1")
	hub.place("after")
	hub.expectClaims(2)
	_, err := fleet.Journal{Conn: leaf.Conn, Prefix: messages.DefaultPrefix, Domain: "hub"}.Load(t.Context(), fleet.Options{})
	check(t, err)
	if _, err := leaf.JS.Stream(t.Context(), stream); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("the leaf has a journal of its own: %v", err)
	}
}

func TestTwoJournalsThatMeetStopTheirWorkers(t *testing.T) {
	hub, leaf := hubAndLeaf(t)
	w := hub.start()
	hub.addHost("a")
	_, err := leaf.JS.CreateStream(t.Context(), hub.Stream(stream).CachedInfo().Config)
	check(t, err)
	w.waitForReason("another JetStream")
	hub.expectNoResponders()
	check(t, leaf.JS.DeleteStream(t.Context(), stream))
	w.waitReady(true)
	hub.place("vm")
}

func TestAStreamThatTakesTheRPCsIsNotTakenForTheScheduler(t *testing.T) {
	d := deploy(t, "")
	_, err := d.JS.CreateStream(t.Context(), jetstream.StreamConfig{Name: "audit", Subjects: []string{"nova.scheduler.>", "nova.compute.heartbeat.>"}})
	check(t, err)
	_, scheduleErr := d.patient.Schedule(t.Context(), request("vm"))
	for _, err := range []error{scheduleErr, d.patient.DeleteAggregate(t.Context(), "a"), d.patient.Heartbeat(t.Context(), "a")} {
		if err == nil || !strings.Contains(err.Error(), `stream "audit" answered in place of the scheduler`) {
			t.Errorf("got %v", err)
		}
	}
}

func account(limits string) string {
	return "no_auth_user: a, accounts {A {jetstream {" + limits + "}, users [{user: a, password: a}]}}"
}

func TestAFullAccountIsNoFaultOfAReport(t *testing.T) {
	d := deploy(t, account("max_file: 64KB"))
	check(t, d.start().Stop())
	report := messages.NodeReport{Host: "a", VCPUs: 1, MemoryMB: 1, Stats: map[string]string{"padding": strings.Repeat("x", 20<<10)}}
	var err error
	for err == nil {
		err = d.once.Report(t.Context(), report)
	}
	if !errors.Is(err, client.ErrUnavailable) {
		t.Error(err)
	}
}

func TestAnAccountThatRequiresMaxBytesIsServedWithinIt(t *testing.T) {
	d := deploy(t, account("max_file: 1MB, max_bytes_required: true"))
	d.start()
	d.addHost("a")
	padded := request("")
	padded.Flavor.ExtraSpecs = map[string]string{"own:padding": strings.Repeat("x", 8<<10)}
	const requests = 100 // more than the journal's half of the account holds
	for n := range requests {
		padded.RequestID, padded.InstanceUUIDs = fmt.Sprint("vm", n), nil
		_, err := d.patient.Schedule(t.Context(), padded)
		check(t, err)
		// Snapshots are due by the clock's tick, which a quick caller could outrun.
		eventually(t, "the journal has room", func() bool {
			d.report("a")
			return d.Stream(stream).CachedInfo().State.Bytes < 400<<10
		})
	}
	d.expectClaims(requests)
}

func TestALowerMaxPayloadHoldsAfterAReconnection(t *testing.T) {
	d := deploy(t, "")
	d.start()
	for n := range 60 {
		d.report(fmt.Sprint("host", n))
	}
	d.Stop()
	d.Configure("max_payload: 4096")
	d.Resume()
	eventually(t, "a page fits the new limit", func() bool {
		rows := 0
		for _, err := range d.once.Hosts(t.Context(), messages.Query{}) {
			if err == nil {
				rows++
			}
		}
		return rows == 60
	})
}
