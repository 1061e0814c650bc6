//go:build openstack

package openstack

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

// dropIn tries what nova-scheduler does beside choosing hosts, and the configurations that deployment tools write.
func dropIn(c cloud) {
	c.run("a service is kept up and hosts are discovered", duties)
	c.run("a read-only account says what it cannot do", readOnly)
	c.run("folders, variables and a MySQL option file", osloConfig)
	c.run("routed networks", routedNetworks)
	c.run("bridges on separate journals notice each other", separateJournals)
	c.run("SIGHUP", hangUp)
	c.run("a bridge stands by with its worker", standsBy)
}

func (c cloud) untilLogged(p *harness.Process, text string) {
	c.Helper()
	c.until("the log has "+text, func() bool { return strings.Contains(p.Log(), text) })
}

func duties(c cloud) {
	c.sql("DELETE FROM nova_api.host_mappings WHERE host = 'node-903'; UPDATE nova_cell2.compute_nodes SET mapped = 0 WHERE host = 'node-903'")
	c.bridge = c.Serve(c.T, "[DEFAULT]\nhost = bridge-1\n[scheduler]\ndiscover_hosts_in_cells_interval = 1\n[DEFAULT]\nreport_interval = 1")
	c.untilLogged(c.bridge, "discovered a host")
	var found struct{ Services []struct{ ID, State string } }
	c.until("the service is up", func() bool {
		c.api(Compute, "GET", "/os-services?binary=nova-scheduler&host=bridge-1", nil, &found)
		return len(found.Services) == 1 && found.Services[0].State == "up"
	})
	c.expect("the discovered host", c.create(JSON{"availability_zone": "west", "host": "node-903"}).Host, "node-903")
	c.until("it reports again", func() bool {
		return c.sql("SELECT report_count > 0 FROM nova.services WHERE deleted = 0 AND host = 'bridge-1'") == "1"
	})
	c.expect("mapped", c.sql("SELECT mapped FROM nova_cell2.compute_nodes WHERE host = 'node-903'"), 1)
	c.expect("exit code", c.bridge.Stop(), 0)
	c.api(Compute, "DELETE", "/os-services/"+found.Services[0].ID, nil)
}

func readOnly(c cloud) {
	database := "mysql+pymysql://reader:" + c.Password + "@" + c.Address(Database)
	bridge := c.Serve(c.T, fmt.Sprintf("[api_database]\nconnection = %[1]s/nova_api\n[database]\nconnection = %[1]s/nova\n"+
		"[cell_databases]\ncell1 = %[1]s/nova\ncell2 = %[1]s/nova_cell2\n[scheduler]\ndiscover_hosts_in_cells_interval = 600", database))
	c.untilLogged(bridge, "this bridge cannot keep a nova-scheduler service up")
	c.untilLogged(bridge, "this bridge cannot discover hosts")
	c.placed(c.Caller(c.T, ""))
}

func osloConfig(c cloud) {
	folder := c.TempDir()
	nova, _ := os.ReadFile(c.Conf)
	c.expect("writing", os.WriteFile(filepath.Join(folder, "00-nova.conf"), nova, 0o600), nil)
	c.expect("writing", os.WriteFile(filepath.Join(folder, "01-site.conf"), []byte("[placement]\npassword = overruled"), 0o600), nil)
	c.sql("CREATE USER IF NOT EXISTS secure@'127.0.0.1' IDENTIFIED BY '" + c.Password + "' REQUIRE SSL; GRANT SELECT ON nova_api.* TO secure@'127.0.0.1'")
	plain := "OS_API_DATABASE__CONNECTION=mysql+pymysql://secure:" + c.Password + "@" + c.Address(Database) + "/nova_api"
	sync := func(connection string) harness.Result {
		return harness.Run(c.T, "OS_PLACEMENT__PASSWORD="+c.Password, connection,
			"openstack", "sync", "--config-file", harness.WriteFile(c.T, "nova.conf", ""), "--config-dir", folder, "--out", "-")
	}
	c.expect("the exit code without TLS", sync(plain).Code, 2)
	c.expectIn(sync(plain+"?read_default_file="+harness.WriteFile(c.T, "my.cnf", "[client]\nssl-ca="+c.Cert+"\nssl=1\n")).Stderr, "Nodes: 5,")
}

