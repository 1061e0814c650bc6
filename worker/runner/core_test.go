package runner_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
)

// small returns a scenario in which h0 has some equal guests, and the other hosts are empty.
func small(goal planner.Goal, hosts, guests int) scenario {
	s := calm(goal, 1)
	s.hostCount = hosts
	if goal != planner.GoalRolling && goal != planner.GoalBalance {
		s.task.Hosts = []string{"h0"}
	}
	s.populate = func(w *world) {
		for range guests {
			w.create(&guest{memoryMB: 2048, diskGB: 10, state: messages.StateRunning}, "h0")
		}
	}
	return s
}

// play runs a world once, and requires the result and some words in what it said.
func play(t *testing.T, w *world, reached bool, words ...string) runner.Result {
	t.Helper()
	result := w.run()
	w.requireSound(t)
	if result.Reached != reached {
		t.Fatalf("reached is %v:\n%s", result.Reached, &w.log)
	}
	for _, word := range words {
		if !strings.Contains(w.log.String(), word) {
			t.Fatalf("it does not say %q:\n%s", word, &w.log)
		}
	}
	return result
}

func (w *world) requireStarts(t *testing.T, want int) {
	t.Helper()
	if len(w.started) != want {
		t.Fatalf("%d moves were started, not %d:\n%s", len(w.started), want, &w.log)
	}
}

func failIf(condition func(runner.Move) bool) func(runner.Move) fate {
	return func(move runner.Move) fate {
		if condition(move) {
			return fails
		}
		return succeeds
	}
}

func always(f fate) func(runner.Move) fate { return func(runner.Move) fate { return f } }

func TestATargetThatFailedIsNotUsedAgain(t *testing.T) {
	s := small(planner.GoalDrain, 3, 6)
	s.fate = failIf(func(move runner.Move) bool { return move.To.Host == "h1" })
	w := newWorld(s)
	play(t, w, true)
	w.requireStarts(t, 7)
}

func TestAnInstanceThatAlwaysFailsDoesNotStrandTheOthers(t *testing.T) {
	s := small(planner.GoalDrain, 2, 4)
	s.fate = failIf(func(move runner.Move) bool { return move.InstanceUUID == "vm1" })
	w := newWorld(s)
	result := play(t, w, false, "vm1: its move to h1 did not succeed")
	if len(result.Left) != 1 || len(w.host("h0").guests) != 1 {
		t.Fatalf("left %v", result.Left)
	}
}

func TestThreeFailuresInARowStopTheRun(t *testing.T) {
	s := small(planner.GoalDrain, 8, 6)
	s.fate = always(fails)
	w := newWorld(s)
	result := play(t, w, false, "3 moves in a row have failed", "Still disabled: h0")
	w.requireStarts(t, 3)
	if len(result.Left) != 6 {
		t.Fatalf("left %v", result.Left)
	}
}

func TestAMoveCountsOnlyOnceTheFleetShowsIt(t *testing.T) {
	s := small(planner.GoalDrain, 2, 1)
	s.fate = always(lies)
	play(t, newWorld(s), false, "the fleet did not show it in 30s")
}

func TestAMoveThatHangsIsAbortedAndTheInstanceStays(t *testing.T) {
	s := small(planner.GoalDrain, 2, 1)
	s.fate = always(hangs)
	w := newWorld(s)
	play(t, w, false, "did not end in 30s, and was aborted")
	if w.host("h0").find("vm1") == nil || w.fleet.State().PendingClaims() != 0 {
		t.Fatal("the instance has left, or keeps its claim")
	}
}

func TestAMoveThatCannotBeAbortedKeepsItsClaimForTheNextRun(t *testing.T) {
	s := small(planner.GoalDrain, 2, 1)
	s.fate = always(ignoresAborts)
	w := newWorld(s)
	result := play(t, w, false, "may still be under way")
	if !result.Unfinished || w.fleet.State().PendingClaims() != 1 {
		t.Fatal("the move is forgotten")
	}
	w.pass(5 * time.Minute)
	play(t, w, true)
	w.requireStarts(t, 1)
}

func TestAnInterruptLetsTheMovesUnderWayFinish(t *testing.T) {
	w := newWorld(small(planner.GoalDrain, 3, 4))
	w.fate = func(runner.Move) fate {
		w.interrupt()
		return succeeds
	}
	play(t, w, false, "it was interrupted", "This run made 1 move")
	w.requireStarts(t, 1)
	w.fate = nil
	play(t, w, true)
	w.requireStarts(t, 4)
}

