package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// fleetOf has a live host for each name, with that much free RAM.
func fleetOf(t *testing.T, settings plugin.Settings, freeMB map[string]int64) *rig {
	r := newRig(t, settings)
	for name, free := range freeMB {
		host, node, _ := strings.Cut(name, "/")
		r.apply(&messages.NodeReport{Host: host, Node: host + node, VCPUs: 64, MemoryMB: 16384, MemoryMBUsed: 16384 - free}, &messages.Heartbeat{Host: host})
	}
	return r
}

func (r *rig) ask(mb int, fields string) messages.Reply {
	r.tb.Helper()
	var request messages.Request
	if err := messages.Unmarshal(fmt.Appendf(nil, `{"flavor": {"vcpus": 1, "memory_mb": %d}%s}`, mb, fields), &request); err != nil {
		r.tb.Fatal(err)
	}
	if request.RequestID == "" {
		request.RequestID = "r" + strconv.Itoa(int(r.record.Seq))
	}
	return r.claim(&request)
}

func TestARandomChoiceStaysAmongTheBestAndFollowsTheRequest(t *testing.T) {
	for name, c := range map[string]struct {
		setting, value string
		want           []string
	}{
		"the best three":     {"host_subset_size", "3", []string{"a", "b", "c"}},
		"less than one is 1": {"host_subset_size", "-1", []string{"a"}},
		"ties for best":      {"shuffle_best_same_weighed_hosts", "true", []string{"a", "b"}},
	} {
		r := fleetOf(t, plugin.Settings{"filter_scheduler." + c.setting: {c.value}}, map[string]int64{"a": 9000, "b": 9000, "c": 8000, "d": 7000})
		seen := map[string]bool{}
		for i := range 60 {
			fields := fmt.Sprintf(`, "dry_run": true, "request_id": "%d"`, i)
			first := r.ask(1, fields).Selections[0]
			seen[first.Host] = true
			if r.ask(1, fields).Selections[0].Host != first.Host || len(first.Alternates) != 2 {
				t.Fatalf("%s: the same request chose differently, or got %v", name, first.Alternates)
			}
		}
		if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, c.want) {
			t.Errorf("%s: chose %v", name, got)
		}
	}
}

func TestAConstraintIsNeverDropped(t *testing.T) {
	r := fleetOf(t, nil, map[string]int64{"a": 9000})
	for fields, words := range map[string]string{
		`"scheduler_hints": {"same_hots": "x"}`:                        `did you mean "same_host"?`,
		`"scheduler_hints": {"same_host": "x"}`:                        "needs SameHostFilter",
		`"filters": [], "instance_group": {"policy": "anti-affinity"}`: "needs ServerGroupAntiAffinityFilter",
		`"filters": ["RamFiltre"]`:                                     `did you mean "RamFilter"?`,
		`"image": {"properties": {"hw_cpu_policy": "dedicated"}}`:      "needs NUMATopologyFilter",
	} {
		if err := r.ask(1, ", "+fields).Error; err == nil || err.Code != messages.InvalidRequest || !strings.Contains(err.Message, words) {
			t.Errorf("%s: got %v", fields, err)
		}
	}
	if r.fleet.PendingClaims() != 0 {
		t.Error("an invalid request claimed")
	}
}

func TestARefusalExplainsTheInstanceThatFoundNoHost(t *testing.T) {
	r := fleetOf(t, nil, map[string]int64{"a": 5000, "b": 6000, "c": 100})
	reply := r.ask(4096, `, "num_instances": 3, "explain": true`)
	if last := reply.Error.Filters[len(reply.Error.Filters)-1]; last != (messages.FilterCount{Name: "RamFilter", Start: 1}) || !strings.Contains(reply.Error.Message, "instance 3 of 3") {
		t.Errorf("got %+v", reply.Error)
	}
	var order []string
	for _, rejected := range reply.Explanation.Rejected {
		order = append(order, rejected.Host)
	}
	if !slices.Equal(order, []string{"b", "a", "c"}) || !strings.Contains(reply.Explanation.Rejected[0].Reason, "1904") || r.fleet.PendingClaims() != 0 {
		t.Errorf("got %+v, and %d claims", reply.Explanation.Rejected, r.fleet.PendingClaims())
	}
}

