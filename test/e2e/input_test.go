package e2e

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/novasched/novasched/test/harness"
)

// neverDown keeps listings equal however slow the machine is.
var neverDown = []string{"--set", "DEFAULT.service_down_time=3600"}

func TestWhatIsPlainIsRead(t *testing.T) {
	inBothEncodings(t, func(p peer, _ *harness.Process) {
		p.report("a", `{"host": "a", "node": null, "vcpus": "8", "memory_mb": 4096.0, "local_gb": 100, "cpu_allocation_ratio": 0,
			"stats": {"ssd": true, "racks": 2}, "traits": "CUSTOM_A", "disk_available_least": -5, "colour": "grey"}`)
		p.send("compute.heartbeat.a", p.encode(`{"host": "a"}`)).is(`{"error": null}`)
		p.call("select_destinations", `{"instance_uuids": "vm1", "project_id": null, "image": {"min_ram": 1},
			"flavor": {"vcpus": "4", "ram": 1024.0, "disk": 10, "OS-FLV-EXT-DATA:ephemeral": 5, "swap": "", "rxtx_factor": 1,
			"properties": {"capabilities:ssd": true, "capabilities:racks": 2, "trait:CUSTOM_A": "required"}}}`).is(onHostA)
		p.call("claims", `{}`).is(`{"claims": [{"instance_uuid": "vm1", "resources": {"VCPU": 4, "MEMORY_MB": 1024, "DISK_GB": 15}}]}`)

		p.msgpack = false
		for _, payload := range []string{"", "\ufeff \r\n{}"} {
			p.send("scheduler.hosts", []byte(payload)).is(`{"hosts": [{"vcpus": 8}]}`)
		}
		stamped, err := msgpack.Marshal(map[string]any{"host": "a", "vcpus": 2, "memory_mb": 1, "updated_at": time.Now()})
		p.must(err)
		p.send("compute.state.a", stamped)
		p.call("hosts", `{}`).is(`{"hosts": [{"vcpus": 2}]}`)
	})
}

type badCall struct{ name, method, payload, words string }

func badCalls() []badCall {
	const schedule = "select_destinations"
	vcpus := func(value string) string { return `{"flavor": {"memory_mb": 1, "vcpus": ` + value + `}}` }
	with := func(more string) string { return "{" + small + ", " + more + "}" }
	ids := make([]string, 1001)
	for i := range ids {
		ids[i] = fmt.Sprintf(`"%d"`, i)
	}
	return []badCall{
		{"no flavor", schedule, `{}`, "flavor"},
		{"a fractional count", schedule, vcpus(`1.5`), "flavor.vcpus"},
		{"a negative count", schedule, vcpus(`-1`), "flavor.vcpus"},
		{"a count that is NaN", schedule, vcpus(`"NaN"`), "flavor.vcpus"},
		{"an oversized count", schedule, vcpus(`1099511627777`), "flavor.vcpus"},
		{"a count that is a word", schedule, vcpus(`"four"`), "flavor.vcpus"},
		{"a mistyped field", schedule, with(`"availability_zones": "a"`), `"availability_zone"`},
		{"a mistyped hint", schedule, with(`"scheduler_hints": {"different_hosts": "x"}`), `"different_host"`},
		{"a mistyped filter", schedule, with(`"filters": ["RamFiltre"]`), "RamFilter"},
		{"a field whose name would break a header", schedule, with(`"a\r\nNats-Service-Error-Code: 200": 1`), "no known field"},
		{"a hint whose filter is off", schedule, with(`"scheduler_hints": {"same_host": "x"}`), "SameHostFilter"},
		{"too many instances", schedule, with(`"num_instances": 1001`), "num_instances"},
		{"too many ids", schedule, with(`"instance_uuids": [` + strings.Join(ids, ",") + `]`), "instance_uuids"},
		{"an id twice", schedule, with(`"instance_uuids": ["x", "x"]`), "instance_uuids"},
		{"a long id", schedule, with(`"request_id": "` + strings.Repeat("x", 256) + `"`), "request_id"},
		{"a large request", schedule, with(`"image": {"x": "` + strings.Repeat("x", 256<<10) + `"}`), "262144"},
		{"deep nesting", schedule, with(`"image": {"x": ` + strings.Repeat("[", 40) + strings.Repeat("]", 40) + `}`), "32"},
		{"a release of nothing", "release", `{}`, "instance_uuids"},
		{"a release with a mistyped limit", "release", `{"instance_uuids": ["vm1"], "requestid": "r"}`, "request_id"},
		{"one bad aggregate of two", "update_aggregates", `{"aggregates": [{"name": "new"}, {"hosts": []}]}`, "name"},
		{"an aggregate without a name", "delete_aggregate", `{}`, "name"},
		{"a mistyped switch", "update_service", `{"host": "a", "disable": true}`, `"disabled"`},
		{"a mistyped node", "delete_node", `{"host": "a", "nodes": "x"}`, `"node"`},
		{"a negative limit", "hosts", `{"limit": -1}`, "limit"},
		{"a host that is a map", "claims", `{"host": {}}`, "host"},
		{"a mistyped cursor", "aggregates", `{"afterr": "a"}`, `"after"`},
	}
}

