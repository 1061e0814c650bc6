package planner_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
)

var seeds = flag.Uint64("plan-seeds", 12, "how many random fleets to plan on")

type dice struct{ *rand.Rand }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) settings() plugin.Settings {
	filters := []string{
		"ComputeFilter", "ServerGroupAntiAffinityFilter", "ServerGroupAffinityFilter", "NUMATopologyFilter", "PciPassthroughFilter", "DifferentHostFilter",
	}
	s := plugin.Settings{"pci.alias": {`{"name": "nic", "vendor_id": "8086", "product_id": "1520", "numa_policy": "required"}`}}
	if d.IntN(2) == 0 {
		filters, s["filter_scheduler.max_instances_per_host"] = append(filters, "NumInstancesFilter"), []string{"7"}
	}
	if d.IntN(2) == 0 {
		filters, s["filter:calm.expression"] = append(filters, "calm"), []string{"host.num_instances < 6 || request.flavor.vcpus < 4"}
	}
	s["filter_scheduler.enabled_filters"] = filters
	return s
}

func (d dice) node(name string) messages.NodeReport {
	r := messages.NodeReport{
		Host: name, VCPUs: 8, MemoryMB: pick[int64](d, 32768, 49152), LocalGB: pick[int64](d, 100, 400),
		HypervisorVersion: pick[int64](d, 6002000, 8002000, 8002000, 8002000), MemoryMBReserved: 512, MemoryMBUsed: 512, CPUAllocationRatio: pick(d, 2.0, 3.0),
	}
	if d.IntN(3) == 0 {
		r.Resources = map[string]messages.Inventory{"VGPU": {Total: 2}}
	}
	if d.IntN(4) == 0 {
		return r
	}
	r.NUMATopology = new(messages.NUMATopology)
	for id := range int64(2) {
		at := 10 * id
		r.NUMATopology.Cells = append(r.NUMATopology.Cells, messages.NUMACell{
			ID: id, MemoryMB: r.MemoryMB / 2, CPUSet: []int64{at, at + 1, at + 2, at + 3},
			PCPUSet: []int64{at + 4, at + 5, at + 6, at + 7}, Siblings: [][]int64{{at + 4, at + 5}, {at + 6, at + 7}},
			MemPages: []messages.MemPages{{SizeKB: 4, Total: (r.MemoryMB/2 - 8192) * 256}, {SizeKB: 2048, Total: 4096}},
		})
		r.PCIDevicePools = append(r.PCIDevicePools, messages.PCIPool{VendorID: "8086", ProductID: "1520", NUMANode: &id, Count: d.Int64N(3)})
	}
	return r
}

var groups = []*messages.InstanceGroup{
	{UUID: "apart", Policy: messages.AntiAffinity},
	{UUID: "pairs", Policy: messages.AntiAffinity, Rules: &messages.GroupRules{MaxServerPerHost: 2, SpreadBy: "rack", MaxServerPerDomain: 2}},
	{UUID: "racks", Policy: messages.AntiAffinity, Rules: &messages.GroupRules{SpreadBy: "rack"}},
	{UUID: "soft", Policy: messages.SoftAntiAffinity},
	{UUID: "together", Policy: messages.Affinity},
}

func (d dice) description(id string) messages.InstanceDescription {
	description := messages.InstanceDescription{InstanceUUID: id, AvailabilityZone: pick(d, "", "", "", "east", "west"), Flavor: messages.Flavor{
		VCPUs: pick[int64](d, 2, 2, 4), MemoryMB: pick[int64](d, 2048, 4096, 8192), RootGB: pick[int64](d, 0, 10, 40),
		ExtraSpecs: pick(d, nil, nil, nil, nil,
			map[string]string{"hw:cpu_policy": "dedicated"},
			map[string]string{"hw:cpu_policy": "dedicated", "hw:numa_nodes": "2", "hw:mem_page_size": "2048"},
			map[string]string{"hw:numa_nodes": "1", "pci_passthrough:alias": "nic:1"},
			map[string]string{"pci_passthrough:alias": "nic:1"},
			map[string]string{"resources:VGPU": "1"}),
	}}
	if d.IntN(3) == 0 {
		description.InstanceGroup = groups[min(d.IntN(len(groups)), d.IntN(len(groups)+2))]
	} else if d.IntN(10) == 0 {
		description.SchedulerHints = map[string][]string{"different_host": {"vm-0", "vm-1"}}
	}
	return description
}

