package e2e

import (
	"fmt"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

const (
	firstRequest = `"request_id": "r1", "instance_uuids": ["vm1"]`
	onHostA      = `{"selections": [{"host": "a"}]}`
	noClaims     = `{"claims": []}`
)

func TestAClaimIsPendingUntilItsNodeReportsIt(t *testing.T) {
	inBothEncodings(t, func(p peer, _ *harness.Process) {
		p.join("a", 2)
		p.schedule(firstRequest).is(onHostA)
		p.join("a", 2, `"memory_mb_used": 100`)
		p.call("claims", `{}`).is(`{"claims": [{"instance_uuid": "vm1", "host": "a", "node": "a", "request_id": "r1",
			"resources": {"VCPU": 1, "MEMORY_MB": 1024}}]}`)
		p.call("hosts", `{}`).is(`{"hosts": [{"memory_mb_used": 1124, "num_instances": 1, "pending_claims": 1}]}`)

		p.join("a", 2, `"memory_mb_used": 1124`, `"instances": ["vm1"]`)
		p.call("claims", `{}`).is(noClaims)
		p.call("hosts", `{}`).is(`{"hosts": [{"memory_mb_used": 1124, "num_instances": 1, "pending_claims": 0}]}`)
		p.schedule(firstRequest).is(onHostA)
		p.call("release", `{"instance_uuids": ["vm1"]}`).is(`{"released": []}`)
	})
}

func TestARepeatClaimsOnceAndALateOneNothing(t *testing.T) {
	inBothEncodings(t, func(p peer, _ *harness.Process) {
		p.schedule(firstRequest).fails("NoValidHost", "")
		p.join("a", 1)
		p.schedule(firstRequest).is(onHostA)
		p.join("b", 8)
		p.schedule(firstRequest).is(onHostA)
		p.schedule(`"request_id": "r1", "instance_uuids": ["other"]`).fails("InvalidRequest", "request_id")
		p.call("claims", `{}`).is(`{"claims": [{"host": "a"}]}`)

		p.call("release", `{"instance_uuids": ["vm1"], "request_id": "another"}`).is(`{"released": []}`)
		p.call("release", `{"instance_uuids": ["unknown", "vm1"], "request_id": "r1"}`).is(`{"released": ["vm1"]}`)
		p.schedule(firstRequest).fails("Superseded", "")
		p.call("claims", `{}`).is(noClaims)
	})
}

func TestANewRequestReplacesAClaimUnlessItIsRefused(t *testing.T) {
	inBothEncodings(t, func(p peer, _ *harness.Process) {
		p.join("a", 1)
		p.schedule(firstRequest).is(onHostA)
		p.schedule(`"request_id": "r2", "instance_uuids": ["vm1"]`).is(onHostA)
		p.schedule(`"request_id": "r3", "instance_uuids": ["vm1"], "ignore_hosts": ["a"]`).fails("NoValidHost", "")
		p.schedule(firstRequest).fails("Superseded", "")
		p.call("claims", `{}`).is(`{"claims": [{"request_id": "r2"}]}`)
	})
}

func TestAGroupIsRememberedWhateverItsMembersSay(t *testing.T) {
	inBothEncodings(t, func(p peer, _ *harness.Process) {
		const apart = `"instance_group": {"uuid": "g", "policy": "anti-affinity", "members": []}`
		p.join("a", 100)
		p.join("b", 2)
		p.schedule(apart).is(onHostA)
		p.schedule(apart).is(`{"selections": [{"host": "b"}]}`)
		p.schedule(apart).fails("NoValidHost", "ServerGroupAntiAffinityFilter")
	})
}

func TestAClaimExpires(t *testing.T) {
	t.Parallel()
	p := dial(t, harness.Serve(t, "--set", "novasched.claim_ttl=1").URL)
	p.join("a", 1)
	p.schedule(firstRequest).is(onHostA)
	p.await("claims", noClaims)
	p.schedule(firstRequest).fails("Superseded", "")
	p.schedule(`"request_id": "r2"`).is(onHostA)
}

func TestADeadNodeIsRemovedUnlessItHoldsAClaim(t *testing.T) {
	t.Parallel()
	p := dial(t, harness.Serve(t, "--set", "novasched.node_expiry=1").URL)
	harness.Eventually(t, "a holds a claim", func() bool {
		p.join("a", 1)
		return p.schedule(firstRequest).differs(onHostA) == nil
	})
	p.join("b", 1)
	harness.Eventually(t, "b is gone, though it heartbeats", func() bool {
		p.send("compute.heartbeat.b", nil)
		return p.call("hosts", `{}`).differs(`{"hosts": [{"host": "a"}]}`) == nil
	})
	p.call("release", `{"instance_uuids": ["vm1"]}`).is(`{"released": ["vm1"]}`)
	p.await("hosts", `{"hosts": []}`)
}

func TestTwoWorkersAreOneScheduler(t *testing.T) {
	t.Parallel()
	server := harness.NATS(t, "")
	harness.Join(t, server.URL)
	harness.Join(t, server.URL)
	p := dial(t, server.URL)
	p.join("a", 20)
	for i := range 20 {
		request := fmt.Sprintf(`"request_id": "r%d"`, i)
		p.schedule(request).is(onHostA)
		p.schedule(request).is(onHostA)
		p.call("hosts", `{}`).is(fmt.Sprintf(`{"hosts": [{"pending_claims": %d}]}`, i+1))
	}
	p.schedule(`"request_id": "one too many"`).fails("NoValidHost", "RamFilter")
}
