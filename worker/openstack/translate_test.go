package openstack

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/placement"
)

const hardwareFilters = "filter_scheduler.enabled_filters=ComputeFilter,NUMATopologyFilter,PciPassthroughFilter"

// withSpecs is a call for one server with some extra specs.
func withSpecs(t *testing.T, n int, specs object) (recorded, string) {
	r, ids := create(t, n, 1)
	r.spec()["flavor"].(object)["nova_object.data"].(object)["extra_specs"] = specs
	return r, ids[0]
}

func (f *fake) amountsOf(instance, provider string) (amounts map[string]int64) {
	f.change(func() { amounts = f.held[instance].Providers[provider].Resources })
	return amounts
}

// twoCells has two CPUs in each cell, for shared and for pinned guests alike.
func twoCells() *messages.NUMATopology {
	return &messages.NUMATopology{Cells: []messages.NUMACell{
		{ID: 0, CPUSet: []int64{0, 1}, PCPUSet: []int64{0, 1}, MemoryMB: 4096},
		{ID: 1, CPUSet: []int64{2, 3}, PCPUSet: []int64{2, 3}, MemoryMB: 4096},
	}}
}

func TestWhatNoEnabledFilterReadsIsIgnoredAsInNova(t *testing.T) {
	f := newFake(t, 1, true)
	r, _ := withSpecs(t, 0, object{"hw:numa_nodes": "1", "pci_passthrough:alias": "gpu:1"})
	r.spec()["scheduler_hints"] = object{"heat_stack_id": []string{"s"}, "different_host": []string{"other"}}
	r.spec()["pci_requests"] = devices(object{"vendor_id": "10de"})
	r.spec()["availability_zone"] = "nowhere"
	job := f.bridge.NewJob(r.decode(t), r.call(t))
	_, err := job.Select(t.Context())
	must(t, err)
	for _, part := range []string{"heat_stack_id", "different_host", "NUMA cells", "PCI devices", "nowhere"} {
		expectIn(t, job.Ignored, part)
	}
	// Placement is still asked for dedicated CPUs, which this host does not have.
	pinned, _ := withSpecs(t, 1, object{"hw:cpu_policy": "dedicated"})
	f.expectRefusal(pinned, "ResourceFilter left none")
}

func TestNothingIsIgnoredOfAPlainCall(t *testing.T) {
	f := newFake(t, 1, true)
	r, _ := create(t, 0, 1)
	r.spec()["availability_zone"] = nil
	job := f.bridge.NewJob(r.decode(t), r.call(t))
	_, err := job.Select(t.Context())
	must(t, err)
	expect(t, "ignored", len(job.Ignored), 0)
}

func TestAPinnedGuestTakesVCPUOnAHostWithoutPCPU(t *testing.T) {
	f := newFake(t, 2, true, hardwareFilters)
	f.reshape(func() {
		f.shape = func(cloud *database.Cloud) { cloud.Cells[0].Nodes[1].Report.NUMATopology = twoCells() }
	})
	r, instance := withSpecs(t, 0, object{"hw:cpu_policy": "dedicated"})
	f.expectHosts(r, "node-002")
	expect(t, "amounts", f.amountsOf(instance, "p-node-002"), map[string]int64{"VCPU": 1, "MEMORY_MB": 512, "DISK_GB": 1})
}

func TestAFullGroupIsBlamedHoweverManyMembersItHasHad(t *testing.T) {
	f := newFake(t, 2, true)
	members := []string{"living"}
	for i := range 7100 {
		members = append(members, fmt.Sprintf("dddddddd-0000-4000-8000-%012d", i))
	}
	f.reshape(func() {
		f.instances = []database.Instance{{UUID: "living", Host: "node-001", Node: "node-001"}}
		f.fates["living"] = database.Fate{Known: true, Host: "node-001", Node: "node-001"}
		f.shape = func(cloud *database.Cloud) {
			cloud.Aggregates = []messages.Aggregate{{Name: "east", Hosts: []string{"node-001"}, Metadata: map[string]string{"availability_zone": "east"}}}
		}
	})
	r, _ := create(t, 0, 1)
	r.spec()["instance_group"] = versioned(object{"uuid": "g", "policy": "anti-affinity", "members": members})
	r.spec()["availability_zone"] = "east"
	f.expectRefusal(r, "ServerGroupAntiAffinityFilter left none of 1 node.")
	r.spec()["availability_zone"] = nil
	f.expectHosts(r, "node-002")
}

