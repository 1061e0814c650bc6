// Package workload generates the standard benchmark workloads, which
// docs/performance.md describes. The same seed gives the same workload.
package workload

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/options"
)

// Workload says what to generate.
type Workload struct {
	Hosts int
	// Mixed adds zones, aggregates, traits, image properties, tenants and server groups.
	Mixed bool
	// Packing sets the RAM, CPU and disk multipliers to -1.
	Packing bool
	// Unique gives every request a flavor and a project of its own.
	Unique bool
	// Pinned gives every host two NUMA cells, and every request dedicated CPUs.
	Pinned bool
	Seed   uint64
}

// Parse reads a name: plain or mixed, and then any of -pinned, -unique and -packing.
func Parse(name string) (w Workload, err error) {
	words := strings.Split(name, "-")
	w.Mixed = words[0] == "mixed"
	known := w.Mixed || words[0] == "plain"
	variants := map[string]*bool{"pinned": &w.Pinned, "unique": &w.Unique, "packing": &w.Packing}
	for _, word := range words[1:] {
		if variant := variants[word]; variant != nil {
			*variant = true
		} else {
			known = false
		}
	}
	if !known {
		return Workload{}, fmt.Errorf("must be plain or mixed, and then any of -pinned, -unique and -packing, not %q", name)
	}
	return w, nil
}

var zones = []string{"az1", "az2", "az3"}

// Settings is the configuration to run the workload with.
func (w Workload) Settings() plugin.Settings {
	settings := plugin.Settings{"DEFAULT.service_down_time": {"3600"}}
	if w.Mixed {
		settings[options.EnabledFilters.Key()] = []string{
			"ComputeFilter", "AvailabilityZoneFilter", "ComputeCapabilitiesFilter", "ImagePropertiesFilter",
			"AggregateInstanceExtraSpecsFilter", "AggregateMultiTenancyIsolation",
			"ServerGroupAntiAffinityFilter", "ServerGroupAffinityFilter",
		}
	}
	if w.Pinned {
		settings[options.EnabledFilters.Key()] = append(settings.List(options.EnabledFilters), "NUMATopologyFilter")
	}
	if w.Packing {
		for _, name := range []string{"ram", "cpu", "disk"} {
			settings["filter_scheduler."+name+"_weight_multiplier"] = []string{"-1"}
		}
	}
	return settings
}

// Host is the name of the nth host.
func (Workload) Host(n int) string { return fmt.Sprintf("compute-%06d", n) }

// Instance is the id of the nth request's instance.
func (Workload) Instance(n int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", n) }

// random gives each host and each request a source of its own, so that they can be made in any order.
func (w Workload) random(stream uint64, n int) *rand.Rand {
	return rand.New(rand.NewPCG(w.Seed<<1|stream, uint64(n)*0x9e3779b97f4a7c15))
}

// Report is that of the nth host: one of four builds, from 10% to 90% full.
func (w Workload) Report(n int) *messages.NodeReport {
	random := w.random(0, n)
	between := func(low, high float64) float64 { return low + (high-low)*random.Float64() }
	build := [][3]int64{{48, 256 << 10, 1800}, {64, 384 << 10, 3600}, {96, 768 << 10, 3600}, {128, 1024 << 10, 7200}}[random.IntN(4)]
	load := between(0.1, 0.9)
	part := func(total int64, factor float64) int64 { return int64(float64(total) * load * factor) }
	r := &messages.NodeReport{
		Host: w.Host(n), Node: w.Host(n), VCPUs: build[0], MemoryMB: build[1], LocalGB: build[2],
		VCPUsUsed: part(4*build[0], between(0.6, 1.1)), MemoryMBUsed: part(build[1], 1) &^ 511, LocalGBUsed: part(build[2], between(0.4, 1.1)),
		NumInstances: new(part(build[0], 1)), NumIOOps: max(0, random.Int64N(5)-2),
		HypervisorType: "QEMU", HypervisorVersion: []int64{6002000, 8002002, 8002002}[random.IntN(3)],
		SupportedInstances: [][3]string{{"x86_64", "kvm", "hvm"}},
		Traits:             []string{"HW_CPU_X86_AVX2"}, CPUInfo: `{"arch":"x86_64","vendor":"Intel"}`,
	}
	if r.VCPUs >= 96 {
		r.Traits = append(r.Traits, "HW_CPU_X86_AVX512F")
	}
	if r.VCPUs == 128 {
		r.CPUInfo = `{"arch":"x86_64","vendor":"AMD"}`
	}
	if w.Pinned {
		addCells(r, load)
	}
	return r
}

// Aggregates are three zones, a quarter of the hosts with SSDs, and a
// twentieth reserved for one project. A plain workload has none.
func (w Workload) Aggregates() []messages.Aggregate {
	if !w.Mixed {
		return nil
	}
	every := func(name string, first, step int, key, value string) messages.Aggregate {
		a := messages.Aggregate{Name: name, Metadata: map[string]string{key: value}}
		for n := first; n < w.Hosts; n += step {
			a.Hosts = append(a.Hosts, w.Host(n))
		}
		return a
	}
	list := []messages.Aggregate{every("ssd", 0, 4, "ssd", "true"), every("reserved", 0, 20, "filter_tenant_id", "project-0")}
	for i, zone := range zones {
		list = append(list, every(zone, i, len(zones), "availability_zone", zone))
	}
	return list
}

// Request is the nth request. It has no request id.
func (w Workload) Request(n int) *messages.Request {
	random := w.random(1, n)
	cpus := int64(1)
	for draw, odds := random.IntN(32), []int{8, 12, 8, 3, 1}; draw >= odds[0]; draw, odds = draw-odds[0], odds[1:] {
		cpus *= 2
	}
	family := random.IntN(3)
	r := &messages.Request{InstanceUUIDs: []string{w.Instance(n)}, Flavor: messages.Flavor{
		Name: fmt.Sprintf("%c1.%d", "cmr"[family], cpus), VCPUs: cpus, MemoryMB: cpus * 2048 << family, RootGB: 20 * cpus,
	}}
	if w.Mixed {
		constrain(r, random, n)
	}
	if w.Unique {
		r.ProjectID, r.Flavor.Name = fmt.Sprintf("own-project-%d", n), fmt.Sprintf("own-flavor-%d", n)
		r.Flavor.MemoryMB, r.Flavor.RootGB = r.Flavor.MemoryMB+int64(n%2039), r.Flavor.RootGB+int64(n%19)
	}
	if w.Pinned {
		pin(&r.Flavor)
	}
	return r
}

func constrain(r *messages.Request, random *rand.Rand, n int) {
	r.ProjectID = fmt.Sprintf("project-%d", random.IntN(200))
	r.Image = &messages.Image{Properties: map[string]string{"hw_architecture": "x86_64"}}
	if random.Float64() < 0.5 {
		r.AvailabilityZone = zones[random.IntN(len(zones))]
	}
	if random.Float64() < 0.3 {
		r.Flavor.ExtraSpecs = []map[string]string{
			{"aggregate_instance_extra_specs:ssd": "true"}, {"trait:HW_CPU_X86_AVX512F": "required"}, {"capabilities:cpu_info:vendor": "Intel"},
		}[random.IntN(3)]
	}
	if group := n / 50; random.Float64() < 0.2 {
		policy := []messages.Policy{messages.SoftAntiAffinity, messages.AntiAffinity}[group%2]
		r.InstanceGroup = &messages.InstanceGroup{UUID: fmt.Sprintf("00000000-0000-4000-9000-%012d", group), Policy: policy}
	}
}