// routedNetworks has a stand-in for Neutron, and gives Placement what Neutron would for one segment.
func routedNetworks(c cloud) {
	segment, aggregate := c.provider("segment", "", "IPV4_ADDRESS", 100, "CUSTOM_SEGMENT"), NewUUID()
	c.join(aggregate, segment, c.providers()["node-002"])
	neutron := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("network_id") == "routed" {
			fmt.Fprintf(w, `{"subnets": [{"segment_id": %q}]}`, segment)
		} else {
			fmt.Fprint(w, `{"subnets": [{"segment_id": null}]}`)
		}
	}))
	c.Cleanup(neutron.Close)
	c.bridge = c.Serve(c.T, "[scheduler]\nquery_placement_for_routed_network_aggregates = true\n[neutron]\nendpoint_override = "+neutron.URL)
	caller := c.Caller(c.T, "")
	hostsOn := func(network string) (hosts []string) {
		answer, _ := c.call(caller, func(call Call) {
			call.Spec()["requested_networks"] = Object("NetworkRequestList", "1.1", JSON{"objects": []JSON{Object("NetworkRequest", "1.3", JSON{"network_id": network})}})
		})
		c.expect("failure", answer.Failure, "")
		for _, selection := range answer.Result[0] {
			hosts = append(hosts, selection.Data.Host)
		}
		return hosts
	}
	c.expect("the host and its alternates", hostsOn("routed"), []string{"node-002"})
	c.expect("a plain network has alternates", len(hostsOn("plain")) > 1, true)
}

func separateJournals(c cloud) {
	for _, bridge := range []*harness.Process{c.Serve(c.T, ""), c.Serve(c.T, "")} {
		c.untilLogged(bridge, "start all bridges with --cluster")
		_, metrics := bridge.Get("/metrics")
		c.expectIn(metrics, "novasched_openstack_separate_bridges 1")
	}
}

func hangUp(c cloud) {
	more := harness.WriteFile(c.T, "reloaded.conf", "")
	c.bridge = c.Serve(c.T, "", "--config", more)
	caller := c.Caller(c.T, "")
	nearNobody := func(call Call) { call.Spec()["scheduler_hints"] = JSON{"same_host": []string{NewUUID()}} }
	answer, _ := c.call(caller, nearNobody)
	c.expectIn(answer.Failure, "SameHostFilter left none")
	c.expect("writing", os.WriteFile(more, []byte("[filter_scheduler]\nenabled_filters = ComputeFilter\n[placement]\nusername = other"), 0o600), nil)
	c.bridge.Signal(syscall.SIGHUP)
	c.untilLogged(c.bridge, "option=placement.username")
	answer, _ = c.call(caller, nearNobody)
	c.expect("the failure without that filter", answer.Failure, "")
}

func standsBy(c cloud) {
	nats, caller := harness.NATS(c.T, ""), c.Caller(c.T, "")
	older := harness.Released.Join(c.T, nats.URL)
	c.bridge = c.Serve(c.T, "", "--nats", nats.URL)
	c.expect("consumers, and nodes", []any{caller.Consumers(c.T), strings.Contains(c.novasched("hosts", "--nats", nats.URL), "node-001")}, []any{0, false})
	c.expect("exit code", older.Stop(), 0)
	c.untilLogged(c.bridge, "answering Nova's calls")
	c.placed(caller)
}

