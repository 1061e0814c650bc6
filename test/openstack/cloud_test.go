//go:build openstack

package openstack

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/test/harness"
)

var withNova = flag.Bool("nova", true, "also run the scenarios against nova-scheduler")

func TestMain(m *testing.M) { harness.Main(m) }

// TestLab is one test, because all its parts share one lab. The faults come last: they restart Nova's broker.
func TestLab(t *testing.T) {
	lab := Start(t)
	lab.Run(t, "stop", "scheduler")
	at := func(t *testing.T) cloud { return cloud{T: t, Lab: lab} }
	at(t).makeZones()
	t.Run("novasched", func(t *testing.T) {
		c := at(t)
		c.bridge = lab.Serve(t, "")
		runScenarios(c)
		c.run("a printed drain empties a host", drain)
		c.run("sync", syncs)
		c.run("states and migrations", states)
		c.run("questions afterwards", askAfterwards)
		c.run("a reservation holds", reserves)
		c.run("maintenance", maintenance)
		c.run("no secret gets out", noSecrets)
	})
	if *withNova {
		t.Run("nova-scheduler", func(t *testing.T) {
			lab.UseNova(t)
			runScenarios(at(t))
			at(t).run("maintenance", maintenance)
		})
	}
	at(t).run("changes", followsChanges)
	at(t).run("shadow", shadows)
	at(t).run("drop-in", dropIn)
	at(t).run("faults", faults)
}

// cloud is the lab as one test sees it. Whatever a method makes is removed when that test ends.
type cloud struct {
	*testing.T
	*Lab
	// bridge is nil while nova-scheduler decides.
	bridge *harness.Process
}

func (c cloud) run(name string, test func(cloud)) {
	c.T.Run(name, func(t *testing.T) { test(cloud{t, c.Lab, c.bridge}) })
}

func (c cloud) api(service int, method, path string, body any, answer ...any) bool {
	c.Helper()
	return c.API(c.T, service, method, path, body, answer...)
}

func (c cloud) sql(statement string) string {
	c.Helper()
	return c.SQL(c.T, statement)
}

// stored says whether a cell has the server, with a row that meets a condition.
// A wait asks this before it asks Nova's API, whose answers would take most of the lab's CPU time.
func (c cloud) stored(s server, condition string) bool {
	var queries []string
	for _, cell := range []string{"nova", "nova_cell2", "nova_cell0"} {
		queries = append(queries, fmt.Sprintf("SELECT 1 FROM %s.instances WHERE uuid = '%s' AND %s", cell, s.ID, condition))
	}
	return c.sql(strings.Join(queries, " UNION ")) != ""
}

