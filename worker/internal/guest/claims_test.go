package guest_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler"
)

// cloud takes requests from a flavor's extra specs through the scheduler and the journal's codec to the fold.
type cloud struct {
	t        *testing.T
	settings plugin.Settings
	fleet    *state.HostStateMap
	now      time.Time
	requests int
}

const (
	pinned = `"hw:cpu_policy": "dedicated"`
	gpu    = `"pci_passthrough:alias": "gpu:1"`
)

func newCloud(t *testing.T) *cloud {
	c := &cloud{t: t, fleet: state.New(), now: time.Unix(1e9, 0), settings: plugin.Settings{
		"filter_scheduler.enabled_filters": {"NUMATopologyFilter", "PciPassthroughFilter"},
		"pci.alias":                        {`{"name": "gpu", "vendor_id": "10de", "product_id": "1eb8"}`},
	}}
	c.report("a", "", "")
	return c
}

func (c *cloud) apply(ops ...state.Op) []state.Outcome {
	outcomes, _ := c.fleet.Apply(&state.Record{Seq: c.fleet.Seq() + 1, Time: c.now, Batch: state.Batch{Ops: ops}})
	return outcomes
}

// report describes two cells, each with 4 dedicated CPUs, two 1 GB pages and a GPU.
func (c *cloud) report(host, instances, pinnedCPUs string) {
	const memory = `"memory_mb": 8192, "mempages": [{"size_kb": 4, "total": 1572864}, {"size_kb": 1048576, "total": 2}]`
	c.apply(state.NewDecoder(1).Report(host, fmt.Appendf(nil, `{"host": %q, "vcpus": 4, "memory_mb": 16384, "instances": [%s],
		"numa_topology": {"cells": [
			{"id": 0, "cpuset": [8, 9], "pcpuset": [0, 1, 2, 3], "pinned_cpus": [%s], %s},
			{"id": 1, "cpuset": [10, 11], "pcpuset": [4, 5, 6, 7], %[4]s}]},
		"pci_device_pools": [
			{"vendor_id": "10de", "product_id": "1eb8", "numa_node": 0, "count": 1},
			{"vendor_id": "10de", "product_id": "1eb8", "numa_node": 1, "count": 1}]}`, host, instances, pinnedCPUs, memory)))
}

// decide returns the rest of the request's way: the fold's verdict, put into words.
func (c *cloud) decide(instances string, vcpus int, extraSpecs string) (settle func() string) {
	c.t.Helper()
	c.requests++
	var request messages.Request
	c.must(messages.Unmarshal(fmt.Appendf(nil, `{"request_id": "r%d", "explain": true, "instance_uuids": ["%s"],
		"flavor": {"vcpus": %d, "memory_mb": 2048, "extra_specs": {%s}}}`,
		c.requests, strings.ReplaceAll(instances, " ", `", "`), vcpus, extraSpecs), &request))
	s, err := scheduler.New(c.settings, c.fleet)
	c.must(err)
	defer s.Close()
	decision, reply := s.Decide(scheduler.NewJob(&request), 8)
	return func() string {
		if decision == nil {
			return reply.Error.Error()
		}
		batch, err := state.DecodeBatch(new(state.Batch).Encode(new(state.Batch).AppendOp(nil, decision)))
		c.must(err)
		if reply, final := scheduler.Settle(reply, c.apply(batch.Ops...)[0]); final {
			return tell(reply)
		}
		return "lost"
	}
}

func tell(reply messages.Reply) string {
	if reply.Error != nil {
		return reply.Explanation.Rejected[0].Reason
	}
	var words []string
	for _, s := range reply.Selections {
		words = append(words, s.Host)
		if s.NUMA != nil {
			for _, cell := range s.NUMA.Cells {
				words = append(words, fmt.Sprintf("%d%v", cell.ID, cell.PinnedCPUs))
			}
		}
		for _, device := range s.PCI {
			words = append(words, fmt.Sprint("gpu", *device.NUMANode))
		}
	}
	return strings.Join(words, " ")
}