func TestOnlyANetworkWithSegmentsConfinesAServer(t *testing.T) {
	f := newFake(t, 3, true)
	f.change(func() {
		f.pages = map[string]string{
			"/v2.0/subnets?fields=segment_id&network_id=flat":   `{"subnets": [{"segment_id": null}, {}]}`,
			"/v2.0/subnets?fields=segment_id&network_id=routed": `{"subnets": [{"segment_id": "s2"}, {"segment_id": "s3"}]}`,
			"/v2.0/subnets?fields=segment_id&network_id=broken": `{"subnets": [{"segment_id": "s9"}]}`,
			"/v2.0/ports/bound":                 `{"port": {"network_id": "routed", "fixed_ips": [{"subnet_id": "third"}]}}`,
			"/v2.0/ports/deferred":              `{"port": {"network_id": "routed", "fixed_ips": []}}`,
			"/v2.0/subnets/third":               `{"subnet": {"segment_id": "s3"}}`,
			"/resource_providers/s2/aggregates": `{"aggregates": ["p-node-002"]}`,
			"/resource_providers/s3/aggregates": `{"aggregates": ["p-node-003"]}`,
		}
		// Each of these aggregates has the one provider of its name.
		f.survey = func(query url.Values, answer *candidates) {
			for _, oneOf := range query["member_of"] {
				answer.Requests = slices.DeleteFunc(answer.Requests, func(a placement.Allocation) bool {
					return !slices.ContainsFunc(strings.Split(oneOf[len("in:"):], ","), func(id string) bool { return a.Providers[id].Resources != nil })
				})
			}
		}
	})
	on := func(n int, network object) recorded {
		r, _ := create(t, n, 1)
		r.spec()["requested_networks"] = versioned(object{"objects": []object{versioned(network)}})
		return r
	}
	f.expectHosts(on(0, object{"port_id": "bound"}), "node-003")
	f.expectHosts(on(1, object{"port_id": "deferred"}), "node-002")
	f.expectHosts(on(2, object{"network_id": "routed"}), "node-002")
	f.expectHosts(on(3, object{"network_id": "flat"}), "node-001")
	f.expectRefusal(on(4, object{"network_id": "broken"}), "has no aggregate")
}

func devices(tags object) object {
	return versioned(object{"requests": []object{versioned(object{"count": 1, "request_id": "r", "numa_policy": "required", "spec": []object{tags}})}})
}

// addPool gives a node one free device in a NUMA cell. tags is JSON text.
func addPool(t *testing.T, node *database.Node, cell int, product, tags string) {
	pools, err := objects.NodePCI(fmt.Sprintf(`{"nova_object.data": {"objects": [{"nova_object.data":
		{"vendor_id": "8086", "product_id": %q, "numa_node": %d, "count": 1, "tags": %s}}]}}`, product, cell, tags))
	must(t, err)
	node.Pools = append(node.Pools, pools...)
	node.Report.PCIDevicePools = append(node.Report.PCIDevicePools, pools[0].PCIPool)
}

func TestDevicesAreChosenByAllTheirTags(t *testing.T) {
	f := newFake(t, 6, true, hardwareFilters)
	f.reshape(func() {
		f.shape = func(cloud *database.Cloud) {
			for i, tags := range []string{
				`{"dev_type": "type-PCI"}`,
				`{"dev_type": "type-VF", "physical_network": "a", "remote_managed": "true"}`,
				`{"dev_type": "type-VF", "physical_network": "a", "remote_managed": "false"}`,
				`{"dev_type": "type-VF", "physical_network": "a", "trusted": "true"}`,
				`{"dev_type": "type-VF", "physical_network": null}`,
				`{"dev_type": "type-PCI", "live_migratable": "true"}`,
			} {
				addPool(t, &cloud.Cells[0].Nodes[i], 0, "0001", tags)
			}
		}
	})
	for n, c := range []struct {
		tags object
		host string
	}{
		{object{"physical_network": "a", "trusted": "True", "remote_managed": "False"}, "node-004"},
		{object{"physical_network": "a", "remote_managed": "False"}, "node-003"},
		{object{"physical_network": "a", "remote_managed": "True"}, "node-002"},
		{object{"physical_network": nil}, "node-005"},
		{object{"vendor_id": "8086", "live_migratable": "true"}, "node-006"},
	} {
		r, _ := create(t, n, 1)
		r.spec()["pci_requests"] = devices(c.tags)
		f.expectHosts(r, c.host)
	}
	r, _ := create(t, 9, 1)
	r.spec()["pci_requests"] = devices(object{"vendor_id": "8086", "trusted": "false"})
	f.expectRefusal(r, "PciPassthroughFilter left none")
}

