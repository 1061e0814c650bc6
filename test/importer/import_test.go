// Package importer_test runs the import command.
package importer_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Only "chosen" is up, enabled and in the zone, though it is the smallest.
const hosts = `host,vcpus,memory_mb,state,status,zone
chosen,4,4096,up,enabled,east
down,8,8192,down,enabled,east
disabled,8,8192,up,disabled,east
elsewhere,8,8192,up,enabled,west
`

func succeed(t *testing.T, args ...string) harness.Result {
	t.Helper()
	result := harness.Run(t, args...)
	if result.Code != 0 {
		t.Fatalf("%v: %+v", args, result)
	}
	return result
}

func expectChosen(t *testing.T, reply string) {
	t.Helper()
	if !strings.Contains(reply, `"host":"chosen"`) || strings.Count(reply, `"host"`) != 1 {
		t.Errorf("got %s", reply)
	}
}

func schedule(t *testing.T, where ...string) string {
	t.Helper()
	return succeed(t, append([]string{"schedule", "--vcpus", "1", "--ram", "64", "--zone", "east", "--format", "json"}, where...)...).Stdout
}

func TestAScenarioIsDecidedOnAtOnce(t *testing.T) {
	file, out := harness.WriteFile(t, "hosts.csv", hosts), filepath.Join(t.TempDir(), "fleet.jsonl.gz")
	result := succeed(t, "import", file, "--out", out)
	if result.Stdout != "" || !strings.Contains(result.Stderr, "Hosts up: 2, down: 1, disabled: 1") || !strings.Contains(result.Stderr, "RAMWeigher") {
		t.Errorf("got %+v", result)
	}
	expectChosen(t, schedule(t, "--fleet", out))

	request := `{"subject": "nova.scheduler.select_destinations", "data": {"flavor": {"vcpus": 1, "ram": 64}, "availability_zone": "east"}}`
	scenario := harness.WriteFile(t, "scenario.jsonl", succeed(t, "import", file).Stdout+request+"\n")
	expectChosen(t, succeed(t, "replay", scenario, "--format", "json").Stdout)
}

func TestAFleetIsPublishedOnlyOnRequest(t *testing.T) {
	server, file := harness.Serve(t), harness.WriteFile(t, "hosts.csv", hosts)
	succeed(t, "NATS_URL="+server.URL, "import", file)
	if listed := succeed(t, "hosts", "--nats", server.URL).Stdout; strings.Contains(listed, "chosen") {
		t.Errorf("NATS_URL alone published:\n%s", listed)
	}
	if result := succeed(t, "import", file, "--nats", server.URL); result.Stdout != "" {
		t.Errorf("got %+v", result)
	}
	expectChosen(t, schedule(t, "--nats", server.URL))
}

// A third member is refused only if the scheduler knows the group of the two that were imported.
func TestImportedInstancesKeepTheirGroup(t *testing.T) {
	exports := []string{
		"import", harness.WriteFile(t, "hosts.csv", "host,vcpus,memory_mb\na,4,4096\nb,4,4096\n"),
		harness.WriteFile(t, "servers.csv", "ID,Name,Flavor,Host\nvm1,db1,small,a\nvm2,db2,small,b\n"),
		harness.WriteFile(t, "flavors.csv", "ID,Name,RAM,Disk,Ephemeral,VCPUs,Properties\n1,small,512,0,0,1,\n"),
		harness.WriteFile(t, "groups.json", `{"server_groups": [{"id": "db", "policy": "anti-affinity", "rules": {}, "members": ["vm1", "vm2"]}]}`),
	}
	server, file := harness.Serve(t), filepath.Join(t.TempDir(), "fleet.jsonl")
	succeed(t, append(exports, "--nats", server.URL, "--out", file)...)
	for _, where := range [][]string{{"--nats", server.URL}, {"--fleet", file}} {
		request := harness.WriteFile(t, "request.json", `{"flavor": {"vcpus": 1, "ram": 64}, "instance_group": {"uuid": "db", "policy": "anti-affinity"}}`)
		result := harness.Run(t, append([]string{"schedule", "--request", request}, where...)...)
		if result.Code == 0 || !strings.Contains(result.Stdout+result.Stderr, "ServerGroupAntiAffinityFilter") {
			t.Errorf("%s: got %+v", where[0], result)
		}
	}
	rows := 0
	for row, err := range client.New(harness.Connect(t, server.URL)).Instances(t.Context(), messages.InstancesQuery{Name: "db2"}) {
		rows++
		if err != nil || row.Host != "b" || row.Flavor == nil || row.Flavor.Name != "small" {
			t.Errorf("got %+v, %v", row, err)
		}
	}
	if rows != 1 {
		t.Errorf("got %d rows", rows)
	}
}