func (c cloud) expect(what string, got, want any) {
	c.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		c.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (c cloud) expectIn(text string, parts ...string) {
	c.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			c.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

// until is harness.Eventually at a pace that leaves the two cores to Nova.
func (c cloud) until(what string, holds func() bool) {
	c.Helper()
	harness.Eventually(c.T, what, func() bool {
		done := holds()
		if !done {
			time.Sleep(130 * time.Millisecond)
		}
		return done
	})
}

var east, west = []string{"node-001", "node-002", "node-003"}, []string{"node-901", "node-903"}

// makeZones gives each cell a zone. Servers go to east unless they say otherwise.
func (c cloud) makeZones() {
	for zone, hosts := range map[string][]string{"east": east, "west": west} {
		c.aggregate(zone, hosts...)
	}
}

// aggregate makes a zone, and returns its path.
func (c cloud) aggregate(zone string, hosts ...string) string {
	var made struct{ Aggregate struct{ ID int } }
	c.api(Compute, "POST", "/os-aggregates", JSON{"aggregate": JSON{"name": zone, "availability_zone": zone}}, &made)
	path := fmt.Sprint("/os-aggregates/", made.Aggregate.ID)
	c.Cleanup(func() { c.api(Compute, "DELETE", path, nil) })
	for _, host := range hosts {
		c.api(Compute, "POST", path+"/action", JSON{"add_host": JSON{"host": host}})
		c.Cleanup(func() { c.api(Compute, "POST", path+"/action", JSON{"remove_host": JSON{"host": host}}) })
	}
	return path
}

// flavor makes a flavor of 2 vCPUs and 1 GB with the extra specs, each as key=value.
func (c cloud) flavor(specs ...string) string { return c.flavorWithMemory(1024, specs...) }

func (c cloud) flavorWithMemory(memoryMB int, specs ...string) string {
	id, extra := NewUUID(), JSON{}
	c.api(Compute, "POST", "/flavors", JSON{"flavor": JSON{"id": id, "name": id, "vcpus": 2, "ram": memoryMB, "disk": 1}})
	c.Cleanup(func() { c.api(Compute, "DELETE", "/flavors/"+id, nil) })
	for _, spec := range specs {
		key, value, _ := strings.Cut(spec, "=")
		extra[key] = value
	}
	c.api(Compute, "POST", "/flavors/"+id+"/os-extra_specs", JSON{"extra_specs": extra})
	return id
}

func (c cloud) image(name string) string {
	var found struct{ Images []struct{ ID string } }
	c.api(Glance, "GET", "/v2/images?name="+name, nil, &found)
	return found.Images[0].ID
}

func (c cloud) group(policy string) JSON {
	var made struct {
		Group struct{ ID string } `json:"server_group"`
	}
	c.api(Compute, "POST", "/os-server-groups", JSON{"server_group": JSON{"name": policy, "policy": policy}}, &made)
	c.Cleanup(func() { c.api(Compute, "DELETE", "/os-server-groups/"+made.Group.ID, nil) })
	return JSON{"group": made.Group.ID}
}

// service changes a host's service, until the test ends.
func (c cloud) service(host string, change, back JSON) {
	var found struct{ Services []struct{ ID string } }
	c.api(Compute, "GET", "/os-services?binary=nova-compute&host="+host, nil, &found)
	c.Cleanup(func() { c.api(Compute, "PUT", "/os-services/"+found.Services[0].ID, back) })
	c.api(Compute, "PUT", "/os-services/"+found.Services[0].ID, change)
}

func (c cloud) disable(hosts ...string) {
	for _, host := range hosts {
		c.service(host, JSON{"status": "disabled"}, JSON{"status": "enabled"})
	}
}

type server struct {
	ID, Status string
	Host       string `json:"OS-EXT-SRV-ATTR:host"`
	Task       string `json:"OS-EXT-STS:task_state"`
	Zone       string `json:"OS-EXT-AZ:availability_zone"`
	Fault      struct{ Message string }
}

// boot creates servers, and waits until each is active or has failed. options are the API's fields, and hints.
func (c cloud) boot(count int, options JSON) (servers []server) {
	c.Helper()
	fields := JSON{
		"name": "vm-" + NewUUID()[:8], "flavorRef": "small", "imageRef": c.image("tiny"), "networks": "none", "availability_zone": "east",
		"min_count": count, "max_count": count,
	}
	maps.Copy(fields, options)
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	body := JSON{"server": fields}
	if hints := fields["hints"]; hints != nil {
		body["os:scheduler_hints"] = hints
		delete(fields, "hints")
	}
	var made struct{ Server server }
	c.api(Compute, "POST", "/servers", body, &made)
	all := struct{ Servers []server }{[]server{made.Server}}
	if count > 1 {
		c.api(Compute, "GET", "/servers?name="+fields["name"].(string), nil, &all)
	}
	c.Cleanup(func() { c.remove(all.Servers...) })
	for _, s := range all.Servers {
		servers = append(servers, c.settle(s))
	}
	c.expect("servers", len(servers), count)
	return servers
}

func (c cloud) remove(servers ...server) {
	for _, s := range servers {
		c.api(Compute, "DELETE", "/servers/"+s.ID, nil)
	}
	for _, s := range servers {
		c.until("the server is gone", func() bool {
			return !c.stored(s, "deleted = 0") && !c.api(Compute, "GET", "/servers/"+s.ID, nil) && len(c.holds(s.ID)) == 0
		})
	}
}

// settle waits until Nova has no task for a server.
func (c cloud) settle(s server) server {
	c.Helper()
	var got struct{ Server server }
	c.until("the server settles", func() bool {
		if !c.stored(s, "task_state IS NULL AND vm_state != 'building'") {
			return false
		}
		got.Server = server{}
		c.api(Compute, "GET", "/servers/"+s.ID, nil, &got)
		return got.Server.Task == "" && got.Server.Status != "BUILD"
	})
	return got.Server
}

// create boots one server that must become active, with an allocation on its host.
func (c cloud) create(options JSON) server {
	c.Helper()
	s := c.boot(1, options)[0]
	c.expectPlaced(s, "ACTIVE")
	return s
}

func (c cloud) expectPlaced(s server, status string) {
	c.Helper()
	c.expect("status ("+s.Fault.Message+")", s.Status, status)
	c.until("the server holds only what is on "+s.Host, func() bool {
		held := slices.Collect(maps.Keys(c.holds(s.ID)))
		return slices.Contains(held, s.Host) && !slices.ContainsFunc(held, func(name string) bool { return strings.HasPrefix(name, "node-") && !strings.HasPrefix(name, s.Host) })
	})
}

// refused boots servers that must all find no host. Only our fault has the reason.
func (c cloud) refused(count int, options JSON, reason string) {
	c.Helper()
	for _, s := range c.boot(count, options) {
		c.expect("status", s.Status, "ERROR")
		c.until("the fault is recorded", func() bool { return c.settle(s).Fault.Message != "" })
		s = c.settle(s)
		c.expectIn(s.Fault.Message, "No valid host was found.")
		c.expect("allocations", c.holds(s.ID), JSON{})
		if c.bridge != nil {
			c.expectIn(s.Fault.Message, reason)
		}
	}
}

func (c cloud) act(s server, action string, body any) server {
	c.Helper()
	c.api(Compute, "POST", "/servers/"+s.ID+"/action", JSON{action: body})
	return c.settle(s)
}

// providers gives each provider's uuid by its name.
func (c cloud) providers() map[string]string {
	var found struct {
		Providers []struct{ UUID, Name string } `json:"resource_providers"`
	}
	c.api(Placement, "GET", "/resource_providers", nil, &found)
	byName := map[string]string{}
	for _, p := range found.Providers {
		byName[p.Name] = p.UUID
	}
	return byName
}

// holds gives a consumer's allocation by the providers' names.
func (c cloud) holds(consumer string) map[string]map[string]int {
	var found struct {
		Allocations map[string]struct{ Resources map[string]int }
	}
	c.api(Placement, "GET", "/allocations/"+consumer, nil, &found)
	held := map[string]map[string]int{}
	if len(found.Allocations) > 0 {
		for name, id := range c.providers() {
			if share, has := found.Allocations[id]; has {
				held[name] = share.Resources
			}
		}
	}
	return held
}

// fill takes all but some MB of a host's memory in Placement alone, as another service could.
func (c cloud) fill(host string, leave int) {
	var usage struct{ Usages map[string]int }
	provider := c.providers()[host]
	c.api(Placement, "GET", "/resource_providers/"+provider+"/usages", nil, &usage)
	const capacity, largest = (131072 - 512) * 3 / 2, 131072
	for left := capacity - usage.Usages["MEMORY_MB"] - leave; left > 0; left -= largest {
		consumer := NewUUID()
		c.Cleanup(func() { c.api(Placement, "DELETE", "/allocations/"+consumer, nil) })
		c.api(Placement, "PUT", "/allocations/"+consumer, JSON{
			"allocations": JSON{provider: JSON{"resources": JSON{"MEMORY_MB": min(left, largest)}}},
			"project_id":  "other", "user_id": "other", "consumer_generation": nil,
		})
	}
}

// provider makes a provider with one class and some traits. Its parent may be "".
func (c cloud) provider(name, parent, class string, total int, traits ...string) string {
	id := NewUUID()
	fields := JSON{"name": name, "uuid": id}
	if parent != "" {
		fields["parent_provider_uuid"] = c.providers()[parent]
	}
	c.api(Placement, "POST", "/resource_providers", fields)
	c.Cleanup(func() { c.api(Placement, "DELETE", "/resource_providers/"+id, nil) })
	if strings.HasPrefix(class, "CUSTOM_") {
		c.api(Placement, "PUT", "/resource_classes/"+class, nil)
	}
	for _, trait := range traits {
		if strings.HasPrefix(trait, "CUSTOM_") {
			c.api(Placement, "PUT", "/traits/"+trait, nil)
		}
	}
	c.api(Placement, "PUT", "/resource_providers/"+id+"/inventories", JSON{"resource_provider_generation": 0, "inventories": JSON{class: JSON{"total": total}}})
	c.api(Placement, "PUT", "/resource_providers/"+id+"/traits", JSON{"resource_provider_generation": 1, "traits": traits})
	return id
}

// join puts providers in an aggregate of Placement's.
func (c cloud) join(aggregate string, providers ...string) {
	for _, provider := range providers {
		var old JSON
		path := "/resource_providers/" + provider + "/aggregates"
		c.api(Placement, "GET", path, nil, &old)
		old["aggregates"] = append(old["aggregates"].([]any), aggregate)
		c.api(Placement, "PUT", path, old)
	}
}

// call sends a call for one instance past Nova's API, as change has altered it, and returns the answer and the instance.
func (c cloud) call(caller *Caller, change func(Call)) (Answer, string) {
	c.Helper()
	call, ids := c.newCall(change)
	answer, err := caller.Ask(call)
	if err != nil {
		c.Fatal(err)
	}
	return answer, ids
}

func (c cloud) newCall(change func(Call)) (Call, string) {
	call, ids := NewCall(1)
	call["_context_auth_token"] = c.Token()
	if change != nil {
		change(call)
	}
	c.Cleanup(func() {
		c.api(Placement, "DELETE", "/allocations/"+ids[0], nil)
		if c.bridge != nil {
			_, _ = client.New(harness.Connect(c.T, c.bridge.URL)).Release(context.Background(), messages.Release{InstanceUUIDs: ids})
		}
	})
	return call, ids[0]
}

// novasched runs a command that must succeed, and returns its standard output.
func (c cloud) novasched(args ...string) string {
	c.Helper()
	result := harness.Run(c.T, args...)
	if result.Code != 0 {
		c.Fatalf("novasched %q: exit %d\n%s%s", args, result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}
