// Package plancase makes fleets whose best plan is known, and judges plans for
// them. The judge shares no code with the scheduler or the planner.
package plancase

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Kind says what a fleet is made for.
type Kind string

// The kinds.
const (
	// Drain has nearly full hosts, and a tenth in the aggregate "rack" whose instances all have a place on the others.
	Drain Kind = "drain"
	// Pack has hosts of one build that are two thirds full on average.
	Pack Kind = "pack"
	// Balance has hosts that are from a tenth to nine tenths full.
	Balance Kind = "balance"
	// Even is like Balance, but has one build and no rules, so that other tools can plan on it too.
	Even Kind = "even"
)

// CPURatio is every host's CPU allocation ratio.
const CPURatio = 2

const (
	trait      = "HW_CPU_X86_AVX512F"
	traitCores = 96 // hosts with this many cores or more have the trait
)

type build struct{ cores, memoryMB int64 }

var (
	builds = []build{{48, 262144}, {64, 393216}, {96, 786432}, {128, 1048576}}
	zones  = []string{"az1", "az2", "az3"}
	// popularCPUs holds each size of flavor as often as it is popular.
	popularCPUs = slices.Concat(times(1, 4), times(2, 8), times(4, 8), times(6, 3), times(8, 5), times(12, 2), times(16, 2))
)

func times(cpus int64, n int) []int64 { return slices.Repeat([]int64{cpus}, n) }

// Instance is a running instance.
type Instance struct {
	ID              string
	VCPUs, MemoryMB int64
	Host            *Host

	zone           string
	trait, movable bool
	// group is "apart-..." for anti-affinity, and "together-..." for affinity.
	group string
}

// Host is a host with one node.
type Host struct {
	Name                    string
	Cores, MemoryMB         int64
	VCPUsUsed, MemoryMBUsed int64
	Instances               []*Instance

	zone     string
	draining bool
}

// Case is a fleet.
type Case struct {
	Hosts     []*Host
	Instances map[string]*Instance

	kind Kind
	rand *rand.Rand
	made []*Instance
}

// New makes the same fleet for the same arguments.
func New(kind Kind, hosts int, seed uint64) *Case {
	c := &Case{kind: kind, rand: rand.New(rand.NewPCG(seed, 0)), Instances: map[string]*Instance{}}
	spare := map[Kind]int{Drain: max(3, hosts/10), Pack: hosts / 3}[kind]
	for range hosts - spare {
		b, load := builds[c.rand.IntN(len(builds))], 0.1+0.8*c.rand.Float64()
		switch kind {
		case Drain:
			load = 0.985
		case Pack:
			b, load = builds[1], 0.97
		case Even:
			b = builds[0]
		}
		c.fill(c.addHost(b), load)
	}
	c.scatter(spare)
	// The names must not betray how the fleet was made.
	for i, number := range c.rand.Perm(hosts) {
		c.Hosts[i].Name = fmt.Sprintf("compute-%05d", number)
	}
	slices.SortFunc(c.Hosts, func(a, b *Host) int { return strings.Compare(a.Name, b.Name) })
	return c
}

func (c *Case) addHost(b build) *Host {
	h := &Host{Cores: b.cores, MemoryMB: b.memoryMB, zone: zones[len(c.Hosts)%len(zones)]}
	c.Hosts = append(c.Hosts, h)
	return h
}

// fill adds instances until the host has about that share of its memory in use.
func (c *Case) fill(h *Host, load float64) {
	most := float64(h.MemoryMB) * load
	for range 400 {
		cpus := popularCPUs[c.rand.IntN(len(popularCPUs))]
		vm := &Instance{VCPUs: cpus, MemoryMB: cpus * 2048 << c.rand.IntN(3), movable: true}
		if c.kind != Even {
			c.addRules(vm, h)
		}
		if float64(h.MemoryMBUsed+vm.MemoryMB) <= most && h.objection(vm) == "" {
			vm.ID = fmt.Sprintf("vm-%012x", c.rand.Uint64()>>16)
			h.take(vm)
			c.Instances[vm.ID], c.made = vm, append(c.made, vm)
		} else if float64(h.MemoryMBUsed) > most-2048 {
			return
		}
	}
}

func (c *Case) addRules(vm *Instance, h *Host) {
	if c.rand.Float64() < 0.5 {
		vm.zone = h.zone
	}
	vm.trait = h.Cores >= traitCores && c.rand.Float64() < 0.25
	vm.movable = c.kind == Pack || c.rand.Float64() > 0.02
	if c.rand.Float64() < 0.2 {
		vm.group = fmt.Sprintf("apart-%d-%d", len(c.Hosts)/8, c.rand.IntN(6))
	} else if len(h.Instances) < 2 && len(c.Hosts)%25 == 0 {
		vm.group = fmt.Sprintf("together-%d", len(c.Hosts))
	}
}

// scatter moves random instances to further hosts. Moving them back is a plan that empties those.
func (c *Case) scatter(hosts int) {
	loose := slices.DeleteFunc(c.made, func(vm *Instance) bool { return !vm.movable || strings.HasPrefix(vm.group, "together") })
	c.rand.Shuffle(len(loose), func(i, j int) { loose[i], loose[j] = loose[j], loose[i] })
	for range hosts {
		b, load := builds[2], 0.7
		if c.kind == Pack {
			b, load = builds[1], 0.66
		}
		h := c.addHost(b)
		h.draining = c.kind == Drain
		for try := 0; try < 200 && len(loose) > 0 && float64(h.MemoryMBUsed) <= float64(h.MemoryMB)*load; try++ {
			if vm := loose[0]; h.objection(vm) == "" {
				h.take(vm)
			}
			loose = loose[1:]
		}
	}
}

// objection says why an instance may not come to the host now, or is empty.
func (h *Host) objection(vm *Instance) string {
	switch {
	case h.MemoryMBUsed+vm.MemoryMB > h.MemoryMB:
		return "no room for its memory"
	case h.VCPUsUsed+vm.VCPUs > h.Cores*CPURatio:
		return "no room for its vCPUs"
	case vm.zone != "" && vm.zone != h.zone:
		return "another zone"
	case vm.trait && h.Cores < traitCores:
		return "no " + trait
	case strings.HasPrefix(vm.group, "apart") && slices.ContainsFunc(h.Instances, func(other *Instance) bool { return other.group == vm.group }):
		return "a member of its group is there"
	}
	return ""
}

func (h *Host) take(vm *Instance) {
	if from := vm.Host; from != nil {
		from.Instances = slices.DeleteFunc(from.Instances, func(other *Instance) bool { return other == vm })
		from.VCPUsUsed, from.MemoryMBUsed = from.VCPUsUsed-vm.VCPUs, from.MemoryMBUsed-vm.MemoryMB
	}
	vm.Host, h.Instances = h, append(h.Instances, vm)
	h.VCPUsUsed, h.MemoryMBUsed = h.VCPUsUsed+vm.VCPUs, h.MemoryMBUsed+vm.MemoryMB
}