// fleet lets the scheduler fill random hosts, so that every instance holds hardware that it really could.
func (d dice) fleet(t *testing.T) *model {
	m := &model{t: t, settings: d.settings()}
	m.options = planner.Options{AllowCold: d.IntN(3) > 0, CrossZones: d.IntN(3) > 0, MoveGroups: d.IntN(2) == 0}
	for _, name := range []string{"r0", "r1", "r2", "r3"} {
		m.aggregates = append(m.aggregates, messages.Aggregate{Name: name, Metadata: map[string]string{"rack": name, "availability_zone": pick(d, "east", "west")}})
	}
	for i := range 6 + d.IntN(4) {
		m.nodes = append(m.nodes, d.node(fmt.Sprint("h", i)))
		m.aggregates[i%4].Hosts = append(m.aggregates[i%4].Hosts, m.nodes[i].Host)
	}
	loaded, imported := m.load(), d.IntN(3) == 0
	for i := range len(m.nodes) * (4 + d.IntN(8)) {
		v := &vm{InstanceDescription: d.description(fmt.Sprint("vm-", i))}
		request := v.Request()
		request.RequestedDestination = &messages.Destination{Host: pick(d, m.nodes...).Host}
		reply, err := loaded.Schedule(request)
		check(t, err)
		if reply.Error != nil {
			if reply.Error.Code != messages.NoValidHost {
				t.Fatal(reply.Error)
			}
			continue
		}
		v.host = reply.Selections[0].Host
		v.NUMA = reply.Selections[0].NUMA
		v.PCI = reply.Selections[0].PCI
		v.Movable = new(d.IntN(30) > 0)
		if imported && d.IntN(3) == 0 {
			v.known = pick(d, withoutHardware, withoutHardware, bySize, bySize, byID, notAtAll)
			if v.known >= bySize {
				v.InstanceGroup = nil
				v.AvailabilityZone = ""
				v.SchedulerHints = nil
				v.Movable = nil
			}
		}
		if v.known <= withoutHardware {
			v.State = pick(d, "", "", "", "", "", "", messages.StatePaused, messages.StateStopped)
		}
		m.vms = append(m.vms, v)
	}
	if d.IntN(3) == 0 {
		m.down = []string{pick(d, m.nodes...).Host}
	}
	return m
}

// tally counts what the random plans have covered.
type tally map[string]int

func TestRandomPlansPassThePlainScan(t *testing.T) {
	covered := tally{}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			d := dice{rand.New(rand.NewPCG(seed, 1))}
			covered.tryGoals(d, d.fleet(t))
		})
	}
	for _, what := range []string{"drain", "failure", "balance", "pack", "make-room", "rolling", "mend",
		"live", "cold", "restart", "after", "zones", "cells", "devices", "domains", "no_fit", "fixed", "unknown"} {
		if covered[what] == 0 && !t.Failed() {
			t.Errorf("no plan covered %s: %v", what, covered)
		}
	}
}

// try plans a task twice with one planner, so a plan that left a trace on the fleet would show. It returns the fleet after the moves.
func (covered tally) try(d dice, m *model, p *planner.Planner, task planner.Task) (*planner.Plan, *model) {
	t := m.t
	task.Options = m.options
	plan, err := p.Plan(t.Context(), task)
	check(t, err)
	if again, _ := p.Plan(t.Context(), task); !reflect.DeepEqual(plan, again) {
		t.Fatalf("the same input gave\n%+v\n%+v", plan, again)
	}
	after := m.clone()
	after.carryOut(plan, pick(d, asListed, latestFirst))
	covered.add(plan, m)
	return plan, after
}

func (covered tally) tryGoals(d dice, m *model) {
	t, p := m.t, m.planner()
	hosts := slices.Compact([]string{pick(d, m.nodes...).Host, pick(d, m.nodes...).Host})
	for _, goal := range []planner.Goal{planner.GoalDrain, planner.GoalFailure} {
		plan, after := covered.try(d, m, p, planner.Task{Goal: goal, Hosts: hosts})
		var stuck int64
		for _, entry := range plan.Stuck {
			if slices.Contains(hosts, entry.Host) {
				stuck += entry.Count
			}
		}
		if stuck != after.on(hosts...) || plan.Reached != (len(plan.Stuck) == 0) {
			t.Errorf("%d instances are left, and the plan says: %s", after.on(hosts...), plan.Summary)
		}
	}
	plan, _ := covered.try(d, m, p, planner.Task{Goal: planner.GoalBalance, MaxMoves: 6})
	if len(plan.Moves) > 6 || plan.After.Imbalance > plan.Before.Imbalance {
		t.Errorf("%+v", plan)
	}
	packing := planner.Task{Goal: planner.GoalPack, MaxMoves: pick(d, 5, planner.NoLimit), Headroom: pick(d, 0, 0.1)}
	if plan, _ := covered.try(d, m, p, packing); len(plan.Moves) > packing.MaxMoves {
		t.Errorf("%+v", plan)
	}
	covered.try(d, m, p, planner.Task{Goal: planner.GoalRolling, Each: pick(d, "", "rack"), MaxHosts: d.IntN(3)})
	covered.tryRoom(d, m, p)
	covered.tryMending(d, m)
}

func (covered tally) tryRoom(d dice, m *model, p *planner.Planner) {
	description := d.description("")
	request := description.Request()
	request.RequestID = "room"
	request.InstanceUUIDs = nil
	request.NumInstances = 1 + d.Int64N(3)
	request.DryRun = true
	request.Flavor.MemoryMB *= 2
	plan, after := covered.try(d, m, p, planner.Task{Goal: planner.GoalMakeRoom, Request: &request})
	if reply, _ := after.load().Schedule(request); plan.Reached && reply.Error != nil || !plan.Reached && len(plan.Moves) > 0 {
		m.t.Errorf("%s But: %v", plan.Summary, reply.Error)
	}
}

