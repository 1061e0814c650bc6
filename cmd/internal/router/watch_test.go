package router

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker"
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

func TestWhatWaitedThroughAPauseIsNotPassedOn(t *testing.T) {
	server := must(worker.StartServer(worker.ServerOptions{Listen: "127.0.0.1:0", DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}))(t)
	defer server.Stop()
	conn := must(nats.Connect(server.URL()))(t)
	defer conn.Close()
	must(conn.Subscribe("cell1.>", func(msg *nats.Msg) { _ = msg.Respond([]byte(`{"released": ["from the cell"]}`)) }))(t)
	// To a router, a pause is an hour in which it made no mark.
	r := &router{
		layout: must(newLayout([]string{"cell1=east"}, messages.DefaultPrefix, ""))(t), conn: conn, prefix: messages.DefaultPrefix,
		timeout: time.Minute, began: time.Now().Add(-time.Hour), waiting: make(chan struct{}, 1),
	}
	r.cells[0].up.Store(true)
	if err := r.join(); err != nil {
		t.Fatal(err)
	}
	call := func(method messages.Method, payload string) string {
		return string(must(conn.Request(r.prefix.RPC(method), []byte(payload), time.Minute))(t).Data)
	}
	for _, reply := range []string{call(messages.MethodSelectDestinations, request), call(messages.MethodRelease, `{"instance_uuids": ["x"]}`)} {
		if !strings.Contains(reply, "was paused") || r.trouble() == nil {
			t.Errorf("after a pause the reply is %s, and the trouble %v", reply, r.trouble())
		}
	}
	for end := time.Now().Add(time.Minute); !strings.Contains(call(messages.MethodSelectDestinations, request), "from the cell"); r.mark() {
		if time.Now().After(end) {
			t.Fatal("the router never took up its work again")
		}
	}
}
