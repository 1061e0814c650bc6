package publisher_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
	"github.com/novasched/novasched/worker/publisher"
)

// notebook is a scheduler that notes what it is sent.
type notebook struct {
	mu   sync.Mutex
	sent []string
	// fails holds the error for each message that is to fail.
	fails map[string]error
}

func (n *notebook) note(message string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sent = append(n.sent, message)
	return n.fails[message]
}

func (n *notebook) Report(_ context.Context, r messages.NodeReport) error {
	return n.note(fmt.Sprintf("%s=%d", r.Host, r.VCPUs))
}

func (n *notebook) Heartbeat(_ context.Context, host string) error { return n.note(host + "!") }

func TestEachRoundSendsWhatIsDue(t *testing.T) {
	to, now := new(notebook), time.Now()
	r := publisher.New(nil, publisher.Options{Events: to, ReportEvery: 1000 * time.Hour})
	set := func(host string, vcpus int64) { r.Set(messages.NodeReport{Host: host, VCPUs: vcpus}) }
	away := errors.New("away")
	for _, step := range []struct {
		name, want string
		change     func()
		err        error
	}{
		{name: "a host that is not up only reports", change: func() { set("a", 1) }, want: "a=1"},
		{name: "a host that comes up beats at once", change: func() { r.SetUp("a", true) }, want: "a!"},
		{name: "an equal report is not sent", change: func() { set("a", 1) }},
		{name: "only the newest report is sent", change: func() { set("a", 2); set("a", 3) }, want: "a=3"},
		{name: "a reconnection repeats both", change: r.Resend, want: "a! a=3"},
		{name: "both are repeated in time", change: func() { now = now.Add(1000 * time.Hour) }, want: "a! a=3"},
		{name: "no heartbeat follows a report that failed", want: "a=4", err: away, change: func() {
			to.fails = map[string]error{"a=4": away}
			set("a", 4)
			r.Resend()
		}},
		{name: "the next round takes it up", change: func() { to.fails = nil }, want: "a! a=4"},
		{name: "an invalid report holds up only its own host", want: "a=5 b! b=1", err: client.ErrInvalidRequest, change: func() {
			to.fails = map[string]error{"a=5": client.ErrInvalidRequest}
			set("a", 5)
			set("b", 1)
			r.SetUp("b", true)
			r.Resend()
		}},
		{name: "a forgotten host is silent", change: func() { r.Forget("a", "a"); r.Resend() }, want: "b! b=1"},
	} {
		to.sent = nil
		step.change()
		err := r.Send(t.Context(), now)
		slices.Sort(to.sent)
		if got := strings.Join(to.sent, " "); got != step.want || !errors.Is(err, step.err) {
			t.Fatalf("%s: sent %q with the error %v, want %q and %v", step.name, got, err, step.want, step.err)
		}
	}
}

func TestHostsThatStartTogetherBeatAtAnEvenRate(t *testing.T) {
	to, now := new(notebook), time.Now()
	r := publisher.New(nil, publisher.Options{Events: to})
	for n := range 2000 {
		r.SetUp(strconv.Itoa(n), true)
	}
	for second := range 21 {
		to.sent = nil
		if err := r.Send(t.Context(), now.Add(time.Duration(second)*time.Second)); err != nil {
			t.Fatal(err)
		}
		if n := len(to.sent); second > 0 && (n < 100 || n > 300) {
			t.Errorf("%d heartbeats in second %d, want about 200", n, second)
		}
	}
}

func TestRunTellsOfTroubleOnceAndOfItsEnd(t *testing.T) {
	to, told := &notebook{fails: map[string]error{"a!": errors.New("away")}}, make(chan error)
	r := publisher.New(nil, publisher.Options{Events: to, Trouble: func(err error) { told <- err }})
	r.SetUp("a", true)
	go r.Run(t.Context())
	if <-told == nil {
		t.Fatal("the failure was not told")
	}
	harness.Eventually(t, "it has tried again", func() bool {
		to.mu.Lock()
		defer to.mu.Unlock()
		if len(to.sent) >= 2 {
			to.fails = nil
		}
		return to.fails == nil
	})
	if err := <-told; err != nil {
		t.Errorf("told %v again", err)
	}
}
