package apply

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/novasched/novasched/worker/config"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
	"github.com/novasched/novasched/worker/view"
)

// The values of --done-hosts.
const (
	keepDone   = "keep"
	repeatDone = "repeat"
)

// resume returns the record from which a run begins, given the one in the state file at path.
// A host counts as done only for the command that it has had, unless the operator says otherwise.
func (o Options) resume(record runner.Record, goal planner.Goal, path string, now time.Time) (runner.Record, error) {
	command := digest(o.HostCommand)
	changed := command != record.HostCommand
	record.HostCommand = command
	record.Wave = slices.Clone(record.Wave)
	var inHand []*runner.WaveHost
	for i, host := range record.Wave {
		if host.Stage == runner.Maintaining || host.Stage == runner.Returning {
			inHand = append(inHand, &record.Wave[i])
		}
	}
	served := len(record.Done) + len(inHand)
	switch {
	case !record.Unfinished && goal != planner.GoalRolling && o.HostCommand == "":
		record.Done = nil
	case !changed || served == 0 || o.DoneHosts == keepDone:
	case record.Unfinished && o.DoneHosts != repeatDone:
		return record, config.Mistakef("%s holds an unfinished run of %s, which had another --host-command for %s; "+
			"add --done-hosts keep to go on with a corrected command, or --done-hosts repeat to start afresh on every host",
			path, date(record.Began), view.Count(served, "host"))
	default:
		record.Done = nil
		record.Began = now
		for _, host := range inHand {
			host.Again = true
		}
	}
	if !record.Unfinished && len(record.Done) == 0 {
		record.Began = now
	}
	return record, nil
}

func digest(command string) string {
	if command == "" {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(command)))
}

func date(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

// excuse rewords a plan that was made while an earlier process's moves were under way. The planner takes those for obstacles.
func excuse(plan *planner.Plan, underWay []runner.Move) {
	before := len(plan.Stuck)
	plan.Stuck = slices.DeleteFunc(plan.Stuck, func(stuck planner.Stuck) bool {
		return slices.ContainsFunc(underWay, func(move runner.Move) bool { return move.InstanceUUID == stuck.InstanceUUID })
	})
	if len(plan.Stuck) < before {
		plan.Reached = len(plan.Stuck) == 0
		plan.Summary = fmt.Sprintf("The run first sees through %s that it has begun, and then plans again. So far the plan has %s more.",
			view.Count(len(underWay), "move"), view.Count(len(plan.Moves), "move"))
	}
}
