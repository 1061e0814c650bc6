//go:build openstack

package openstack

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

func (c cloud) claims() (claims []messages.ClaimRow) {
	conn := harness.Connect(c.T, c.bridge.URL)
	defer conn.Close()
	for claim, err := range client.New(conn).Claims(c.Context(), messages.Query{}) {
		if err != nil {
			c.Fatal(err)
		}
		claims = append(claims, claim)
	}
	return claims
}

// described returns a deployment's row for an instance once it has the name that Nova gave it.
func (c cloud) described(url, instance string) (found messages.InstanceRow) {
	c.Helper()
	scheduler := client.New(harness.Connect(c.T, url))
	c.until("the instance is described", func() bool {
		for row := range scheduler.Instances(c.Context(), messages.InstancesQuery{InstanceUUID: instance}) {
			found = row
		}
		return found.Name != "" && found.Flavor != nil
	})
	return found
}

func drain(c cloud) {
	servers := []server{c.create(JSON{"host": "node-001", "hints": c.group("anti-affinity")}), c.create(JSON{"host": "node-001", "flavorRef": "medium"})}
	// The mirror may have read a server while it was still being built, and a plan leaves a busy one where it is.
	for _, s := range servers {
		c.until("the mirror shows the server as running", func() bool { return c.described(c.bridge.URL, s.ID).State == messages.StateRunning })
	}
	c.service("node-001", JSON{"status": "enabled"}, JSON{"status": "enabled"}) // the script disables it
	script := c.novasched("plan", "drain", "node-001", "--nats", c.bridge.URL, "--format", "openstack")
	c.Lab.Run(c.T, "run", "sh", "-c", script)
	for _, s := range servers {
		moved := c.settle(s)
		c.expectPlaced(moved, "ACTIVE")
		c.expect("has left node-001", moved.Host != "node-001", true)
	}
}

// leastRights is a configuration whose accounts can only read the cloud.
func (c cloud) leastRights() string {
	database := "mysql+pymysql://reader:" + c.Password + "@" + c.Address(Database)
	broker := "rabbit://watcher:" + c.Password + "@" + c.Address(Rabbit)
	scope := ""
	if c.Debian == "bookworm" {
		scope = "system_scope = all" // Placement 8 answers a reader, and later ones only a service.
	}
	return fmt.Sprintf(`[DEFAULT]
transport_url = %[2]s/
[api_database]
connection = %[1]s/nova_api
[cell_databases]
cell1 = %[1]s/nova
cell2 = %[1]s/nova_cell2
[cell_brokers]
cell1 = %[2]s/
cell2 = %[2]s/cell2
[placement]
username = reader
%[3]s
`, database, broker, scope)
}

func syncs(c cloud) {
	pinned := c.create(JSON{"flavorRef": c.flavor("hw:cpu_policy=dedicated"), "availability_zone": "west", "hints": c.group("anti-affinity")})
	device := c.create(JSON{"flavorRef": c.flavor("pci_passthrough:alias=lab:1")})
	reader := harness.WriteFile(c.T, "reader.conf", c.leastRights())
	fleet, flavors := filepath.Join(c.TempDir(), "fleet.jsonl"), filepath.Join(c.TempDir(), "flavors.json")
	c.run("from the databases to a file", func(c cloud) {
		c.novasched("openstack", "sync", "--config", c.Conf, "--config", reader, "--out", fleet, "--flavors-out", flavors)
		written, _ := os.ReadFile(fleet)
		c.expectIn(string(written), pinned.ID, `"pinned_cpus"`, `"policy":"anti-affinity"`, `"pci":[{"vendor_id":"1af4"`, `"VGPU":{"total":4`, `"size_kb":2048`)
		c.expectIn(c.novasched("schedule", "--fleet", fleet, "--flavors", flavors, "--flavor", "medium", "--zone", "west"), "node-90")
	})
	c.run("from the APIs to a file", func(c cloud) {
		result := harness.Run(c.T, append(slices.Clone(c.Env), "openstack", "sync", "--out", "-")...)
		c.expectIn(result.Stderr, "Nodes: 5,", "PciPassthroughFilter refuses devices")
		c.expectIn(result.Stdout, `"instance_uuid":"`+device.ID, `"policy":"anti-affinity"`, `"VGPU":{"total":4`, `"availability_zone":"west"`)
	})
	for name, args := range map[string][]string{
		"from the databases to a deployment": {harness.Binary(c.T), "openstack", "sync", "--config", c.Conf, "--config", reader},
		"from the APIs to a deployment":      append(slices.Clone(c.Env), harness.Binary(c.T), "openstack", "sync"),
	} {
		c.run(name, func(c cloud) {
			worker := harness.Serve(c.T)
			scheduler := client.New(harness.Connect(c.T, worker.URL))
			c.expect("reporting", scheduler.Report(c.Context(), messages.NodeReport{Host: "stray", VCPUs: 1, MemoryMB: 1}), nil)
			c.expect("an aggregate", scheduler.UpdateAggregates(c.Context(), messages.Aggregate{Name: "stray"}), nil)
			args := append(args, "--nats", worker.URL, "--interval", "500ms")
			refused := harness.Launch(c.T, "env", args...)
			c.expect("the exit code beside another fleet", refused.Wait(), 2)
			c.expectIn(refused.Log(), "holds another fleet")
			c.expectIn(c.novasched("aggregate", "list", "--nats", worker.URL), "stray")
			c.untilLogged(harness.Launch(c.T, "env", append(args, "--replace-fleet")...), "deleted a node")
			c.expect("the group's policy", c.described(worker.URL, pinned.ID).InstanceGroup.Policy, messages.AntiAffinity)
			c.disable("node-901")
			c.until("the deployment follows the cloud", func() bool {
				listed := c.novasched("hosts", "--nats", worker.URL, "--format", "json") + c.novasched("aggregate", "list", "--nats", worker.URL)
				return !strings.Contains(listed, "stray") && strings.Contains(listed, "west") && strings.Contains(listed, `"disabled":true`)
			})
		})
	}
}