// A plan asks with an instance's description and capacity with an alias, and neither asks the bridge.
func TestAMirroredFleetKnowsItsDevicesByAllTheirTags(t *testing.T) {
	f := newFake(t, 3, true, hardwareFilters, `pci.alias={"name": "fast", "vendor_id": "8086", "traits": "fast"}`)
	f.reshape(func() {
		f.shape = func(cloud *database.Cloud) {
			for i, tags := range []string{`{"rp_uuid": "0"}`, `{"rp_uuid": "1", "trusted": "true"}`, `{"rp_uuid": "2"}`} {
				addPool(t, &cloud.Cells[0].Nodes[i], 0, "0001", tags)
			}
		}
		f.survey = func(_ url.Values, answer *candidates) {
			for i, kind := range [][2]string{{"CUSTOM_GPU", "CUSTOM_SLOW"}, {"CUSTOM_NIC", "CUSTOM_SLOW"}, {"CUSTOM_NIC", "CUSTOM_FAST"}} {
				answer.Summaries[fmt.Sprint(i)] = placement.Provider{
					Root: fmt.Sprint("p-node-00", i+1), Stock: map[string]placement.Stock{kind[0]: {Capacity: 1}}, Traits: kind[1:],
				}
			}
		}
	})
	hostsFor := func(request messages.Request) (hosts []string) {
		request.DryRun = true
		request.Explain = true
		reply, err := f.bridge.Mirror.Client.Schedule(t.Context(), request)
		must(t, err)
		for _, ranked := range reply.Explanation.Ranking {
			hosts = append(hosts, ranked.Host)
		}
		return hosts
	}
	for host, tags := range map[string]object{"node-001": {"resource_class": "gpu"}, "node-002": {"trusted": "True"}} {
		r, _ := create(t, 0, 1)
		r.spec()["pci_requests"] = devices(tags)
		expect(t, fmt.Sprint(tags), hostsFor(r.call(t).Spec.Request()), []string{host})
	}
	byAlias := messages.Request{Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1, ExtraSpecs: map[string]string{"pci_passthrough:alias": "fast:1"}}}
	expect(t, "an alias with a trait", hostsFor(byAlias), []string{"node-003"})
}

func TestTheAllocationIsOfTheDeviceOnTheGuestsCell(t *testing.T) {
	f := newFake(t, 1, true, hardwareFilters)
	f.reshape(func() {
		f.shape = func(cloud *database.Cloud) {
			node := &cloud.Cells[0].Nodes[0]
			node.Report.NUMATopology = twoCells()
			node.Report.NUMATopology.Cells[0].MemoryMBUsed = 4096
			addPool(t, node, 0, "0001", `{"dev_type": "type-PCI", "rp_uuid": "near-0"}`)
			addPool(t, node, 1, "0001", `{"dev_type": "type-PCI", "rp_uuid": "near-1"}`)
		}
		f.survey = func(_ url.Values, answer *candidates) {
			root := answer.Requests[0].Providers["p-node-001"]
			answer.Requests = nil
			for _, child := range []string{"near-0", "near-1"} {
				answer.Summaries[child] = placement.Provider{Root: "p-node-001", Stock: map[string]placement.Stock{"CUSTOM_GPU": {Capacity: 1}}}
				answer.Requests = append(answer.Requests, placement.Allocation{
					Providers: map[string]placement.Share{"p-node-001": root, child: {Resources: map[string]int64{"CUSTOM_GPU": 1}}},
					Mappings:  map[string][]string{"r-0": {child}},
				})
			}
		}
	})
	r, instance := withSpecs(t, 0, object{"hw:numa_nodes": "1", "pci_passthrough:alias": "gpu:1"})
	r.spec()["pci_requests"] = devices(object{"resource_class": "gpu", "traits": "fast"})
	r.spec()["requested_resources"] = []object{versioned(object{"requester_id": "r-0", "resources": object{"CUSTOM_GPU": 1}})}
	f.expectHosts(r, "node-001")
	expect(t, "providers", f.providersOf(instance), []string{"near-1", "p-node-001"})
}

