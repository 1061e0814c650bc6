package cmd_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/test/harness"
)

const small = "schedule --vcpus 2 --ram 4G "

func TestAClaimIsMadeListedAndReleased(t *testing.T) {
	d := deploy(t, "a", "b")
	d.expect(small+"--dry-run --explain", 0, "RANK HOST WEIGHT", "nothing was claimed")
	d.expect("claims --format json", 0, `{"claims":[]}`)
	d.expect(small+"--id x --id y --request-id r1", 0, "x a ", "y b ", "!RANK")
	d.expect(small+"--id z --format json", 0, `"selections":[{"instance_uuid":"z","host":"a"`, "!explanation")
	d.expect("claims b", 0, "y b MEMORY_MB=4096 VCPU=2 in ", "!x a")
	d.expect("hosts", 0, "4/8×4", "2 nodes (2 up, 0 disabled), 3 instances (3 pending)")
	d.expect("release z --request-id r1", 0, "z none pending")
	d.expect("release --request-id r1", 0, "x released y released", "!z")
	d.expect("release --request-id r1", 0, "no pending claim")
	d.expect("release z other --format json", 0, `{"released":["z"]}`)
	d.expect("claims", 0, "No claim")
	d.expect(small+"--id x --id y --request-id r1", 1, "Superseded")
}

func TestARefusalSaysWhyAndFails(t *testing.T) {
	d := deploy(t, "a", "b")
	d.expect("service disable a", 0)
	const huge = "schedule --vcpus 2 --ram 32G "
	d.expect(huge, 1, "ComputeFilter 2 1", "RamFilter 1 0", "Nearest miss: b fails RamFilter: needs 32768 MB")
	d.expect(huge+"--explain", 1, "REJECTED FILTER REASON b RamFilter", "a ComputeFilter")
	d.expect(huge+"--format json", 1, `"code":"NoValidHost"`, "!FILTER")
}

func TestMistakesAreUsageErrors(t *testing.T) {
	d := deploy(t, "a")
	d.expect(small+"--hint same_hots=x", 2, "same_host")
	d.expect(small+"--filters RamFiltre --format json", 2, `"code":"InvalidRequest"`, "RamFilter")
	d.expect(small+"--config nova.conf", 2, "need --fleet")
	d.expect(small+"--fleet fleet.jsonl", 2, "exclude each other")
	d.expect(small+"--limit 0", 2, "--limit")
	d.expect("release", 2, "name the instances")
	d.expect("hosts --watch --interval 0s", 2, "--interval")
	d.expect("hosts --attempts 0", 2, "--attempts")
	d.expect("service disable a*", 2, "host")
	d.expect("claims", 0, "No claim")
}

func TestAggregatesAreReplacedWhole(t *testing.T) {
	d := deploy(t, "a", "b")
	d.expect("aggregate set rack --host b,b --zone east --metadata tenants=p,q", 0, "has 1 host.")
	d.expect("aggregate list", 0, "rack availability_zone=east tenants=p,q b")
	d.expect(small+"--zone east --id x", 0, "x b ")
	d.expect("aggregate set rack --host a --format json", 0, "{}")
	d.expect("aggregate list --format json", 0, `"hosts":["a"]`, "!east")
	d.expect("aggregate delete rak", 1, `the nearest is "rack"`)
	d.expect("aggregate delete rack", 0)
	d.expect("aggregate list", 0, "no aggregate")
}

func TestServicesKeepTheirTwoSwitchesApart(t *testing.T) {
	d := deploy(t, "a")
	d.expect("service disable a --reason repair", 0, "!warning")
	d.expect("service force-down a", 0)
	d.expect("hosts", 0, "a forced down, disabled", "repair")
	d.expect("service enable a", 0)
	d.expect("hosts", 0, "a forced down ", "!repair")
	d.expect("service force-down a --unset", 0)
	d.expect("hosts", 0, "a up")
	d.expect("service disable aa", 0, "warning", `the nearest is "a"`)
}

