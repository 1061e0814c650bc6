package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// racked has the racks a, b and c, of four hosts each. Those of a have the most room, and those of c
// the least. The host x is in no rack, and y in two; they have more room than any.
func racked(t *testing.T, settings plugin.Settings) *rig {
	free := map[string]int64{"x": 16384, "y": 16384}
	aggregates := []messages.Aggregate{{Name: "both", Hosts: []string{"y"}, Metadata: map[string]string{"rack": "a, b"}}}
	for i, rack := range []string{"a", "b", "c"} {
		aggregates = append(aggregates, messages.Aggregate{Name: rack, Hosts: ids(rack, 4), Metadata: map[string]string{"rack": rack}})
		for n, host := range ids(rack, 4) {
			free[host] = int64(16000 - 7000*i - n)
		}
	}
	r := fleetOf(t, settings, free)
	r.apply(&messages.UpdateAggregates{Aggregates: aggregates})
	return r
}

func spreadBy(policy messages.Policy, rules string) string {
	return fmt.Sprintf(`, "instance_group": {"uuid": "db", "policy": %q, "rules": {"spread_by": "rack"%s}}`, policy, rules)
}

func racksOf(selections []messages.Selection) (racks string) {
	for _, s := range selections {
		racks += s.Host[:1]
	}
	return racks
}

func TestMembersKeepToTheirShareOfEachRack(t *testing.T) {
	for name, c := range map[string]struct {
		fields, want string
	}{
		"one each": {spreadBy(messages.AntiAffinity, ""), "abc"},
		"two each": {spreadBy(messages.AntiAffinity, `, "max_server_per_domain": 2`), "aabbcc"},
		"softly":   {spreadBy(messages.SoftAntiAffinity, ""), "abcabcabca"},
	} {
		together := racksOf(racked(t, nil).ask(64, fmt.Sprintf(`%s, "num_instances": %d`, c.fields, len(c.want))).Selections)
		r, singly := racked(t, nil), ""
		for range len(c.want) {
			singly += racksOf(r.ask(64, c.fields).Selections)
		}
		if together != c.want || singly != c.want {
			t.Errorf("%s: got %s in one request and %s one by one, want %s", name, together, singly, c.want)
		}
	}
}

func TestARandomChoiceStaysInTheRacksWithFewestMembers(t *testing.T) {
	r := racked(t, plugin.Settings{"filter_scheduler.host_subset_size": {"8"}})
	got := racksOf(r.ask(64, spreadBy(messages.SoftAntiAffinity, "")+`, "num_instances": 30`).Selections)
	for round := range slices.Chunk([]byte(got), 3) {
		slices.Sort(round)
		if string(round) != "abc" || len(got) != 30 {
			t.Fatalf("got %s", got)
		}
	}
}

func TestAFlavorCanGiveTheRule(t *testing.T) {
	request := inGroup("r", messages.AntiAffinity, "1", "2", "3")
	request.Flavor.ExtraSpecs = map[string]string{state.SpreadBySpec: "rack"}
	if reply := racked(t, nil).claim(request); racksOf(reply.Selections) != "abc" || reply.Warnings != nil {
		t.Errorf("got %s", show(reply))
	}
}

func TestExplainSaysWhyAHostIsInNoOpenRack(t *testing.T) {
	for _, policy := range []messages.Policy{messages.AntiAffinity, messages.SoftAntiAffinity} {
		r := racked(t, nil)
		r.ask(64, spreadBy(policy, ""))
		reply := r.ask(64, spreadBy(policy, "")+`, "explain": true`)
		want := map[string]string{"x": "has no value for the aggregate key rack", "y": "has several values for the aggregate key rack (a, b)"}
		if policy == messages.AntiAffinity {
			want["a0"], want["a1"] = "max_server_per_host is 1", `is in the rack "a", which has 1 of the group's members, and max_server_per_domain is 1`
		}
		for _, rejected := range reply.Explanation.Rejected {
			if strings.Contains(rejected.Reason, want[rejected.Host]) {
				delete(want, rejected.Host)
			}
		}
		ranking := reply.Explanation.Ranking
		if len(want) > 0 || ranking[0].Host != reply.Selections[0].Host || ranking[0].Weight != reply.Selections[0].Weight {
			t.Errorf("%s: %v is missing from %s", policy, want, show(reply))
		}
		if last := ranking[len(ranking)-1]; policy == messages.SoftAntiAffinity && (last.Host != "a0" || last.Weighers[softAntiAffinityWeigher] != -1000) {
			t.Errorf("the last of the ranking is %s", show(last))
		}
	}
}

