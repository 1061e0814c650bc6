package runner

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/novasched/novasched/worker/planner"
)

// planning is the part of the core's state that decides when to plan, and what to ask of a plan.
// None of it is saved: a new process gives every target and every instance another chance.
type planning struct {
	// plan is the latest, and queue holds its moves. intact says that none of them has been given up.
	plan   *Plan
	queue  queue
	intact bool
	later  Later
	// chosen lists the hosts that the whole task is about.
	chosen []string
	// restartSources lists the hosts from which the plan restarts instances.
	restartSources []string
	// verdict is the plan after which there is nothing more to plan.
	verdict *Plan

	avoid     map[string]bool
	forbidden map[Pairing]bool
	// held says why some instances are no longer tried, and setbacks what last went wrong with others.
	held, setbacks map[string]string
	// outdated counts how often each instance has turned out not to be as a plan found it.
	outdated map[string]int
	// skipped lists the hosts that have been given up, and skippedFor why.
	skipped    []string
	skippedFor []Left
	// broken lists the instances that a move has left in error. They keep the goal from counting as reached, wherever they are.
	broken []Left

	// failures counts the moves that have failed in a row, and fruitless the plans since anything was achieved.
	failures, fruitless int
	// planAt is the earliest time for the next plan, and busySince when the run began to wait for busy instances.
	planAt, busySince time.Time
	// sealedSince is the time since when every host that is being emptied has been seen disabled.
	sealedSince time.Time
}

func newPlanning() planning {
	return planning{
		queue: newQueue(nil), avoid: map[string]bool{}, forbidden: map[Pairing]bool{},
		held: map[string]string{}, setbacks: map[string]string{}, outdated: map[string]int{},
	}
}

// Wish returns what a plan that is made now must respect.
func (c *Core) Wish() Wish {
	return Wish{
		Hosts: c.record.hostsIn(Emptying), Done: slices.Clone(c.record.Done), Skipped: slices.Clone(c.skipped),
		Keep: slices.Concat(c.record.Moved, slices.Sorted(maps.Keys(c.held))), MovesMade: len(c.record.Moved),
		Avoid: maps.Clone(c.avoid), Forbidden: maps.Clone(c.forbidden),
	}
}

// Propose has the run begin with the plan that the operator has seen, which must have been made for Wish.
// It must precede the first Step. A run that has something under way sees that through, and then makes a plan of its own.
func (c *Core) Propose(plan *Plan) {
	c.chosen = plan.Chosen
	if len(c.flights) == 0 && c.record.onlyEmptying() {
		c.then = func(Event) { c.adopt(plan) }
	}
}

// planAgain plans once the last plan is used up. The fleet then shows no move of this run, which a plan would count at both ends.
func (c *Core) planAgain() Action {
	idle := len(c.flights) == 0 && c.queue.waiting == 0 && len(c.jobs) == 0 && c.record.onlyEmptying()
	if !idle || c.halt != "" || c.verdict != nil || c.now.Before(c.planAt) || !c.sealedForLong() {
		return nil
	}
	if c.options.Goal == planner.GoalBalance && c.intact && len(c.plan.Moves) > 0 {
		// A fleet can nearly always be evened out a little more. The goal is what the plan has promised.
		c.verdict = c.plan
		return nil
	}
	if c.options.Goal == planner.GoalPack && len(c.skipped) > 0 && len(c.record.Wave) == 0 {
		// Another packing would choose hosts that the operator has not been shown.
		c.stop("none of its hosts is left to be emptied")
		return nil
	}
	if c.fruitless >= mostFruitlessPlans {
		c.stop(fmt.Sprintf("no move of %d plans in a row could be made", mostFruitlessPlans))
		return nil
	}
	return c.insist(MakePlan{Wish: c.Wish()}, func(event Event) {
		// Only a plan that was made while its hosts could take no instance proves that they are empty.
		sealed := c.record.hostsIn(Emptying)
		plan := event.Plan
		c.adopt(plan)
		if c.plan == plan && len(plan.Moves) == 0 && slices.Equal(sealed, c.record.hostsIn(Emptying)) {
			c.planHasNoMoves(plan)
		}
	})
}

