package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/novasched/novasched/test/harness"
)

const rolesFile = "../../docs/deploy/nats-roles.conf"

// cloud is a server with the shipped roles. Each user's password is "secret-" and its name.
type cloud struct {
	*testing.T
	url string
}

func setPasswords(t *testing.T) {
	for _, user := range []string{"worker", "operator", "backup", "events", "caller", "compute-1", "compute-2"} {
		t.Setenv(strings.ToUpper(strings.ReplaceAll(user, "-", "_"))+"_PASSWORD", "secret-"+user)
	}
}

func (c cloud) as(user string) peer {
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	return dial(c.T, c.url, nats.UserInfo(user, "secret-"+user), quiet)
}

func login(user string) []string { return []string{"--user", user, "--password", "secret-" + user} }

func (c cloud) command(user string, args ...string) {
	c.Helper()
	expectExit(c.T, 0, "", slices.Concat(args, login(user), []string{"--nats", c.url})...)
}

func (c cloud) recordAndVerify() {
	c.Helper()
	recording := filepath.Join(c.TempDir(), "recording.jsonl")
	c.command("operator", "record", "--out", recording)
	expectExit(c.T, 0, "", "replay", recording, "--verify")
}

func startCloud(t *testing.T, args ...string) (cloud, *harness.Process) {
	setPasswords(t)
	roles, err := os.ReadFile(rolesFile)
	if err != nil {
		t.Fatal(err)
	}
	url := harness.NATS(t, string(roles)).URL
	return cloud{t, url}, harness.Join(t, url, slices.Concat(login("worker"), neverDown, args)...)
}

func TestEachRoleCanDoItsJob(t *testing.T) {
	c, worker := startCloud(t, "--set", "novasched.snapshot_records=1", "--set", "novasched.replay_window=0")
	node := c.as("compute-1")
	caller := c.as("caller")
	operator := c.as("operator")
	node.join("compute-1", 4)
	c.command("operator", "aggregate", "set", "fast", "--host", "compute-1")
	c.command("operator", "service", "enable", "compute-1")
	c.command("caller", "schedule", "--vcpus", "1", "--ram", "1024")
	caller.schedule(firstRequest).is(`{"error": null}`)
	caller.call("release", `{"instance_uuids": "vm1"}`).is(`{"released": ["vm1"]}`)
	operator.call("describe_instances", `{"instances": [{"instance_uuid": "vm9", "flavor": {"vcpus": 1, "memory_mb": 1}}]}`).is(`{"unknown": ["vm9"]}`)
	for _, method := range []string{"instances", "journal_status", "upgrade_journal"} {
		operator.call(method, `{}`).is(`{"error": null}`)
	}
	events, err := c.as("events").conn.SubscribeSync("nova.events.>")
	operator.must(err)
	harness.Eventually(t, "a worker's event reaches the reader of events", func() bool {
		operator.must(c.as("worker").conn.Publish("nova.events.placed", []byte(`{}`)))
		_, err := events.NextMsg(time.Second)
		return err == nil
	})
	before := caller.everything()

	harness.Eventually(t, "the worker has purged the journal behind its snapshots", func() bool {
		node.join("compute-1", 4)
		return operator.journal().CachedInfo().State.FirstSeq > 1
	})
	c.recordAndVerify()
	worker.Restart()
	if after := caller.everything(); after != before {
		t.Errorf("the state was\n%s\nand from a snapshot it is\n%s", before, after)
	}
	operator.prefix = "$SRV"
	operator.send("PING", nil).is(`{"name": "novasched"}`)
	if log := worker.Log(); strings.Contains(strings.ToLower(log), "permission") {
		t.Errorf("the worker lacks a permission:\n%s", log)
	}
}

func TestTheRolesServeTheEmbeddedServerToo(t *testing.T) {
	setPasswords(t)
	c := cloud{t, harness.Serve(t, "--nats-config", rolesFile).URL}
	c.as("compute-2").join("compute-2", 1)
	c.as("caller").schedule(firstRequest).is(`{"selections": [{"host": "compute-2"}]}`)
	c.recordAndVerify()
}

func (p peer) journal() jetstream.Stream {
	p.Helper()
	js, err := jetstream.New(p.conn, jetstream.WithDefaultTimeout(harness.Patience))
	p.must(err)
	stream, err := js.Stream(p.Context(), "novasched-nova")
	p.must(err)
	return stream
}

