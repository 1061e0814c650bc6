package router

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

const request = `{"flavor": {"vcpus": 1, "memory_mb": 1}, "availability_zone": "east"}`

// accounts puts callers apart from the scheduler, as the shipped roles do.
const accounts = `accounts {
  SCHEDULER {users: [{user: router, password: x}], exports: [{service: "nova.scheduler.*"}]}
  CALLERS {users: [{user: caller, password: x}], imports: [{service: {account: SCHEDULER, subject: "nova.scheduler.*"}}]}
}`

// startRouter returns a router whose one cell answers anything, and the connection of a caller in another account.
func startRouter(t *testing.T) (*router, *nats.Conn) {
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true}
	if err := options.ProcessConfigString(accounts); err != nil {
		t.Fatal(err)
	}
	s := must(server.NewServer(options))(t)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	connect := func(user string) *nats.Conn {
		conn := must(nats.Connect(s.ClientURL(), nats.UserInfo(user, "x")))(t)
		t.Cleanup(conn.Close)
		return conn
	}
	o := Options{Prefix: messages.DefaultPrefix, Cells: []messages.Cell{{Name: "cell1", Zones: []string{"east"}}}, Timeout: time.Minute}
	r := &router{Options: o, layout: must(newLayout(o))(t), conn: connect("router"), waiting: make(chan struct{}, 1)}
	must(r.conn.Subscribe("cell1.>", func(msg *nats.Msg) { _ = msg.Respond([]byte(`{"warnings": ["from the cell"]}`)) }))(t)
	r.cells[0].up.Store(true)
	r.cells[0].wasListed.Store(true)
	if err := r.join(); err != nil {
		t.Fatal(err)
	}
	return r, connect("caller")
}

func TestARouterPassesOnOnlyWhatItKnowsToBeFresh(t *testing.T) {
	r, caller := startRouter(t)
	call := func(method messages.Method, payload string) string {
		return string(must(caller.Request(r.Prefix.RPC(method), []byte(payload), time.Minute))(t).Data)
	}
	// Until its detector runs, the router cannot tell how long a message has waited.
	for _, reply := range []string{call(messages.MethodSelectDestinations, request), call(messages.MethodRelease, `{"instance_uuids": ["x"]}`)} {
		if !strings.Contains(reply, "was paused") || r.trouble() == nil {
			t.Errorf("the reply is %s, and the trouble %v", reply, r.trouble())
		}
	}
	t.Cleanup(r.pauses.Start(r.conn))
	for end := time.Now().Add(time.Minute); !strings.Contains(call(messages.MethodSelectDestinations, request), "from the cell"); {
		if time.Now().After(end) {
			t.Fatal("a caller in another account never got the cell's reply")
		}
	}
}
