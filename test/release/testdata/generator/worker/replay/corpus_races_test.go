package replay

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/core"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

const cloudHosts = 18

// cloud is racing workers, with nodes that run what was placed on them.
type cloud struct {
	*simulation
	// later adds the fields that format 1 ignores and later formats read.
	later   bool
	asked   []*messages.Request
	running map[string]map[string]guestOn // by node, then by instance
}

type guestOn struct {
	messages.Selection
	flavor messages.Flavor
}

func races(t *testing.T, seed uint64, requests int, later bool) *simulation {
	c := &cloud{simulation: newCorpus(t, 10+seed), later: later, running: map[string]map[string]guestOn{}}
	for i := range 3 {
		w := new(simulatedWorker)
		var err error
		w.Core, err = core.New(core.Options{ID: fmt.Sprint("worker-", i), Settings: cloudSettings(i), MaxPayload: 1 << 20}, state.New(), w)
		check(t, err)
		c.workers = append(c.workers, w)
	}
	for i := range cloudHosts {
		c.reportNode(i, "")
		c.workers[0].Submit(&core.Task{Op: &messages.Heartbeat{Host: fmt.Sprint("h", i)}})
	}
	for i := range 4 {
		c.workers[0].Submit(&core.Task{Op: c.rack(i)})
	}
	c.finish()
	for len(c.asked) < requests {
		switch w, roll := pick(c.simulation, c.workers...), c.random.IntN(400); {
		case roll < 110:
			c.request(w)
		case roll < 150:
			w.Submit(&core.Task{Op: c.operation(w)})
		case roll < 200:
			c.bootOrDelete()
		case roll < 205 && w.sent != nil:
			c.store("", w.sent)
		case roll < 210:
			c.now = c.now.Add(pick(c.simulation, -time.Second, 20*time.Second, 61*time.Second, 121*time.Second))
		default:
			c.run(w)
		}
	}
	c.finish()
	return c.simulation
}

func cloudSettings(worker int) plugin.Settings {
	return plugin.Settings{
		"filter_scheduler.ram_weight_multiplier": {[]string{"-3", "-3", "1"}[worker]},
		"filter_scheduler.host_subset_size":      {[]string{"1", "1", "3"}[worker]},
		"novasched.claim_ttl":                    {[]string{"120", "120", "600"}[worker]},
		"DEFAULT.service_down_time":              {"100000"},
		"filter_scheduler.enabled_filters": append([]string{
			"ComputeFilter", "AvailabilityZoneFilter", "ServerGroupAntiAffinityFilter", "ServerGroupAffinityFilter",
			"NUMATopologyFilter", "PciPassthroughFilter", "SameHostFilter", "DifferentHostFilter",
		}, [][]string{{"AggregateRamFilter", "AggregateNumInstancesFilter"}, {"IoOpsFilter", "NumInstancesFilter"}, {"DiskFilter"}}[worker]...),
		"compute.packing_host_numa_cells_allocation_strategy": {fmt.Sprint(worker == 1)},
		"pci.alias": {
			`{"name": "gpu", "vendor_id": "10de", "product_id": "20b0"}`,
			`{"name": "nic", "vendor_id": "8086", "product_id": "154c", "device_type": "type-VF", "numa_policy": "preferred"}`,
		},
	}
}

func (c *cloud) rack(i int) state.Op {
	rack := messages.Aggregate{Name: fmt.Sprint("rack", i), Metadata: map[string]string{
		"rack": fmt.Sprint("r", i), "availability_zone": fmt.Sprint("az", i%2), "max_instances_per_host": pick(c.simulation, "6", "50"),
		"ram_allocation_ratio": pick(c.simulation, "1", "1.5"),
	}}
	for host := i; host < cloudHosts; host += 4 {
		if c.random.IntN(8) > 0 {
			rack.Hosts = append(rack.Hosts, fmt.Sprint("h", host))
		}
	}
	return &messages.UpdateAggregates{Aggregates: []messages.Aggregate{rack}}
}

