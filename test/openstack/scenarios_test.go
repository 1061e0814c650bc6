//go:build openstack

package openstack

import (
	"maps"
	"slices"
)

// runScenarios runs what both schedulers must do alike.
func runScenarios(c cloud) {
	for _, scenario := range []struct {
		name string
		run  func(cloud)
	}{
		{"create", create},
		{"multi-create", multiCreate},
		{"no valid host", func(c cloud) { c.refused(1, JSON{"flavorRef": "huge"}, "CoreFilter left none of 3 nodes") }},
		{"affinity", affinity},
		{"anti-affinity", antiAffinity},
		{"hints", hints},
		{"a hint that no filter reads", unreadHint},
		{"zones and the second cell", zones},
		{"requested, forced and disabled hosts", namedHosts},
		{"resize", resize},
		{"cold and live migration", migrate},
		{"evacuate", evacuate},
		{"shelve and unshelve", shelve},
		{"rebuild", rebuild},
		{"alternates", alternates},
		{"NUMA, pinned CPUs and huge pages", numa},
		{"PCI", pci},
		{"nested and granular vGPUs", vgpus},
		{"a sharing provider", sharing},
		{"a foreign consumer", foreignConsumer},
		{"resolved requests", resolvedRequests},
	} {
		c.run(scenario.name, scenario.run)
	}
}

func hostsOf(servers []server) (hosts []string) {
	for _, s := range servers {
		hosts = append(hosts, s.Host)
	}
	slices.Sort(hosts)
	return hosts
}

func create(c cloud) {
	s := c.create(JSON{"flavorRef": "medium"})
	c.expect("allocation", c.holds(s.ID), JSON{s.Host: JSON{"VCPU": 2, "MEMORY_MB": 2048, "DISK_GB": 10}})
}

func multiCreate(c cloud) {
	for _, s := range c.boot(2, nil) {
		c.expectPlaced(s, "ACTIVE")
	}
	// Two of these fit, so the third takes back their allocations.
	c.refused(3, JSON{"flavorRef": c.flavor("resources1:VGPU=2")}, "left none")
}

func affinity(c cloud) {
	group := c.group("affinity")
	first := c.create(JSON{"hints": group, "host": "node-002"})
	c.expect("the second member's host", c.create(JSON{"hints": group}).Host, first.Host)
}

func antiAffinity(c cloud) {
	group := c.group("anti-affinity")
	members := append(c.boot(2, JSON{"hints": group}), c.create(JSON{"hints": group}))
	c.expect("hosts", hostsOf(members), east)
	c.refused(1, JSON{"hints": group}, "ServerGroupAntiAffinityFilter left none")
}

func hints(c cloud) {
	first := c.create(JSON{"availability_zone": "west", "host": "node-903"})
	c.expect("same_host", c.create(JSON{"availability_zone": "west", "hints": JSON{"same_host": first.ID}}).Host, "node-903")
	second := c.create(JSON{"availability_zone": "west", "hints": JSON{"different_host": first.ID}})
	c.expect("different_host", second.Host, "node-901")
	c.refused(1, JSON{"availability_zone": "west", "hints": JSON{"different_host": []string{first.ID, second.ID}}}, "DifferentHostFilter left none")
}

func unreadHint(c cloud) {
	s := c.create(JSON{"hints": JSON{"heat_stack_id": "s1"}})
	c.expect("has moved", c.act(s, "os-migrateLive", JSON{"host": nil, "block_migration": "auto"}).Host != s.Host, true)
}

func zones(c cloud) {
	s := c.create(JSON{"availability_zone": "west"})
	moved := c.act(s, "migrate", nil)
	c.expect("hosts and zone", []any{hostsOf([]server{s, moved}), moved.Zone}, []any{west, "west"})
	c.confirm(moved)
}

// confirm waits for the status, since Nova confirms a resize without a task.
func (c cloud) confirm(s server) {
	c.act(s, "confirmResize", nil)
	c.until("the resize is confirmed", func() bool { return c.settle(s).Status == "ACTIVE" })
	c.expectPlaced(c.settle(s), "ACTIVE")
}

// namedHosts creates each server right after the change that it must respect.
func namedHosts(c cloud) {
	c.expect("requested", c.create(JSON{"host": "node-003"}).Host, "node-003")
	c.expect("forced", c.create(JSON{"availability_zone": "east:node-003"}).Host, "node-003")
	c.disable("node-001", "node-002")
	c.expect("the one enabled host", c.create(nil).Host, "node-003")
	c.refused(1, JSON{"availability_zone": "east:node-001"}, "TraitsFilter left none")
	c.refused(1, JSON{"host": "node-002"}, "ComputeFilter left none")
}

