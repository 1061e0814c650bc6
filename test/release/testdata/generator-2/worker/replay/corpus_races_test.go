package replay

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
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
	// later adds the fields that format 2 ignores and later formats read.
	later   bool
	asked   []*messages.Request
	running map[string]map[string]guestOn // by node, then by instance
	// changes are those that have an id, and may be tried again.
	changes []core.Task
}

type guestOn struct {
	messages.Selection
	flavor messages.Flavor
}

// races begins in that format. From format 1 it is upgraded a third of the way through.
func races(t *testing.T, seed uint64, requests, format int, later bool) *simulation {
	c := &cloud{simulation: newCorpus(t, 10+seed, format), later: later, running: map[string]map[string]guestOn{}}
	for i := range 3 {
		w := new(simulatedWorker)
		var err error
		w.Core, err = core.New(core.Options{ID: fmt.Sprint("worker-", i), Settings: cloudSettings(i), MaxPayload: 1 << 20, Head: 1}, state.New(), w)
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
			if len(c.asked) == requests/3 {
				w.Submit(&core.Task{Op: new(messages.UpgradeJournal)})
			}
		case roll < 150:
			c.submitChange(w)
		case roll < 215:
			c.bootOrDelete()
		case roll < 220 && w.sent != nil:
			c.store("", w.sent)
		case roll < 224:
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
		}, [][]string{{"AggregateRamFilter", "AggregateNumInstancesFilter"}, {"IoOpsFilter", "NumInstancesFilter"}, {"DiskFilter", "calm", "allowed"}}[worker]...),
		"filter:calm.expression":                              {`host.num_io_ops < 6 || request.project_id == "p1"`},
		"filter:allowed.expression":                           {`!has(request.scheduler_hints.avoid) || request.scheduler_hints.avoid.all(name, name != host.host)`},
		"weigher:ram_share.expression":                        {`double(host.free_ram_mb + request.flavor.memory_mb) / double(host.total_usable_ram_mb)`},
		"weigher:ram_share.multiplier":                        {[]string{"-1", "0.5", "2"}[worker]},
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
		sizes = append(sizes, map[string]any{"instance_uuid": id, "name": "n" + id, "vcpus": g.flavor.VCPUs, "memory_mb": g.flavor.MemoryMB, "disk_gb": g.flavor.RootGB})
		if c.later {
			sizes[len(sizes)-1]["state"] = pick[any](c.simulation, "active", "stopped", "paused", "error", "resized", "migrating", "SHUTOFF", "", 7, []any{"x"})
		}
	}
	for n := range r.PCIDevicePools {
		r.PCIDevicePools[n].PhysicalNetwork = []string{"", "", "physnet1", "physnet2"}[n]
	}
	if !c.later && i%2 == 0 {
		c.store(host, c.marshal(r))
		return
	}
	var tree map[string]any
	check(c.t, json.Unmarshal([]byte(asJSON(r)), &tree))
	tree["instance_sizes"] = sizes
	if c.later {
		tree["storage_pool"] = []any{"ceph", "ceph", "ceph", "nfs", "", 7, map[string]any{"name": "ceph"}}[i%7]
		// A pool this small would refuse most of what the nodes take one by one.
		tree["local_gb"], tree["disk_available_least"] = 90, 90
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
		if len(s.Alternates) > 0 && s.NUMA == nil && c.random.IntN(8) == 0 {
			s.Host, s.Node = s.Alternates[0].Host, s.Alternates[0].Node
		}
		// The source of a move drops the instance at some later report, or never.
		for _, node := range slices.Sorted(maps.Keys(c.running)) {
			if _, runs := c.running[node][s.InstanceUUID]; runs && c.random.IntN(4) > 0 {
				delete(c.running[node], s.InstanceUUID)
			}
		}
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
		switch spreads := group == 3 || group == 4; {
		case spreads && n%2 == 0:
			r.Flavor.ExtraSpecs = map[string]string{"novasched:spread_by": "rack", "novasched:max_server_per_domain": "2"}
		case spreads:
			r.InstanceGroup.Rules = &messages.GroupRules{SpreadBy: pick(s, "rack", "rack", "availability_zone"), MaxServerPerDomain: pick[int64](s, 0, 3)}
		}
		if c.random.IntN(12) == 0 {
			r.InstanceGroup.UUID = ""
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
	switch c.random.IntN(28) {
	case 0, 1:
		r.InstanceUUIDs = append(r.InstanceUUIDs, r.InstanceUUIDs[0]+"b", r.InstanceUUIDs[0]+"c")
	case 2:
		r.InstanceUUIDs, r.NumInstances = nil, 2
	case 3, 4, 5: // a move, which keeps the group unless it names one
		r.InstanceUUIDs, r.ProjectID = c.someRunning(), ""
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
	case 12:
		r.InstanceUUIDs, r.Resize = c.someRunning(), true
	case 13, 14: // a resize on the instance's own node, sometimes of the disk alone
		id, g := c.someGuest()
		r.InstanceUUIDs, r.Resize, r.InstanceGroup, r.RequestedDestination = []string{id}, true, nil, &messages.Destination{Host: g.Host}
		if g.flavor.VCPUs > 0 && c.random.IntN(2) == 0 {
			r.Flavor = g.flavor
			r.Flavor.RootGB += 5
		}
	case 15:
		spec := messages.PCISpec{VendorID: "8086", PhysicalNetwork: pick(c.simulation, "physnet1", "physnet2", "physnet9")}
		r.PCIRequests = []messages.PCIRequest{{Count: 1, Spec: []messages.PCISpec{spec}, RequestID: "port"}}
	case 16:
		r.RequestedResources = []messages.RequestGroup{{RequesterID: "card", Resources: map[string]int64{"VGPU": 1}, ForbiddenTraits: []string{"CUSTOM_OLD"}}}
	case 17:
		r.InstanceUUIDs = []string{fmt.Sprintf("0A1B2C3D-0000-4000-8000-%012X", 0xABC000+len(c.asked))}
	case 18:
		r.SchedulerHints = map[string][]string{"avoid": {host, "h0", "h3"}}
	case 19:
		r.InstanceUUIDs, r.NumInstances = nil, 6
	case 20:
		if c.random.IntN(4) == 0 {
			r.Flavor.ExtraSpecs = bulkySpecs(17)
		}
	}
}

// bulkySpecs take about so many KiB. No filter reads them.
func bulkySpecs(kib int) map[string]string {
	specs := map[string]string{}
	for i := range kib * 4 {
		specs[fmt.Sprintf("note:%03d", i)] = strings.Repeat("x", 245)
	}
	return specs
}

// someGuest picks an instance that a node runs.
func (c *cloud) someGuest() (string, guestOn) {
	if len(c.running) > 0 {
		guests := c.running[pick(c.simulation, slices.Sorted(maps.Keys(c.running))...)]
		if len(guests) > 0 {
			id := pick(c.simulation, slices.Sorted(maps.Keys(guests))...)
			return id, guests[id]
		}
	}
	return "none", guestOn{Selection: messages.Selection{Host: "h0"}}
}

func (c *cloud) someRunning() []string {
	id, _ := c.someGuest()
	return []string{id}
}

// submitChange sends a new change, mostly with an id, or a late try of an earlier one.
func (c *cloud) submitChange(w *simulatedWorker) {
	if len(c.changes) > 0 && c.random.IntN(6) == 0 {
		again := c.changes[max(0, len(c.changes)-1-c.random.IntN(30))]
		w.Submit(&again)
		return
	}
	task := core.Task{Op: c.operation(w)}
	switch task.Op.(type) {
	case *state.DeadNode, *messages.Heartbeat:
	default:
		task.ChangeID = pick(c.simulation, "", "shared", fmt.Sprint("c", len(c.changes)), fmt.Sprint("c", len(c.changes)))
		c.changes = append(c.changes, task)
	}
	w.Submit(&task)
}

func (c *cloud) description() messages.InstanceDescription {
	s := c.simulation
	id, g := c.someGuest()
	d := *c.recent().Description()
	d.InstanceUUID, d.Name, d.Movable = pick(s, id, id, id, c.recent().InstanceUUIDs[0]), pick(s, "", "named"), pick(s, nil, new(true), new(false))
	d.InstanceGroup, d.LeaveGroup = pick(s, nil, c.recent().InstanceGroup), c.random.IntN(6) == 0
	if c.random.IntN(2) == 0 && g.flavor.VCPUs > 0 {
		d.Flavor, d.NUMA, d.PCI = g.flavor, g.NUMA, g.PCI
	}
	return d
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
	switch c.random.IntN(20) {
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
	case 7, 8, 9:
		return &messages.DescribeInstances{Instances: []messages.InstanceDescription{c.description(), c.description()}}
	case 10, 11:
		return &messages.Release{InstanceUUIDs: earlier.InstanceUUIDs, Resized: true}
	}
	return &messages.Release{InstanceUUIDs: earlier.InstanceUUIDs[:1+c.random.IntN(len(earlier.InstanceUUIDs))], RequestID: pick(s, "", earlier.RequestID, earlier.RequestID, "other")}
}