func TestASilentHostIsNotADeadOne(t *testing.T) {
	s := small(planner.GoalFailure, 3, 2)
	s.task.CanFence, s.options.FenceCommand = false, false
	w := newWorld(s)
	w.host("h0").silent = true
	w.pass(5 * time.Minute)
	play(t, w, false, "h0 is not known to be off")
	w.requireStarts(t, 0)
	if w.service("h0").Disabled {
		t.Fatal("the host was disabled")
	}

	w.host("h0").off = true
	w.apply(&messages.UpdateService{Host: "h0", ForcedDown: new(true)})
	play(t, w, true)
	// The dead host lists its instances for as long as it is known, and they must not be restarted again.
	w.pass(20 * time.Minute)
	play(t, w, true)
	w.requireStarts(t, 2)
}

func TestNothingIsRestartedAfterAFenceThatFailed(t *testing.T) {
	s := small(planner.GoalFailure, 3, 2)
	s.commandFaults = 1
	w := newWorld(s)
	play(t, w, false, "the fence command failed for h0")
	w.requireStarts(t, 0)
	if w.service("h0").ForcedDown {
		t.Fatal("the host was forced down")
	}
}

func TestARestartThatWouldLoseADiskNeedsConsent(t *testing.T) {
	s := small(planner.GoalFailure, 3, 2)
	s.pool = ""
	w := newWorld(s)
	play(t, w, false, "--allow-disk-loss")
	if w.host("h0").off {
		t.Fatal("the host was fenced for nothing")
	}
	w.task.AllowDiskLoss = true
	play(t, w, true)
}

func TestARestartGoesToAHostThatHasTheDisk(t *testing.T) {
	w := newWorld(small(planner.GoalFailure, 4, 3))
	for _, name := range []string{"h1", "h2"} {
		w.host(name).pool = ""
		w.report(w.host(name))
	}
	play(t, w, true)
	if len(w.host("h3").guests) != 3 {
		t.Fatalf("not all are on h3:\n%s", &w.log)
	}
}

func TestARestartOfUnknownOutcomeIsNotRepeated(t *testing.T) {
	s := small(planner.GoalFailure, 4, 1)
	s.fate = always(goesUnreported)
	w := newWorld(s)
	play(t, w, false, "nobody knows whether the restart of vm1 there has worked")
	play(t, w, true)
	w.requireStarts(t, 1)
}

func TestAMoveThatOutlivesItsCommandIsAwaitedAndCounted(t *testing.T) {
	for _, goal := range []planner.Goal{planner.GoalDrain, planner.GoalFailure} {
		s := small(goal, 4, 1)
		s.fate = always(outlivesItsCommand)
		w := newWorld(s)
		play(t, w, true, "which may still be under way: the line dropped", "This run made 1 move.")
		w.requireStarts(t, 1)
	}
}

func TestAMoveWhoseOutcomeStaysUnknownStopsTheRunAndKeepsItsClaim(t *testing.T) {
	for _, c := range []struct {
		goal planner.Goal
		fate fate
	}{{planner.GoalDrain, vanishes}, {planner.GoalFailure, vanishes}, {planner.GoalFailure, hangs}} {
		s := small(c.goal, 4, 1)
		s.fate = always(c.fate)
		w := newWorld(s)
		play(t, w, false, "nobody knows how the move of vm1", "make sure that it is over")
		w.requireStarts(t, 1)
		if w.fleet.State().PendingClaims() != 1 {
			t.Fatalf("the claim is gone:\n%s", &w.log)
		}
		w.fate = nil
		play(t, w, true)
		w.requireStarts(t, 2)
	}
}

func TestTheLastReportOfAHostThatIsForcedDownBlocksNothing(t *testing.T) {
	for _, next := range []planner.Goal{planner.GoalDrain, planner.GoalFailure} {
		for _, pause := range []time.Duration{time.Second, time.Hour} {
			for _, claimed := range []bool{true, false} {
				w := newWorld(small(planner.GoalFailure, 4, 1))
				if claimed {
					play(t, w, true)
				} else {
					w.host("h0").off = true
					w.apply(&messages.UpdateService{Host: "h0", ForcedDown: new(true)})
					w.land(w.host("h0").guests[0], w.host("h1"))
					w.report(w.host("h1"))
				}
				w.pass(pause)
				second := w.fleet.State().HostsOf("vm1")[1]
				w.task.Goal, w.options.Goal = next, next
				w.task.Hosts = []string{second}
				w.started = nil
				play(t, w, true)
				w.requireStarts(t, 1)
				if w.started[0].From.Host != second || !slices.Contains(w.fleet.State().HostsOf("vm1"), "h0") {
					t.Fatalf("the move is from the wrong host, or planning has changed the fleet:\n%s", &w.log)
				}
			}
		}
	}
}

