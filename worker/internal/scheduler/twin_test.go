package scheduler

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/filters"
	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/weighers"
)

var twinSeeds = flag.Int("twin-seeds", 24, "how many seeds TestIndexAgreesWithScan runs")

// Plug-ins that promise nothing, as a third party's may.
func init() {
	filters.Register(filters.Filter{Name: "OddFilter", New: func(plugin.Settings) (filters.Prepare, error) {
		return func(spec *plugin.RequestSpec) (filters.Check, error) {
			return filters.Check{Passes: func(h *state.HostState) bool { return (h.NumIOOps()+int64(len(spec.Instance)))%5 != 0 }}, nil
		}, nil
	}})
	weighers.Register(weighers.Weigher{
		Name: "OddWeigher", Multiplier: plugin.Option{Section: "test", Name: "odd_multiplier", Kind: plugin.Float, Default: "0.5"},
		New: func(plugin.Settings) (weighers.Scale, error) {
			return weighers.Scale{Prepare: func(spec *plugin.RequestSpec) weighers.Score {
				if spec.ProjectID != "p0" {
					return weighers.Score{}
				}
				return weighers.Score{Raw: func(h *state.HostState) float64 { return float64((h.FreeRAMMB() + spec.Flavor.VCPUs) % 7) }}
			}}, nil
		},
	})
}

type dice struct {
	*rand.Rand
	hosts, instances int
	// variety is how many values each figure of a report takes. With 1, all nodes tie.
	variety int64
	format  int
	// groups is how many server groups each policy has. With 1, most requests name one, so that it grows large.
	groups int
}

func pick[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }
func (d *dice) host() string     { return "h" + strconv.Itoa(d.IntN(d.hosts)) }
func (d *dice) instance() string { return "vm" + strconv.Itoa(d.IntN(d.instances+1)) }

func (d *dice) several(most int, one func() string) (list []string) {
	for range 1 + d.IntN(most) {
		list = append(list, one())
	}
	return list
}

var multiplierKeys = []string{
	"ram_weight_multiplier", "cpu_weight_multiplier", "disk_weight_multiplier", "io_ops_weight_multiplier",
	"num_instances_weight_multiplier", "soft_anti_affinity_weight_multiplier", "hypervisor_version_weight_multiplier", "pci_weight_multiplier",
}

func (d *dice) settings() plugin.Settings {
	enabled := []string{
		"ComputeFilter", "ComputeCapabilitiesFilter", "ServerGroupAntiAffinityFilter", "ServerGroupAffinityFilter", "SameHostFilter",
		"DifferentHostFilter", "JsonFilter", "AggregateInstanceExtraSpecsFilter", "NUMATopologyFilter",
	}
	for _, name := range []string{"AggregateRamFilter", "DiskFilter", "AggregateIoOpsFilter", "NumInstancesFilter", "AggregateMultiTenancyIsolation", "OddFilter"} {
		if d.oneIn(3) {
			enabled = append(enabled, name)
		}
	}
	d.Shuffle(len(enabled), func(i, j int) { enabled[i], enabled[j] = enabled[j], enabled[i] })
	s := plugin.Settings{
		"filter_scheduler.enabled_filters":                 enabled,
		"filter_scheduler.host_subset_size":                {pick(d, "1", "1", "4")},
		"filter_scheduler.shuffle_best_same_weighed_hosts": {pick(d, "false", "false", "true")},
		"scheduler.max_attempts":                           {pick(d, "1", "3", "6")},
		"DEFAULT.service_down_time":                        {pick(d, "60", "3600")},
		"novasched.claim_ttl":                              {pick(d, "0", "90")},
	}
	for i, packing := 0, d.oneIn(3); i < len(multiplierKeys); i++ {
		if packing && i < 3 {
			s["filter_scheduler."+multiplierKeys[i]] = []string{"-1"}
		} else if d.oneIn(4) {
			s["filter_scheduler."+multiplierKeys[i]] = []string{pick(d, "0", "0.1", "2.5", "1e6")}
		}
	}
	if d.oneIn(4) {
		s["metrics.weight_setting"], s["metrics.required"] = []string{"load=-0.3"}, []string{pick(d, "true", "false")}
	}
	if d.oneIn(2) {
		d.addExpressions(s)
	}
	return s
}

