package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/test/harness"
)

// backup is a stream as "nats backup stream" takes it: what restoring must ask for, and the data.
type backup struct {
	request []byte
	chunks  [][]byte
}

func (p peer) jetStream(operation, stream string, request []byte) []byte {
	p.Helper()
	answer, err := p.conn.Request("$JS.API.STREAM."+operation+"."+stream, request, harness.Patience)
	p.must(err)
	reply{p, answer.Data}.is(`{"error": null}`)
	return answer.Data
}

func (p peer) backUp(stream string) (b backup) {
	p.Helper()
	p.jetStream("INFO", stream, nil)
	chunks, err := p.conn.SubscribeSync(p.conn.NewInbox())
	p.must(err)
	var begun struct {
		Config json.RawMessage `json:"config"`
		State  json.RawMessage `json:"state"`
	}
	p.must(json.Unmarshal(p.jetStream("SNAPSHOT", stream, []byte(`{"deliver_subject": "`+chunks.Subject+`"}`)), &begun))
	b.request, err = json.Marshal(begun)
	p.must(err)
	for {
		chunk, err := chunks.NextMsg(harness.Patience)
		p.must(err)
		if len(chunk.Data) == 0 {
			return b
		}
		b.chunks = append(b.chunks, chunk.Data)
		if chunk.Reply != "" {
			p.must(chunk.Respond(nil))
		}
	}
}

func (p peer) restore(stream string, b backup) {
	p.Helper()
	p.jetStream("DELETE", stream, nil)
	var begun struct {
		Subject string `json:"deliver_subject"`
	}
	p.must(json.Unmarshal(p.jetStream("RESTORE", stream, b.request), &begun))
	for _, chunk := range append(b.chunks, nil) {
		_, err := p.conn.Request(begun.Subject, chunk, harness.Patience)
		p.must(err)
	}
}

func TestTheRolesCanBackUpAndRestore(t *testing.T) {
	c, worker := startCloud(t, "--set", "novasched.snapshot_records=1")
	caller, saver := c.as("caller"), c.as("backup")
	c.as("compute-1").join("compute-1", 4)
	caller.schedule(firstRequest).is(`{"error": null}`)
	before := caller.everything()
	snapshots, journal := saver.backUp("OBJ_novasched-nova"), saver.backUp("novasched-nova")
	saver.must(saver.conn.Flush())
	if saver.conn.LastError() != nil {
		t.Error(saver.conn.LastError())
	}
	caller.call("release", `{"instance_uuids": "vm1"}`).is(`{"released": ["vm1"]}`)

	worker.Stop()
	restorer := dial(t, c.url, nats.UserInfo("worker", "secret-worker"), nats.CustomInboxPrefix("nova.journal.inbox"))
	restorer.restore("OBJ_novasched-nova", snapshots)
	restorer.restore("novasched-nova", journal)
	worker.Start()
	worker.WaitReady()
	if after := caller.everything(); after != before {
		t.Errorf("the state was\n%s\nand from the backup it is\n%s", before, after)
	}
}

func TestAHangupReloadsTheUsers(t *testing.T) {
	t.Parallel()
	const users = "authorization {users: [{user: old, password: p}]}"
	file := harness.WriteFile(t, "nats.conf", users)
	server := harness.Serve(t, "--nats-config", file)
	if err := os.WriteFile(file, []byte(strings.Replace(users, "old", "new", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	server.Signal(syscall.SIGHUP)
	harness.Eventually(t, "it has reloaded", func() bool { return strings.Contains(server.Log(), "SIGHUP: reloaded") })
	dial(t, server.URL, nats.UserInfo("new", "p")).call("hosts", `{}`).is(`{"hosts": []}`)

	joined := harness.Join(t, server.URL, "--user", "new", "--password", "p")
	joined.Signal(syscall.SIGHUP)
	harness.Eventually(t, "a worker without a server goes on", func() bool { return strings.Contains(joined.Log(), "reloaded the settings") })
	if code := joined.Stop(); code != 0 {
		t.Errorf("it exited with %d", code)
	}
}

func TestTheUnitRestartsACrash(t *testing.T) {
	t.Parallel()
	unit, err := os.ReadFile("../../docs/deploy/novasched.service")
	if err != nil {
		t.Fatal(err)
	}
	worker := harness.Command(t, harness.Binary(t), "serve", "--listen", "127.0.0.1:0", "--data", t.TempDir())
	log, err := worker.StderrPipe()
	if err := errors.Join(err, worker.Start()); err != nil {
		t.Fatal(err)
	}
	// Once it has begun to log, this signal makes the runtime end as it does after a panic.
	_, _ = log.Read(make([]byte, 1))
	_ = worker.Process.Signal(syscall.SIGABRT)
	_, _ = io.Copy(io.Discard, log)
	_ = worker.Wait()
	code := strconv.Itoa(worker.ProcessState.ExitCode())
	for _, line := range regexp.MustCompile(`(?m)^(?:RestartPrevent|Success)ExitStatus=(.*)$`).FindAllStringSubmatch(string(unit), -1) {
		if slices.Contains(strings.Fields(line[1]), code) {
			t.Errorf("a crash exits with %s, and the unit has %s", code, line[0])
		}
	}
	if code == "0" || !regexp.MustCompile(`(?m)^Restart=(on-failure|always)$`).Match(unit) {
		t.Errorf("a crash exits with %s, and the unit does not restart it", code)
	}
}

func TestEveryOutcomeIsCountedFromZero(t *testing.T) {
	t.Parallel()
	_, metrics := harness.Serve(t).Get("/metrics")
	for _, labels := range []string{
		`"",outcome="placed"`, `"",outcome="refused"`, `"RamFilter",outcome="refused"`, `"",outcome="dry_run"`,
		`"",outcome="invalid"`, `"",outcome="superseded"`, `"",outcome="unavailable"`,
	} {
		if line := "novasched_decisions_total{filter=" + labels + "} 0\n"; !strings.Contains(metrics, line) {
			t.Errorf("the metrics lack %s", line)
		}
	}
}
