package scheduler

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/workload"
)

// This file makes the inputs that are legal but costly, for the tests of the budget and for the benchmarks below.

var small = messages.Flavor{VCPUs: 1, MemoryMB: 512}

func ids(prefix string, n int) (list []string) {
	for i := range n {
		list = append(list, prefix+strconv.Itoa(i))
	}
	return list
}

// featureFleet has hosts whose cpu_info holds two equal lists of 150 features. No two are of one kind.
func featureFleet(tb testing.TB, hosts int) *rig {
	r := newRig(tb, plugin.Settings{"filter_scheduler.enabled_filters": {"JsonFilter", "ComputeCapabilitiesFilter"}})
	features := `["` + strings.Join(ids("feature", 150), `", "`) + `"]`
	for n, host := range ids("h", hosts) {
		r.apply(&messages.NodeReport{
			Host: host, Node: host, VCPUs: 64, MemoryMB: 65536, CPUInfo: fmt.Sprintf(`{"serial": %d, "features": %s, "flags": %[2]s}`, n, features),
		})
	}
	return r
}

// comparing asks that the features equal an attribute, so many times over.
func comparing(id, attribute string, times int) *messages.Request {
	query := `["=","$cpu_info.features"` + strings.Repeat(`,"$cpu_info.`+attribute+`"`, times) + `]`
	return &messages.Request{RequestID: id, Flavor: small, SchedulerHints: map[string][]string{"query": {query}}}
}

// deviceFleet has nodes of 16 cells, each cell with devices of three of 12 kinds. Its guests
// have 6 cells and want one device of each kind near them, which is as hard as set cover.
func deviceFleet(tb testing.TB, hosts int) (*rig, func(id string, guests int) *messages.Request) {
	settings, wanted := plugin.Settings{"filter_scheduler.enabled_filters": {"NUMATopologyFilter", "PciPassthroughFilter"}}, []string{}
	for kind := range 12 {
		settings["pci.alias"] = append(settings["pci.alias"], fmt.Sprintf(`{"name": "d%d", "product_id": "%04d", "numa_policy": "required"}`, kind, kind))
		wanted = append(wanted, fmt.Sprintf("d%d:1", kind))
	}
	r, random := newRig(tb, settings), rand.New(rand.NewPCG(1, 1))
	for _, host := range ids("h", hosts) {
		report := &messages.NodeReport{Host: host, Node: host, VCPUs: 64, MemoryMB: 16 * 8192, NUMATopology: &messages.NUMATopology{}}
		for id := range int64(16) {
			cell := messages.NUMACell{ID: id, CPUSet: []int64{4 * id, 4*id + 1, 4*id + 2, 4*id + 3}, MemoryMB: 8192}
			report.NUMATopology.Cells = append(report.NUMATopology.Cells, cell)
			for _, kind := range random.Perm(12)[:3] {
				report.PCIDevicePools = append(report.PCIDevicePools, messages.PCIPool{VendorID: "8086", ProductID: fmt.Sprintf("%04d", kind), NUMANode: &id, Count: 1})
			}
		}
		r.apply(report)
	}
	flavor := messages.Flavor{VCPUs: 6, MemoryMB: 6144, ExtraSpecs: map[string]string{"hw:numa_nodes": "6", "pci_passthrough:alias": strings.Join(wanted, ",")}}
	return r, func(id string, guests int) *messages.Request {
		return &messages.Request{RequestID: id, Flavor: flavor, InstanceUUIDs: ids(id+"-", guests)}
	}
}

func inGroup(id string, policy messages.Policy, instances ...string) *messages.Request {
	return &messages.Request{RequestID: id, Flavor: small, InstanceUUIDs: instances, InstanceGroup: &messages.InstanceGroup{UUID: "g", Policy: policy}}
}

// groupOf grows a group to a size, and returns a step that places one more member and releases the oldest.
func groupOf(tb testing.TB, hosts, size int, policy messages.Policy) (*rig, func()) {
	r, next := loaded(tb, workload.Workload{Hosts: hosts, Seed: 1}), 0
	step := func() {
		id := strconv.Itoa(next)
		if reply := r.claim(inGroup(id, policy, id)); reply.Error != nil {
			tb.Fatal(reply.Error)
		}
		r.apply(&messages.Release{InstanceUUIDs: []string{strconv.Itoa(next - size)}})
		next++
	}
	for range size + 100 {
		step()
	}
	return r, step
}

// thousandApart returns a dry run for 1,000 anti-affine instances, of which so many run already.
func thousandApart(tb testing.TB, hosts, running int) (*rig, *messages.Request) {
	w := workload.Workload{Hosts: hosts, Seed: 1}
	r, request := loaded(tb, w), inGroup("apart", messages.AntiAffinity, ids("vm", 1000)...)
	for n := range running {
		report := w.Report(n)
		report.Instances = []string{request.InstanceUUIDs[(500+n)%1000]}
		r.apply(report)
	}
	request.DryRun = true
	return r, request
}

func BenchmarkQuery(b *testing.B) {
	for _, attribute := range []string{"features", "flags"} {
		b.Run(attribute, func(b *testing.B) {
			r, serial := featureFleet(b, 1000), 0
			for b.Loop() {
				serial++ // a query of its own each time, so that no verdict is kept
				reply := r.claim(comparing(strconv.Itoa(serial), attribute, 4000+serial%64))
				if attribute == "flags" {
					expectOverBudget(b, reply.Error, "JsonFilter")
				} else if reply.Error != nil {
					b.Fatal(reply.Error)
				}
			}
		})
	}
}

func BenchmarkHardGuests(b *testing.B) {
	r, guests := deviceFleet(b, 200)
	job := NewJob(guests("r", 150))
	b.Run("decide", func(b *testing.B) {
		for b.Loop() {
			_, reply := r.Decide(job, 3)
			expectOverBudget(b, reply.Error, "")
		}
	})
	b.Run("fold", func(b *testing.B) {
		unbudgeted := *job
		unbudgeted.Unbudgeted = true
		decision, reply := r.Decide(&unbudgeted, 3)
		for b.Loop() {
			if reply.Error != nil || len(r.fleet.Judge(decision).Selections) != 150 {
				b.Fatal("the claim does not hold: ", reply.Error)
			}
		}
	})
}

func BenchmarkGroup(b *testing.B) {
	for _, policy := range []messages.Policy{messages.AntiAffinity, messages.SoftAntiAffinity} {
		for _, size := range []int{400, 4000} {
			b.Run(fmt.Sprintf("%s/%d", policy, size), func(b *testing.B) {
				_, step := groupOf(b, 10_000, size, policy)
				for b.Loop() {
					step()
				}
			})
		}
	}
}

func BenchmarkApart(b *testing.B) {
	for _, running := range []int{0, 1} {
		b.Run(strconv.Itoa(running), func(b *testing.B) {
			r, request := thousandApart(b, 10_000, running)
			r.claim(request)
			for b.Loop() {
				if reply := r.claim(request); reply.Error != nil {
					b.Fatal(reply.Error)
				}
			}
		})
	}
}

// bestFit is a weigher that reads both the host and the flavor.
func bestFit(settings plugin.Settings) plugin.Settings {
	settings["weigher:best_fit.expression"] = []string{"double(request.flavor.memory_mb) / double(host.free_ram_mb + 1)"}
	return settings
}
