package client_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
)

const (
	patience    = time.Minute
	silence     = ""
	unavailable = `{"error": {"code": "Unavailable", "message": "busy"}}`
	placed      = `{"selections": [{"host": "a"}]}`
)

var small = messages.Request{Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 512}}

// bareNATS is a server without a worker.
func bareNATS(t *testing.T, options server.Options, connect ...nats.Option) (*server.Server, *nats.Conn) {
	t.Helper()
	options.Host = "127.0.0.1"
	options.Port = server.RANDOM_PORT
	options.NoSigs = true
	s, err := server.NewServer(&options)
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	conn, err := nats.Connect(s.ClientURL(), append(connect, nats.Timeout(patience))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return s, conn
}

// script gives each message the next answer, and the last one from then on. It
// returns a function that lists the payloads so far.
func script(t *testing.T, answers ...string) (*nats.Conn, func() []string) {
	t.Helper()
	_, conn := bareNATS(t, server.Options{})
	var mu sync.Mutex
	var got []string
	_, err := conn.Subscribe("nova.>", func(m *nats.Msg) {
		mu.Lock()
		defer mu.Unlock()
		if m.Subject == "nova.barrier" {
			_ = m.Respond(nil)
			return
		}
		if answer := answers[min(len(got), len(answers)-1)]; answer != silence {
			_ = m.Respond([]byte(answer))
		}
		got = append(got, string(m.Data))
	})
	if err != nil {
		t.Fatal(err)
	}
	return conn, func() []string {
		if _, err := conn.Request("nova.barrier", nil, patience); err != nil {
			t.Fatal(err)
		}
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(got)
	}
}

func TestScheduleRetriesUnderOneRequestID(t *testing.T) {
	conn, sent := script(t, silence, unavailable, placed)
	reply, err := client.New(conn, client.WithTimeout(300*time.Millisecond)).Schedule(t.Context(), small)
	if err != nil || reply.Error != nil || len(reply.Selections) != 1 || reply.RequestID == "" {
		t.Fatalf("got %+v, %v", reply, err)
	}
	payloads := sent()
	if len(payloads) < 3 || len(slices.Compact(payloads)) != 1 || !strings.Contains(payloads[0], reply.RequestID) {
		t.Errorf("want the same request three times, with id %s; got %q", reply.RequestID, sent())
	}
}

func TestFinalErrorsAreTypedAndNotRetried(t *testing.T) {
	sentinels := map[messages.Code]error{
		messages.InvalidRequest: client.ErrInvalidRequest,
		messages.NoValidHost:    client.ErrNoValidHost,
		messages.Superseded:     client.ErrSuperseded,
		"OfALaterVersion":       nil,
	}
	for code := range sentinels {
		t.Run(string(code), func(t *testing.T) {
			conn, sent := script(t, `{"error": {"code": "`+string(code)+`", "message": "why"}}`)
			_, err := client.New(conn, client.WithTimeout(patience)).Schedule(t.Context(), small)
			if details, ok := errors.AsType[*messages.Error](err); !ok || details.Message != "why" || len(sent()) != 1 {
				t.Errorf("got %v after %d attempts", err, len(sent()))
			}
			for other, sentinel := range sentinels {
				if sentinel != nil && errors.Is(err, sentinel) != (other == code) {
					t.Errorf("errors.Is(%v, %v) is wrong", err, sentinel)
				}
			}
		})
	}
}

func TestOnlySafeCallsAreRepeatedAfterAnUnknownOutcome(t *testing.T) {
	release := func(id string) func(*client.Client) error {
		return func(c *client.Client) error {
			_, err := c.Release(t.Context(), messages.Release{InstanceUUIDs: []string{"vm"}, RequestID: id})
			return err
		}
	}
	for _, test := range []struct {
		name     string
		call     func(*client.Client) error
		attempts int
	}{
		{"a release of one request's claims is", release("r"), 2},
		{"a release of any claim is not", release(""), 1},
		{"a deletion of a node is not", func(c *client.Client) error { return c.DeleteNode(t.Context(), messages.DeleteNode{Host: "a"}) }, 1},
		{"a heartbeat is", func(c *client.Client) error { return c.Heartbeat(t.Context(), "a") }, 2},
	} {
		t.Run(test.name, func(t *testing.T) {
			for _, answer := range []string{unavailable, silence} {
				conn, sent := script(t, answer)
				err := test.call(client.New(conn, client.WithAttempts(2), client.WithTimeout(50*time.Millisecond)))
				if n := len(sent()); !errors.Is(err, client.ErrUnavailable) || n != test.attempts {
					t.Errorf("answered %q: got %v after %d attempts, want %d", answer, err, n, test.attempts)
				}
			}
		})
	}
}

func TestEvenAnUnsafeCallWaitsForAWorker(t *testing.T) {
	_, conn := bareNATS(t, server.Options{})
	done := make(chan error, 1)
	go func() {
		done <- client.New(conn, client.WithTimeout(patience)).DeleteNode(t.Context(), messages.DeleteNode{Host: "a"})
	}()
	for deadline := time.Now().Add(patience); conn.Stats().InMsgs == 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond) // until the server has said "no responders"
	}
	if _, err := conn.Subscribe("nova.>", func(m *nats.Msg) { _ = m.Respond([]byte("{}")) }); err != nil {
		t.Fatal(err)
	}
	if err := <-done; err != nil {
		t.Error(err)
	}
}