func TestABadRequestIsNamedAndChangesNothing(t *testing.T) {
	inBothEncodings(t, func(p peer, _ *harness.Process) {
		p.join("a", 2000)
		p.schedule(firstRequest).is(onHostA)
		before := p.everything()
		for _, c := range badCalls() {
			p.run(c.name, func(p peer) { p.send("scheduler."+c.method, p.encode(c.payload)).fails("InvalidRequest", c.words) })
		}
		for name, payload := range p.brokenPayloads() {
			p.run(name, func(p peer) { p.send("scheduler.select_destinations", payload).fails("InvalidRequest", "") })
		}
		if after := p.everything(); after != before {
			p.Errorf("the state was\n%s\nand is\n%s", before, after)
		}
	}, neverDown...)
}

// brokenPayloads are in the peer's encoding, but are no valid message of any kind.
func (p peer) brokenPayloads() map[string][]byte {
	whole := p.encode("{" + small + "}")
	payloads := map[string][]byte{
		"a payload that is cut off": whole[:len(whole)-2],
		"trailing bytes":            append(whole[:len(whole):len(whole)], '1'),
	}
	if !p.msgpack {
		payloads["endless nesting"] = []byte(`{"flavor": ` + strings.Repeat("[", 200_000))
		return payloads
	}
	nan, err := msgpack.Marshal(map[string]any{"flavor": map[string]any{"vcpus": math.NaN(), "memory_mb": 1}})
	p.must(err)
	payloads["a real NaN"] = nan
	payloads["a map of four billion members"] = []byte("\xdf\xff\xff\xff\xff")
	payloads["a list of four billion members"] = []byte("\x81\xa1x\xdd\xff\xff\xff\xff")
	payloads["a string of four billion bytes"] = []byte("\x81\xa1x\xdb\xff\xff\xff\xff")
	payloads["endless nesting"] = []byte("\x81\xa1x" + strings.Repeat("\x91", 200_000))
	payloads["a list in place of a map"] = []byte("\x90")
	return payloads
}

func TestAnAnswerTooLargeForNATSIsRefusedBeforeAnyClaim(t *testing.T) {
	t.Parallel()
	p := dial(t, harness.Serve(t, "--set", "scheduler.max_attempts=5").URL)
	for i := range 5 {
		p.join(fmt.Sprint(i, strings.Repeat("x", 250)), 1000)
	}
	p.join("roomy", 1_000_000, `"cpu_allocation_ratio": 1000`)
	p.schedule(`"num_instances": 1000`).fails("InvalidRequest", "")
	p.call("claims", `{}`).is(noClaims)
}

func TestABadEventKeepsTheLastGoodStateThroughARestart(t *testing.T) {
	inBothEncodings(t, func(p peer, worker *harness.Process) {
		p.join("a", 1)
		for _, payload := range p.brokenPayloads() {
			p.send("compute.state.a", payload)
		}
		for words, members := range map[string]string{
			"memory_mb":            `"host": "a", "vcpus": 1`,
			"vcpus":                `"host": "a", "vcpus": -1, "memory_mb": 1`,
			"cpu_allocation_ratio": `"host": "a", "vcpus": 1, "memory_mb": 1, "cpu_allocation_ratio": 1000001`,
			"updated_at":           `"host": "a", "vcpus": 1, "memory_mb": 1, "updated_at": "noon"`,
			"subject":              `"host": "b", "vcpus": 1, "memory_mb": 1`,
		} {
			p.report("a", "{"+members+"}")
			if cause := p.column("hosts", "last_report_error", 10); len(cause) != 1 || !strings.Contains(cause[0], words) {
				p.Errorf("after {%s}, last_report_error is %q", members, cause)
			}
			harness.Eventually(p, "the log names "+words, func() bool { return strings.Contains(worker.Log(), words) })
		}
		p.report("c", `{"host": "c", "vcpus": 1, "memory_mb": 1}`)
		p.send("compute.heartbeat.a", p.encode(`{"host": "c"}`))
		p.call("hosts", `{}`).is(`{"hosts": [{"host": "a", "memory_mb": 1024}, {"host": "c", "up": false}]}`)

		before := p.everything()
		worker.Restart()
		p = p.redial(worker.URL)
		if p.everything() != before {
			p.Errorf("the state was\n%s\nand is\n%s", before, p.everything())
		}
		p.join("a", 2)
		p.call("hosts", `{"host": "a"}`).is(`{"hosts": [{"memory_mb": 2048, "last_report_error": null}]}`)
	}, neverDown...)
}

func TestAPayloadOverAMebibyteIsRefusedWhereNATSCarriesIt(t *testing.T) {
	t.Parallel()
	p := dial(t, harness.Serve(t, "--nats-config", harness.WriteFile(t, "nats.conf", "max_payload: 4MB")).URL)
	padding := strings.Repeat("x", 1<<20)
	p.call("update_aggregates", `{"aggregates": [{"name": "g", "metadata": {"k": %q}}]}`, padding).fails("InvalidRequest", "1048576")
	p.join("a", 1)
	p.join("a", 2, `"padding": "`+padding+`"`)
	p.call("hosts", `{}`).is(`{"hosts": [{"memory_mb": 1024}]}`)
}
