package openstack

import (
	"fmt"
	"maps"
	"net/url"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/messages/client"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/placement"
)

// cost is what the bridge asked of the cloud.
type cost struct {
	searches int
	reads    []string
	// placement counts the calls of Placement, claims included.
	placement int
}

func (f *fake) costOf(work func()) (c cost) {
	f.change(func() {
		f.searches = 0
		f.writes = 0
		f.reads = nil
		f.asked = nil
	})
	work()
	f.change(func() { c = cost{searches: f.searches, reads: f.reads, placement: len(f.asked) + f.writes} })
	return c
}

func (f *fake) expectCost(what string, want cost, work func()) {
	f.t.Helper()
	expect(f.t, what, fmt.Sprintf("%+v", f.costOf(work)), fmt.Sprintf("%+v", want))
}

func TestACallReadsOnlyTheHostsOfMembersThatHaveMoved(t *testing.T) {
	f := newFake(t, 4, true)
	for n, c := range []struct {
		memberOn string
		reads    []string
	}{{"node-002", []string{"node-002"}}, {"node-002", nil}, {"node-003", []string{"node-002+node-003"}}} {
		f.change(func() {
			f.instances = []database.Instance{{UUID: "member", Host: c.memberOn, Node: c.memberOn}}
			f.fates["member"] = database.Fate{Known: true, Host: c.memberOn, Node: c.memberOn}
		})
		r, _ := create(t, n, 1)
		r.spec()["instance_group"] = versioned(object{"uuid": fmt.Sprint("g", n), "policy": "affinity", "members": []string{"member", "deleted"}})
		f.expectCost("with the member on "+c.memberOn, cost{reads: c.reads, placement: 1}, func() { f.expectHosts(r, c.memberOn) })
	}
}

func TestOnlyAChangeToTheChosenHostsCostsASearch(t *testing.T) {
	f := newFake(t, 9, true)
	place := func(n int, want string) func() {
		r, _ := create(t, n, 1)
		return func() { f.expectHosts(r, want) }
	}
	f.change(func() { f.hosts["node-009"] = database.Service{Disabled: true} })
	f.expectCost("another host was disabled", cost{placement: 1}, place(0, "node-001"))
	f.change(func() { f.hosts["node-002"] = database.Service{Disabled: true} })
	f.expectCost("the best host was disabled", cost{searches: 1, reads: []string{"node-002+node-009"}, placement: 1}, place(1, "node-003"))
	expect(t, "claims", f.claims(), []string{"node-001", "node-003"})

	f.change(func() { f.hosts["node-005"] = database.Service{Disabled: true} })
	expect(t, "once an alternate was disabled", f.hostAndAlternates(2, nil), []string{"node-004", "node-006", "node-007"})
}

func (f *fake) hostAndAlternates(n int, specs object) (hosts []string) {
	r, _ := withSpecs(f.t, n, specs)
	result, failure := f.handle(f.t.Context(), r.decode(f.t))
	if failure != nil {
		f.t.Fatal(failure.Message)
	}
	for _, selection := range result.([][]objects.Selection)[0] {
		hosts = append(hosts, selection.Data.Host)
	}
	return hosts
}

func TestAZoneThatWasJustMadeConfinesAServer(t *testing.T) {
	f := newFake(t, 9, true)
	f.change(func() {
		f.shape = func(cloud *database.Cloud) {
			cloud.Aggregates = []messages.Aggregate{{Name: "new", Hosts: []string{"node-009"}, Metadata: map[string]string{"availability_zone": "new"}}}
		}
	})
	r, _ := create(t, 0, 1)
	r.spec()["availability_zone"] = "new"
	f.expectCost("the call", cost{searches: 1, reads: []string{"node-009"}, placement: 1}, func() { f.expectHosts(r, "node-009") })
}

func TestADisabledHostGetsNothingThoughTheDeploymentHasForgottenThat(t *testing.T) {
	f := newFake(t, 2, true)
	f.reshape(func() { f.hosts["node-001"] = database.Service{Disabled: true} })
	must(t, f.bridge.Mirror.Client.With(client.AsMirror()).UpdateService(t.Context(), messages.UpdateService{Host: "node-001", Disabled: new(false)}))
	r, _ := create(t, 0, 2)
	f.expectHosts(r, "node-002", "node-002")
}

// fill has the hosts and Placement agree that no node has any memory left.
func (f *fake) fill() {
	for host := range maps.Clone(f.hosts) {
		f.hold("filler of "+host, host, fakeMemoryMB)
	}
	f.reshape(func() {
		f.shape = func(cloud *database.Cloud) {
			for i := range cloud.Cells[0].Nodes {
				cloud.Cells[0].Nodes[i].Report.MemoryMBUsed = fakeMemoryMB
			}
		}
		// Like Placement, the fake then sums up only the trees that have a candidate.
		f.survey = func(query url.Values, answer *candidates) {
			listed := map[string]placement.Share{}
			for _, a := range answer.Requests {
				maps.Copy(listed, a.Providers)
			}
			if query.Get("resources") != "MEMORY_MB:1" {
				maps.DeleteFunc(answer.Summaries, func(id string, _ placement.Provider) bool { return listed[id].Resources == nil })
			}
		}
	})
}

