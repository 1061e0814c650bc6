package state

import (
	"fmt"
	"maps"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
)

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

func TestOneHostCannotFillTheMap(t *testing.T) {
	s := &script{t, NewInFormat(2), time.Now(), false}
	report := func(node string) Op {
		return &messages.NodeReport{Host: "a", Node: node, Instances: numbered(node+"-", 90_000)}
	}
	taken := 0
	for ; s.do(report(fmt.Sprint("n", taken))).Status == Done; taken++ {
		if taken > 10 {
			t.Fatal("no limit was met")
		}
	}
	if row := s.NodesOf("a")[0].Row(time.Minute, Ratios{}); taken == 0 || !strings.Contains(row.LastReportError, "64 MiB") {
		t.Errorf("after %d reports, the host shows %q", taken, row.LastReportError)
	}
	s.expect(report("n0"), Done)
	s.expect(&messages.NodeReport{Host: "b", Node: "b"}, Done)
	s.do(&messages.DeleteNode{Host: "a", Node: "n0"})
	s.expect(report("nx"), Done)
	if got := s.OverLimit(); !maps.Equal(got, map[string]int64{"reports_of_host": 1}) {
		t.Errorf("counted %v", got)
	}
}

func TestAHostMayHaveThousandsOfNodesButNotAny(t *testing.T) {
	for format, want := range map[int]int{1: 20_005, 2: 20_000} {
		s := &script{t, NewInFormat(format), time.Now(), false}
		for i := range 20_005 {
			s.do(&messages.NodeReport{Host: "ironic", Node: fmt.Sprintf("%05d", i)})
		}
		if s.Len() != want {
			t.Errorf("format %d holds %d nodes, not %d", format, s.Len(), want)
		}
	}
}

func TestStrayNamesLockNobodyOut(t *testing.T) {
	s := &script{t, NewInFormat(2), time.Now(), false}
	for _, name := range numbered("stray", int(strayHosts.most)) {
		s.expect(&messages.Heartbeat{Host: name}, Done)
	}
	s.expect(&messages.Heartbeat{Host: "new"}, OverLimit)
	s.expect(&DroppedEvent{Host: "new", Cause: "bad"}, OverLimit)
	s.report("new", "")
	s.expect(&messages.Heartbeat{Host: "new"}, Done)
	s.expect(&messages.UpdateService{Host: "planned", Disabled: new(true)}, Done)
	s.expect(racks(map[string][]string{"r": numbered("next", 1000)}), Done)
	s.expect(racks(map[string][]string{"r": numbered("many", 150_000)}), OverLimit)
	s.wait(25 * time.Hour)
	s.expect(&messages.Heartbeat{Host: "newer"}, Done)
}

func TestALargeAggregateIsKeptOnceHoweverManySetsHaveIt(t *testing.T) {
	s := &script{t, NewInFormat(2), time.Now(), false}
	hosts, large := numbered("h", 500), map[string]string{"shared": strings.Join(numbered("v", 5000), ",")}
	for _, key := range numbered("key", 5000) {
		large[key] = "1"
	}
	op := &messages.UpdateAggregates{Aggregates: []messages.Aggregate{{Name: "large", Hosts: hosts, Metadata: large}}}
	for _, host := range hosts {
		s.report(host, "")
		op.Aggregates = append(op.Aggregates, messages.Aggregate{Name: host, Hosts: []string{host}, Metadata: map[string]string{"own": host}})
	}
	s.do(op)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, h := range s.Nodes() {
		if n, found := h.AggregateOverride("key7"); !found || n != 1 || len(h.AggregateValuesOf("shared")) != 5000 || h.AggregateValuesOf("own")[0] != h.Host() {
			t.Fatalf("%s lacks its metadata", h.Host())
		}
	}
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > 8<<20 {
		t.Errorf("reading the metadata took %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
	if values := s.Nodes()[0].AggregateValues(); len(values) != 5002 || s.Nodes()[0].host.aggregates.merged != nil {
		t.Errorf("the merged metadata has %d keys, or was kept", len(values))
	}
}
