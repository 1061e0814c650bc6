package worker_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/internal/natstest"
)

const selectSubject = "nova.scheduler.select_destinations"

func TestAWorkerWaitsForNATSLongerThanTheLibraryWould(t *testing.T) {
	d := deploy(t, "")
	d.Stop()
	network := newLink("")
	w := d.launch(network.options())
	w.waitForLog("waiting for NATS")
	d.Resume()
	w.waitReady(true)
	d.addHost("a")
	d.place("before")

	d.Stop()
	w.waitReady(false)
	enough := network.dials.Load() + nats.DefaultMaxReconnect + 1
	eventually(t, "the library would have given up", func() bool { return network.dials.Load() > enough })
	d.Resume()
	d.place("after")
	d.expectClaims(2)
	if w.logged("diverged") {
		t.Error("a false alarm")
	}
}

func TestSnapshotsGoOnAfterARestartInMidSave(t *testing.T) {
	d := deploy(t, "")
	network := newLink("PUB $O.")
	network.armed.Store(true)
	w := d.launch(network.options(), "novasched.snapshot_records=1")
	defer network.open()
	eventually(t, "the link holds a write", network.reached.Load)
	d.Stop()
	network.open()
	d.Resume()
	d.addHost("a")
	w.waitForLog("saved a snapshot")
}

// burst sends requests at once, and returns where their replies arrive.
func (d *deployment) burst(n int) *nats.Subscription {
	replies, err := d.Conn.SubscribeSync(nats.NewInbox())
	check(d.t, err)
	for i := range n {
		payload, _ := messages.MessagePack.Marshal(new(request(fmt.Sprint("vm", i))))
		check(d.t, d.Conn.PublishRequest(selectSubject, replies.Subject, payload))
	}
	check(d.t, d.Conn.Flush())
	return replies
}

func (d *deployment) nextReply(replies *nats.Subscription) (reply messages.Reply, status string) {
	d.t.Helper()
	msg, err := replies.NextMsg(natstest.Patience)
	check(d.t, err)
	check(d.t, messages.Unmarshal(msg.Data, &reply))
	return reply, msg.Header.Get(micro.ErrorCodeHeader)
}

func TestStoppingAnswersEveryDeferredReply(t *testing.T) {
	const requests = 500
	d := deploy(t, "")
	w := d.start()
	d.addHost("a")
	replies := d.burst(requests)
	check(t, w.Stop())
	for range requests {
		if reply, _ := d.nextReply(replies); reply.Error != nil {
			t.Fatal(reply.Error)
		}
	}
	d.start()
	d.expectClaims(requests)
}

func TestNoReplyGoesToASubjectOfOursOrTheServers(t *testing.T) {
	d := deploy(t, "")
	w := d.start()
	d.addHost("a")
	d.place("vm")
	var spies []*nats.Subscription
	for _, to := range []string{"nova.compute.state.b", "nova.scheduler.release", "nova.journal.tail.x", "$JS.API.STREAM.DELETE." + stream} {
		spy, err := d.Conn.SubscribeSync(to)
		check(t, errors.Join(err, d.Conn.PublishRequest("nova.scheduler.claims", to, nil), d.Conn.PublishRequest("nova.compute.heartbeat.a", to, nil)))
		spies = append(spies, spy)
	}
	check(t, d.Conn.Flush()) // or the server itself could answer that there are no responders
	w.waitForLog("will not reply")
	check(t, errors.Join(w.Stop(), d.Conn.Flush()))
	for _, spy := range spies {
		if n, _, _ := spy.Pending(); n > 0 {
			t.Errorf("%s got a reply", spy.Subject)
		}
	}
	d.start()
	d.expectClaims(1)
}

func TestAMalformedHeaderOnAnRPCEndsNoSubscription(t *testing.T) {
	d := deploy(t, "")
	d.start()
	for range 2 {
		if reply := d.PublishRaw("nova.scheduler.claims", "NATS/1.0\r\nbroken\r\n\r\n", "{}"); !strings.Contains(reply, `"claims":[]`) {
			t.Fatal(reply)
		}
	}
}

