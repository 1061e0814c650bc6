package violation_test

import (
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/internal/scheduler"
	"github.com/novasched/novasched/worker/internal/violation"
	"github.com/novasched/novasched/worker/replay"
)

func TestATallyGoesOnWhereItStoppedAndForgetsRemovedNodes(t *testing.T) {
	player, err := replay.Load(t.Context(), "../../planner/testdata/broken-group.jsonl", replay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	loaded := player.Fleet()
	decider, err := scheduler.New(loaded.Settings(), loaded.State())
	if err != nil {
		t.Fatal(err)
	}
	finder := violation.Finder{Fleet: loaded.State(), Scheduler: decider}
	var tally violation.Tally
	// The broken group is on the first of three nodes, and each call looks at one node.
	for turn := range 4 {
		if got := tally.Advance(finder, 1); got != (violation.Counts{Group: 2}) {
			t.Errorf("turn %d counts %+v", turn, got)
		}
	}
	loaded.Apply(loaded.Next(), &messages.DeleteNode{Host: "n1"})
	if got := tally.Advance(finder, 1); got != (violation.Counts{}) {
		t.Errorf("without the node it counts %+v", got)
	}
}