func TestPinnedGuestsFitTheAssumedLayout(t *testing.T) {
	inventory := harness.WriteFile(t, "inventory.csv", "resource_class,total,used\nPCPU,16,4\nMEMORY_MB,65536,0\n")
	fleet := harness.WriteFile(t, "fleet.jsonl", succeed(t, "import", "a="+inventory).Stdout)
	result := succeed(t, "capacity", "--fleet", fleet, "--vcpus", "4", "--ram", "1024", "--extra-spec", "hw:cpu_policy=dedicated",
		"--set", "enabled_filters=ComputeFilter,NUMATopologyFilter", "--format", "json")
	if !strings.Contains(result.Stdout, `{"fit":3,`) {
		t.Errorf("got %+v", result)
	}
}

func TestStayGoesOnSendingHeartbeats(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	conn := harness.Connect(t, server.URL)
	beats, err := conn.SubscribeSync("nova.compute.heartbeat.chosen")
	if err != nil || conn.Flush() != nil {
		t.Fatal(err)
	}
	process := harness.Launch(t, harness.Binary(t), "import", harness.WriteFile(t, "hosts.csv", hosts), "--nats", server.URL, "--stay")
	for range 2 {
		if _, err := beats.NextMsg(harness.Patience); err != nil {
			t.Error(err)
		}
	}
	if code := process.Stop(); code != 0 {
		t.Errorf("the exit code is %d", code)
	}
}

func TestAFailedImportWritesNothing(t *testing.T) {
	file, out := harness.WriteFile(t, "hosts.csv", hosts), harness.WriteFile(t, "fleet.jsonl", "earlier")
	for name, c := range map[string]struct {
		args []string
		code int
		want string
	}{
		"a bad second file":          {[]string{harness.WriteFile(t, "bad.json", "{")}, 1, "bad.json"},
		"a mistyped field":           {[]string{"--column", "vcpu=Cores"}, 2, `did you mean "vcpus"`},
		"a mapping the wrong way":    {[]string{"--column", "Cores=vcpus"}, 2, "did you mean vcpus=Cores"},
		"a division by zero":         {[]string{"--column", "vcpus=Cores/0"}, 2, "above 0"},
		"an assumption that is text": {[]string{"--assume", "local_gb=big"}, 2, "must be a number"},
		"output over an input":       {[]string{out}, 2, "would overwrite"},
	} {
		t.Run(name, func(t *testing.T) {
			result := harness.Run(t, append([]string{"import", file, "--out", out}, c.args...)...)
			if text, _ := os.ReadFile(out); result.Code != c.code || !strings.Contains(result.Stderr, c.want) || string(text) != "earlier" {
				t.Errorf("got %+v, and the file holds %q", result, text)
			}
		})
	}
}

func TestTheManualShowsWhatItsCommandsPrint(t *testing.T) {
	manual, err := os.ReadFile("../../docs/import.md")
	if err != nil {
		t.Fatal(err)
	}
	const examples = "../../docs/examples/fleet/"
	fleet := succeed(t, "import", examples+"hypervisors.json", examples+"aggregates.json")
	decision := succeed(t, "schedule", "--fleet", harness.WriteFile(t, "fleet.jsonl", fleet.Stdout), "--format", "json",
		"--config", examples+"nova.conf", "--flavors", examples+"flavors.json", "--flavor", "ssd.large")
	if !strings.Contains(string(manual), fleet.Stderr) || !strings.Contains(decision.Stdout, `"node":"cmp2.example.org","weight":4,`) {
		t.Errorf("import printed:\n%s\nschedule printed:\n%s", fleet.Stderr, decision.Stdout)
	}
}

func TestSheetsOfAnotherPlatformCanBePlanned(t *testing.T) {
	const sheets = "../../worker/importer/testdata/faults/"
	fleet := harness.WriteFile(t, "fleet.jsonl", succeed(t, "import", sheets+"vhost-quarantine.csv", sheets+"vinfo.csv").Stdout)
	plan := succeed(t, "plan", "drain", "esx2.example.org", "--fleet", fleet).Stdout
	if !strings.Contains(plan, "shop-web") || !strings.Contains(plan, "1 host can be emptied with 1 move") {
		t.Errorf("got\n%s", plan)
	}
}
