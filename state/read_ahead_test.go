package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/novasched/novasched/messages"
)

func TestPagesOfInstancesAreRightWhileTheFleetChanges(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m := NewInFormat(NewestFormat)
	listed := map[string][]string{}
	report := func(host int) {
		name := fmt.Sprint("h", host)
		listed[name] = nil
		for n := range random.IntN(60) {
			listed[name] = append(listed[name], fmt.Sprintf("%03d-%d-%d", random.IntN(1000), host, n))
		}
		m.Apply(&Record{Seq: m.Seq() + 1, Batch: Batch{Ops: []Op{&messages.NodeReport{Host: name, Node: name, Instances: listed[name]}}}})
	}
	for host := range 50 {
		report(host)
	}
	const limit = 7
	pages := 0
	scans := 0
	for after := "0"; after != ""; pages++ {
		report(random.IntN(50))
		var want, got []string
		for _, ids := range listed {
			want = append(want, slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id <= after })...)
		}
		slices.Sort(want)
		for _, row := range m.Instances(messages.InstancesQuery{After: after}, limit) {
			got = append(got, row.InstanceUUID)
		}
		want = want[:min(len(want), limit)]
		if !slices.Equal(got, want) {
			t.Fatalf("after %s come %v, want %v", after, got, want)
		}
		if m.ahead.after == after {
			scans++
		}
		after = ""
		if len(got) > 0 {
			after = got[len(got)-1]
		}
	}
	if pages < 150 || scans > 2*scansPerListing {
		t.Errorf("%d pages took %d scans", pages, scans)
	}
}