func TestARefusalBlamesTheZoneOnlyIfItHasNoNode(t *testing.T) {
	r := fleetOf(t, nil, map[string]int64{"a": 9000, "b": 9000, "c": 9000})
	r.apply(&messages.UpdateAggregates{Aggregates: []messages.Aggregate{
		{Name: "east", Hosts: []string{"a"}, Metadata: map[string]string{"availability_zone": "east"}},
	}})
	const member = `, "explain": true, "instance_group": {"uuid": "g", "policy": "anti-affinity"}, "availability_zone": `
	r.ask(1, member+`"east"`)
	expect := func(zone, filter, message string) {
		t.Helper()
		reply := r.ask(1, member+strconv.Quote(zone))
		explained := reply.Explanation.Filters
		causes := []string{reply.Error.Blamed(), explained[len(explained)-1].Name, reply.Explanation.Rejected[0].Filter}
		if !slices.Equal(causes, []string{filter, filter, filter}) || !strings.HasSuffix(reply.Error.Message, message) {
			t.Errorf("%s: got %v and %q", zone, causes, reply.Error.Message)
		}
	}
	expect("east", "ServerGroupAntiAffinityFilter", ": AvailabilityZoneFilter left 1 of 3 nodes, then ServerGroupAntiAffinityFilter left none of 1 node.")
	expect("nowhere", "AvailabilityZoneFilter", "AvailabilityZoneFilter left none of 2 nodes.")
	r.apply(&messages.UpdateService{Host: "a", Disabled: new(true)})
	expect("east", "ComputeFilter", "ComputeFilter left none of 1 node.")
}

func TestTheSameContentIsARepeatHoweverItIsWritten(t *testing.T) {
	r := fleetOf(t, nil, map[string]int64{"a": 9000, "b": 9000})
	first := r.ask(1, `, "request_id": "r", "project_id": "p"`)
	again := r.ask(1, `, "project_id": "p", "num_instances": "1", "explain": true, "request_id": "r"`)
	if show(first.Selections) != show(again.Selections) || r.fleet.PendingClaims() != 1 {
		t.Errorf("got %v, then %v", first, again)
	}
	if err := r.ask(2, `, "request_id": "r", "project_id": "p"`).Error; err == nil || err.Code != messages.InvalidRequest {
		t.Errorf("other content: got %v", err)
	}
}

// Stored requests are recognised by these, so they may never change.
func TestDerivedIdsDigestsAndSeedsAreFixed(t *testing.T) {
	j := NewJob(&messages.Request{RequestID: "r", Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 2, ExtraSpecs: map[string]string{"b": "<", "a": "é"}}})
	if got := fmt.Sprintf("%v %x %x", j.Request.InstanceUUIDs, j.Digest, j.Seed); got != "[36b97408-5169-81f7-bd26-0cd27376b379] 857c297f66cfd04c 41ccf6529b0966b6" {
		t.Errorf("got %s", got)
	}
}

func TestAlternatesOfSeveralInstancesKeepTheGroupsPolicy(t *testing.T) {
	r := fleetOf(t, nil, map[string]int64{"a": 9000, "b/1": 8000, "b/2": 7000, "c": 1000})
	reply := r.ask(1, `, "instance_uuids": ["vm1", "vm2"], "instance_group": {"uuid": "g", "policy": "anti-affinity"}`)
	if got := show(reply.Selections[0].Alternates, reply.Selections[1].Alternates); got != `[[{"host":"c","node":"c"}],[{"host":"b","node":"b2"},{"host":"c","node":"c"}]]` {
		t.Errorf("got %s", got)
	}
}

func TestAnotherRequestForAnInstanceIsDecidedAsIfItsClaimWereGone(t *testing.T) {
	r := fleetOf(t, nil, map[string]int64{"a": 4096})
	r.ask(3000, `, "instance_uuids": "vm"`)
	if reply := r.ask(5000, `, "instance_uuids": "vm"`); reply.Error == nil || r.fleet.Node("a", "a").FreeRAMMB() != 1096 {
		t.Errorf("a refused replacement: got %v", reply)
	}
	if reply := r.ask(4000, `, "instance_uuids": "vm"`); reply.Error != nil || r.fleet.Node("a", "a").FreeRAMMB() != 96 {
		t.Errorf("a replacement: got %v", reply.Error)
	}
}

func TestDiagnoseListsEveryFilterThatAHostFails(t *testing.T) {
	r := fleetOf(t, nil, map[string]int64{"a": 9000, "b": 10})
	r.apply(state.Op(&messages.UpdateService{Host: "b", Disabled: new(true)}))
	failures, err := r.Diagnose(NewJob(&messages.Request{RequestID: "r", Flavor: messages.Flavor{MemoryMB: 512}, IgnoreHosts: []string{"B"}}), "b")
	var got []string
	for _, failure := range failures {
		got = append(got, failure.Filter)
	}
	if err != nil || !slices.Equal(got, []string{"ignore_hosts", "ComputeFilter", "RamFilter"}) {
		t.Errorf("got %v, %v", got, err)
	}
}