// noSecrets follows the scenarios, whose calls held the token, and the cells' passwords in every move.
func noSecrets(c cloud) {
	recording := filepath.Join(c.TempDir(), "recording.jsonl")
	c.create(nil)
	c.novasched("record", "--nats", c.bridge.URL, "--out", recording)
	recorded, _ := os.ReadFile(recording)
	_, metrics := c.bridge.Get("/metrics")
	c.expectIn(metrics, `novasched_openstack_calls_total{outcome="placed"}`)
	for _, file := range []string{"alerts.yml", "grafana-dashboard.json"} {
		text, err := os.ReadFile(filepath.Join("../../docs/deploy", file))
		c.expect("reading", err, nil)
		c.expectIn(metrics, regexp.MustCompile(`novasched_openstack_\w+`).FindAllString(string(text), -1)...)
	}
	request := regexp.MustCompile(`openstack-req-[\w-]+`).FindString(c.bridge.Log())
	c.expectIn(c.novasched("explain", request, "--recording", recording), "node-")
	texts := map[string]string{"the log": c.bridge.Log(), "the metrics": metrics, "the recording": string(recorded)}
	_ = filepath.WalkDir(c.bridge.Data, func(path string, _ os.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		texts[path] = string(content)
		return nil
	})
	for name, text := range texts {
		if strings.Contains(text, c.Password) || strings.Contains(text, c.Token()) {
			c.Errorf("%s holds a secret", name)
		}
	}
}

func shadows(c cloud) {
	c.UseNova(c.T)
	// The second shadow packs where Nova spreads, so it must differ.
	same := c.Launch(c.T, "shadow", c.leastRights(), "--format", "json")
	packing := c.Launch(c.T, "shadow", "[filter_scheduler]\nram_weight_multiplier = -1000")
	for _, p := range []*harness.Process{same, packing} {
		Ready(c.T, p)
		c.until("both cells are watched", func() bool { return strings.Count(p.Log(), "watching Nova's messages") == 2 })
	}
	c.expect("consumers of the scheduler's queue", c.Caller(c.T, "").Consumers(c.T), 1)
	c.create(JSON{"host": "node-001", "flavorRef": "medium"})
	c.act(c.boot(2, nil)[0], "migrate", nil)
	c.create(JSON{"availability_zone": "west"})
	c.refused(1, JSON{"flavorRef": "huge"}, "")
	c.refused(1, JSON{"flavorRef": c.flavor("resources1:VGPU=1", "resources2:VGPU=1", "resources3:VGPU=1", "group_policy=isolate")}, "")
	c.until("both refusals are explained", func() bool {
		_, metrics := same.Get("/metrics")
		return strings.Contains(metrics, `novasched_openstack_shadow_total{verdict="both_refuse"} 2`)
	})
	c.expect("exit codes", []int{same.Stop(), packing.Stop()}, []int{0, 0})
	var last struct{ Totals map[string]int }
	_ = json.Unmarshal([]byte(regexp.MustCompile(`\{"totals".*`).FindString(same.Log())), &last)
	c.expect("agreed, differs, unknown in "+same.Log(), []int{last.Totals["same_host"] + last.Totals["equal_weight"], last.Totals["differs"], last.Totals["unknown"]}, []int{5, 0, 0})
	c.expectIn(same.Log(), "CoreFilter left none", "needs 999", "Placement left none")
	c.expectIn(packing.Log(), "differs  ", "novasched: node-001. node-001 weighs", "RAMWeigher +", "Totals: same host")
	c.expect("a secret is in the output", strings.Contains(same.Log(), c.Password) || strings.Contains(same.Log(), c.Token()), false)

	c.run("a canary shares the queue", func(c cloud) {
		canary, caller := c.Serve(c.T, ""), c.Caller(c.T, "")
		for range 4 {
			answer, _ := c.call(caller, nil)
			c.expect("failure", answer.Failure, "")
		}
		c.expect("calls that the canary placed", strings.Count(canary.Log(), " placed "), 2)
	})
}
