package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
)

func racks(hostsByRack map[string][]string) *messages.UpdateAggregates {
	op := new(messages.UpdateAggregates)
	for rack, hosts := range hostsByRack {
		op.Aggregates = append(op.Aggregates, messages.Aggregate{Name: rack, Hosts: hosts, Metadata: map[string]string{"rack": rack}})
	}
	return op
}

func TestTheFoldKeepsMembersInTheirOwnDomains(t *testing.T) {
	byRack := messages.InstanceGroup{UUID: "db", Policy: messages.AntiAffinity, Rules: &messages.GroupRules{SpreadBy: "rack"}}
	upgraded(t, func(s *script) {
		for _, host := range []string{"c", "none", "both"} {
			s.report(host, "")
		}
		s.do(racks(map[string][]string{"r1": {"a", "b", "both"}, "r2": {"c", "both"}}))
		member := func(request, id string, hosts ...string) *Decision {
			return inGroup(s.described(request, id, 1, hosts...), byRack)
		}
		s.expect(member("1", "vm", "none", "both", "a"), Placed, "a")
		s.report("a", runsVM)
		s.expect(member("2", "peer", "b", "c"), Placed, "c")
		s.expect(member("3", "third", "a", "b", "c", "none", "both"), Lost)
		s.expect(member("move", "vm", "c", "b"), Placed, "b")
	})
}

// TestACensusAgreesWithCounting takes a group through random changes, across the size at which it begins to keep counts.
func TestACensusAgreesWithCounting(t *testing.T) {
	const hosts, instances = 6, 3 * largeGroup
	g := messages.InstanceGroup{UUID: "g", Policy: messages.SoftAntiAffinity, Rules: &messages.GroupRules{SpreadBy: "rack"}}
	kept := 0
	for seed := range uint64(20) {
		random, s := rand.New(rand.NewPCG(seed, 0)), &script{t, NewInFormat(2), time.Now(), false}
		host := func() string { return fmt.Sprint("h", random.IntN(hosts)) }
		some := func(most int) (ids []string) {
			for range 1 + random.IntN(most) {
				ids = append(ids, fmt.Sprint("vm", random.IntN(instances)))
			}
			return slices.Compact(slices.Sorted(slices.Values(ids)))
		}
		for step := range 300 {
			switch id := some(1)[0]; random.IntN(12) {
			case 0:
				name := host()
				s.do(&messages.NodeReport{Host: name, Node: name, MemoryMB: 1 << 20, Instances: some(40)})
			case 1:
				s.do(&messages.Release{InstanceUUIDs: some(3)})
			case 2:
				s.do(racks(map[string][]string{fmt.Sprint("r", random.IntN(3)): {host(), host()}}))
			case 3:
				s.describe(messages.InstanceDescription{InstanceUUID: id, LeaveGroup: true})
			case 4, 5, 6:
				s.describe(messages.InstanceDescription{InstanceUUID: id, InstanceGroup: &g})
			case 7:
				s.Assume(inGroup(s.described("draft", id, 1, host()), g))
			default:
				s.do(inGroup(s.described(fmt.Sprint(step), id, 1, host()), g))
			}
			asked, placing := g, some(3)
			asked.Members = some(5)
			draft := s.Draft(placing, &asked)
			for _, id := range placing {
				if h := s.NodesOf(host()); len(h) > 0 {
					draft.Consume(id, h[0], nil, nil)
				}
				checkCensus(t, s.HostStateMap, draft.Census(), slices.Concat(placing, asked.Members))
			}
			kept += len(draft.Census().kept.hosts)
			draft.Discard()
		}
	}
	if kept == 0 {
		t.Error("no group was ever large")
	}
}

func checkCensus(t *testing.T, m *HostStateMap, census *Census, listed []string) {
	t.Helper()
	for _, h := range m.Nodes() {
		var onHost, inDomain int64
		domain, hasDomain := census.Domain(h)
		for inst := range m.instances.all {
			if inst.groupUUID() != "g" && !slices.Contains(listed, inst.id) {
				continue
			}
			if h.HasInstance(inst.id) {
				onHost++
			}
			if hasDomain && slices.ContainsFunc(m.HostsOf(inst.id), func(host string) bool {
				return slices.Contains(m.NodesOf(host)[0].AggregateValuesOf("rack"), domain)
			}) {
				inDomain++
			}
		}
		if census.Members(h) != onHost || census.InDomain(h) != inDomain || slices.Contains(census.Hosts(), h.Host()) != (onHost > 0) {
			t.Fatalf("%s: the census has %d on the host and %d in its domain, not %d and %d", h.Host(), census.Members(h), census.InDomain(h), onHost, inDomain)
		}
	}
}