func TestANodeIsDeletedOnlyByItsName(t *testing.T) {
	d := deploy(t, "a")
	check(t, d.Report(t.Context(), messages.NodeReport{Host: "a", Node: "second"}))
	d.expect("node delete b", 1, `no host is named "b"`)
	d.expect("node delete a secnod", 1, `the nearest is "second"`)
	d.expect("hosts --limit 1 --format json", 0, `"node":"a"`, "!second")
	d.expect("node delete a second", 0)
	d.expect("hosts a", 0, "1 node ")
	d.expect("node delete a", 0)
	d.expect("hosts a", 1, "no host")
	d.expect("hosts", 0, "No node has reported")
}

func TestHostsShowDroppedReports(t *testing.T) {
	d := deploy(t, "a")
	for _, host := range []string{"a", "new"} {
		_, err := d.conn.Request(messages.DefaultPrefix.Report(host), []byte(`{"host": "`+host+`", "vcpus": 1}`), harness.Patience)
		check(t, err)
	}
	d.expect("hosts", 0, "a up", "EVENT a ", "memory_mb", "(no good report yet)")
	d.expect("hosts new --format json", 0, `"hosts":[]`, `"unreported":[{"host":"new"`)
}

func TestWatchPrintsEachChangeOnce(t *testing.T) {
	d := deploy(t, "a")
	polls, err := d.conn.SubscribeSync(messages.DefaultPrefix.RPC(messages.MethodHosts))
	check(t, err)
	check(t, d.conn.Flush())
	watch := start(t, "hosts --watch --interval 1ms --format json --nats "+d.url)
	harness.Eventually(t, "several polls", func() bool { n, _, _ := polls.Pending(); return n > 10 })
	watch.await(t, `"pending_claims":0`)
	d.expect(small, 0)
	watch.await(t, `"pending_claims":1`)
	if code := watch.interrupt(); code != 0 || strings.Count(watch.String(), "\n") != 2 {
		t.Errorf("exit %d, want 0 after two lines:\n%s", code, watch)
	}
}

func TestAMissingServerOrWorkerComesWithAdvice(t *testing.T) {
	expect(t, "hosts --nats nats://"+harness.FreeAddress(t), 1, "cannot connect", "novasched serve")
	d := deploy(t)
	d.expect("hosts --watch --subject-prefix other --attempts 2", 1, "no worker", "other.scheduler.hosts")
	d.expect(small+"--subject-prefix other --attempts 1", 1, "no worker")

	_, err := d.conn.Subscribe("mute.>", func(*nats.Msg) {})
	check(t, err)
	check(t, d.conn.Flush())
	expect(t, small+"--format json --subject-prefix mute --timeout 10ms --attempts 1 --nats "+d.url, 1,
		`{"request_id":"req-`, `"code":"Unavailable"`, "--request-id req-")
}

func TestAFleetFileNeedsNoServer(t *testing.T) {
	fleet := " --fleet " + harness.WriteFile(t, "fleet.jsonl", `
{"time": "2026-01-01T00:00:00Z", "subject": "nova.compute.state.big", "data": {"host": "big", "vcpus": 8, "memory_mb": 16384}}
{"subject": "nova.compute.state.little", "data": {"host": "little", "vcpus": 8, "memory_mb": 8192}}
{"subject": "nova.compute.heartbeat.big", "data": {}}
{"subject": "nova.compute.heartbeat.little", "data": {}}
`)
	packing := harness.WriteFile(t, "nova.conf", "[filter_scheduler]\nram_weight_multiplier = -1\n")
	expect(t, small+"--id x"+fleet, 0, "x big")
	expect(t, small+"--id x --explain --config "+packing+fleet, 0, "x little", "RAMWeigher")
	expect(t, "schedule --vcpus 1 --ram 32G"+fleet, 1, "Nearest miss")
	expect(t, "schedule --vcpus 1 --ram 32G --format json"+fleet, 1, "NoValidHost", "!explanation")
	expect(t, small+fleet+".gone", 2, "fleet.jsonl.gone")
}