// askAfterwards runs beside the bridge that decided the scenarios.
func askAfterwards(c cloud) {
	ask := func(args ...string) string {
		result := harness.Run(c.T, append(args, "--nats", c.bridge.URL)...)
		return result.Stdout + result.Stderr
	}
	c.refused(1, JSON{"name": "too-big", "flavorRef": "huge"}, "CoreFilter")
	c.create(JSON{"name": "hinted", "hints": JSON{"heat_stack_id": "s1"}})
	listed := ask("events", "refused", "--since", "7d")
	last := listed[strings.LastIndex(strings.TrimSpace(listed), "\n")+1:]
	c.expectIn(last, "server too-big", "CoreFilter left none of 3 nodes")
	c.expect("how often it is listed", strings.Count(listed, "too-big"), 1)
	c.expectIn(ask("explain", "too-big"), "needs 999", "Nova was told")
	c.expectIn(ask("explain", regexp.MustCompile(`req-[0-9a-f-]{36}`).FindString(last)), "needs 999")
	c.until("the ignored hint is explained", func() bool { return strings.Contains(ask("explain", "hinted"), `the hint "heat_stack_id"`) })

	c.expectIn(ask("service", "disable", "node-001"), "openstack compute service set")
	c.expectIn(ask("aggregate", "set", "mine"), "openstack aggregate create")
	c.expectIn(ask("schedule", "--vcpus", "1", "--ram", "512"), "openstack server create")
	c.expectIn(ask("schedule", "--vcpus", "1", "--ram", "512", "--dry-run"), "node-")
	c.expectIn(c.bridge.Log(), "learnt the cloud's release of Nova")
}

// states holds both ways of reading the cloud to what a plan needs.
func states(c cloud) {
	stopped := c.create(JSON{"host": "node-002"})
	c.act(stopped, "os-stop", nil)
	c.until("the server is stopped", func() bool { return c.settle(stopped).Status == "SHUTOFF" })
	moving := c.create(JSON{"host": "node-001"})
	c.expect("status", c.act(moving, "migrate", nil).Status, "VERIFY_RESIZE")
	for _, source := range [][]string{{"openstack", "sync", "--config", c.Conf}, append(slices.Clone(c.Env), "openstack", "sync")} {
		fleet := filepath.Join(c.TempDir(), "fleet.jsonl")
		c.novasched(append(source, "--out", fleet)...)
		written, _ := os.ReadFile(fleet)
		c.expectIn(string(written), `"hypervisor_version":`, `"cpu_info":`, "x86_64")
		c.expectIn(c.novasched("instances", stopped.ID, "--fleet", fleet, "--format", "json"), `"stopped"`)
		c.expectIn(c.novasched("instances", moving.ID, "--fleet", fleet, "--format", "json"), `"busy"`)
		c.expectIn(c.novasched("instances", "--host", "node-001", "--fleet", fleet), "migration of")
		c.expect("the exit code of a drain", harness.Run(c.T, "plan", "drain", "node-001", "--fleet", fleet).Code != 0, true)
	}
}

// reserves holds the lab's four vGPUs for one project.
func reserves(c cloud) {
	scheduler, caller := client.New(harness.Connect(c.T, c.bridge.URL)), c.Caller(c.T, "")
	flavor := messages.Flavor{VCPUs: 1, MemoryMB: 512, RootGB: 1, ExtraSpecs: map[string]string{"resources:VGPU": "2"}}
	_, err := scheduler.Reserve(c.Context(), messages.Reserve{Name: "gpus", Count: 2, Request: messages.Request{ProjectID: "shop", Flavor: flavor}})
	c.expect("reserving", err, nil)
	c.Cleanup(func() { _, _ = scheduler.Unreserve(context.Background(), "gpus") })
	failureOf := func(project string) string {
		answer, _ := c.call(caller, func(call Call) {
			call.Spec()["project_id"] = project
			call.Spec()["flavor"].(JSON)["nova_object.data"].(JSON)["extra_specs"] = flavor.ExtraSpecs
		})
		return answer.Failure
	}
	c.expectIn(failureOf("other"), "NoValidHost")
	c.expect("the project's own failure", failureOf("shop"), "")
}