func (d *dice) report(host string) *messages.NodeReport {
	some := func(most int64) int64 { return d.Int64N(d.variety) * most / d.variety }
	r := &messages.NodeReport{
		Host: host, Node: host + pick(d, "", "", "", "", "", "-b"), VCPUs: 16, MemoryMB: 32768 + some(4)*16384, LocalGB: 400,
		VCPUsUsed: some(70), MemoryMBUsed: some(36000), LocalGBUsed: some(400), NumIOOps: some(4), HypervisorVersion: 6002000 + some(3),
		Cell: pick(d, "a", "a", "a", "b"), Traits: pick(d, nil, []string{"CUSTOM_X"}),
	}
	if !d.oneIn(10) {
		r.Metrics = map[string]float64{"load": float64(some(100)) / 7}
	}
	if d.variety > 1 && d.oneIn(40) {
		r.FailedBuilds = 2
		r.DiskAvailableLeast = new(some(90))
		r.Metrics = map[string]float64{"load": pick(d, 1e308, -1e308, 1e-320)}
	}
	if d.oneIn(4) {
		r.Instances = d.several(3, d.instance)
	}
	if d.format >= 3 && d.oneIn(4) {
		r.StoragePool = pick(d, "ceph", "nfs")
		r.LocalGB = int64(d.hosts) * 40
	}
	if d.format >= 3 && len(r.Instances) > 0 {
		r.InstanceSizes = []messages.InstanceSize{{InstanceUUID: r.Instances[0], VCPUs: 2, MemoryMB: 2048, DiskGB: 10, State: pick(d, messages.StateRunning, messages.StateStopped)}}
	}
	if d.oneIn(3) {
		r.Resources = map[string]messages.Inventory{"VGPU": {Total: 2}}
		r.NUMATopology = &messages.NUMATopology{Cells: []messages.NUMACell{
			{ID: 0, PCPUSet: []int64{0, 1, 2, 3}, MemoryMB: 16384}, {ID: 1, PCPUSet: []int64{4, 5}, MemoryMB: 16384},
		}}
	}
	return r
}

func (d *dice) aggregate() state.Op {
	metadata := pick(d,
		map[string]string{"availability_zone": pick(d, "east", "west")}, map[string]string{"ssd": "true", "w0_weight_multiplier": "-4"},
		map[string]string{"filter_tenant_id": "p1"}, map[string]string{"ram_allocation_ratio": "1.5", "max_io_ops_per_host": "3"},
		map[string]string{"rack": pick(d, "r1", "r9", "r1,r2", "")},
		map[string]string{pick(d, multiplierKeys...): pick(d, "-2", "0", "3.5", "many")},
	)
	return &messages.UpdateAggregates{Aggregates: []messages.Aggregate{
		{Name: "a" + strconv.Itoa(d.IntN(6)), Hosts: d.several(d.hosts, d.host), Metadata: metadata},
	}}
}

// racks puts most hosts in one of a few racks.
func (d *dice) racks() state.Op {
	racks := make([]messages.Aggregate, pick(d, 2, 5, 30))
	for i := range racks {
		racks[i] = messages.Aggregate{Name: "rack" + strconv.Itoa(i), Metadata: map[string]string{"rack": "r" + strconv.Itoa(i)}}
	}
	for n := range d.hosts {
		if rack := &racks[n*len(racks)/d.hosts]; !d.oneIn(20) {
			rack.Hosts = append(rack.Hosts, "h"+strconv.Itoa(n))
		}
	}
	return &messages.UpdateAggregates{Aggregates: racks}
}

func (d *dice) group() *messages.InstanceGroup {
	policy := pick(d, messages.Affinity, messages.AntiAffinity, messages.AntiAffinity, messages.SoftAffinity, messages.SoftAntiAffinity, messages.SoftAntiAffinity)
	g := &messages.InstanceGroup{
		UUID: string(policy) + strconv.Itoa(d.IntN(d.groups)), Policy: policy, Members: pick(d, nil, nil, d.several(4, d.instance)),
		Rules: &messages.GroupRules{MaxServerPerHost: pick[int64](d, 1, 1, 1, 2)},
	}
	if d.format >= 2 && strings.HasSuffix(string(policy), "anti-affinity") && d.oneIn(3) {
		g.UUID += pick(d, "", "-spread")
		g.Rules.SpreadBy, g.Rules.MaxServerPerDomain = pick(d, "rack", "rack", "availability_zone"), pick[int64](d, 1, 2, 6)
	}
	return g
}

