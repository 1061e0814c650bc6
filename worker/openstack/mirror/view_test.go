package mirror

import (
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/openstack/database"
)

func TestANodeCountsNoMoreInstancesThanTheDatabaseHasOnIt(t *testing.T) {
	for counted, want := range map[int64]int64{1: 1, 2: 2, 3: 2} {
		row := database.Node{Report: messages.NodeReport{Host: "a", Node: "a", NumInstances: new(counted)}}
		fleet := Cloud{}.join(&database.Cloud{Mapped: map[string]bool{"a": true}, Cells: []database.Cell{{
			Nodes: []database.Node{row}, Services: map[string]database.Service{"a": {}},
			Instances: []database.Instance{{UUID: "vm1", Host: "a", Node: "a"}, {UUID: "vm2", Host: "a", Node: "a"}},
		}}}, zones{}, nil).fleet
		if got := *fleet.Reports[0].NumInstances; got != want || *row.Report.NumInstances != counted {
			t.Errorf("the host counts %d: its report has %d, not %d, and its row %d", counted, got, want, *row.Report.NumInstances)
		}
	}
}
