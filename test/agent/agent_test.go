// Package agent_test runs the agent command on a usage file and on libvirt's test driver. Package qemu runs it on real guests.
package agent_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const idle = `{"vcpus_used": 0, "memory_mb_used": 0}`

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// start runs an agent for the host a until the test ends. It returns a way to wait for a text in its log.
func start(t *testing.T, args ...string) (awaitLog func(string)) {
	agent := harness.Launch(t, harness.Binary(t), append([]string{"agent", "--host", "a"}, args...)...)
	t.Cleanup(func() {
		if code := agent.Stop(); code != 0 {
			t.Errorf("the agent's exit code is %d", code)
		}
	})
	return func(want string) {
		t.Helper()
		harness.Eventually(t, "the log says "+want, func() bool { return strings.Contains(agent.Log(), want) })
	}
}

func awaitHost(t *testing.T, conn *nats.Conn, what string, holds func(messages.HostRow) bool) {
	t.Helper()
	harness.Eventually(t, what, func() bool {
		answer, err := conn.Request(messages.DefaultPrefix.RPC(messages.MethodHosts), nil, harness.Patience/30)
		var page messages.HostsReply
		return err == nil && json.Unmarshal(answer.Data, &page) == nil && len(page.Hosts) == 1 && page.Hosts[0].Up && holds(page.Hosts[0])
	})
}

func TestAChangeOfTheFileConfirmsAClaim(t *testing.T) {
	server, usage := harness.Serve(t), harness.WriteFile(t, "usage.json", idle)
	conn := harness.Connect(t, server.URL)
	start(t, "--nats", server.URL, "--usage", usage, "--interval", "1h")
	awaitHost(t, conn, "the host is up", func(messages.HostRow) bool { return true })

	request := messages.Request{Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 64}, InstanceUUIDs: []string{"vm1"}}
	if _, err := client.New(conn).Schedule(t.Context(), request); err != nil {
		t.Fatal(err)
	}
	write(t, usage, `{"instances": ["vm1"], "vcpus_used": 1, "memory_mb_used": 64}`)
	awaitHost(t, conn, "the claim is confirmed", func(h messages.HostRow) bool { return h.PendingClaims == 0 && h.MemoryMBUsed == 64 })
}

func TestOnlyGoodUsageIsEverPublished(t *testing.T) {
	server, usage := harness.Serve(t), filepath.Join(t.TempDir(), "usage.json")
	conn := harness.Connect(t, server.URL)
	events, err := conn.SubscribeSync("nova.compute.>")
	if err != nil || conn.Flush() != nil {
		t.Fatal(err)
	}
	// expectEvents takes the events so far, and two more of each kind.
	expectEvents := func() {
		t.Helper()
		pending, _, _ := events.Pending()
		for reports, beats := 0, 0; reports < 2 || beats < 2; pending-- {
			event, err := events.NextMsg(harness.Patience)
			if err != nil {
				t.Fatal(err)
			}
			isBeat := event.Subject == messages.DefaultPrefix.Heartbeat("a")
			if report, err := messages.UnmarshalReport("a", event.Data); !isBeat && (err != nil || report.MemoryMBUsed != 640) {
				t.Fatalf("published %+v, %v", report, err)
			}
			if pending <= 0 && isBeat {
				beats++
			} else if pending <= 0 {
				reports++
			}
		}
	}
	awaitLog := start(t, "--nats", server.URL, "--usage", usage, "--interval", "250ms", "--heartbeat", "250ms")
	awaitLog("reporting nothing until it can")
	write(t, usage, `{"vcpus_used": 1, "memory_mb_used": 640, "instanses": []}`)
	awaitLog("nearest=instances")
	expectEvents()

	write(t, usage, `{"vcpus_used": 1, "memory_mb_used": 6`)
	awaitLog("keeping the last good one")
	expectEvents()
	if err := os.Remove(usage); err != nil {
		t.Fatal(err)
	}
	expectEvents()
	write(t, usage, idle)
	awaitHost(t, conn, "the next good file counts", func(h messages.HostRow) bool { return h.MemoryMBUsed == 0 })
}

func TestTheAgentWaitsForNATSAndRefillsAServerThatLostItsStore(t *testing.T) {
	server, usage := harness.Serve(t), harness.WriteFile(t, "usage.json", `{"vcpus_used": 3, "memory_mb_used": 0}`)
	conn := harness.Connect(t, server.URL)
	server.Stop()
	start(t, "--nats", server.URL, "--usage", usage, "--interval", "1h", "--heartbeat", "1h")("did not acknowledge")
	for range 2 {
		server.Restart()
		awaitHost(t, conn, "the host is up", func(h messages.HostRow) bool { return h.VCPUsUsed == 3 })
		server.Kill()
		if err := os.RemoveAll(server.Data); err != nil {
			t.Fatal(err)
		}
	}
}

func TestPrintNeedsNoServer(t *testing.T) {
	usage := harness.WriteFile(t, "usage.json", `{"vcpus_used": 1, "memory_mb_used": 64}`)
	result := harness.Run(t, "agent", "--print", "--host", "a", "--node", "n", "--usage", usage)
	if report, err := messages.UnmarshalReport("a", []byte(result.Stdout)); err != nil || report.Node != "n" || report.MemoryMBUsed != 64 {
		t.Errorf("got %+v, %v", result, err)
	}
	write(t, usage, "")
	for flag, want := range map[string]int{"--usage=" + usage: 1, "--usage=" + usage + ".gone": 1, "--host=a b": 2, "--interval=0": 2} {
		if result := harness.Run(t, "agent", "--print", flag); result.Code != want || result.Stdout != "" {
			t.Errorf("%s: got %+v, want the code %d", flag, result, want)
		}
	}
}
