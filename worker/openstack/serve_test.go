package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/database"
	"github.com/novasched/novasched/worker/openstack/objects"
	"github.com/novasched/novasched/worker/openstack/oslo"
	"github.com/novasched/novasched/worker/openstack/shadow"
)

// answer returns the host of each instance, or else the words of the failure.
func (f *fake) answer(r recorded) (hosts []string, failure string) {
	result, failed := f.handle(f.t.Context(), r.decode(f.t))
	if failed != nil {
		return nil, failed.Class + ": " + failed.Message
	}
	for _, selections := range result.([][]objects.Selection) {
		hosts = append(hosts, selections[0].Data.Host)
	}
	return hosts, ""
}

func (f *fake) expectHosts(r recorded, want ...string) {
	f.t.Helper()
	hosts, failure := f.answer(r)
	expect(f.t, "hosts "+failure, hosts, want)
}

func (f *fake) expectRefusal(r recorded, reason string) {
	f.t.Helper()
	_, failure := f.answer(r)
	expectIn(f.t, failure, "NoValidHost: No valid host was found. ")
	expectIn(f.t, failure, reason)
}

func (f *fake) providersOf(instance string) (providers []string) {
	f.change(func() { providers = slices.Sorted(maps.Keys(f.held[instance].Providers)) })
	return providers
}

// create is the recorded call for small servers, with ids that follow from first.
func create(t *testing.T, first, count int) (recorded, []string) {
	r, ids := lastCall(t, "create"), make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprintf("00000000-0000-4000-8000-%012d", first+i)
	}
	r.Message["args"].(object)["instance_uuids"] = ids
	return r, ids
}

func TestFortyServersAreClaimedInOneCall(t *testing.T) {
	f := newFake(t, 3, true)
	r, _ := create(t, 0, 40)
	hosts, failure := f.answer(r)
	f.change(func() {
		expect(t, "hosts, allocations and writes "+failure, []int{len(hosts), len(f.held), f.writes}, []int{40, 40, 1})
	})
}

func TestPlacementHasTheLastWord(t *testing.T) {
	f := newFake(t, 12, true)
	for i := 1; i < 12; i++ {
		f.hold(fmt.Sprint("foreign", i), fmt.Sprintf("node-%03d", i), fakeMemoryMB)
	}
	f.hold("foreign", "node-012", fakeMemoryMB-1024)
	three, _ := create(t, 0, 3)
	f.expectRefusal(three, "Placement left none")
	f.change(func() { expect(t, "allocations after the refusal", len(f.held), 12) })
	expect(t, "claims after the refusal", f.claims(), []string{})
	f.change(func() { f.writes = 0 })
	one, _ := create(t, 3, 1)
	f.expectHosts(one, "node-012")
	f.change(func() { expect(t, "three vetoes, and then the one candidate", f.writes, 4) })
	forced := lastCall(t, "forced_host")
	f.expectRefusal(forced, "Placement has no room")
}

func TestAHostThatWasJustDisabledOrWentDownGetsNothing(t *testing.T) {
	f := newFake(t, 3, true)
	f.change(func() {
		f.hosts["node-003"], f.hosts["node-001"] = database.Service{Disabled: true}, database.Service{Silent: true}
	})
	f.expectRefusal(lastCall(t, "forced_host"), "TraitsFilter")
	r, _ := create(t, 0, 2)
	f.expectHosts(r, "node-002", "node-002")
}

func TestAnEvacuationKeepsItsSource(t *testing.T) {
	f, r := newFake(t, 3, true), lastCall(t, "evacuate")
	instance := r.call(t).Instances[0]
	f.hold(instance, "node-003", 512)
	f.expectHosts(r, "node-001")
	expect(t, "providers", f.providersOf(instance), []string{"p-node-001", "p-node-003"})

	f.change(func() { f.fates[instance] = database.Fate{Known: true, Busy: true, Host: "node-003", Node: "node-003"} })
	f.refresh()
	expect(t, "while Nova works on it", len(f.providersOf(instance)), 2)
	f.change(func() { f.fates[instance] = database.Fate{Known: true, Host: "node-003", Node: "node-003"} })
	f.refresh()
	expect(t, "once Nova has given it up", []any{f.providersOf(instance), f.claims()}, []any{[]string{"p-node-003"}, []string{}})
}

