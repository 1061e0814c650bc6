// Package e2e tests the real program over real NATS. It speaks the protocol as
// a stranger would, with plain maps and none of the project's own codecs.
package e2e

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/novasched/novasched/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const small = `"flavor": {"vcpus": 1, "memory_mb": 1024}`

// peer is a client of one deployment. Payloads are typed as JSON, and sent in the peer's encoding.
type peer struct {
	*testing.T
	conn    *nats.Conn
	prefix  string
	msgpack bool
}

func dial(t *testing.T, url string, options ...nats.Option) peer {
	return peer{T: t, conn: harness.Connect(t, url, options...), prefix: "nova"}
}

// inBothEncodings runs a test twice, each time on a new worker with these arguments.
func inBothEncodings(t *testing.T, test func(peer, *harness.Process), args ...string) {
	t.Parallel()
	for _, encoding := range []string{"json", "msgpack"} {
		t.Run(encoding, func(t *testing.T) {
			t.Parallel()
			worker := harness.Serve(t, args...)
			p := dial(t, worker.URL)
			p.msgpack = encoding == "msgpack"
			test(p, worker)
		})
	}
}

func (p peer) run(name string, test func(peer)) {
	p.Run(name, func(t *testing.T) {
		p.T = t
		test(p)
	})
}

func (p peer) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p peer) encode(text string) []byte {
	p.Helper()
	if !p.msgpack {
		return []byte(text)
	}
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	p.must(decoder.Decode(&value))
	payload, err := msgpack.Marshal(withNumbers(value))
	p.must(err)
	return payload
}

// withNumbers makes 4 an integer, and 4.0 a float.
func withNumbers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key := range value {
			value[key] = withNumbers(value[key])
		}
	case []any:
		for i := range value {
			value[i] = withNumbers(value[i])
		}
	case json.Number:
		if n, err := value.Int64(); err == nil {
			return n
		}
		f, _ := value.Float64()
		return f
	}
	return value
}

// reply is an answer, as JSON whatever its encoding was.
type reply struct {
	peer
	text []byte
}

// send tries again if a stall of the machine has made the worker refuse, as any caller would.
func (p peer) send(subject string, payload []byte) (r reply) {
	p.Helper()
	harness.Eventually(p, "the worker has not been paused", func() bool {
		r = p.sendOnce(subject, payload)
		code, message := r.failure()
		return code != "Unavailable" || !strings.Contains(message, "paused")
	})
	return r
}

// sendOnce checks what holds for every reply: its encoding, and its error headers.
func (p peer) sendOnce(subject string, payload []byte) reply {
	p.Helper()
	message, err := p.conn.Request(p.prefix+"."+subject, payload, harness.Patience)
	p.must(err)
	r := reply{p, message.Data}
	if p.msgpack && !strings.HasPrefix(subject, "compute.state.") { // JetStream acknowledges in JSON
		var value map[string]any
		p.must(msgpack.Unmarshal(message.Data, &value))
		r.text, err = json.Marshal(value)
		p.must(err)
	}
	code, _ := r.failure()
	status := map[string]string{"InvalidRequest": "400", "NoValidHost": "409", "Superseded": "410", "Unavailable": "503"}[code]
	if message.Header.Get("Nats-Service-Error-Code") != status || (message.Header.Get("Nats-Service-Error") == "") != (code == "") {
		p.Errorf("the headers %v do not go with %s", message.Header, r.text)
	}
	return r
}

func (p peer) call(method, format string, args ...any) reply {
	p.Helper()
	return p.send("scheduler."+method, p.encode(fmt.Sprintf(format, args...)))
}

// schedule asks for a small instance. more holds further members of the request.
func (p peer) schedule(more string) reply {
	p.Helper()
	return p.call("select_destinations", "{%s, %s}", small, more)
}

func (p peer) report(host, text string) {
	p.Helper()
	p.send("compute.state."+host, p.encode(text)).is(`{"error": null}`)
}

// join brings up a host with room for some small instances. more holds further members of its report.
func (p peer) join(host string, slots int, more ...string) {
	p.Helper()
	members := append(more, `"host": `+strconv.Quote(host), `"vcpus": 1000`, `"memory_mb": `+strconv.Itoa(1024*slots))
	p.report(host, "{"+strings.Join(members, ", ")+"}")
	p.send("compute.heartbeat."+host, p.encode(`{}`)).is(`{"error": null}`)
}

func (r reply) into(value any) {
	r.Helper()
	r.must(json.Unmarshal(r.text, value))
}

// differs lets the reply have more members than want has.
func (r reply) differs(want string) error {
	r.Helper()
	var wanted, got any
	r.must(json.Unmarshal([]byte(want), &wanted))
	r.into(&got)
	return harness.Agree(wanted, got, "reply")
}

func (r reply) is(want string) reply {
	r.Helper()
	if err := r.differs(want); err != nil {
		r.Fatalf("%v\nin %s", err, r.text)
	}
	return r
}

func (r reply) failure() (code, message string) {
	r.Helper()
	var body struct {
		Error struct{ Code, Message string }
	}
	r.into(&body)
	return body.Error.Code, body.Error.Message
}

func (r reply) fails(wantCode, words string) reply {
	r.Helper()
	if code, message := r.failure(); code != wantCode || !strings.Contains(message, words) {
		r.Fatalf("got %.500s, want %s with %q", r.text, wantCode, words)
	}
	return r
}

// await asks for a listing until it agrees with want.
func (p peer) await(listing, want string) {
	p.Helper()
	harness.Eventually(p, listing+" is "+want, func() bool { return p.call(listing, `{}`).differs(want) == nil })
}

// everything returns the three listings.
func (p peer) everything() string {
	p.Helper()
	return fmt.Sprintf("%s\n%s\n%s", p.call("hosts", `{}`).text, p.call("claims", `{}`).text, p.call("aggregates", `{}`).text)
}

// redial is for after a restart: the old connection may not yet have noticed.
func (p peer) redial(url string) peer {
	p.conn = harness.Connect(p, url)
	return p
}