// resize disables hosts to say where each step goes. Weights would not do, since they may still count the last scenario's servers.
func resize(c cloud) {
	s := c.create(JSON{"host": "node-001"})
	c.disable(s.Host)
	grown := c.act(s, "resize", JSON{"flavorRef": "medium"})
	c.expectPlaced(grown, "VERIFY_RESIZE")
	if grown.Host == s.Host {
		c.Fatal("the server stayed on a disabled host")
	}
	c.confirm(grown)
	c.disable(slices.DeleteFunc(slices.Clone(east), func(host string) bool { return host == grown.Host })...)
	shrunk := c.act(grown, "resize", JSON{"flavorRef": "small"})
	c.expect("in place", []any{shrunk.Status, c.holds(s.ID)}, []any{"VERIFY_RESIZE", JSON{grown.Host: JSON{"VCPU": 1, "MEMORY_MB": 512, "DISK_GB": 1}}})
	if c.bridge != nil {
		c.until("the claim in place has ended", func() bool { return len(c.claims()) == 0 })
	}
}

func migrate(c cloud) {
	s := c.create(nil)
	cold := c.act(s, "migrate", nil)
	c.expectPlaced(cold, "VERIFY_RESIZE")
	back := c.act(cold, "revertResize", nil)
	c.expectPlaced(back, "ACTIVE")
	live := c.act(back, "os-migrateLive", JSON{"host": nil, "block_migration": "auto"})
	c.expectPlaced(live, "ACTIVE")
	c.expect("moved, reverted, moved", []bool{cold.Host != s.Host, back.Host == s.Host, live.Host != s.Host}, []bool{true, true, true})
}

func evacuate(c cloud) {
	s := c.create(nil)
	c.service(s.Host, JSON{"forced_down": true}, JSON{"forced_down": false})
	// The source would do this when it restarts. Until then Nova keeps it down.
	c.Cleanup(func() { c.sql("UPDATE nova.migrations SET status = 'completed' WHERE status = 'done'") })
	c.act(s, "evacuate", JSON{})
	c.until("the server has a new host", func() bool { return c.settle(s).Host != s.Host })
	moved := c.settle(s)
	c.expect("status", moved.Status, "ACTIVE")
	c.expect("providers", slices.Sorted(maps.Keys(c.holds(s.ID))), hostsOf([]server{s, moved}))
	c.until("the evacuation is done", func() bool {
		return c.sql("SELECT status FROM nova.migrations WHERE instance_uuid = '"+s.ID+"'") == "done"
	})
}

func shelve(c cloud) {
	s := c.create(nil)
	c.act(s, "shelve", nil)
	c.until("the server is offloaded", func() bool { return c.settle(s).Status == "SHELVED_OFFLOADED" && len(c.holds(s.ID)) == 0 })
	c.expectPlaced(c.act(s, "unshelve", nil), "ACTIVE")
}

func rebuild(c cloud) {
	s := c.create(nil)
	c.fill(s.Host, 0)
	rebuilt := c.act(s, "rebuild", JSON{"imageRef": c.image("other")})
	c.expect("on a full host", []string{rebuilt.Status, rebuilt.Host}, []string{"ACTIVE", s.Host})
	failed := c.act(s, "rebuild", JSON{"imageRef": c.image("foreign")})
	c.expect("onto a foreign image", failed.Status, "ERROR")
	c.until("the fault is recorded", func() bool { return c.settle(s).Fault.Message != "" })
	c.expectIn(c.settle(s).Fault.Message, "No valid host was found.")
	if c.bridge != nil {
		c.expectIn(c.settle(s).Fault.Message, "ImagePropertiesFilter left none")
	}
	c.expect("allocation", c.holds(s.ID), JSON{s.Host: JSON{"VCPU": 1, "MEMORY_MB": 512, "DISK_GB": 1}})
}

func alternates(c cloud) {
	c.create(JSON{"metadata": JSON{"fail_builds": "2"}})
	s := c.boot(1, JSON{"metadata": JSON{"fail_builds": "3"}})[0]
	c.expect("status", s.Status, "ERROR")
	c.until("the fault is recorded", func() bool { return c.settle(s).Fault.Message != "" })
	c.expectIn(c.settle(s).Fault.Message, "Exceeded maximum number of retries")
	c.until("nothing stays claimed", func() bool { return len(c.holds(s.ID)) == 0 && (c.bridge == nil || len(c.claims()) == 0) })
}

func numa(c cloud) {
	c.create(JSON{"flavorRef": c.flavor("hw:numa_nodes=2")})
	s := c.create(JSON{"flavorRef": c.flavor("hw:cpu_policy=dedicated", "hw:mem_page_size=2MB", "hw:emulator_threads_policy=isolate")})
	c.expect("allocation", c.holds(s.ID), JSON{"node-003": JSON{"PCPU": 3, "MEMORY_MB": 1024, "DISK_GB": 1}})
	c.refused(1, JSON{"flavorRef": c.flavor("hw:mem_page_size=1GB")}, "NUMATopologyFilter left none")
}

