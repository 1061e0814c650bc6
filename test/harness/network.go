package harness

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Patience bounds every wait. It is long, because it only ever decides how soon a failing test fails.
const Patience = 90 * time.Second

// Eventually waits until a condition holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// reservations holds a UDP socket for each port that was given out. So neither this process nor the
// tests of another package choose the port again while no server listens on it.
var reservations sync.Map

// FreeAddress returns a loopback HOST:PORT. The port lies below those that the kernel
// hands out, so no connection takes it while its process starts or restarts.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(20000))
		reservation, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		reservations.Store(address, reservation)
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			return address
		}
	}
	t.Fatal("no free port")
	return ""
}

// Connect returns a client that reconnects quickly, to the given servers only, until the test ends.
func Connect(t testing.TB, url string, options ...nats.Option) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(url, append([]nats.Option{
		nats.Timeout(10 * time.Second), nats.MaxReconnects(-1), nats.ReconnectWait(20 * time.Millisecond), nats.IgnoreDiscoveredServers(),
	}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

// Get fetches a monitoring endpoint. The status is 0 when nothing answers.
func (p *Process) Get(path string) (status int, body string) {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(p.HTTP + path)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(content)
}

// Shows says whether the process's metrics have this line, which is given without its "novasched_".
func (p *Process) Shows(line string) bool {
	_, page := p.Get("/metrics")
	return strings.Contains(page, "\nnovasched_"+line+"\n")
}

// Leader waits until a stream on a cluster has a leader, and returns that server.
func Leader(t testing.TB, servers []*Process, stream string) (leader *Process) {
	t.Helper()
	conn := Connect(t, URLs(servers))
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Second))
	if err != nil {
		t.Fatal(err)
	}
	Eventually(t, stream+" has a leader", func() bool {
		s, err := js.Stream(t.Context(), stream)
		for i, server := range servers {
			if err == nil && s.CachedInfo().Cluster.Leader == fmt.Sprint("n", i) {
				leader = server
			}
		}
		return leader != nil
	})
	return leader
}