func TestARebuildNeedsNoRoomButAnImageThatRuns(t *testing.T) {
	f, r := newFake(t, 3, true), lastCall(t, "rebuild")
	r.spec()["flavor"].(object)["nova_object.data"].(object)["memory_mb"] = 2 * fakeMemoryMB
	f.change(func() { f.hosts["node-002"] = database.Service{Disabled: true} })
	f.expectHosts(r, "node-002")
	r.spec()["image"].(object)["nova_object.data"].(object)["properties"] = versioned(object{"hw_architecture": "s390x"})
	f.expectRefusal(r, "ImagePropertiesFilter left none")
	f.change(func() { expect(t, "writes", f.writes, 0) })
}

func TestAnExpiredTokenAndALostAnswerCostNothing(t *testing.T) {
	f := newFake(t, 2, true)
	for first, count := range []int{1, 2} {
		f.change(func() {
			f.token++
			f.interfere = func(w http.ResponseWriter) bool {
				f.interfere = nil
				w.WriteHeader(http.StatusBadGateway)
				return true
			}
		})
		r, ids := create(t, first, count)
		hosts, failure := f.answer(r)
		expect(t, "failure", failure, "")
		for i, id := range ids {
			expect(t, "providers", f.providersOf(id), []string{"p-" + hosts[i]})
		}
	}
}

func TestTheSweeperFreesOnlyWhatNoHostTook(t *testing.T) {
	f := newFake(t, 1, true)
	r, ids := create(t, 0, 4)
	f.answer(r)
	running := ids[0]
	building := ids[1]
	buried := ids[2]
	unknown := ids[3]
	f.change(func() {
		f.instances = []database.Instance{{UUID: running, Host: "node-001", Node: "node-001"}}
		f.fates = map[string]database.Fate{running: {Known: true, Host: "node-001", Node: "node-001"}, building: {Known: true, Busy: true}, buried: {Known: true}}
	})
	held := func() (counts []int) {
		f.refresh()
		for _, id := range []string{running, building, buried, unknown} {
			counts = append(counts, len(f.providersOf(id)))
		}
		return counts
	}
	expect(t, "within the grace", held(), []int{1, 1, 0, 1})
	f.bridge.Sweeper.Grace = 0
	expect(t, "after the grace", held(), []int{1, 1, 0, 0})
	expect(t, "claims", len(f.claims()), 1)
}

func TestTheMirrorDeletesNodesOnlyIfEveryCellAnswers(t *testing.T) {
	f := newFake(t, 2, true)
	nodes := func() (names []string) {
		f.refresh()
		for row := range f.bridge.Mirror.Client.Hosts(t.Context(), messages.Query{}) {
			names = append(names, row.Host)
		}
		return names
	}
	must(t, f.bridge.Mirror.Client.DeleteNode(t.Context(), messages.DeleteNode{Host: "node-001"}))
	expect(t, "after the deployment lost a node", nodes(), []string{"node-001", "node-002"})
	f.change(func() {
		f.away = errors.New("no answer")
		delete(f.hosts, "node-002")
	})
	expect(t, "while the cell is away", nodes(), []string{"node-001", "node-002"})
	r, _ := create(t, 0, 1)
	f.expectRefusal(r, "No cell has a compute node that can be used")
	f.change(func() { f.away = nil })
	expect(t, "once it is back", nodes(), []string{"node-001"})
}

