package cmd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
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

func TestServicesTakeHostsAsOurTablesPrintThem(t *testing.T) {
	d := deploy(t, "a", "b", "c", "x,y")
	check(t, d.Report(t.Context(), messages.NodeReport{Host: "c", Node: "c.example.org"}))
	d.expect("service disable a,b", 0, "2 hosts are disabled: a, b.", "!warning")
	d.expect("hosts", 0, "a disabled", "b disabled", "(3 up, 2 disabled)")
	d.expect("service enable a, b", 0, "2 hosts are enabled")
	d.expect("service disable x,y", 0, "Host x,y is disabled", "!warning")
	d.expect("service disable c/c.example.org", 0, "Host c is disabled", "whole host c, which has 2 nodes")
	d.expect("service enable c.example.org x,y", 0, "2 hosts are enabled: c, x,y.")
	d.expect("service disable a c/nod", 1, "no host is named")
	d.expect("service disable a b*", 2, "host")
	d.expect("service disable ,", 1, "names no host")
	d.expect("hosts", 0, "(5 up, 0 disabled)")
	d.expect("aggregate set rack --host a,b", 0)
	d.expect("service force-down --aggregate rak", 1, `the nearest is "rack"`)
	d.expect("service force-down --aggregate rack", 0, "2 hosts are forced down")
	d.expect("hosts", 0, "(3 up, 2 down, 0 disabled)")
	d.expect("node delete c/c.example.org", 0, "Deleted c/c.example.org")
}

func TestHostsJoinAndLeaveAnAggregate(t *testing.T) {
	d := deploy(t, "a", "b", "Compute-1")
	d.expect("aggregate set rack --host a,compute-1 --metadata ssd=true", 0, `"compute-1" is no host, but "Compute-1" is`, "!case warning")
	d.expect("aggregate add rack a,b Compute-1", 0, "has 4 hosts")
	d.expect("aggregate remove rack compute-1 --host a", 0, "has 2 hosts")
	d.expect("aggregate remove rack a", 0, "a was not in rack")
	d.expect("aggregate remove rack b bb", 1, `no member of rack is named "bb"`)
	d.expect("aggregate add rak a", 1, `the nearest is "rack"`)
	d.expect("aggregate add rack", 2, "usage")
	d.expect("aggregate list", 0, "rack ssd=true Compute-1,b")
}

func TestHostsAreSelectedAndSorted(t *testing.T) {
	d := deploy(t, "a", "b", "c")
	d.expect("aggregate set east --host b,c --zone east", 0)
	d.expect("aggregate set ssd --host a,c", 0)
	d.expect(small+"--force-host c", 0)
	d.expect("hosts --zone nova", 0, "a up", "1 node ")
	d.expect("hosts --zone east --aggregate ssd", 0, "c up", "1 node ")
	d.expect("hosts a,c b", 0, "3 nodes")
	d.expect("hosts --sort ram --limit 1", 0, "c up", "!a up", "2 more")
	d.expect("hosts --sort=-ram --limit 2", 0, "!c up")
	d.expect("hosts a --zone east", 0, "No node matches")
	d.expect("hosts --zone eats", 1, `the nearest is "east"`)
	d.expect("hosts --sort rom", 2, "must be one of")
}

func TestHostsShowTheCapacityThatTheFiltersCount(t *testing.T) {
	fleet := " --fleet " + harness.WriteFile(t, "fleet.jsonl", `
{"subject": "nova.compute.state.a", "data": {"host": "a", "vcpus": 10, "vcpus_reserved": 2, "vcpus_used": 6, "memory_mb": 65536, "resources": {"VGPU": {"total": 4, "used": 1}}}}
{"subject": "nova.compute.state.pinned", "data": {"host": "pinned", "vcpus": 0, "vcpus_used": 2, "memory_mb": 4096, "numa_topology": {"cells": [{"id": 0, "memory_mb": 4096, "pcpuset": [0, 1, 2, 3], "pinned_cpus": [0, 1]}]}}}
{"subject": "nova.compute.heartbeat.a"}
{"subject": "nova.scheduler.update_aggregates", "data": {"aggregates": [{"name": "x", "hosts": ["a"], "metadata": {"cpu_allocation_ratio": "2"}}]}}
`)
	expect(t, "hosts"+fleet, 0, " 4/8×4 ", "VGPU 1/4", "PCPUS", "███░░░ 2/4", "!2/0")
	expect(t, "capacity --vcpus 1 --ram 1"+fleet, 0, "room for 28 more")
	fleet += " --set filter_scheduler.enabled_filters=AggregateCoreFilter"
	expect(t, "hosts"+fleet, 0, " 4/8×2 ")
	expect(t, "capacity --vcpus 1 --ram 1"+fleet, 0, "room for 12 more")
}

func TestWhatAnswersInAWorkersPlaceIsHeededOrCaught(t *testing.T) {
	d := deploy(t)
	for prefix, reply := range map[string]string{
		"stream": `{"stream": "ALL", "seq": 1}`,
		"warns":  `{"selections": [{"instance_uuid": "x", "host": "a"}], "warnings": ["mind \u001b the gap"]}`,
	} {
		_, err := d.conn.Subscribe(prefix+".>", func(msg *nats.Msg) { _ = msg.Respond([]byte(reply)) })
		check(t, err)
	}
	check(t, d.conn.Flush())
	d.expect(small+"--subject-prefix stream", 1, "stream")
	d.expect(small+"--subject-prefix stream --format json", 1, "stream")
	for _, line := range []string{small, "hosts", "claims", "release x", "aggregate set a", "service enable a"} {
		d.expect(line+" --subject-prefix warns", 0, `warning: mind \x1b the gap`)
	}
}

func TestTheJournalIsNotUpgradedWhileAnOlderWorkerServes(t *testing.T) {
	d := deploy(t)
	announce := func(prefix string) string {
		older, err := micro.AddService(d.conn, micro.Config{Name: "novasched", Version: "0.1.0", Metadata: map[string]string{"subject_prefix": prefix}})
		check(t, err)
		check(t, d.conn.Flush())
		return older.Info().ID
	}
	announce("other")
	d.expect("journal upgrade", 0, fmt.Sprintf("nova is in format %d, the newest", state.NewestFormat))
	d.expect("journal status --subject-prefix other --format json", 0, `"format":1`, `"version":"0.1.0"`)
	d.expect("journal upgrade", 1, "worker "+announce("nova"), "while an older worker serves", "Nothing was changed")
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
	expect(t, small+"--fleet ../docs/examples/fleet/hypervisors.json", 1, "line 1", "novasched import")
	expect(t, "capacity --vcpus 1 --ram 1G --hint same_hots=x"+fleet, 2, "InvalidRequest")
	expect(t, small+"--id x --explain --config "+packing+fleet, 0, "x little", "RAMWeigher")
	expect(t, "schedule --vcpus 1 --ram 32G"+fleet, 1, "Nearest miss")
	expect(t, "schedule --vcpus 1 --ram 32G --format json"+fleet, 1, "NoValidHost", "!explanation")
	expect(t, small+fleet+".gone", 2, "fleet.jsonl.gone")
}