func TestSimultaneousMembersAllHoldAtTheFirstTry(t *testing.T) {
	r := racked(t, nil)
	var decisions []state.Op
	for _, id := range ids("db", 3) {
		request := inGroup(id, messages.AntiAffinity, id)
		request.InstanceGroup.Rules = &messages.GroupRules{SpreadBy: "rack"}
		decision, _ := r.Decide(NewJob(request), 3)
		decisions = append(decisions, decision)
	}
	got := ""
	for _, outcome := range r.apply(decisions...) {
		got += racksOf(outcome.Selections)
	}
	if got != "abc" {
		t.Errorf("they landed in %q", got)
	}
}

func TestAlternatesKeepTheRule(t *testing.T) {
	r := racked(t, nil)
	for _, s := range r.ask(64, spreadBy(messages.AntiAffinity, "")+`, "num_instances": 3, "dry_run": true`).Selections {
		if len(s.Alternates) != 2 || slices.ContainsFunc(s.Alternates, func(n messages.NodeName) bool { return n.Host[0] != s.Host[0] || n.Host == s.Host }) {
			t.Errorf("%s has the alternates %v", s.Host, s.Alternates)
		}
	}
	r.ask(64, spreadBy(messages.AntiAffinity, ""))
	if got := show(r.ask(64, spreadBy(messages.AntiAffinity, "")).Selections[0].Alternates); strings.Contains(got, `"a1"`) || !strings.Contains(got, "b1") {
		t.Errorf("with a member in the rack a, the alternates are %s", got)
	}
}

func TestAMemberMayMoveWithinItsRack(t *testing.T) {
	r := racked(t, nil)
	r.ask(64, spreadBy(messages.AntiAffinity, "")+`, "instance_uuids": ["1", "2", "3"]`)
	report := *r.fleet.Node("b0", "b0").Report()
	report.Instances = []string{"2"}
	r.apply(&report)
	if reply := r.ask(64, `, "instance_uuids": ["2"], "ignore_hosts": ["b0"]`); racksOf(reply.Selections) != "b" {
		t.Errorf("got %s", show(reply))
	}
}

func TestCapacityKeepsTheRule(t *testing.T) {
	r, request := racked(t, nil), inGroup("r", messages.AntiAffinity, "\x00")
	request.InstanceGroup.Rules = &messages.GroupRules{SpreadBy: "rack", MaxServerPerDomain: 3}
	member := *request
	member.RequestID, member.InstanceUUIDs = "member", []string{"1"}
	r.claim(&member)
	fit, excluded := map[string]int64{}, ""
	err := r.Capacity(NewJob(request), func(room Room) {
		fit[room.Node.Host()[:1]] += room.Instances
		if room.Excluded {
			excluded += room.Node.Host()
		}
	})
	if want := map[string]int64{"a": 2, "b": 3, "c": 3, "x": 0, "y": 0}; err != nil || !maps.Equal(fit, want) || excluded != "xy" {
		t.Errorf("got %v with %q excluded (%v)", fit, excluded, err)
	}
}

func TestARefusalNamesTheInstanceAndCountsItsZone(t *testing.T) {
	r := fleetOf(t, nil, map[string]int64{"a": 5000, "b": 5000, "c": 5000, "elsewhere": 16000})
	r.apply(&messages.UpdateAggregates{Aggregates: []messages.Aggregate{
		{Name: "east", Hosts: []string{"a", "b", "c"}, Metadata: map[string]string{"availability_zone": "east"}},
	}})
	reply := r.ask(4000, `, "availability_zone": "east", "instance_uuids": ["w", "x", "y", "z"], "explain": true`)
	want := "No valid host was found for instance 4 of 4 (z), so none was placed: AvailabilityZoneFilter left 3 of 4 nodes, " +
		"then RamFilter left none of 3 nodes. There is room for 3, on 3 nodes of the zone east."
	if counts := reply.Explanation.Filters; reply.Error.Message != want || counts[0].Start != 4 || counts[len(counts)-1].Start != 3 {
		t.Errorf("got %s", show(reply))
	}
}
