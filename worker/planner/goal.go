package planner

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/novasched/novasched/messages"
)

// Goal is what a plan is for.
type Goal string

// The goals.
const (
	// GoalDrain empties some hosts. Instances of other hosts move only if that is the last way left.
	GoalDrain Goal = "drain"
	// GoalFailure restarts the instances of hosts that are lost at once. No instance of another host moves.
	GoalFailure Goal = "failure"
	// GoalBalance evens out the load.
	GoalBalance Goal = "balance"
	// GoalPack empties as many hosts as it can, so that they can be switched off.
	GoalPack Goal = "pack"
	// GoalMakeRoom moves instances until the scheduler places a request.
	GoalMakeRoom Goal = "make-room"
	// GoalRolling empties every host once, in waves.
	GoalRolling Goal = "rolling"
	// GoalMend moves the instances that are where their server group or a filter does not allow them.
	GoalMend Goal = "mend"
)

// goalRow holds all that differs between the goals.
type goalRow struct {
	goal Goal
	plan func(*search) (*Plan, error)
	// needsHosts says that the goal makes no sense for the whole fleet.
	needsHosts bool
	// disablesHosts says that no new instance may arrive on the plan's Hosts while it is carried out.
	disablesHosts bool
	// switchesOff says that the emptied hosts are meant to stay empty.
	switchesOff bool
	// usesFailover says that its moves may take the room which reservations hold for the loss of a host.
	usesFailover bool
}

// goals is the one table of the goals. A goal that is not in it is an error everywhere.
func goals() []goalRow {
	return []goalRow{
		{goal: GoalDrain, plan: (*search).drain, needsHosts: true, disablesHosts: true, usesFailover: true},
		{goal: GoalFailure, plan: (*search).fail, needsHosts: true, usesFailover: true},
		{goal: GoalBalance, plan: (*search).balance},
		{goal: GoalPack, plan: (*search).pack, disablesHosts: true, switchesOff: true},
		{goal: GoalMakeRoom, plan: (*search).makeRoom},
		{goal: GoalRolling, plan: (*search).roll, disablesHosts: true, usesFailover: true},
		{goal: GoalMend, plan: (*search).mend},
	}
}

func (g Goal) row() (goalRow, error) {
	var known []string
	for _, row := range goals() {
		if row.goal == g {
			return row, nil
		}
		known = append(known, string(row.goal))
	}
	return goalRow{}, fmt.Errorf("%q is no goal of a plan; the goals are %s", string(g), strings.Join(known, ", "))
}

// mustRow is row for the goal of a plan, which only a mistake in the program could leave unknown.
func (g Goal) mustRow() goalRow {
	row, err := g.row()
	if err != nil {
		panic(err)
	}
	return row
}

// ParseGoal returns the goal of a name.
func ParseGoal(name string) (Goal, error) {
	row, err := Goal(name).row()
	return row.goal, err
}

// NeedsHosts says whether a task with this goal must name hosts.
func (g Goal) NeedsHosts() bool { return g.mustRow().needsHosts }

// DisablesHosts says whether the hosts that the plan empties must be disabled before the moves begin.
func (g Goal) DisablesHosts() bool { return g.mustRow().disablesHosts }

// SwitchesOff says whether the hosts that the plan empties are to be switched off.
func (g Goal) SwitchesOff() bool { return g.mustRow().switchesOff }

// NoLimit is the MaxMoves of a plan that may have any number of moves.
const NoLimit = math.MaxInt

// Task says what to plan. The same task can be planned again on a fleet that has changed.
type Task struct {
	Goal Goal
	// Hosts are the chosen hosts: those to empty, to lose, to balance, to pack, to mend or to make room on.
	// Without any, the goal is about the whole fleet.
	Hosts []string
	Options

	// MaxMoves bounds a balancing or a packing. With 0 they make no move.
	MaxMoves int
	// Headroom is the share of memory and of vCPUs, from 0 to below 1, that stays free on each node
	// which receives an instance. A packing also keeps it on the remaining nodes together.
	Headroom float64
	// Request is what GoalMakeRoom makes room for. It must have a RequestID.
	Request *messages.Request
	// Each is "host", "zone" or an aggregate key. It divides the hosts into the cases of Planner.Failures,
	// and into the domains of GoalRolling, of which a wave never mixes two.
	Each string
	// MaxHosts bounds a wave of GoalRolling. With 0, a wave is one host or, with Each, one whole domain.
	MaxHosts int
	// Done lists the hosts whose maintenance is over. GoalRolling does not empty them
	// again, and both it and GoalDrain prefer them as targets.
	Done []string
}

// Options widen or narrow the moves that a plan may make. The zero value is the safe choice.
type Options struct {
	// AllowCold lets a running instance be stopped for a move that cannot be live.
	AllowCold bool
	// CrossZones lets an instance leave its zone, unless its description names the zone.
	CrossZones bool
	// MoveGroups lets all members of an affinity group move to one host.
	MoveGroups bool
	// OneCPUModel says that all guests see one fixed CPU model, so they can migrate live between unlike CPUs.
	OneCPUModel bool
	// Forbidden, unless nil, rules out targets for instances, such as that of a move which has failed.
	Forbidden func(instanceID, host string) bool
	// Keep lists the ids of instances that must not move.
	Keep []string
}

// Plan plans a task. An invalid Request gets a *messages.Error.
func (p *Planner) Plan(ctx context.Context, task Task) (*Plan, error) {
	row, err := task.Goal.row()
	if err != nil {
		return nil, err
	}
	if row.needsHosts && len(task.Hosts) == 0 {
		return nil, fmt.Errorf("a %s needs the names of hosts", task.Goal)
	}
	s, err := p.begin(ctx, task, row.usesFailover)
	if err != nil {
		return nil, err
	}
	defer s.end()
	plan, err := row.plan(s)
	if s.cancelled() {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	s.complete(plan)
	return plan, nil
}