func (c *cloud) reportNode(i int, node string) {
	host := fmt.Sprint("h", i)
	if node == "" {
		node = pick(c.simulation, host, []string{host + ".second", host, host}[min(i%6, 2)])
	}
	r := &messages.NodeReport{
		Host: host, Node: node, VCPUs: 16, MemoryMB: int64(12+4*(i%3)) << 10, LocalGB: 200, MemoryMBUsed: 512, MemoryMBReserved: 512,
		Cell: fmt.Sprint("cell", i%2), DiskAvailableLeast: new(int64(150)), FailedBuilds: int64(i % 7 / 6), CPUAllocationRatio: float64(i % 3),
		Resources: map[string]messages.Inventory{"VGPU": {Total: int64(i % 4)}}, Traits: []string{"COMPUTE_SOCKET_PCI_NUMA_AFFINITY"},
	}
	if i%3 > 0 {
		addHardware(r, i%3 == 1)
	}
	var sizes []map[string]any
	for _, id := range slices.Sorted(maps.Keys(c.running[node])) {
		g := c.running[node][id]
		countGuest(r, g)
		sizes = append(sizes, map[string]any{"instance_uuid": id, "name": "n" + id, "vcpus": g.flavor.VCPUs, "memory_mb": g.flavor.MemoryMB})
	}
	if !c.later {
		c.store(host, c.marshal(r))
		return
	}
	var tree map[string]any
	check(c.t, json.Unmarshal([]byte(asJSON(r)), &tree))
	tree["instance_sizes"] = sizes
	pools, _ := tree["pci_device_pools"].([]any)
	for n, pool := range pools {
		pool.(map[string]any)["physical_network"] = fmt.Sprint("physnet", n)
	}
	c.store(host, packed(c.t, tree))
}

func addHardware(r *messages.NodeReport, threads bool) {
	r.NUMATopology = new(messages.NUMATopology)
	for id := range int64(4) {
		first := id * 8
		cell := messages.NUMACell{
			ID: id, Socket: new(id / 2), CPUSet: []int64{first, first + 1}, PCPUSet: []int64{first + 2, first + 3, first + 4, first + 5}, MemoryMB: r.MemoryMB / 4,
			MemPages: []messages.MemPages{{SizeKB: 4, Total: 1 << 19}, {SizeKB: 2048, Total: 513, Reserved: 1}, {SizeKB: 1 << 20, Total: id % 2}},
		}
		if threads {
			cell.Siblings = [][]int64{{first + 2, first + 4}, {first + 3, first + 5}}
		}
		r.NUMATopology.Cells = append(r.NUMATopology.Cells, cell)
	}
	if threads {
		r.Traits = append(r.Traits, "HW_CPU_HYPERTHREADING")
	}
	r.PCIDevicePools = []messages.PCIPool{
		{VendorID: "10de", ProductID: "20b0", NUMANode: new(int64(1)), Count: 2}, {VendorID: "10de", ProductID: "20b0", Count: 1},
		{VendorID: "8086", ProductID: "154c", DevType: "type-VF", NUMANode: new(int64(2)), Count: 2},
		{VendorID: "8086", ProductID: "154c", DevType: "type-VF", NUMANode: new(int64(2)), Count: 2},
	}
}

func countGuest(r *messages.NodeReport, g guestOn) {
	r.Instances = append(r.Instances, g.InstanceUUID)
	r.VCPUsUsed, r.MemoryMBUsed, r.LocalGBUsed = r.VCPUsUsed+g.flavor.VCPUs, r.MemoryMBUsed+g.flavor.MemoryMB, r.LocalGBUsed+g.flavor.RootGB
	for _, claim := range g.PCI {
		for i, pool := range r.PCIDevicePools {
			if pool.VendorID == claim.VendorID && (pool.NUMANode == nil) == (claim.NUMANode == nil) && pool.Count >= claim.Count {
				r.PCIDevicePools[i].Count -= claim.Count
				break
			}
		}
	}
	if g.NUMA == nil {
		return
	}
	for _, claim := range g.NUMA.Cells {
		cell := &r.NUMATopology.Cells[claim.ID]
		cell.PinnedCPUs, cell.MemoryMBUsed = append(cell.PinnedCPUs, claim.PinnedCPUs...), cell.MemoryMBUsed+claim.MemoryMB
		cell.VCPUsUsed += claim.VCPUs - int64(len(claim.PinnedCPUs))
		for i, pages := range cell.MemPages {
			if pages.SizeKB == claim.PageSizeKB {
				cell.MemPages[i].Used += claim.MemoryMB << 10 / pages.SizeKB
			}
		}
	}
}