func TestTheCloudsReleaseIsFollowed(t *testing.T) {
	f := newFake(t, 1, true)
	on := func(release int) {
		f.reshape(func() { f.shape = func(cloud *database.Cloud) { cloud.Release = release } })
	}
	on(28)
	r, _ := withSpecs(t, 0, object{"hw:maxphysaddr_bits": "48"})
	f.expectHosts(r, "node-001")
	on(29)
	r, _ = withSpecs(t, 1, object{"hw:maxphysaddr_bits": "48"})
	f.expectRefusal(r, "ComputeCapabilitiesFilter left none")
	fleet, err := f.bridge.Mirror.Fleet(t.Context())
	must(t, err)
	expect(t, "the release of one reading", fleet.NovaRelease, 29)
}

func TestEncryptionSlotsAreAskedForWithTheirModelsTrait(t *testing.T) {
	f := newFake(t, 1, true)
	var required string
	f.reshape(func() {
		f.shape = func(cloud *database.Cloud) { cloud.Release = 32 }
		f.survey = func(query url.Values, answer *candidates) {
			required += query.Get("required")
			answer.Summaries["es"] = placement.Provider{
				Root: "p-node-001", Stock: map[string]placement.Stock{"MEM_ENCRYPTION_CONTEXT": {Capacity: 4}}, Traits: []string{"HW_CPU_X86_AMD_SEV_ES"},
			}
		}
	})
	r, _ := withSpecs(t, 0, object{"hw:mem_encryption": "true", "hw:mem_encryption_model": "amd-sev-es"})
	r.spec()["image"].(object)["nova_object.data"].(object)["properties"] = versioned(object{"hw_firmware_type": "uefi"})
	f.expectHosts(r, "node-001")
	f.change(func() { expect(t, "the traits asked of Placement", required, "HW_CPU_X86_AMD_SEV_ES") })
}

func TestADescriptionKeepsOnlyTheHintsThatSomethingCanRead(t *testing.T) {
	f := newFake(t, 1, true)
	f.change(func() { f.instances = []database.Instance{{UUID: "vm", Host: "node-001", Node: "node-001"}} })
	fleet, err := f.bridge.Mirror.Fleet(t.Context())
	must(t, err)
	expect(t, "hints", fleet.Instances[0].SchedulerHints, map[string][]string{"same_host": {"vm"}})
}

// sharePool has all nodes take their disks from one sharing provider.
func (f *fake) sharePool(gb int) {
	f.reshape(func() {
		f.pages = map[string]string{
			"/resource_providers?required=MISC_SHARES_VIA_AGGREGATE": `{"resource_providers": [{"uuid": "pool", "name": "ceph", "root_provider_uuid": "pool"}]}`,
			"/resource_providers/pool/inventories":                   fmt.Sprintf(`{"inventories": {"DISK_GB": {"total": %d, "allocation_ratio": 1}}}`, gb),
			"/resource_providers/pool/aggregates":                    `{"aggregates": ["all"]}`,
			"/resource_providers?member_of=in:all":                   asJSON(object{"resource_providers": f.providers()}),
		}
		f.survey = func(_ url.Values, answer *candidates) {
			for _, provider := range answer.Summaries {
				delete(provider.Stock, "DISK_GB")
			}
		}
	})
}

func TestAPoolsRoomIsSharedAndItsPendingClaimsCountOnce(t *testing.T) {
	f := newFake(t, 2, true)
	f.sharePool(2)
	for row, err := range f.bridge.Mirror.Client.Hosts(t.Context(), messages.Query{}) {
		expect(t, "the pool", []any{row.StoragePool, err}, []any{"ceph", nil})
	}
	// Each server has a disk of 1 GB, and stays pending.
	for n, host := range []string{"node-001", "node-002"} {
		r, ids := create(t, n, 1)
		f.change(func() { f.fates[ids[0]] = database.Fate{Known: true, Busy: true} })
		f.expectHosts(r, host)
		f.reshape(func() { f.pages["/resource_providers/pool/usages"] = fmt.Sprintf(`{"usages": {"DISK_GB": %d}}`, n+1) })
	}
	r, _ := create(t, 2, 1)
	f.expectRefusal(r, "DiskFilter left none")
}
