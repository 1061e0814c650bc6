package journal

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/natstest"
)

var check = natstest.Check

type fixture struct {
	*natstest.Server
	*Journal
	t *testing.T
}

func newFixture(t *testing.T, config string) *fixture {
	t.Parallel()
	server := natstest.Start(t, t.TempDir(), config)
	j, err := Open(server.Conn, messages.DefaultPrefix, Options{})
	check(t, err)
	check(t, j.Ensure(t.Context(), 1))
	return &fixture{server, j, t}
}

// write stores reports of hosts that the journal has not seen.
func (f *fixture) write(n int) {
	f.t.Helper()
	last := f.head().Last
	for i := range uint64(n) {
		host := fmt.Sprint("host", last+i+1)
		_, err := f.JS.Publish(f.t.Context(), f.prefix.Report(host), fmt.Appendf(nil, `{"host":%q,"vcpus":8,"memory_mb":8192}`, host))
		check(f.t, err)
	}
}

func (f *fixture) head() Head {
	f.t.Helper()
	head, err := f.Head(f.t.Context())
	check(f.t, err)
	return head
}

func TestPrefixesNeverShareAStream(t *testing.T) {
	f := newFixture(t, "")
	for _, prefix := range []messages.Prefix{"a.b", "a_b", "a_db", "a__b"} {
		j, err := Open(f.Conn, prefix, Options{})
		check(t, err)
		if _, err := j.Head(t.Context()); !errors.Is(err, ErrNotFound) {
			t.Errorf("%s has a journal before it made one: %v", prefix, err)
		}
		check(t, j.Ensure(t.Context(), 1))
	}
}

func TestTheStreamAnswersNoRPCOrHeartbeat(t *testing.T) {
	f := newFixture(t, "")
	subjects := []string{f.prefix.Heartbeat("a")}
	for _, method := range messages.Methods() {
		subjects = append(subjects, f.prefix.RPC(method))
	}
	for _, subject := range subjects {
		if _, err := f.Conn.Request(subject, nil, natstest.Patience); !errors.Is(err, nats.ErrNoResponders) {
			t.Errorf("%s: %v", subject, err)
		}
	}
}

func TestWhatWaitingCannotMendIsMisconfigured(t *testing.T) {
	f := newFixture(t, "")
	_, err := f.JS.CreateStream(t.Context(), jetstream.StreamConfig{Name: "theirs", Subjects: []string{"taken.>"}})
	check(t, err)
	for prefix, replicas := range map[messages.Prefix]int{"taken": 1, "fresh": 3, messages.DefaultPrefix: 3} {
		j, _ := Open(f.Conn, prefix, Options{})
		if err := j.Ensure(t.Context(), replicas); !Misconfigured(err) {
			t.Errorf("%s with %d replicas: %v", prefix, replicas, err)
		}
	}
}

func TestAQuestionOutlastsAnElectionAndASlowServer(t *testing.T) {
	f := newFixture(t, "")
	// The first try is lost, and the second is answered only after a third has come.
	var tries atomic.Int64
	var second *nats.Msg
	_, err := f.Conn.Subscribe("question", func(msg *nats.Msg) {
		switch tries.Add(1) {
		case 2:
			second = msg
		case 3:
			_ = second.Respond([]byte("late"))
		}
	})
	check(t, err)
	if answer, err := f.ask(t.Context(), brief, "question", nil); err != nil || string(answer.Data) != "late" {
		t.Fatal(answer, err)
	}
}

func TestALimitOnStorageIsARefusalThatSaysSo(t *testing.T) {
	for name, config := range map[string]string{
		"the server's":  "jetstream {max_file_store: 64KB}",
		"the account's": "accounts {A {jetstream {max_file: 64KB}, users [{user: a, password: a}]}}\nno_auth_user: a",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, config)
			follower := f.Follow(Mark{}, f.head())
			natstest.Eventually(t, "the store is full", func() bool {
				_, err := follower.Append(t.Context(), make([]byte, 30<<10))()
				refusal, refused := errors.AsType[*Refusal](err)
				return refused && refusal.Full()
			})
		})
	}
}
