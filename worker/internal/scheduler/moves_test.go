package scheduler

import (
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
)

// withVM has a host "home" that runs the instance "vm", which needs the zone west, a trait and 600 GB.
// Each other host is larger than "fit", and lacks one of the three.
func withVM(t *testing.T) *rig {
	r := newRig(t, nil)
	node := func(name string, memoryMB, diskGB int64, traits ...string) *messages.NodeReport {
		report := &messages.NodeReport{Host: name, Node: name, VCPUs: 64, MemoryMB: memoryMB, LocalGB: diskGB, Traits: traits}
		r.apply(report, &messages.Heartbeat{Host: name})
		return report
	}
	home := *node("home", 16384, 1000, "CUSTOM_X")
	node("fit", 32768, 1000, "CUSTOM_X")
	node("east", 65536, 1000, "CUSTOM_X")
	node("small-disk", 65536, 100, "CUSTOM_X")
	node("no-trait", 65536, 1000)
	r.apply(&messages.UpdateAggregates{Aggregates: []messages.Aggregate{
		{Name: "west", Hosts: []string{"home", "fit", "small-disk", "no-trait"}, Metadata: map[string]string{"availability_zone": "west"}},
	}})
	home.Instances = []string{"vm"}
	home.MemoryMBUsed = 4096
	r.apply(&home, &messages.DescribeInstances{Instances: []messages.InstanceDescription{{
		InstanceUUID: "vm", ProjectID: "shop", AvailabilityZone: "west",
		Flavor: messages.Flavor{Name: "db", VCPUs: 2, MemoryMB: 4096, RootGB: 600, ExtraSpecs: map[string]string{"trait:CUSTOM_X": "required"}},
	}}})
	return r
}

func (r *rig) send(text string) messages.Reply {
	r.tb.Helper()
	var request messages.Request
	if err := messages.Unmarshal([]byte(text), &request); err != nil {
		r.tb.Fatal(err)
	}
	return r.claim(&request)
}

func TestAMoveInheritsWhatItLeavesOut(t *testing.T) {
	for name, c := range map[string]struct{ fields, want string }{
		"no flavor":        {``, `fit {"DISK_GB":600,"MEMORY_MB":4096,"VCPU":2}`},
		"only more memory": {`, "flavor": {"memory_mb": 8192}`, `fit {"DISK_GB":600,"MEMORY_MB":8192,"VCPU":2}`},
		"another flavor":   {`, "flavor": {"name": "web", "vcpus": 1, "memory_mb": 512, "root_gb": 500}`, `no-trait {"DISK_GB":500,"MEMORY_MB":512,"VCPU":1}`},
		"another zone":     {`, "availability_zone": "nova"`, `east {"DISK_GB":600,"MEMORY_MB":4096,"VCPU":2}`},
	} {
		r := withVM(t)
		reply := r.send(`{"request_id": "r", "instance_uuids": "vm", "inherit": true, "ignore_hosts": "home"` + c.fields + `}`)
		if reply.Error != nil {
			t.Fatalf("%s: %v", name, reply.Error)
		}
		claim := r.fleet.Claims("", "", 1)[0]
		if got := claim.Host + " " + strings.Trim(show(claim.Resources), "[]"); got != c.want || len(reply.Selections[0].Alternates) > 1 {
			t.Errorf("%s: got %s with the alternates %v, want %s", name, got, reply.Selections[0].Alternates, c.want)
		}
	}
}

func TestOnlyWhatAnInstanceRunsWithNeedsNoEnabledFilter(t *testing.T) {
	r := withVM(t)
	r.apply(&messages.DescribeInstances{Instances: []messages.InstanceDescription{{
		InstanceUUID: "vm", Flavor: messages.Flavor{VCPUs: 2, MemoryMB: 4096, ExtraSpecs: map[string]string{"hw:numa_nodes": "1"}},
	}}})
	const move = `{"request_id": "r", "instance_uuids": "vm", "inherit": true, "dry_run": true`
	if err := r.send(move + `}`).Error; err != nil {
		t.Errorf("as it is: got %v", err)
	}
	if err := r.send(move + `, "flavor": {"extra_specs": {"hw:numa_nodes": "2"}}}`).Error; err == nil || !strings.Contains(err.Message, "needs NUMATopologyFilter") {
		t.Errorf("with other cells: got %v", err)
	}
}