func (c *cloud) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cloud) expect(got, want string) {
	c.t.Helper()
	if got != want {
		c.t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func (c *cloud) place(instances string, vcpus int, extraSpecs, want string) {
	c.t.Helper()
	c.expect(c.decide(instances, vcpus, extraSpecs)(), want)
}

func TestSpreadingLeavesRoomForAGuestOfTwoCells(t *testing.T) {
	c := newCloud(t)
	c.place("one", 2, pinned, "a 0[0 1]")
	c.place("two", 2, pinned, "a 1[4 5]")
	c.place("wide", 4, pinned+`, "hw:numa_nodes": 2`, "a 0[2 3] 1[6 7]")
}

func TestPackingFillsOneCellFirst(t *testing.T) {
	c := newCloud(t)
	c.settings["compute.packing_host_numa_cells_allocation_strategy"] = []string{"true"}
	c.place("one", 2, pinned, "a 0[0 1]")
	c.place("two", 2, pinned, "a 0[2 3]")
	c.place("wide", 4, pinned+`, "hw:numa_nodes": 2`, "room for 1 of 2 guest cells: cell 0 has 0 free dedicated CPUs; needs 2")
}

func TestHardwareAccumulatesWithinARequestWhichIsWholeOrAbsent(t *testing.T) {
	for name, x := range map[string]struct {
		vcpus                       int
		extraSpecs, refusal, placed string
	}{
		"CPUs":    {3, pinned, "cell 0 has 1 free dedicated CPU, cell 1 has 1; needs 3", "a 0[0 1 2] a 1[4 5 6]"},
		"pages":   {1, `"hw:mem_page_size": "1GB"`, "cell 0 has 0 MB free in 1048576 KB pages, cell 1 has 0; needs 2048", "a 0[] a 1[]"},
		"devices": {1, gpu, "has 0 free devices for gpu; needs 1", "a gpu0 a gpu1"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t)
			c.place("x y z", x.vcpus, x.extraSpecs, x.refusal)
			c.place("x y", x.vcpus, x.extraSpecs, x.placed)
			c.place("z", x.vcpus, x.extraSpecs, x.refusal)
		})
	}
}

func TestWhatEndsAClaimFreesItsHardware(t *testing.T) {
	const full = "cell 0 has 1 free dedicated CPU, cell 1 has 1; needs 3"
	for name, x := range map[string]struct {
		event func(*cloud)
		want  string
	}{
		"a release":                            {func(c *cloud) { c.apply(&messages.Release{InstanceUUIDs: []string{"y"}}) }, "a 1[4 5 6] gpu1"},
		"expiry":                               {func(c *cloud) { c.now = c.now.Add(time.Hour); c.apply() }, "a 0[0 1 2] gpu0"},
		"a smaller claim for the instance":     {func(c *cloud) { c.place("x", 1, pinned, "a 1[7]") }, "a 0[0 1 2] gpu0"},
		"a report, whose usage then holds":     {func(c *cloud) { c.report("a", `"x"`, "1") }, "a 0[0 2 3] gpu0"},
		"not a report that lacks the instance": {func(c *cloud) { c.report("a", "", "") }, full},
		"not a restart from a snapshot": {func(c *cloud) {
			var stored bytes.Buffer
			c.must(c.fleet.Snapshot().Encode(&stored))
			restored, err := state.Restore(&stored)
			c.must(err)
			c.fleet = restored
			c.place("z", 1, gpu, "has 0 free devices for gpu; needs 1")
		}, full},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t)
			c.place("x y", 3, pinned+", "+gpu, "a 0[0 1 2] gpu0 a 1[4 5 6] gpu1")
			x.event(c)
			c.place("z", 3, pinned+", "+gpu, x.want)
		})
	}
}

func TestRacingDecisionsNeverShareHardware(t *testing.T) {
	c := newCloud(t)
	c.report("b", "", "")
	var racers []func() string
	for i := range 5 {
		racers = append(racers, c.decide(fmt.Sprint("vm", i), 1, pinned+", "+gpu))
	}
	for i, want := range []string{"a 0[0] gpu0", "a 1[4] gpu1", "b 0[0] gpu0", "b 1[4] gpu1", "lost"} {
		c.expect(racers[i](), want)
	}
}

func TestThePCIWeigherCountsClaimedDevices(t *testing.T) {
	c := newCloud(t)
	c.settings["filter_scheduler.weight_classes"] = []string{"PCIWeigher"}
	c.report("b", "", "")
	c.place("x y", 1, gpu, "a gpu0 a gpu1")
	c.place("z", 1, gpu, "b gpu0")
	c.apply(&messages.Release{InstanceUUIDs: []string{"x", "y"}})
	c.place("plain", 1, "", "b")
}

func TestHardwareNeedsItsFilter(t *testing.T) {
	for extraSpecs, filter := range map[string]string{pinned: "NUMATopologyFilter", gpu: "PciPassthroughFilter"} {
		c := newCloud(t)
		c.settings["filter_scheduler.enabled_filters"] = []string{"AllHostsFilter"}
		if got := c.decide("x", 1, extraSpecs)(); !strings.HasPrefix(got, "InvalidRequest") || !strings.Contains(got, filter) {
			t.Errorf("got %s, want it to name %s", got, filter)
		}
	}
}
