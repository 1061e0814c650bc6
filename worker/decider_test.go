package worker_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/natstest"
)

func (w *running) shows(line string) bool {
	_, metrics := w.get("/metrics")
	return strings.Contains(metrics, "\nnovasched_"+line+"\n")
}

// elect places instances until one worker takes itself for the decider, and each of the others has forwarded to it.
func (d *deployment) elect(prefix string, workers ...*running) (decider *running, others []*running, placed int) {
	placed = d.placeUntil(prefix, "one worker decides for all", func() bool {
		others = slices.DeleteFunc(slices.Clone(workers), func(w *running) bool { return w.shows("decider 0") && !w.shows("forwarded_requests_total 0") })
		return len(others) == 1 && others[0].shows("decider 1")
	})
	decider = others[0]
	return decider, slices.DeleteFunc(slices.Clone(workers), func(w *running) bool { return w == decider }), placed
}

// deciders counts the workers that have written decisions after an entry of the journal.
func (d *deployment) deciders(after uint64) int {
	journal, workers := d.Stream(stream), map[string]bool{}
	for seq := after + 1; seq <= journal.CachedInfo().State.LastSeq; seq++ {
		entry, err := journal.GetMsg(d.t.Context(), seq)
		check(d.t, err)
		batch, _ := state.DecodeBatch(entry.Data) // a report gives no operations
		if slices.ContainsFunc(batch.Ops, func(op state.Op) bool { _, is := op.(*state.Decision); return is }) {
			workers[batch.Worker] = true
		}
	}
	return len(workers)
}

// placeRound makes requests enough for the queue group to reach each worker, and counts the workers that decided them.
func (d *deployment) placeRound(prefix string) int {
	before := d.Stream(stream).CachedInfo().State.LastSeq
	for n := range 40 {
		d.place(fmt.Sprint(prefix, "-", n))
	}
	return d.deciders(before)
}

func TestOneWorkerDecidesAndEveryKindOfReplyComesBack(t *testing.T) {
	d := deploy(t, "")
	workers := []*running{d.start(), d.start(), d.start()}
	d.addHost("a")
	round := 0
	eventually(t, "one worker decides a whole round", func() bool { round++; return d.placeRound(fmt.Sprint("vm", round)) == 1 })
	d.elect("more", workers...)
	for n := range 12 {
		huge, reused := request(fmt.Sprint("huge", n)), request("vm1-0")
		huge.Flavor.MemoryMB = 1 << 30
		huge.Explain = true
		reused.ProjectID = "other"
		if reply, err := d.patient.Schedule(t.Context(), huge); !errors.Is(err, client.ErrNoValidHost) || reply.Explanation == nil {
			t.Errorf("a refusal is %+v, %v", reply, err)
		}
		if _, err := d.patient.Schedule(t.Context(), reused); !errors.Is(err, client.ErrInvalidRequest) {
			t.Errorf("an id with other content gets %v", err)
		}
		answer, err := d.Conn.Request(selectSubject, []byte(`{"flavor": {"vcpus": 1, "memory_mb": 1}}`), natstest.Patience)
		check(t, err)
		if !strings.HasPrefix(string(answer.Data), `{"request_id":"req-`) {
			t.Errorf("a request in JSON without an id gets %q", answer.Data)
		}
	}
}

func TestWorkersThatAreToldToOrDifferDecideTheirOwn(t *testing.T) {
	for _, setting := range []string{"novasched.single_decider=false", "filter_scheduler.ram_weight_multiplier=2"} {
		t.Run(setting, func(t *testing.T) {
			d := deploy(t, "")
			workers := []*running{d.start(), d.start(setting)}
			d.addHost("a")
			if n := d.placeRound("vm"); n != 2 || !workers[0].shows("forwarded_requests_total 0") || !workers[1].shows("forwarded_requests_total 0") {
				t.Errorf("%d workers decided, or one forwarded", n)
			}
		})
	}
}

func TestRequestsThatAFrozenDeciderHoldsAreAnsweredOnce(t *testing.T) {
	const requests = 40
	d := deploy(t, "")
	workers := []*running{d.start(), d.start()}
	d.addHost("a")
	decider, _, placed := d.elect("before", workers...)
	resume := d.freeze(decider)
	replies := d.burst(requests)
	// The queue group gives some to the frozen worker itself, which answers those later, or refuses them.
	if reply, _ := d.nextReply(replies); reply.Error != nil {
		t.Fatal("the other worker did not take over:", reply.Error)
	}
	resume()
	for range requests - 1 {
		d.nextReply(replies)
	}
	for n := range requests {
		d.place(fmt.Sprint("vm", n))
	}
	d.expectClaims(placed + requests)
	if extra, _, _ := replies.Pending(); extra > 0 {
		t.Errorf("%d requests were answered twice", extra)
	}
}

func TestTheOthersCarryOnWhenTheDeciderStops(t *testing.T) {
	d := deploy(t, "")
	workers := []*running{d.start(), d.start(), d.start()}
	d.addHost("a")
	decider, others, placed := d.elect("before", workers...)
	check(t, decider.Stop())
	_, err := d.once.Schedule(t.Context(), request("first"))
	check(t, err)
	_, _, more := d.elect("after", others...)
	d.expectClaims(placed + 1 + more)
}

func TestWorkersThatMayNotForwardDecideTheirOwn(t *testing.T) {
	d := deploy(t, `no_auth_user: root, authorization {users: [{user: root, password: p}
		{user: w, password: p, permissions: {publish: {deny: ["nova.journal.forward.*", "nova.journal.inbox.>"]}}}]}`)
	login := []nats.Option{nats.UserInfo("w", "p")}
	workers := []*running{d.launch(login), d.launch(login)}
	workers[0].waitReady(true)
	workers[1].waitReady(true)
	d.addHost("a")
	for n := range 40 {
		_, err := d.once.Schedule(t.Context(), request(fmt.Sprint("vm", n)))
		check(t, err)
	}
	if !workers[0].logged("the worker role") && !workers[1].logged("the worker role") {
		t.Error("no worker names the role that it lacks")
	}
}

func TestForwardedGarbageHarmsNobody(t *testing.T) {
	d := deploy(t, "")
	w := d.start()
	d.addHost("a")
	d.place("before")
	entry, err := d.Stream(stream).GetLastMsgForSubject(t.Context(), batchSubject)
	check(t, err)
	batch, err := state.DecodeBatch(entry.Data)
	check(t, err)
	payload, _ := messages.JSON.Marshal(new(request("x")))
	forward, answers := "nova.journal.forward."+batch.Worker, "nova.journal.inbox."+batch.Worker+".0-0"
	for _, garbage := range []string{"", "\x01", "\x01x", "\x00\x00", strings.Repeat("\xff", 20), "\x00\x00\x00\x00\x00\x00\x00\x00\x7f"} {
		check(t, errors.Join(d.Conn.PublishRequest(forward, answers, []byte(garbage)), d.Conn.Publish(answers, []byte(garbage))))
	}
	// This one is sound, but its answer would go into the journal.
	check(t, d.Conn.PublishRequest(forward, "nova.compute.state.0-0", append([]byte{0, byte(len(payload))}, payload...)))
	w.waitForLog("ignored a forwarded message")
	d.place("after")
	d.expectClaims(2)
}