func TestAnInstanceStaysIfTheFleetWouldLoseSightOfItsMove(t *testing.T) {
	w := newWorld(small(planner.GoalFailure, 4, 1))
	play(t, w, true)
	second := w.host(w.started[0].To.Host)
	second.guests[0].state = messages.StateStopped
	w.report(second)
	w.pass(time.Hour)
	w.task.Goal, w.options.Goal = planner.GoalDrain, planner.GoalDrain
	w.task.Hosts = []string{second.name}
	play(t, w, false, "is also listed by h0")
	w.requireStarts(t, 1)
}

func TestTheFirstNoticeHasItsTime(t *testing.T) {
	w := newWorld(small(planner.GoalDrain, 2, 1))
	w.pass(time.Hour)
	play(t, w, true, "01:00:00 Emptying h0")
}

func TestAHostThatHadAnEarlierCommandGetsAnotherTurn(t *testing.T) {
	w := newWorld(small(planner.GoalRolling, 4, 2))
	w.apply(&messages.UpdateService{Host: "h3", Disabled: new(true), DisabledReason: new("novasched plan rolling, run sim")})
	w.record.Wave = []runner.WaveHost{{Name: "h3", Stage: runner.Returning, Again: true}}
	play(t, w, true, "Running the host command for h3")
}

func TestAFailedHostCommandStopsThePassAndIsTriedAgainNextTime(t *testing.T) {
	s := small(planner.GoalRolling, 4, 2)
	s.commandFaults = 1
	w := newWorld(s)
	result := play(t, w, false, "the host command failed", "has not had its turn")
	if len(w.commands) != 2 || len(result.OutOfService) != 2 {
		t.Fatalf("it went on to another rack:\n%s", &w.log)
	}
	w.commandFaults = 0
	play(t, w, true)
}

func TestAHostThatDoesNotComeBackStopsThePass(t *testing.T) {
	s := small(planner.GoalRolling, 4, 2)
	s.rebootTime = 1000 * time.Hour
	w := newWorld(s)
	play(t, w, false, "has not come back in 5m0s")
	if len(w.commands) != 2 {
		t.Fatalf("it went on to another rack:\n%s", &w.log)
	}
}

func TestAPassLeavesOutAHostThatCannotBeEmptiedAndPutsItBackInService(t *testing.T) {
	s := small(planner.GoalRolling, 2, 1)
	s.task.Each = ""
	s.fate = always(fails)
	w := newWorld(s)
	play(t, w, false, "h0 is left out")
	if w.host("h0").maintained != 0 || w.host("h1").maintained != 1 || w.service("h0").Disabled {
		t.Fatalf("the hosts are wrong:\n%s", &w.log)
	}
}

func TestAPassStopsAtAnyHostOfAnotherPass(t *testing.T) {
	for _, name := range []string{"h0", "h3"} {
		w := newWorld(small(planner.GoalRolling, 4, 2))
		w.host(name).foreign = true
		w.apply(&messages.UpdateService{Host: name, Disabled: new(true), DisabledReason: new("novasched plan rolling, run other")})
		result := play(t, w, false, "another pass has disabled "+name)
		if len(w.commands)+len(w.started)+len(result.OutOfService) > 0 || result.Unfinished {
			t.Fatalf("it has begun beside the other pass:\n%s", &w.log)
		}
	}
}

func TestADrainWaitsForAnInstanceThatIsBeingBuilt(t *testing.T) {
	w := newWorld(small(planner.GoalDrain, 2, 0))
	g := &guest{memoryMB: 1024, state: messages.StateRunning}
	h := w.schedule(g, "h0")
	w.after(40*time.Second, func() {
		w.land(g, h)
		w.report(h)
	})
	play(t, w, true, "Waiting up to 1m0s")
	w.requireStarts(t, 1)
}