func TestARequestWithNothingToInheritNeedsAFlavor(t *testing.T) {
	err := withVM(t).send(`{"request_id": "r", "instance_uuids": "unknown", "inherit": true}`).Error
	if err == nil || err.Code != messages.InvalidRequest || !strings.Contains(err.Message, "flavor") {
		t.Errorf("got %v", err)
	}
}

func TestAnInheritingRequestIsARepeatAfterItsMove(t *testing.T) {
	r := withVM(t)
	const request = `{"request_id": "r", "instance_uuids": "vm", "inherit": true, "ignore_hosts": "home", "flavor": {"memory_mb": 8192}}`
	first := r.send(request)
	arrived := *r.fleet.Node("fit", "fit").Report()
	arrived.Instances = []string{"vm"}
	r.apply(&arrived)
	if again := r.send(request); again.Error != nil || again.Selections[0].Host != first.Selections[0].Host || r.fleet.PendingClaims() != 0 {
		t.Errorf("got %s, then %s", show(first), show(again))
	}
}

func TestAGuardedMoveBeginsOnlyWhereTheCallerThinksTheInstanceIs(t *testing.T) {
	r := withVM(t)
	move := func(id, from string) *messages.Error {
		return r.send(`{"request_id": "` + id + `", "instance_uuids": "vm", "inherit": true, "ignore_hosts": "home", "move": {"from": "` + from + `"}}`).Error
	}
	if err := move("stale", "fit"); err == nil || err.Code != messages.Superseded || !strings.Contains(err.Message, "is on home") {
		t.Errorf("from another host: got %v", err)
	}
	if err := move("first", "home"); err != nil {
		t.Errorf("from its host: got %v", err)
	}
	if err := move("second", "home"); err == nil || err.Code != messages.Superseded || r.fleet.Claims("", "", 2)[0].RequestID != "first" {
		t.Errorf("during another move: got %v", err)
	}
}

func TestNodesOfOnePoolShareItsRoom(t *testing.T) {
	r := newRig(t, nil)
	for _, name := range []string{"a", "b", "c"} {
		r.apply(&messages.NodeReport{Host: name, Node: name, VCPUs: 8, MemoryMB: 8192, LocalGB: 251, StoragePool: "ceph"}, &messages.Heartbeat{Host: name})
	}
	const flavor = `"flavor": {"vcpus": 1, "memory_mb": 512, "root_gb": 200}`
	if reply := r.send(`{"request_id": "three", "num_instances": 3, ` + flavor + `}`); reply.Error == nil || r.fleet.PendingClaims() != 0 {
		t.Errorf("three at once: got %s", show(reply))
	}
	if reply := r.send(`{"request_id": "first", ` + flavor + `}`); reply.Error != nil {
		t.Errorf("the first: got %v", reply.Error)
	}
	if reply := r.send(`{"request_id": "second", ` + flavor + `}`); reply.Error == nil || !strings.Contains(reply.Error.Message, "DiskFilter") {
		t.Errorf("the second: got %s", show(reply))
	}
}

func TestOneRequestCannotNameAnInstanceInTwoSpellings(t *testing.T) {
	const id = "6f1c2a9e-0b7d-4c55-9a3e-d2b8f0a41c77"
	r := fleetOf(t, nil, map[string]int64{"a": 9000})
	reply := r.claim(&messages.Request{RequestID: "r", InstanceUUIDs: []string{id, strings.ToUpper(id)}, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 1}})
	if reply.Error == nil || !strings.Contains(reply.Error.Message, "is there twice") || r.fleet.PendingClaims() != 0 {
		t.Errorf("got %s", show(reply))
	}
}

func TestARequestForAnAbsentMemberWarnsThatItsGroupIsGone(t *testing.T) {
	r := fleetOf(t, nil, map[string]int64{"a": 9000})
	r.ask(1, `, "instance_uuids": "vm", "instance_group": {"uuid": "db", "policy": "anti-affinity"}`)
	r.apply(&messages.Release{InstanceUUIDs: []string{"vm"}})
	if reply := r.ask(1, `, "instance_uuids": "vm", "inherit": true`); !strings.Contains(show(reply.Warnings), "starts afresh") {
		t.Errorf("got %s", show(reply))
	}
}
