package commands_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/novasched/novasched/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const incident = "../../../docs/examples/incident.jsonl"

// run checks a command's exit code and output, in which runs of spaces count as one.
func run(t *testing.T, code int, want []string, args ...string) string {
	t.Helper()
	result := harness.Run(t, args...)
	text := strings.Join(strings.Fields(result.Stdout+result.Stderr), " ")
	if result.Code != code {
		t.Errorf("%q exits with %d, not %d:\n%s%s", args, result.Code, code, result.Stdout, result.Stderr)
	}
	for _, part := range want {
		if !strings.Contains(text, part) {
			t.Errorf("%q does not say %q:\n%s%s", args, part, result.Stdout, result.Stderr)
		}
	}
	return result.Stdout
}

func says(parts ...string) []string { return parts }

func TestOnAScenario(t *testing.T) {
	several := harness.WriteFile(t, "several.jsonl", `
{"subject": "nova.compute.state.a", "data": {"host": "a", "vcpus": 8, "memory_mb": 4096}}
{"subject": "nova.compute.state.b", "data": {"host": "b", "vcpus": 8, "memory_mb": 4096}}
{"subject": "nova.compute.heartbeat.a"}
{"subject": "nova.compute.heartbeat.b"}
{"subject": "nova.scheduler.select_destinations", "data": {"request_id": "\u001b[2J", "instance_uuids": ["x", "y"], "flavor": {"vcpus": 1, "memory_mb": 3000}}}
{"subject": "nova.scheduler.select_destinations", "data": {"request_id": "again", "instance_uuids": ["x"], "flavor": {"vcpus": 1, "memory_mb": 3000}}}
`)
	bad := harness.WriteFile(t, "bad.jsonl", `{"subject": "nova.scheduler.select_destinations"}`+"\nnonsense\n")
	for _, c := range []struct {
		name, args string
		code       int
		want       []string
	}{
		{"the summary counts answers and usage", "replay " + incident, 0, says("req-5 r1.4xlarge refused by RamFilter", "4 placed (4 instances), 1 refused", "in use: 6 of 6", "RAM GB 588 640", "Left out as down or disabled: 1 node")},
		{"a long table is shortened", "replay --limit 2 " + incident, 0, says("... and 3 more")},
		{"an id stays text", "replay " + several, 0, says(`\x1b[2J`)},
		{"replies before a bad line are printed", "replay --format json " + bad, 1, says(`"code":"InvalidRequest"`, "bad.jsonl, line 2")},
		{"until an id shows the fleet just after it", "replay --until db-1 " + incident, 0, says("just after request req-2", "(2 pending)")},
		{"until a time shows the fleet then", "replay --until 2026-01-01T03:00:15Z " + incident, 0, says("at 2026-01-01T03:00:15.000Z", "(1 pending)")},
		{"until nothing fails", "replay --until 03:00 " + incident, 1, says("names no request or instance")},
		{"a scenario cannot be verified", "replay --verify " + incident, 1, says("no recorded decisions")},
		{"publishing needs a deployment", "replay --publish " + incident, 2, says("needs --nats")},
		{"a speed needs publishing", "replay --speed 2 " + incident, 2, says("need --publish")},
		{"a what-if that cannot decide fails", "replay --set weigher:typo.multiplier=5 ../../../worker/replay/testdata/format-2.jsonl", 2, says("[weigher:typo] has no expression")},
		{"an expression that nothing defines is bad configuration", "replay --set enabled_filters=gpu_hosts " + incident, 2, says("gpu_hosts")},
		{"a folder is no file", "replay .", 1, says("is a folder")},
		{"a time ago must be one", "record --out x --since yesterday", 2, says("--since must be")},
		{"explain names the deciding weigher", "explain web-1 --recording " + incident, 0, says("RAMWeigher decided between first and second: it gave compute-1 0.250 more than compute-5")},
		{"explain lists all that a host fails", "explain db-1 --host compute-5 --recording " + incident, 0, says("compute-5 TraitsFilter lacks the trait HW_CPU_X86_AVX2 compute-5 RamFilter needs 32768 MB")},
		{"explain fails on a host that was not there", "explain db-1 --host z --recording " + incident, 1, says(`no host "z"`)},
		{"explain fails on an unknown id", "explain db-9 --recording " + incident, 1, says(`no request or instance "db-9"`)},
		{"explain sees the instances before a later one", "explain y --recording " + several, 0, says("a RamFilter needs 3000 MB, 1096 MB left", "Only b was left", "instance 2 of 2")},
		{"explain takes the last request for an instance", "explain x --recording " + several, 0, says("Request again", "Earlier requests")},
		{"capacity says what runs out", "capacity --vcpus 4 --ram 8G --fleet " + incident, 0, says("room for 6 more instances", "first, on 5 nodes: MEMORY_MB", "ComputeFilter 1")},
		{"capacity takes no count", "capacity --vcpus 4 --ram 8G --count 2 --fleet " + incident, 2, says("no --count")},
	} {
		t.Run(c.name, func(t *testing.T) { run(t, c.code, c.want, strings.Fields(c.args)...) })
	}
}