func TestShadowJudgesRecordedChoicesAndWritesNothing(t *testing.T) {
	f, results := newFake(t, 150, false), make(chan shadow.Result, 8)
	s := shadow.New(f.bridge, f.log, func(r shadow.Result) { results <- r })
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	// chosen plays a call, and then the conductor's message to a host, if there is one.
	chosen := func(r recorded, host string) string {
		instance := r.call(t).Instances[0]
		f.change(func() { f.fates[instance] = database.Fate{Known: true, Busy: host != ""} })
		s.See(ctx, "scheduler", r.decode(t))
		if host != "" {
			build := recorded{Message: object{"method": "build_and_run_instance", "args": object{"instance": versioned(object{"uuid": instance})}}}
			s.See(ctx, "compute."+host, build.decode(t))
		}
		result := <-results
		return fmt.Sprint(result.Verdict, " ", result.Why)
	}
	next := func(n int) recorded {
		r, _ := create(t, n, 1)
		return r
	}
	expectIn(t, chosen(next(0), "node-001"), "same_host")
	expectIn(t, chosen(next(1), "node-150"), "equal_weight") // an explanation does not list so many
	expectIn(t, chosen(next(2), "node-001"), "differs node-002 weighs")
	f.change(func() { f.hosts["node-009"] = database.Service{Disabled: true} })
	expectIn(t, chosen(next(3), "node-009"), "ComputeFilter: node-009 is disabled")
	expectIn(t, chosen(lastCall(t, "no_valid_host"), ""), "both_refuse ComputeFilter left 149 of 150 nodes, then CoreFilter left none")
	expectIn(t, chosen(next(4), ""), "differs Nova told no host")
	stop()
	must(t, <-done)
	f.change(func() { expect(t, "writes", f.writes, 0) })
}

func TestACallIsHandedBackOnlyWhilePlacementHoldsNothingForIt(t *testing.T) {
	f := newFake(t, 1, true)
	var written atomic.Bool
	f.able = func() error {
		if written.Load() {
			return errors.New("the bridge has lost a service")
		}
		return nil
	}
	// Placement stores the claim, and its answers are lost for longer than it takes to notice.
	var until time.Time
	f.change(func() {
		f.interfere = func(http.ResponseWriter) bool {
			if !written.Swap(true) {
				until = time.Now().Add(2 * recallEvery)
			}
			time.Sleep(time.Until(until))
			return false
		}
	})
	r, _ := create(t, 0, 1)
	f.expectHosts(r, "node-001")

	written.Store(false)
	f.change(func() { f.unreachable = func() { written.Store(true) } })
	r, ids := create(t, 1, 1)
	_, failure := f.handle(t.Context(), r.decode(t))
	expect(t, "handed back", failure == oslo.HandBack, true)
	expect(t, "its providers, and all claims", []int{len(f.providersOf(ids[0])), len(f.claims())}, []int{0, 1})
}

func TestInstancesHaveTheirStatesAndAMigrationKeepsItsSourceFromBeingEmpty(t *testing.T) {
	f := newFake(t, 2, true)
	rows := func(vmState string, busy bool) (rows []string) {
		f.reshape(func() {
			f.instances = []database.Instance{{UUID: "vm", Host: "node-002", Node: "node-002", VCPUs: 1, MemoryMB: 512, VMState: vmState, Busy: busy}}
		})
		for row, err := range f.bridge.Mirror.Client.Instances(t.Context(), messages.InstancesQuery{}) {
			must(t, err)
			rows = append(rows, fmt.Sprint(row.InstanceUUID, " ", row.Host, " ", cmp.Or(row.State, messages.StateRunning)))
		}
		return rows
	}
	expect(t, "stopped", rows("stopped", false), []string{"vm node-002 stopped"})
	expect(t, "with a task", rows("stopped", true), []string{"vm node-002 busy"})
	expect(t, "after the task", rows("stopped", false), []string{"vm node-002 stopped"})
	expect(t, "started", rows("active", false), []string{"vm node-002 running"})
	f.change(func() {
		f.shape = func(cloud *database.Cloud) {
			cloud.Cells[0].Migrations = []database.Migration{{
				UUID: "move", Instance: "vm", VCPUs: 1, MemoryMB: 512,
				Source: messages.NodeName{Host: "node-001", Node: "node-001"}, Target: messages.NodeName{Host: "node-002", Node: "node-002"},
			}}
		}
	})
	expect(t, "before the confirmation", rows("resized", false), []string{"move node-001 busy", "vm node-002 busy"})
	f.change(func() { f.shape = nil })
	expect(t, "after it", rows("active", false), []string{"vm node-002 running"})
}