func (d *dice) request(id int) *messages.Request {
	size := pick[int64](d, 1, 1, 2, 4, 4, 8, 40)
	r := &messages.Request{
		RequestID: "r" + strconv.Itoa(id), ProjectID: "p" + strconv.Itoa(d.IntN(12)),
		Flavor: messages.Flavor{VCPUs: min(size, 8), MemoryMB: 2048 * size, RootGB: 10 * size},
	}
	for range pick(d, 1, 1, 1, 1, 1, 1, 1, 2, 5, 25) {
		d.instances++
		if d.oneIn(12) || d.groups == 1 && d.oneIn(6) {
			r.InstanceUUIDs = append(r.InstanceUUIDs, d.instance())
		} else {
			r.InstanceUUIDs = append(r.InstanceUUIDs, "vm"+strconv.Itoa(d.instances))
		}
	}
	slices.Sort(r.InstanceUUIDs)
	r.InstanceUUIDs = slices.Compact(r.InstanceUUIDs)
	for range d.IntN(3) {
		d.constrain(r)
	}
	if d.groups == 1 && !d.oneIn(4) {
		r.InstanceGroup = d.group()
	}
	if d.format >= 2 && d.oneIn(12) {
		r.Resize, r.InstanceUUIDs = true, []string{d.instance()}
	}
	r.Inherit = d.format >= 3 && len(r.InstanceUUIDs) == 1 && d.oneIn(2)
	return r
}

func (d *dice) constrain(r *messages.Request) {
	switch d.IntN(12) {
	case 0:
		r.AvailabilityZone = pick(d, "east", "west", "nova")
	case 1, 2:
		r.Flavor.ExtraSpecs = pick(d,
			map[string]string{"trait:CUSTOM_X": pick(d, "required", "forbidden")}, map[string]string{"ssd": "true"},
			map[string]string{"resources:VGPU": "1"}, map[string]string{"hw:cpu_policy": "dedicated"},
			map[string]string{"capabilities:free_ram_mb": ">= 20000"}, map[string]string{"resources:CUSTOM_" + strconv.Itoa(d.IntN(99)): "1"},
		)
	case 3, 4, 5:
		r.InstanceGroup = d.group()
	case 6:
		r.SchedulerHints = map[string][]string{pick(d, "same_host", "different_host"): d.several(5, d.instance)}
	case 7:
		r.SchedulerHints = map[string][]string{"query": {pick(d, `["<", "$num_io_ops", 2]`, `[">", "$free_ram_mb", 30000]`)}}
	case 8:
		r.IgnoreHosts, r.Retry = d.several(d.hosts/2, d.host), &messages.Retry{Hosts: [][2]string{{"h1", "h1"}}}
	case 9:
		r.ForceHosts = d.several(6, func() string { return strings.ToUpper(d.host()) })
	case 10:
		r.RequestedDestination = pick(d, &messages.Destination{Host: d.host()}, &messages.Destination{Cell: "b", AllowCrossCellMove: d.oneIn(2)})
	default:
		r.Explain = d.oneIn(4)
	}
}

func (d *dice) disturb(r *rig) {
	switch d.IntN(16) {
	case 0:
		r.record.Time = r.record.Time.Add(time.Duration(d.IntN(9000)) * time.Millisecond)
		for range d.hosts / 3 {
			r.apply(&messages.Heartbeat{Host: d.host()})
		}
	case 1, 2, 3:
		r.apply(d.report(d.host()))
	case 4:
		d.hosts++
		r.apply(d.report("h"+strconv.Itoa(d.hosts-1)), &messages.Heartbeat{Host: "h" + strconv.Itoa(d.hosts-1)})
	case 5:
		r.apply(pick(d, d.aggregate(), state.Op(&messages.DeleteNode{Host: d.host()}), state.Op(&messages.DeleteAggregate{Name: "a1"}),
			state.Op(&messages.UpdateService{Host: d.host(), Disabled: new(d.oneIn(2))})))
	case 10, 11:
		d.confirm(r)
	case 12:
		if d.format >= 2 {
			r.apply(&messages.DescribeInstances{Instances: []messages.InstanceDescription{
				{InstanceUUID: d.instance(), Flavor: messages.Flavor{VCPUs: 2, MemoryMB: 4096}, InstanceGroup: d.group()},
			}})
		}
	case 13:
		if d.format >= 3 {
			d.reserve(r)
		}
	case 6, 7, 8, 9:
		r.apply(&messages.Release{InstanceUUIDs: d.several(12, d.instance)})
	}
}