func TestARefusalAsksPlacementAFixedNumberOfTimes(t *testing.T) {
	for _, hosts := range []int{6, 60} {
		f := newFake(t, hosts, true)
		r, _ := create(t, 0, 1)
		refuse := func(r recorded, reason string) func() { return func() { f.expectRefusal(r, reason) } }
		f.expectCost("too large a flavor", cost{searches: 1, placement: 1}, refuse(lastCall(t, "no_valid_host"), "CoreFilter left none"))
		nowhere, _ := create(t, 1, 1)
		nowhere.spec()["image"].(object)["nova_object.data"].(object)["properties"] = versioned(object{"hw_architecture": "s390x"})
		f.expectCost("a cause that is not room", cost{searches: 1}, refuse(nowhere, "ImagePropertiesFilter left none"))

		for host := range maps.Clone(f.hosts) {
			f.hold("filler of "+host, host, fakeMemoryMB)
		}
		// An attempt makes three claims and a survey. There may be one after the search, and one after the query.
		if got := f.costOf(refuse(r, "Placement left none")).placement; got > 3*4+1 {
			t.Errorf("%d hosts that only Placement knows to be full: %d calls", hosts, got)
		}
		f.fill()
		f.expectCost("a full cloud", cost{searches: 1, placement: 1}, refuse(r, "RamFilter left none"))
	}
}

func TestNoRefusalRestsOnStaleRoom(t *testing.T) {
	f := newFake(t, 6, true)
	f.fill()
	// Freeing an allocation changes no generation, and these hosts do not report it.
	f.change(func() { delete(f.held, "filler of node-005") })
	r, _ := create(t, 0, 1)
	f.expectHosts(r, "node-005")

	// Of the nodes that have room now, only the last will do.
	f.change(func() { clear(f.held) })
	r, _ = create(t, 1, 1)
	r.spec()["ignore_hosts"] = []string{"node-001", "node-002", "node-003", "node-004", "node-005"}
	f.expectHosts(r, "node-006")
}

func TestARefusalAsksOnlyAboutItsHostOrItsZone(t *testing.T) {
	f := newFake(t, 3, true)
	f.fill()
	f.reshape(func() {
		f.instances = []database.Instance{{UUID: "member", Host: "node-002", Node: "node-002"}}
		f.fates["member"] = database.Fate{Known: true, Host: "node-002", Node: "node-002"}
		filled := f.shape
		f.shape = func(cloud *database.Cloud) {
			filled(cloud)
			cloud.Aggregates = []messages.Aggregate{{Name: "a", Hosts: []string{"node-001"}, Metadata: map[string]string{"availability_zone": "east"}}}
			cloud.AggregateUUIDs = map[string]string{"a": "uuid-a"}
		}
	})
	for field, c := range map[string]struct {
		value any
		want  string
	}{
		"force_hosts":           {[]string{"node-003"}, "in_tree=p-node-003"},
		"requested_destination": {versioned(object{"host": "node-001"}), "in_tree=p-node-001"},
		"instance_group":        {versioned(object{"uuid": "g", "policy": "affinity", "members": []string{"member"}}), "in_tree=p-node-002"},
		"availability_zone":     {"east", "member_of=in%3Auuid-a"},
	} {
		r, _ := create(t, 0, 1)
		r.spec()[field] = c.value
		f.expectCost(field, cost{searches: 1, placement: 1}, func() { f.expectRefusal(r, "RamFilter left none") })
		f.change(func() { expectIn(t, f.asked[0], c.want) })
	}
}

func TestAReadingOfSomeHostsDoesNotUndoAnotherMirrorsNewerOne(t *testing.T) {
	f := newFake(t, 2, true)
	f.change(func() {
		f.hosts["node-001"] = database.Service{ForcedDown: true}
		f.instances = []database.Instance{{UUID: "member", Host: "node-001", Node: "node-001"}}
		f.fates["member"] = database.Fate{Known: true, Host: "node-001", Node: "node-001"}
	})
	deployment := f.bridge.Mirror.Client.With(client.AsMirror())
	must(t, deployment.UpdateService(t.Context(), messages.UpdateService{Host: "node-001", ForcedDown: new(true)}))
	must(t, f.bridge.Mirror.Locate(t.Context(), []string{"member"}))
	for row, err := range deployment.Hosts(t.Context(), messages.Query{Host: "node-001"}) {
		expect(t, "forced down", []any{row.ForcedDown, err}, []any{true, nil})
	}
}

func TestWithSharedStorageTheFleetIsAskedAboutAtMostOnce(t *testing.T) {
	f := newFake(t, 5, true)
	f.sharePool(100)
	wide := func() (count int) {
		for _, path := range f.asked {
			if strings.HasPrefix(path, "/allocation_candidates") && !strings.Contains(path, "in_tree=") {
				count++
			}
		}
		return count
	}
	f.costOf(func() {
		expect(t, "hosts", len(f.hostAndAlternates(0, object{"trait:CUSTOM_SLOW": "forbidden"})), 3)
	})
	f.change(func() { expect(t, "queries of the whole fleet", wide(), 0) })
	_, ids := create(t, 0, 1)
	expect(t, "shares", []any{f.amountsOf(ids[0], "pool"), f.amountsOf(ids[0], "p-node-001")},
		[]any{map[string]int64{"DISK_GB": 1}, map[string]int64{"VCPU": 1, "MEMORY_MB": 512}})

	// Only Placement knows whether the pool is in an aggregate.
	r, _ := create(t, 1, 1)
	r.spec()["requested_destination"] = versioned(object{"forbidden_aggregates": []string{"isolated"}})
	f.costOf(func() { f.expectHosts(r, "node-002") })
	f.change(func() { expect(t, "with an aggregate", wide(), 1) })
}