// denied expects the server's refusal of what the peer just did with a subject.
func (p peer) denied(subject string, err error) {
	p.Helper()
	p.must(errors.Join(err, p.conn.FlushTimeout(harness.Patience)))
	if err := p.conn.LastError(); !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), `"`+subject+`"`) {
		p.Errorf("%s was not denied %s: the last error is %v", p.conn.Opts.User, subject, err)
	}
}

var (
	// The subjects that only a worker or the server may write.
	innerSubjects = []string{
		"nova.journal.batch", "nova.journal.tail.journal.batch", "nova.journal.inbox.x", "nova.journal.forward.x", "nova.events.placed",
		"$O.novasched-nova.M.x",
		"$JS.API.STREAM.PURGE.novasched-nova", "$JS.API.STREAM.DELETE.OBJ_novasched-nova",
	}
	operatorSubjects = []string{
		"nova.compute.state.compute-2", "nova.compute.heartbeat.compute-2", "nova.compute.state.compute-1.other",
		"nova.scheduler.update_aggregates", "nova.scheduler.delete_aggregate", "nova.scheduler.update_service",
		"nova.scheduler.describe_instances", "nova.scheduler.instances", "nova.scheduler.upgrade_journal",
		"nova.scheduler.delete_node", "$JS.API.DIRECT.GET.novasched-nova", "$SRV.PING",
	}
)

func TestNoRoleCanDoAnothersJob(t *testing.T) {
	c, _ := startCloud(t)
	for user, subjects := range map[string][]string{
		"operator":  innerSubjects,
		"backup":    slices.Concat(innerSubjects, operatorSubjects, []string{"$JS.API.STREAM.RESTORE.novasched-nova"}),
		"events":    slices.Concat(innerSubjects, operatorSubjects, []string{"nova.scheduler.hosts"}),
		"caller":    slices.Concat(innerSubjects, operatorSubjects, []string{"_INBOX.x"}),
		"compute-1": slices.Concat(innerSubjects, operatorSubjects, []string{"nova.scheduler.select_destinations", "nova.scheduler.release"}),
	} {
		p := c.as(user)
		for _, subject := range subjects {
			p.denied(subject, p.conn.Publish(subject, []byte(`{}`)))
		}
		for _, subject := range []string{">", "nova.scheduler.select_destinations", "nova.journal.inbox.>"} {
			_, err := p.conn.QueueSubscribeSync(subject, "novasched")
			p.denied(subject, err)
		}
	}
	node := c.as("compute-1")
	node.report("compute-1", `{"host": "compute-2", "vcpus": 1, "memory_mb": 1}`)
	c.as("operator").call("hosts", `{}`).is(`{"hosts": []}`)
}

func TestAReplySubjectIsNoWayAroundPermissions(t *testing.T) {
	c, _ := startCloud(t)
	node := c.as("compute-1")
	caller := c.as("caller")
	spy := c.as("worker")
	c.as("compute-2").report("compute-2", `{"host": "compute-2", "vcpus": 1, "memory_mb": 1}`)
	node.join("compute-1", 1)
	c.as("operator").call("update_aggregates", `{"aggregates": [{"name": "g"}]}`).is(`{"error": null}`)
	before := caller.everything()
	// The replies, all of them JSON, would pass this subscription on their way into the journal.
	seen, err := spy.conn.SubscribeSync("nova.journal.>")
	spy.must(errors.Join(err, spy.conn.FlushTimeout(harness.Patience)))

	const report = `{"host": "compute-1", "vcpus": 1000, "memory_mb": 1024}`
	for _, target := range slices.Concat(innerSubjects, operatorSubjects) {
		node.must(node.conn.PublishRequest("nova.compute.state.compute-1", target, []byte(report)))
		node.must(node.conn.PublishRequest("nova.compute.heartbeat.compute-1", target, nil))
		caller.must(caller.conn.PublishRequest("nova.scheduler.aggregates", target, nil))
	}
	// Replies leave in order, so after a second round trip any effect of the first is stored.
	for range 2 {
		node.join("compute-1", 1)
		if after := caller.everything(); after != before {
			t.Fatalf("the state was\n%s\nand is\n%s", before, after)
		}
	}
	spy.must(spy.conn.FlushTimeout(harness.Patience))
	pending, _, err := seen.Pending()
	spy.must(err)
	if pending == 0 {
		t.Fatal("the spy sees nothing")
	}
	for range pending {
		message, err := seen.NextMsg(harness.Patience)
		spy.must(err)
		if slices.Contains(innerSubjects, message.Subject) && strings.HasPrefix(string(message.Data), `{"`) {
			t.Errorf("a reply arrived on %s: %s", message.Subject, message.Data)
		}
	}
}