// tryMending changes the zones and the groups of some instances behind the scheduler's back.
func (covered tally) tryMending(d dice, m *model) {
	m = m.clone()
	for _, v := range m.vms {
		if v.known <= withoutHardware && d.IntN(6) == 0 {
			v.InstanceGroup, v.AvailabilityZone = pick(d, groups...), pick(d, "", "", "east")
		}
	}
	plan, after := covered.try(d, m, m.planner(), planner.Task{Goal: planner.GoalMend})
	left, err := after.load().Violations()
	check(m.t, err)
	for _, v := range left {
		if !slices.ContainsFunc(plan.Stuck, func(entry planner.Stuck) bool { return entry.InstanceUUID == v.InstanceUUID }) {
			m.t.Errorf("%s But %s %s", plan.Summary, v.InstanceUUID, v.Reason)
		}
	}
}

func (covered tally) add(plan *planner.Plan, m *model) {
	for _, move := range plan.Moves {
		group := m.vm(move.InstanceUUID).InstanceGroup
		for what, has := range map[string]bool{
			string(plan.Goal): true, string(move.Kind): true, "cells": move.NUMA != nil, "devices": move.PCI != nil,
			"domains": group != nil && group.Rules != nil, "after": len(move.After) > 0, "zones": move.FromZone != move.ToZone,
		} {
			if has {
				covered[what]++
			}
		}
	}
	for _, entry := range plan.Stuck {
		covered[string(entry.Cause)]++
	}
}

// TestProofsAndGivingUpAgreeWithTryingEverything drains h0 of fleets so small that every placement can be tried.
func TestProofsAndGivingUpAgreeWithTryingEverything(t *testing.T) {
	covered := tally{}
	// Ejecting alone misses the placements of these.
	cases := []uint64{327, 547, 563, 713}
	for seed := range 10 * *seeds {
		cases = append(cases, seed)
	}
	for _, seed := range cases {
		d := dice{rand.New(rand.NewPCG(seed, 2))}
		m := hostsOf(t, 32, 16, 16, 16).zone("east", "h0", "h1", "h2")
		for i := range 6 + d.IntN(3) {
			v := m.add(fmt.Sprint("h", max(0, i%6-2)), fmt.Sprint("vm-", i), 2+d.Int64N(9))
			v.Flavor.VCPUs, v.Movable = pick[int64](d, 1, 1, 12), new(v.host == "h0" || d.IntN(6) > 0)
			if v.host != "h3" && d.IntN(4) == 0 {
				v.AvailabilityZone = "east"
			}
			if i < 6 && d.IntN(3) == 0 {
				v.InstanceGroup = groups[0]
			}
		}
		direct, anyhow := m.clone().solvable(0, false), m.clone().solvable(0, true)
		drain, err := m.planner().Plan(t.Context(), planner.Task{Goal: planner.GoalDrain, Hosts: []string{"h0"}, Options: planner.Options{CrossZones: true}})
		check(t, err)
		fail, err := m.planner().Plan(t.Context(), planner.Task{Goal: planner.GoalFailure, Hosts: []string{"h0"}, Options: planner.Options{CrossZones: true}})
		check(t, err)
		proven := func(s planner.Stuck) bool { return s.Proven }
		if fail.Reached != direct || direct && int64(len(drain.Moves)) != m.on("h0") || anyhow && slices.ContainsFunc(drain.Stuck, proven) || drain.Reached && !anyhow {
			t.Errorf("seed %d: solvable directly: %v, with further moves: %v\n%+v\n%+v", seed, direct, anyhow, drain, fail)
		}
		covered[fmt.Sprint(direct, drain.Reached, slices.ContainsFunc(drain.Stuck, proven))]++
	}
	if covered["true true false"] == 0 || covered["false true false"] == 0 || covered["false false true"] == 0 {
		t.Errorf("direct, reached, proven: %v", covered)
	}
	t.Log("direct, reached, proven:", covered)
}

// solvable tries every place off h0 for the instances from the i-th on.
func (m *model) solvable(i int, bystanders bool) bool {
	if i == len(m.vms) {
		return !slices.ContainsFunc(m.nodes, func(node messages.NodeReport) bool {
			var memoryMB, vcpus, members int64
			for _, v := range m.vms {
				if v.host == node.Host {
					memoryMB, vcpus = memoryMB+v.Flavor.MemoryMB, vcpus+v.Flavor.VCPUs
					if v.InstanceGroup != nil {
						members++
					}
				}
			}
			return memoryMB > node.MemoryMB || vcpus > node.VCPUs || members > 1
		})
	}
	v := m.vms[i]
	home := v.host
	defer func() { v.host = home }()
	return slices.ContainsFunc([]string{"h1", "h2", "h3"}, func(host string) bool {
		v.host = host
		may := host == home || (home == "h0" || bystanders) && *v.Movable && (v.AvailabilityZone == "" || host != "h3")
		return may && m.solvable(i+1, bystanders)
	})
}