// adopt makes a plan the current one, unless it shows another pass at work on the task's hosts.
func (c *Core) adopt(plan *Plan) {
	c.chosen = plan.Chosen
	for _, host := range plan.Chosen {
		if len(plan.Hosts) > 0 && c.stopsForAnotherPass(host, plan.DisabledFor[host]) {
			return
		}
	}
	c.plan = plan
	c.queue = newQueue(plan.Moves)
	c.intact = true
	c.sight = nil
	if plan.Later != nil {
		c.later = *plan.Later
	}
	c.setWave(plan.Hosts)
	c.restartSources = nil
	for _, move := range plan.Moves {
		if isRestart(move) {
			c.restartSources = append(c.restartSources, move.From.Host)
		}
		if obstacle := plan.Obstacles[move.InstanceUUID]; obstacle != "" {
			c.hold(move, obstacle)
		}
	}
	slices.Sort(c.restartSources)
	c.restartSources = slices.Compact(c.restartSources)
	if len(plan.Moves) > 0 {
		c.fruitless++
	}
}

// planHasNoMoves ends the wave or the run, unless another plan may yet do better.
func (c *Core) planHasNoMoves(plan *Plan) {
	reached := c.reaches(plan)
	busy := slices.ContainsFunc(plan.Stuck, func(s planner.Stuck) bool { return s.Cause == planner.Busy && c.held[s.InstanceUUID] == "" })
	if !reached && busy && c.busySince.IsZero() {
		c.busySince = c.now
		c.tell(Notice{Event: Waiting, Text: fmt.Sprintf("Waiting up to %v for instances that are busy.", c.options.BusyTimeout)})
	}
	switch waited := c.now.Sub(c.busySince); {
	case !reached && len(c.avoid) > 0:
		// The fault may have been the instance's and not the target's. Each pairing that has failed stays forbidden.
		clear(c.avoid)
	case !reached && busy && waited < c.options.BusyTimeout:
		// Reading a large fleet is costly, so the pauses grow.
		c.planAt = c.now.Add(min(max(c.options.Poll, restPause, waited/4), c.options.BusyTimeout-waited))
	case c.options.Goal == planner.GoalRolling && len(c.record.Wave) > 0:
		c.closeWave(plan)
	default:
		c.verdict = plan
		c.closeWave(plan)
	}
}

// reaches says whether a plan's word that the goal is reached can be taken.
func (c *Core) reaches(plan *Plan) bool {
	// With the targets of its failed moves forbidden, a fleet would seem as even as it can be.
	return plan.Reached && (c.options.Goal != planner.GoalBalance || c.failures == 0)
}

// progressed notes that the run has come nearer to its goal.
func (c *Core) progressed() {
	c.fruitless = 0
	c.busySince = time.Time{}
}

// startMove takes up the next move that the limits allow.
func (c *Core) startMove() Action {
	if c.halt != "" || c.queue.waiting == 0 || len(c.flights) >= c.options.Parallel || !c.sealed() {
		return nil
	}
	if action := c.fenceSources(); action != nil {
		return action
	}
	inUse := map[string]int{}
	for _, f := range c.flights {
		inUse[f.From.Host]++
		inUse[f.To.Host]++
	}
	next := c.queue.next(c.options.PerHost, func(move planner.Move) bool {
		return max(inUse[move.From.Host], inUse[move.To.Host]) < c.options.PerHost && (!isRestart(move) || c.knownOff(move.From.Host))
	})
	if next != nil {
		c.takeUp(next)
	}
	return nil
}

// hold gives up on an instance for the rest of the run.
func (c *Core) hold(move planner.Move, reason string) {
	if c.held[move.InstanceUUID] == "" {
		c.held[move.InstanceUUID] = reason
		c.tell(Notice{Event: Warning, Move: &move, Text: fmt.Sprintf("%s stays: %s", label(move), reason)})
	}
	c.dropMovesOf(move.InstanceUUID)
}

// forbid keeps later plans from making the same move again.
func (c *Core) forbid(move planner.Move, reason string) {
	c.forbidden[Pairing{move.InstanceUUID, move.To.Host}] = true
	c.setbacks[move.InstanceUUID] = fmt.Sprintf("its move to %s did not succeed: %s", move.To.Host, reason)
	c.dropMovesOf(move.InstanceUUID)
}

// dropMovesOf gives up an instance's moves, and those to the targets that are avoided. The other moves that
// empty hosts are as good as before, and go on meanwhile. For any other goal they only make sense as a whole.
func (c *Core) dropMovesOf(instanceID string) {
	c.intact = false
	c.queue.drop(func(e *entry) bool {
		return e.move.InstanceUUID == instanceID || e.state == waiting && (c.avoid[e.move.To.Host] || len(c.record.Wave) == 0)
	})
}