func TestGivingUpNamesTheCauseAndTheRequestID(t *testing.T) {
	_, conn := bareNATS(t, server.Options{})
	reply, err := client.New(conn, client.WithAttempts(2), client.WithTimeout(patience), client.WithPrefix("lab")).Schedule(t.Context(), small)
	if !errors.Is(err, client.ErrUnavailable) || !errors.Is(err, nats.ErrNoResponders) ||
		!strings.Contains(err.Error(), "lab.scheduler.select_destinations") || reply.RequestID == "" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestAContextEndsTheWaitAndTheRetries(t *testing.T) {
	for _, answer := range []string{silence, unavailable} {
		conn, _ := script(t, answer)
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, err := client.New(conn, client.WithTimeout(time.Hour), client.WithAttempts(1e6)).Schedule(ctx, small)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, client.ErrUnavailable) {
			t.Errorf("answered %q: got %v", answer, err)
		}
	}
}

func TestNothingIsHeldBackForALostServer(t *testing.T) {
	lost := make(chan struct{}, 2)
	s, conn := bareNATS(t, server.Options{}, nats.DisconnectErrHandler(func(*nats.Conn, error) { lost <- struct{}{} }),
		nats.ReconnectWait(time.Hour))
	s.Shutdown()
	<-lost
	c := client.New(conn, client.WithAttempts(2))
	if _, err := c.Schedule(t.Context(), small); !errors.Is(err, client.ErrUnavailable) || conn.Stats().OutMsgs != 0 {
		t.Errorf("got %v, with %d messages buffered", err, conn.Stats().OutMsgs)
	}
	conn.Close()
	if _, err := c.Schedule(t.Context(), small); !errors.Is(err, nats.ErrConnectionClosed) {
		t.Errorf("on a closed connection: got %v", err)
	}
}

func TestAMissingPermissionIsNotTakenForAnOutage(t *testing.T) {
	user := &server.User{Username: "u", Password: "p", Permissions: &server.Permissions{
		Publish: &server.SubjectPermission{Allow: []string{"nova.compute.heartbeat.a"}},
	}}
	_, conn := bareNATS(t, server.Options{Users: []*server.User{user}}, nats.UserInfo("u", "p"),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	err := client.New(conn, client.WithTimeout(200*time.Millisecond)).Heartbeat(t.Context(), "b")
	if !errors.Is(err, nats.ErrPermissionViolation) || errors.Is(err, client.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestAReportIsRetriedUntilItIsStored(t *testing.T) {
	const stored, full = `{"stream": "s", "seq": 1}`, `{"error": {"code": 503, "description": "disk full"}, "stream": "s"}`
	for _, test := range []struct {
		name     string
		answers  []string
		attempts int
		want     string
	}{
		{"a full disk is waited out", []string{full, stored}, 2, ""},
		{"a refusal is final", []string{`{"error": {"code": 400, "description": "too big"}}`}, 1, "too big"},
		{"a stranger's reply is no acknowledgement", []string{`{}`}, 1, "not JetStream's"},
	} {
		t.Run(test.name, func(t *testing.T) {
			conn, sent := script(t, test.answers...)
			err := client.New(conn, client.WithTimeout(patience)).Report(t.Context(), messages.NodeReport{Host: "a"})
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) || len(sent()) != test.attempts {
				t.Errorf("got %v after %d attempts", err, len(sent()))
			}
		})
	}
}

func TestBadEventsAreNotSent(t *testing.T) {
	conn, sent := script(t, silence)
	c := client.New(conn)
	for field, err := range map[string]error{
		"vcpus":   c.Report(t.Context(), messages.NodeReport{Host: "a", VCPUs: -1}),
		"host":    c.Report(t.Context(), messages.NodeReport{Host: "a.>"}),
		"host:":   c.Heartbeat(t.Context(), "a b"),
		"payload": c.DeleteAggregate(t.Context(), strings.Repeat("x", 2<<20)),
	} {
		if !errors.Is(err, client.ErrInvalidRequest) || !strings.Contains(err.Error(), field) {
			t.Errorf("want an invalid %s, got %v", field, err)
		}
	}
	if len(sent()) > 0 {
		t.Errorf("sent %.100q", sent())
	}
}

func TestAListEndsWithTheErrorOfALaterPage(t *testing.T) {
	conn, _ := script(t, `{"claims": [{"instance_uuid": "a"}], "next": "a"}`, `[not a reply`)
	var got []string
	for claim, err := range client.New(conn, client.WithTimeout(patience)).Claims(t.Context(), messages.Query{}) {
		if err != nil {
			claim.InstanceUUID = "error"
		}
		got = append(got, claim.InstanceUUID)
	}
	if !slices.Equal(got, []string{"a", "error"}) {
		t.Errorf("got %v", got)
	}
}