func (c *cloud) recent() *messages.Request {
	if len(c.asked) == 0 {
		return &messages.Request{RequestID: "none", InstanceUUIDs: []string{"none"}, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1}}
	}
	return c.asked[max(0, len(c.asked)-1-c.random.IntN(40))]
}

func (c *cloud) bootOrDelete() {
	request := c.recent()
	for _, s := range c.told[request.RequestID].Selections {
		if c.running[s.Node] == nil {
			c.running[s.Node] = map[string]guestOn{}
		}
		c.running[s.Node][s.InstanceUUID] = guestOn{s, request.Flavor}
		var i int
		_, _ = fmt.Sscanf(s.Host, "h%d", &i)
		if ids := slices.Sorted(maps.Keys(c.running[s.Node])); len(ids) > 3 {
			delete(c.running[s.Node], pick(c.simulation, ids...))
		}
		c.reportNode(i, s.Node)
	}
	if c.random.IntN(3) == 0 {
		c.reportNode(c.random.IntN(cloudHosts), "")
	}
}

var cloudSpecs = []map[string]string{
	{"hw:cpu_policy": "dedicated"}, {"hw:cpu_policy": "dedicated", "hw:cpu_thread_policy": "require"},
	{"hw:cpu_policy": "dedicated", "hw:cpu_thread_policy": "isolate", "hw:emulator_threads_policy": "isolate"},
	{"hw:cpu_policy": "dedicated", "hw:cpu_thread_policy": "prefer", "hw:numa_nodes": "2", "hw:emulator_threads_policy": "isolate"},
	{"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "1"}, {"hw:numa_nodes": "2"}, {"resources:VGPU": "1"},
	{"hw:mem_page_size": "large"}, {"hw:mem_page_size": "small"}, {"hw:mem_page_size": "any"}, {"hw:mem_page_size": "1GB"},
	{"pci_passthrough:alias": "gpu:1,nic:3"}, {"pci_passthrough:alias": "gpu:1", "hw:numa_nodes": "1"},
	{"pci_passthrough:alias": "gpu:1,nic:1", "hw:numa_nodes": "2", "hw:pci_numa_affinity_policy": "required"},
	{"pci_passthrough:alias": "nic:1", "hw:cpu_policy": "dedicated", "hw:pci_numa_affinity_policy": "socket"},
	{"pci_passthrough:alias": "nic:2", "hw:numa_nodes": "1"},
}

func (c *cloud) request(w *simulatedWorker) {
	s, n := c.simulation, len(c.asked)
	r := &messages.Request{RequestID: fmt.Sprint("r", n), InstanceUUIDs: []string{fmt.Sprint("vm", n)}, ProjectID: pick(s, "", "p1", "p2"),
		Flavor: messages.Flavor{Name: "f", VCPUs: 2, MemoryMB: pick[int64](s, 1024, 1024, 2048, 4096), RootGB: 10, EphemeralGB: pick[int64](s, 0, 5), SwapMB: pick[int64](s, 0, 512)}}
	if c.random.IntN(3) == 0 {
		r.Flavor.ExtraSpecs = pick(s, cloudSpecs...)
	}
	if group := c.random.IntN(24); group < 8 {
		policies := []messages.Policy{messages.AntiAffinity, messages.Affinity, messages.SoftAffinity, messages.SoftAntiAffinity}
		r.InstanceGroup = &messages.InstanceGroup{UUID: fmt.Sprint("g", group), Policy: policies[group%4], Members: c.recent().InstanceUUIDs[:c.random.IntN(2)]}
		if group == 0 {
			r.InstanceGroup.Rules = &messages.GroupRules{MaxServerPerHost: 2}
		}
		if c.later {
			r.Flavor.ExtraSpecs = map[string]string{"novasched:spread_by": "rack", "hw:ephemeral_encryption": "true"}
		}
	}
	c.varyRequest(r)
	c.asked = append(c.asked, r)
	if len(r.InstanceUUIDs) == 0 {
		c.asked[n] = scheduler.NewJob(r).Request
	}
	// encoding/json sorts keys, and the MessagePack encoder does not.
	payload := []byte(asJSON(r))
	if r.Flavor.ExtraSpecs == nil {
		payload = c.marshal(r)
	}
	for _, w := range pick(s, []*simulatedWorker{w}, []*simulatedWorker{w}, []*simulatedWorker{w}, c.workers[:2]) {
		w.Submit(&core.Task{Job: scheduler.NewJob(r), Payload: payload, Reply: func(reply any) { c.told[r.RequestID] = *reply.(*messages.Reply) }})
	}
}

func (c *cloud) varyRequest(r *messages.Request) {
	host, earlier := fmt.Sprint("h", c.random.IntN(cloudHosts)), c.recent()
	switch c.random.IntN(20) {
	case 0, 1:
		r.InstanceUUIDs = append(r.InstanceUUIDs, r.InstanceUUIDs[0]+"b", r.InstanceUUIDs[0]+"c")
	case 2:
		r.InstanceUUIDs, r.NumInstances = nil, 2
	case 3, 4, 5: // a move, which in format 1 forgets the group unless it names one
		r.InstanceUUIDs = earlier.InstanceUUIDs[:1]
	case 6: // a resize in place
		if at := c.told[earlier.RequestID].Selections; len(at) > 0 {
			r.InstanceUUIDs, r.RequestedDestination = earlier.InstanceUUIDs[:1], &messages.Destination{Host: at[0].Host}
		}
	case 7: // other content under a known id
		r.RequestID = c.latest(r).RequestID
	case 8:
		r.AvailabilityZone, r.IsBFV, r.Image = "az1", true, &messages.Image{ID: "image", DiskFormat: "raw", Properties: map[string]string{"os_type": "linux"}}
	case 9:
		r.ForceHosts = []string{host}
	case 10:
		r.IgnoreHosts, r.Retry = []string{host}, &messages.Retry{Hosts: [][2]string{{"h1", "h1"}}}
	case 11:
		r.SchedulerHints = map[string][]string{pick(c.simulation, "same_host", "different_host"): earlier.InstanceUUIDs}
	}
}

// latest is the last request, which its worker may not have decided yet.
func (c *cloud) latest(first *messages.Request) *messages.Request {
	if len(c.asked) == 0 {
		return first
	}
	return c.asked[len(c.asked)-1]
}

func (c *cloud) operation(w *simulatedWorker) state.Op {
	s, host, earlier := c.simulation, fmt.Sprint("h", c.random.IntN(cloudHosts)), c.recent()
	switch c.random.IntN(16) {
	case 0, 1:
		return &messages.UpdateService{Host: host, Disabled: new(c.random.IntN(4) == 0), DisabledReason: pick(s, nil, new("repair")), ForcedDown: pick(s, nil, new(false), new(false), new(true))}
	case 2, 3:
		return c.rack(c.random.IntN(4))
	case 4:
		return pick[state.Op](s, &messages.DeleteAggregate{Name: "rack3"}, &messages.DeleteNode{Host: host}, &messages.DeleteNode{Host: "h6", Node: "h6.second"})
	case 5:
		if dead, _ := w.Fleet().DeadNodes(5*time.Minute, 0); len(dead) > 0 {
			return dead[0]
		}
		return &state.DeadNode{Host: host, Node: host, ReportSeq: 1, Silence: time.Hour}
	case 6:
		return &messages.Heartbeat{Host: host}
	}
	return &messages.Release{InstanceUUIDs: earlier.InstanceUUIDs[:1+c.random.IntN(len(earlier.InstanceUUIDs))], RequestID: pick(s, "", earlier.RequestID, earlier.RequestID, "other")}
}
