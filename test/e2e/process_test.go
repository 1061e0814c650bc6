package e2e

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/test/harness"
)

// flood asks for instances without waiting, and returns the subscription that gets the replies.
func (p peer) flood(name string, requests int) *nats.Subscription {
	p.Helper()
	replies, err := p.conn.SubscribeSync(nats.NewInbox())
	p.must(err)
	for i := range requests {
		payload := fmt.Sprintf(`{%s, "request_id": "%s-%d", "instance_uuids": "%[2]s-%[3]d"}`, small, name, i)
		p.must(p.conn.PublishRequest("nova.scheduler.select_destinations", replies.Subject, []byte(payload)))
	}
	p.must(p.conn.Flush())
	return replies
}

// placed waits for some replies, and returns the instances that they placed.
// On a slow machine, a worker may answer that it is overloaded.
func (p peer) placed(replies *nats.Subscription, count int) (instances []string) {
	p.Helper()
	for range count {
		message, err := replies.NextMsg(harness.Patience)
		p.must(err)
		var body struct {
			RequestID string `json:"request_id"`
		}
		if r := (reply{p, message.Data}); r.differs(`{"error": {"code": "Unavailable"}}`) != nil {
			r.is(onHostA).into(&body)
			instances = append(instances, body.RequestID)
		}
	}
	if len(instances) == 0 {
		p.Fatal("nothing was placed")
	}
	return instances
}

// claimsHold expects a claim for each of the instances, and each claim to be counted once.
func (p peer) claimsHold(instances []string) {
	p.Helper()
	claimed := p.column("claims", "instance_uuid", 1000)
	for _, instance := range instances {
		if !slices.Contains(claimed, instance) {
			p.Errorf("the claim of %s is lost", instance)
		}
	}
	p.call("hosts", `{}`).is(fmt.Sprintf(`{"hosts": [{"memory_mb_used": %d}]}`, 1024*len(claimed)))
}

func TestAKilledWorkerKeepsEveryAcknowledgedClaim(t *testing.T) {
	t.Parallel()
	worker := harness.Serve(t, append([]string{"--set", "novasched.snapshot_records=100"}, neverDown...)...)
	dial(t, worker.URL).join("a", 4000)
	var acknowledged []string
	for round := range 3 {
		p := dial(t, worker.URL, nats.NoReconnect())
		acknowledged = append(acknowledged, p.placed(p.flood(fmt.Sprint("round", round), 500), 150)...)
		worker.Restart()
	}
	p := dial(t, worker.URL)
	p.claimsHold(acknowledged)
	p.schedule(fmt.Sprintf(`"request_id": %q, "instance_uuids": %[1]q`, acknowledged[0])).is(onHostA)
}

func TestSIGTERMAnswersWhatIsInFlight(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *harness.Process{
		"with the embedded server": func(t *testing.T) *harness.Process { return harness.Serve(t) },
		"on another server":        func(t *testing.T) *harness.Process { return harness.Join(t, harness.NATS(t, "").URL) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			worker := start(t)
			p := dial(t, worker.URL)
			p.join("a", 1000)
			replies := p.flood("vm", 1000)
			worker.Signal(syscall.SIGTERM)
			acknowledged := p.placed(replies, 1000)
			if code := worker.Wait(); code != 0 {
				t.Errorf("exit code %d", code)
			}
			worker.Restart()
			p.redial(worker.URL).claimsHold(acknowledged)
		})
	}
}