func TestOverloadRefusesTheExcessAtOnceAndLetsHeartbeatsThrough(t *testing.T) {
	const queue, excess = 1024, 200
	d := deploy(t, "")
	w := d.start(fmt.Sprint("novasched.queue_length=", queue))
	d.addHost("a")
	w.stall.Lock()
	resume := sync.OnceFunc(w.stall.Unlock)
	defer resume()
	check(t, d.Conn.Publish("nova.compute.state.b", []byte("rubbish")))
	w.waitForLog("dropped a report")

	replies := d.burst(queue + excess)
	check(t, d.Conn.PublishRequest("nova.compute.heartbeat.a", replies.Subject, nil))
	check(t, d.Conn.Flush())
	for range excess {
		if reply, status := d.nextReply(replies); status != "503" || !strings.Contains(reply.Error.Message, "overloaded, with 1024 requests queued") {
			t.Fatalf("got %s %+v", status, reply.Error)
		}
	}
	resume()
	for i := range queue + 1 {
		if reply, _ := d.nextReply(replies); reply.Error != nil || reply.RequestID == "" && i == queue {
			t.Fatalf("reply %d is an error, or the heartbeat waited for every request: %+v", i, reply.Error)
		}
	}
	d.expectClaims(queue)
}

func TestWhatTheJournalDoesNotAnswerGetsUnavailable(t *testing.T) {
	d := deploy(t, "")
	network := newLink("")
	w := d.launch(network.options())
	w.waitReady(true)
	d.addHost("a")
	network.deaf.Store(true)
	d.expectUnavailable("vm")
	w.waitReady(false)
	network.deaf.Store(false)
	w.waitReady(true)
	d.place("vm")
	d.expectClaims(1)
}

func (d *deployment) expectUnavailable(id string) {
	d.t.Helper()
	if _, err := d.once.Schedule(d.t.Context(), request(id)); !errors.Is(err, client.ErrUnavailable) || errors.Is(err, nats.ErrTimeout) || errors.Is(err, nats.ErrNoResponders) {
		d.t.Fatalf("got %v, want a worker's Unavailable", err)
	}
}

func TestServiceResumesWhenAFullStoreHasRoom(t *testing.T) {
	d := deploy(t, "jetstream {max_file_store: 256KB}")
	w := d.start()
	d.addHost("a")
	d.place("before")
	_, err := d.JS.CreateStream(t.Context(), jetstream.StreamConfig{Name: "neighbour"})
	for err == nil {
		_, err = d.JS.Publish(t.Context(), "neighbour", make([]byte, 32<<10))
	}
	d.expectUnavailable("during")
	w.waitForLog("the journal cannot be written")
	w.waitReady(false)
	check(t, d.JS.DeleteStream(t.Context(), "neighbour"))
	w.waitReady(true)
	d.place("during")
	d.expectClaims(2)
}

func TestAJournalThatFillsTheStoreGivesUpItsReplayWindow(t *testing.T) {
	d := deploy(t, "jetstream {max_file_store: 1MB}")
	w := d.start("novasched.snapshot_records=1")
	d.addHost("a")
	padded := request("")
	padded.Flavor.ExtraSpecs = map[string]string{"own:padding": strings.Repeat("x", 20<<10)}
	n := 0
	for ; n < 80; n++ {
		padded.RequestID, padded.InstanceUUIDs = fmt.Sprint("vm", n), nil
		_, err := d.patient.Schedule(t.Context(), padded)
		check(t, err)
		if n%10 == 0 {
			last := fmt.Sprintf("%020d", d.Stream(stream).CachedInfo().State.LastSeq)
			eventually(t, "a snapshot holds that claim", func() bool {
				// A worker learns that the store is full when it writes, as it does for a heartbeat.
				check(t, d.patient.Heartbeat(t.Context(), "a"))
				return slices.Max(append(d.snapshots(), "")) >= last
			})
		}
	}
	w.waitForLog("store is full")
	d.expectClaims(n)
}