func pci(c cloud) {
	both := JSON{"flavorRef": c.flavor("pci_passthrough:alias=lab:2")}
	c.expect("host", c.create(both).Host, "node-002")
	c.refused(1, both, "PciPassthroughFilter left none")
}

func vgpus(c cloud) {
	// Three fit the sum of 2 + 2, but neither device.
	c.refused(1, JSON{"flavorRef": c.flavor("resources:VGPU=3")}, "ResourceFilter left none")
	both := c.create(JSON{"flavorRef": c.flavor("resources1:VGPU=2", "resources2:VGPU=2", "group_policy=none")})
	c.remove(both)
	apart := c.holds(c.create(JSON{"flavorRef": c.flavor("resources1:VGPU=1", "resources2:VGPU=1", "group_policy=isolate")}).ID)
	c.expect("isolated groups", []any{apart["node-002_gpu0"], apart["node-002_gpu1"]}, []any{JSON{"VGPU": 1}, JSON{"VGPU": 1}})
	one := JSON{"flavorRef": c.flavor("resources:VGPU=1")}
	if c.bridge != nil {
		c.expect("hosts", hostsOf(c.boot(2, one)), []string{"node-002", "node-002"})
	} else { // nova-scheduler tries only one device of a host in each call
		c.expect("hosts", hostsOf([]server{c.create(one), c.create(one)}), []string{"node-002", "node-002"})
	}
	c.refused(1, one, "left none")
}

func sharing(c cloud) {
	pool, aggregate := c.provider("pool", "", "CUSTOM_POOL_GB", 12, "MISC_SHARES_VIA_AGGREGATE", "CUSTOM_FAST"), NewUUID()
	c.join(aggregate, pool, c.providers()["node-003"])
	// With a zone, nova-scheduler would want the pool in the zone's aggregate.
	plain := JSON{"flavorRef": c.flavor("resources:CUSTOM_POOL_GB=5"), "availability_zone": nil}
	fast := JSON{"flavorRef": c.flavor("resources:CUSTOM_POOL_GB=5", "trait:CUSTOM_FAST=required"), "availability_zone": nil}
	for _, options := range []JSON{plain, fast} {
		s := c.create(options)
		c.expect("host and share", []any{s.Host, c.holds(s.ID)["pool"]}, []any{"node-003", JSON{"CUSTOM_POOL_GB": 5}})
	}
	c.refused(1, plain, "left none")
}

func foreignConsumer(c cloud) {
	c.fill("node-001", 0)
	c.fill("node-002", 512)
	c.fill("node-003", 512)
	c.refused(3, nil, "Placement left none")
	c.expect("hosts", hostsOf(c.boot(2, nil)), []string{"node-002", "node-003"})
}

// resolvedRequests sends what the conductor would for ports, which the lab's Neutron does not have.
func resolvedRequests(c cloud) {
	caller := c.Caller(c.T, "")
	device := func(tags JSON) func(Call) {
		return func(call Call) {
			call.Spec()["pci_requests"] = Object("InstancePCIRequests", "1.1", JSON{"requests": []JSON{
				Object("InstancePCIRequest", "1.3", JSON{"count": 1, "spec": []JSON{tags}, "alias_name": nil, "request_id": NewUUID(), "numa_policy": nil}),
			}})
		}
	}
	answer, _ := c.call(caller, device(JSON{"vendor_id": "1af4", "dev_type": "type-PCI"}))
	c.expect("the host with the device", []string{answer.Failure, answer.Result[0][0].Data.Host}, []string{"", "node-002"})
	answer, _ = c.call(caller, device(JSON{"physical_network": "physnet9"}))
	c.expectIn(answer.Failure, "NoValidHost")

	nic, port := c.provider("node-901_eth0", "node-901", "NET_BW_EGR_KILOBIT_PER_SEC", 1000, "CUSTOM_PHYSNET_A"), NewUUID()
	bandwidth := func(call Call) {
		call.Spec()["requested_resources"] = []JSON{Object("RequestGroup", "1.3", JSON{
			"requester_id": port, "use_same_provider": true, "resources": JSON{"NET_BW_EGR_KILOBIT_PER_SEC": 600},
			"required_traits": []string{"CUSTOM_PHYSNET_A"}, "forbidden_traits": []string{}, "aggregates": []string{}, "forbidden_aggregates": []string{}, "in_tree": nil,
		})}
	}
	answer, instance := c.call(caller, bandwidth)
	c.expect("the port's share "+answer.Failure, c.holds(instance)["node-901_eth0"], JSON{"NET_BW_EGR_KILOBIT_PER_SEC": 600})
	c.expectIn(answer.Result[0][0].Data.Allocation, port, nic)
	answer, _ = c.call(caller, bandwidth)
	c.expectIn(answer.Failure, "NoValidHost")
}
