// Package natstest runs a real NATS server inside a test's process.
package natstest

import (
	"bufio"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/worker/embedded"
)

// Patience bounds every wait. It only ever decides how soon a failing test fails.
const Patience = time.Minute

// Server ends with its test. Conn and JS outlast a restart.
type Server struct {
	URL, Data string
	Conn      *nats.Conn
	JS        jetstream.JetStream

	t       *testing.T
	options embedded.Options
	running *embedded.Server
}

// Start runs a server that stores in data, with a nats-server configuration.
func Start(t *testing.T, data, config string) *Server {
	t.Helper()
	s := &Server{t: t, Data: data}
	s.options = embedded.Options{DataDir: data, ConfigFile: filepath.Join(t.TempDir(), "nats.conf"), Logger: slog.New(slog.DiscardHandler)}
	s.options.AllowUnauthenticated = true // for the tests' leaf nodes
	s.Configure(config)
	var err error
	Eventually(t, "the server starts", func() bool {
		s.options.Listen = fmt.Sprint("127.0.0.1:", FreePort(t))
		s.running, err = embedded.Start(s.options)
		return err == nil
	})
	t.Cleanup(s.Stop)
	s.URL = s.running.URL()
	s.Conn, err = nats.Connect(s.URL, nats.Timeout(Patience), nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond),
		nats.ReconnectJitter(0, 0), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	Check(t, err)
	t.Cleanup(s.Conn.Close)
	s.JS, err = jetstream.New(s.Conn)
	Check(t, err)
	return s
}

// reservations holds a UDP socket for each port that was given out, so that no test of any package chooses it again.
// A stopped server's port is free too, but its clients would reconnect to whichever server took it.
var reservations sync.Map

// FreePort returns a loopback port that is free now. It lies below the kernel's
// own range, so no connection takes it while its server starts or restarts.
func FreePort(t *testing.T) (port int) {
	t.Helper()
	Eventually(t, "a port is free", func() bool {
		port = 6000 + rand.IntN(6000)
		address := fmt.Sprint("127.0.0.1:", port)
		reservation, err := net.ListenPacket("udp", address)
		if err != nil {
			return false
		}
		reservations.Store(port, reservation)
		listener, err := net.Listen("tcp", address)
		return err == nil && listener.Close() == nil
	})
	return port
}

// Configure replaces the configuration for the next start.
func (s *Server) Configure(config string) {
	s.t.Helper()
	Check(s.t, os.WriteFile(s.options.ConfigFile, []byte(config+"\nwrite_deadline: 60s\n"), 0o600))
}

// Stop ends the server.
func (s *Server) Stop() { s.running.Stop() }

// Resume runs a stopped server again, on the same port.
func (s *Server) Resume() {
	s.t.Helper()
	var err error
	s.running, err = embedded.Start(s.options)
	Check(s.t, err)
	Eventually(s.t, "the client is back", func() bool { return s.Conn.FlushTimeout(time.Second) == nil })
}

// Stream returns a stream that exists.
func (s *Server) Stream(name string) jetstream.Stream {
	s.t.Helper()
	stream, err := s.JS.Stream(s.t.Context(), name)
	Check(s.t, err)
	return stream
}

// PublishRaw sends a header block byte for byte, as no client library would,
// and waits for an answer to the message.
func (s *Server) PublishRaw(subject, header, payload string) (answer string) {
	s.t.Helper()
	conn, err := net.Dial("tcp", s.options.Listen)
	Check(s.t, err)
	defer func() { _ = conn.Close() }()
	Check(s.t, conn.SetDeadline(time.Now().Add(Patience)))
	fmt.Fprintf(conn, "CONNECT {\"headers\":true,\"verbose\":false}\r\nSUB raw 1\r\nHPUB %s raw %d %d\r\n%s%s\r\n",
		subject, len(header), len(header)+len(payload), header, payload)
	lines := bufio.NewScanner(conn)
	for lines.Scan() {
		if strings.HasPrefix(lines.Text(), "{") {
			return lines.Text()
		}
	}
	s.t.Fatalf("no answer on %q: %v", subject, lines.Err())
	return ""
}

// Check ends the test on an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until a condition holds.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