func TestFromALiveDeploymentToARecordingAndBack(t *testing.T) {
	const setting = "--set=filter_scheduler.ram_weight_multiplier=1.1"
	url, file := harness.Serve(t, setting).URL, filepath.Join(t.TempDir(), "night.jsonl.gz")
	publish := []string{"replay", "--publish", "--speed", "0", "--format", "json", "--nats"}
	told := run(t, 0, says("NoValidHost"), append(publish, url, incident)...)
	run(t, 1, says("already holds state"), append(publish, url, incident)...)
	run(t, 0, says("Recorded 5 requests and 6 reports"), "record", "--nats", url, "--out", file)

	for _, args := range [][]string{{file}, {file, "--verify"}, {file, setting}, {incident, setting}} {
		if got := run(t, 0, nil, append([]string{"replay", "--format", "json"}, args...)...); got != told {
			t.Errorf("%q replies\n%s\nbut the callers were told\n%s", args, got, told)
		}
	}
	run(t, 0, says("Reproduced 5 decisions: 4 placed, 1 refused"), "replay", file, "--verify")
	run(t, 0, says("req-2 db-1 compute-4 compute-2", "3 of 5 requests would have changed"),
		"replay", file, "--set", "filter_scheduler.build_failure_weight_multiplier=0")
	run(t, 0, says("Reproduced 5"), "replay", file, "--verify", "--set", "novasched.replicas=3")
	run(t, 1, says("differs in choice 1"), "replay", file, "--verify", "--config", harness.WriteFile(t, "defaults.conf", ""))
	run(t, 0, says("room for 6 more"), "capacity", "--nats", url, "--vcpus", "4", "--ram", "8G")

	var live struct {
		RequestID string `json:"request_id"`
		DecidedBy string `json:"decided_by"`
	}
	text := run(t, 0, nil, "explain", "db-1", "--nats", url, "--format", "json")
	if err := json.Unmarshal([]byte(text), &live); err != nil || live.RequestID != "req-2" || live.DecidedBy != "BuildFailureWeigher" {
		t.Errorf("the live explanation is %s, %v", text, err)
	}

	// A recording that starts with a state rebuilds it, pending claims included.
	second := harness.Serve(t).URL
	run(t, 0, says("Recorded 0 requests"), "record", "--nats", url, "--out", file, "--since", "0s")
	run(t, 0, says("claims pending at the start (4)"), append(publish, second, file)...)
	if got, want := run(t, 0, nil, "hosts", "--nats", second), run(t, 0, says("(4 pending)"), "hosts", "--nats", url); got != want {
		t.Errorf("the fleet was rebuilt as\n%s\nfrom\n%s", got, want)
	}
	run(t, 0, nil, append(publish, second, file, "--force")...)

	before, _ := os.ReadFile(file)
	run(t, 1, says("there is no journal"), "record", "--nats", url, "--subject-prefix", "other", "--out", file)
	if after, err := os.ReadFile(file); err != nil || string(after) != string(before) {
		t.Errorf("a recording that failed destroyed the one before: %v", err)
	}
}
