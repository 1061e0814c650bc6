package apply

import (
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
)

func TestHostsCountAsDoneOnlyForTheCommandThatTheyHad(t *testing.T) {
	january := time.Date(2030, 1, 5, 3, 0, 0, 0, time.Local)
	for _, c := range []struct {
		command, choice   string
		finished, refused bool
		kept              bool
	}{
		{command: "old", kept: true},
		{command: "old", choice: repeatDone, kept: true},
		{command: "old", finished: true, kept: true},
		{command: "new", refused: true},
		{command: "", refused: true},
		{command: "new", choice: keepDone, kept: true},
		{command: "new", choice: repeatDone},
		{command: "new", finished: true},
	} {
		earlier := runner.Record{
			Began: january, HostCommand: digest("old"), Unfinished: !c.finished,
			Done: []string{"a"}, Wave: []runner.WaveHost{{Name: "b", Stage: runner.Returning}},
		}
		got, err := Options{HostCommand: c.command, DoneHosts: c.choice}.resume(earlier, planner.GoalRolling, "file", january.AddDate(0, 1, 0))
		if c.refused {
			if err == nil || !strings.Contains(err.Error(), "run of 2030-01-05 03:00, which had another --host-command for 2 hosts") {
				t.Errorf("%+v: got %v", c, err)
			}
			continue
		}
		if err != nil || (len(got.Done) == 1) != c.kept || got.Wave[0].Again == c.kept || got.HostCommand != digest(c.command) {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}

func TestAResumedPlanDoesNotBlameTheRunsOwnMove(t *testing.T) {
	plan := &planner.Plan{Summary: "2 instances cannot go.", Stuck: []planner.Stuck{{InstanceUUID: "ours"}, {InstanceUUID: "fixed"}}}
	excuse(plan, []runner.Move{{Move: planner.Move{InstanceUUID: "ours"}}})
	if len(plan.Stuck) != 1 || plan.Stuck[0].InstanceUUID != "fixed" || plan.Reached || !strings.Contains(plan.Summary, "sees through 1 move") {
		t.Errorf("got %+v", plan)
	}
}