// reserve makes or ends a reservation, and tends the others as a worker does.
func (d *dice) reserve(r *rig) {
	name := "held" + strconv.Itoa(d.IntN(6))
	size := pick[int64](d, 1, 2, 4)
	switch {
	case r.fleet.Reservation(name) != nil:
		r.apply(&messages.Unreserve{Name: name})
	case d.oneIn(5):
		r.reserve(&messages.Reserve{Name: name, Failover: true})
	default:
		r.reserve(&messages.Reserve{Name: name, Count: 1 + d.Int64N(6), Request: messages.Request{
			ProjectID: "p" + strconv.Itoa(d.IntN(12)), Flavor: messages.Flavor{VCPUs: size, MemoryMB: 2048 * size, RootGB: 10 * size},
		}})
	}
	for _, reservation := range r.fleet.Reservations() {
		if op := r.Tend(reservation); op != nil {
			r.apply(op)
		}
	}
}

// confirm has a few nodes report the instances that are pending on them, so that later requests move or resize those.
func (d *dice) confirm(r *rig) {
	for _, claim := range r.fleet.Claims("", d.instance(), 5) {
		report := *r.fleet.Node(claim.Host, claim.Node).Report()
		if !slices.Contains(report.Instances, claim.InstanceUUID) {
			report.Instances = append(slices.Clone(report.Instances), claim.InstanceUUID)
			report.MemoryMBUsed += claim.Resources[state.MemoryMB]
			r.apply(&report)
		}
	}
}

// TestIndexAgreesWithScan holds every part of each decision against the plain scan's, to the last bit.
func TestIndexAgreesWithScan(t *testing.T) {
	placed, refused := 0, 0
	for seed := range *twinSeeds {
		d := &dice{Rand: rand.New(rand.NewPCG(uint64(seed), 7))}
		d.hosts, d.variety = pick(d, 5, 40, 150, 150, 400), pick[int64](d, 1, 3, 1000, 1000)
		d.format, d.groups = pick(d, 1, 2, 3, 3, 3, 3), pick(d, 1, 3)
		settings := d.settings()
		r := newRigIn(t, d.format, settings)
		twin, _ := New(settings, r.fleet)
		twin.Close()
		for n := range d.hosts {
			r.apply(d.report("h"+strconv.Itoa(n)), &messages.Heartbeat{Host: "h" + strconv.Itoa(n)})
		}
		for range d.IntN(4) {
			r.apply(d.aggregate())
		}
		r.apply(d.racks())
		for id := range 250 {
			d.disturb(r)
			job, candidates := NewJob(d.request(id)), pick(d, 1, 8, 32)
			decision, reply := r.Decide(job, candidates)
			wantDecision, wantReply := twin.Decide(job, candidates)
			if !reflect.DeepEqual(reply, wantReply) || !reflect.DeepEqual(decision, wantDecision) {
				t.Fatalf("seed %d, request %s\nsettings %v\nindex %s\nscan  %s", seed, show(job.Request), settings, show(reply, decision), show(wantReply, wantDecision))
			}
			if decision == nil && strings.Contains(reply.Error.Message, "not all in one server group") {
				continue
			} else if decision == nil {
				t.Fatalf("seed %d: %s is invalid: %v", seed, show(job.Request), reply.Error)
			}
			if decision.Claim != nil {
				// Replay knows only how many candidates the claim carried.
				if again, _ := r.Decide(job, len(decision.Claim.Placements[0].Candidates)); !reflect.DeepEqual(again, decision) {
					t.Fatalf("seed %d: deciding again gave\n%s\nnot\n%s", seed, show(again), show(decision))
				}
			}
			folded, final := Settle(reply, r.apply(decision)[0])
			if !final || !reflect.DeepEqual(folded, reply) {
				t.Fatalf("seed %d: the fold disagrees with an unopposed decision\n%s\n%s", seed, show(reply), show(folded))
			}
			if reply.Error == nil {
				placed++
			} else {
				refused++
			}
		}
	}
	if placed < refused/2 || refused < placed/20 {
		t.Errorf("%d placed and %d refused: the test no longer covers both", placed, refused)
	}
}

func show(values ...any) string {
	text, err := json.Marshal(values)
	if err != nil {
		return fmt.Sprint(err)
	}
	return string(text[:min(len(text), 3000)])
}