func TestASecondOperatorCannotMoveTheSameInstance(t *testing.T) {
	w := newWorld(small(planner.GoalDrain, 3, 1))
	// The other claims between this run's plan and its claim.
	w.tamper = func(w *world, r *runner.Runner, _ *runner.Options) {
		plan := r.Plan
		r.Plan = func(ctx context.Context, wish runner.Wish) (*runner.Plan, error) {
			defer w.fleet.Schedule(messages.Request{ //nolint:errcheck // The claims below show whether it has worked.
				RequestID: "theirs", InstanceUUIDs: []string{"vm1"}, Inherit: true, IgnoreHosts: []string{"h0"}, Move: &messages.Move{From: "h0"},
			})
			return plan(ctx, wish)
		}
	}
	play(t, w, false, "vm1 is not moved")
	w.requireStarts(t, 0)
	if !slices.ContainsFunc(w.fleet.State().Claims("", "", 10), func(c messages.ClaimRow) bool { return c.RequestID == "theirs" }) {
		t.Fatal("the other operator has lost the claim")
	}
}

func TestBalancingMakesNoMoreMovesThanItsLimit(t *testing.T) {
	s := small(planner.GoalBalance, 4, 12)
	s.task.MaxMoves = 3
	s.fate = failIf(func(move runner.Move) bool { return move.To.Host == "h2" })
	w := newWorld(s)
	play(t, w, true)
	if left := len(w.host("h0").guests); left != 9 {
		t.Fatalf("%d are left on h0:\n%s", left, &w.log)
	}
}

func TestBalancingOfWhichEveryMoveFailsHasNotReachedItsGoal(t *testing.T) {
	s := small(planner.GoalBalance, 2, 2)
	s.fate = always(fails)
	play(t, newWorld(s), false, "a move failed")
}

func TestTheEstimateFollowsFromTheMovesSoFar(t *testing.T) {
	s := small(planner.GoalDrain, 3, 4)
	s.moveLength, s.instant = 10*time.Second, true
	var lines []string
	s.tamper = func(_ *world, r *runner.Runner, _ *runner.Options) {
		r.Show = func(_ []runner.Notice, status runner.Status) { lines = append(lines, status.String()) }
	}
	play(t, newWorld(s), true)
	if want := "Moves: 1 of 4 made. About 30s to go."; !slices.Contains(lines, want) {
		t.Fatalf("%q is not among %q", want, slices.Compact(lines))
	}
}

// join describes some guests of a host as the members of a group.
func (w *world) join(policy messages.Policy, ids ...string) {
	for _, id := range ids {
		w.apply(&messages.DescribeInstances{Instances: []messages.InstanceDescription{{
			InstanceUUID: id, Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 2048, RootGB: 10},
			InstanceGroup: &messages.InstanceGroup{UUID: "group", Policy: policy},
		}}})
	}
}

func TestAnAffinityGroupMovesWholeThoughTheRunIsKilledAtAnyStep(t *testing.T) {
	s := small(planner.GoalDrain, 4, 3)
	s.task.MoveGroups = true
	for steps := 1; s.killAt < steps; s.killAt++ {
		w := newWorld(s)
		w.join(messages.Affinity, "vm1", "vm2", "vm3")
		play(t, w, true)
		steps = max(steps, min(w.steps, 60))
		if together := len(w.host(w.started[0].To.Host).guests); together != 3 {
			t.Fatalf("killed at %d, %d members are together:\n%s", s.killAt, together, &w.log)
		}
	}
}

func TestABrokenGroupIsMended(t *testing.T) {
	s := small(planner.GoalMend, 3, 3)
	s.task.Hosts = nil
	w := newWorld(s)
	w.join(messages.AntiAffinity, "vm1", "vm2")
	play(t, w, true)
	w.requireStarts(t, 1)
}

func TestRoomIsMadeForARequest(t *testing.T) {
	s := small(planner.GoalMakeRoom, 2, 1)
	s.task.Hosts = nil
	s.task.Request = &messages.Request{RequestID: "large", Flavor: messages.Flavor{VCPUs: 1, MemoryMB: hostMemoryMB}}
	w := newWorld(s)
	w.create(&guest{memoryMB: 2048, state: messages.StateRunning}, "h1")
	play(t, w, true)
	if reply := must(w.fleet.Schedule(*s.task.Request)); reply.Error != nil {
		t.Fatal(reply.Error)
	}
}
