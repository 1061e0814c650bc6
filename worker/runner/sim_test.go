package runner_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
	"github.com/novasched/novasched/worker/runner/deployment"
)

var (
	seeds      = flag.Uint64("seeds", 100, "how many seeds the simulation tries")
	killStride = flag.Int("kill-stride", 9, "amid faults, kill the runner at every Nth step in turn; 1 tries all")
)

var simulatedGoals = []planner.Goal{planner.GoalDrain, planner.GoalRolling, planner.GoalFailure, planner.GoalBalance, planner.GoalPack}

// calm returns a scenario without faults, on six hosts in three racks. The last host is somebody else's to enable.
func calm(goal planner.Goal, seed uint64) scenario {
	s := scenario{
		seed: seed, hostCount: 6, rebootTime: 90 * time.Second,
		task: runner.Task{Task: planner.Task{Goal: goal, MaxMoves: 6}},
		options: runner.Options{
			Goal: goal, Parallel: 3, PerHost: 1, MoveTimeout: 30 * time.Second, HostTimeout: 5 * time.Minute, BusyTimeout: time.Minute,
			Poll: time.Second, Lag: 3 * time.Second,
		},
	}
	switch goal {
	case planner.GoalDrain:
		s.task.Hosts = []string{"h0", "h1"}
	case planner.GoalRolling:
		s.task.Each = "rack"
		s.options.HostCommand = true
	case planner.GoalFailure:
		s.task.Hosts = []string{"h0"}
		s.task.CanFence, s.options.FenceCommand = true, true
		s.pool = "shared"
	}
	s.populate = func(w *world) {
		for i := range 10 {
			w.create(w.randomGuest(), w.hosts[i%4*i%5].name)
		}
		w.host("h5").foreign = true
		w.apply(&messages.UpdateService{Host: "h5", Disabled: new(true), DisabledReason: new("a bad fan")})
		if goal == planner.GoalFailure {
			w.host("h0").silent = true
			w.pass(2 * time.Minute)
		}
	}
	return s
}

// stormy returns a scenario with every kind of fault but kills.
func stormy(seed uint64) scenario {
	s := calm(simulatedGoals[seed%uint64(len(simulatedGoals))], seed)
	s.arrivals = 5
	s.moveFaults = 0.2
	s.commandFaults = 0.05
	s.outages = 0.01
	s.options.PerHost = 1 + int(seed%3)/2
	if seed%4 == 0 {
		s.pool = ""
	}
	return s
}

func (w *world) requireSound(t *testing.T) {
	t.Helper()
	if len(w.broken) > 0 {
		t.Fatalf("%s, seed %d, killed at %d: %q\n%s", w.task.Goal, w.seed, w.killAt, w.broken, &w.log)
	}
}

// simulate runs a scenario to its end. Then the faults stop, and the same command is given once more.
func simulate(t *testing.T, s scenario) (w *world, first, second runner.Result) {
	t.Helper()
	w = newWorld(s)
	first = w.run()
	second = first
	if !first.Reached {
		w.moveFaults, w.commandFaults = 0, 0
		w.outages, w.kills = 0, 0
		w.pass(5 * time.Minute)
		second = w.run()
	}
	w.requireSound(t)
	return w, first, second
}

func TestNoCheckFailsAmidFaultsKillsAndArrivals(t *testing.T) {
	tried, reached := map[planner.Goal]int{}, map[planner.Goal]int{}
	for seed := range *seeds {
		s := stormy(seed)
		s.kills = 0.02
		s.interruptAt = int(seed % 7 * 40)
		_, _, last := simulate(t, s)
		tried[s.task.Goal]++
		if last.Reached {
			reached[s.task.Goal]++
		}
	}
	// Some fleets are too full, or have a disk that would be lost. A runner that always gave up would pass every check.
	t.Logf("reached %v of %v", reached, tried)
	for goal, count := range tried {
		if reached[goal] < count/2 {
			t.Errorf("%s reached its goal in only %d of %d runs", goal, reached[goal], count)
		}
	}
}

func TestARunGoesOnAfterAKillAtAnyStep(t *testing.T) {
	for _, goal := range simulatedGoals {
		s := calm(goal, 1)
		whole, result, _ := simulate(t, s)
		if !result.Reached || len(whole.started) == 0 {
			t.Fatalf("%s does not reach its goal by moves:\n%s", goal, &whole.log)
		}
		// The last step follows the saving of the result. The same command is then a new run.
		for s.killAt = 1; s.killAt < whole.steps; s.killAt++ {
			w, result, _ := simulate(t, s)
			if !result.Reached {
				t.Fatalf("%s, killed at %d, does not reach its goal:\n%s", goal, s.killAt, &w.log)
			}
			for _, move := range w.started {
				if g := w.host(move.To.Host).find(move.InstanceUUID); goal != planner.GoalRolling && (g == nil || g.moves > 1) {
					t.Fatalf("%s, killed at %d, moves %s twice:\n%s", goal, s.killAt, move.InstanceUUID, &w.log)
				}
			}
		}
	}
}

func TestNoCheckFailsAfterAKillAtAnyStepAmidFaults(t *testing.T) {
	for seed := range max(3, *seeds/100) {
		s := stormy(seed)
		s.moveFaults = 0.35
		whole, _, _ := simulate(t, s)
		for s.killAt = 1; s.killAt <= whole.steps; s.killAt += *killStride {
			simulate(t, s)
		}
	}
}

// doctoredSite is a site that does some things wrong.
type doctoredSite struct {
	runner.Site
	host               func(*runner.Host)
	noClaim, noRelease bool
}

func (s doctoredSite) Hosts(ctx context.Context, names []string) (map[string]runner.Host, error) {
	hosts, err := s.Site.Hosts(ctx, names)
	for name, h := range hosts {
		if s.host != nil {
			s.host(&h)
		}
		hosts[name] = h
	}
	return hosts, err
}

func (s doctoredSite) Claim(ctx context.Context, move *runner.Move) error {
	if s.noClaim {
		return nil
	}
	return s.Site.Claim(ctx, move)
}

func (s doctoredSite) Release(ctx context.Context, move runner.Move) error {
	if s.noRelease {
		return nil
	}
	return s.Site.Release(ctx, move)
}

type sabotage = func(*world, *runner.Runner, *runner.Options)

func doctorSite(site doctoredSite) sabotage {
	return func(w *world, r *runner.Runner, _ *runner.Options) {
		site.Site = deployment.Site{Scheduler: w, Follower: w}
		r.Site = site
	}
}

func doctorPlans(change func(*runner.Plan)) sabotage {
	return func(_ *world, r *runner.Runner, _ *runner.Options) {
		honest := r.Plan
		r.Plan = func(ctx context.Context, wish runner.Wish) (*runner.Plan, error) {
			plan, err := honest(ctx, wish)
			if err == nil {
				change(plan)
			}
			return plan, err
		}
	}
}

// crowd sends every instance to one host, and asks no scheduler.
func crowd(w *world, r *runner.Runner, o *runner.Options) {
	doctorSite(doctoredSite{noClaim: true})(w, r, o)
	doctorPlans(func(plan *runner.Plan) {
		for i := range plan.Moves {
			plan.Moves[i].To = messages.NodeName{Host: "h4", Node: "h4"}
		}
	})(w, r, o)
}

type stoppedClock struct{ *world }

func (stoppedClock) Now() time.Time { return time.Unix(1, 0) }

func TestEachCheckCanFail(t *testing.T) {
	seeNoMoves := doctorPlans(func(plan *runner.Plan) { plan.Moves, plan.Reached = nil, true })
	sabotages := map[check]sabotage{
		roomHolds:          crowd,
		groupsHold:         crowd,
		claimsFirst:        doctorSite(doctoredSite{noClaim: true}),
		leavesNoClaim:      doctorSite(doctoredSite{noRelease: true}),
		waitsForHosts:      doctorSite(doctoredSite{host: func(h *runner.Host) { h.Heartbeat = time.Now() }}),
		enablesOnlyItsOwn:  doctorSite(doctoredSite{host: func(h *runner.Host) { h.DisabledReason = "novasched plan rolling, run sim" }}),
		keepsDisks:         doctorPlans(func(plan *runner.Plan) { plan.Obstacles = nil }),
		emptyInMaintenance: seeNoMoves,
		tellsTheTruth:      seeNoMoves,
		keepsLimits:        func(_ *world, _ *runner.Runner, o *runner.Options) { o.PerHost += 2 },
		ends:               func(w *world, r *runner.Runner, _ *runner.Options) { r.Clock = stoppedClock{w} },
		maintainsOnce:      func(w *world, _ *runner.Runner, _ *runner.Options) { w.record.Done = nil },
		movesOnce: func(w *world, _ *runner.Runner, _ *runner.Options) {
			// It forgets the moves under way, and takes back their claims.
			for _, move := range w.record.Moves {
				w.apply(&messages.Release{InstanceUUIDs: []string{move.InstanceUUID}})
			}
			w.record.Moves = nil
		},
		runsOnce: func(w *world, r *runner.Runner, o *runner.Options) {
			// It takes a silent host for a dead one.
			o.FenceCommand = false
			doctorSite(doctoredSite{host: func(h *runner.Host) { h.ForcedDown = !h.Up }})(w, r, o)
		},
	}
	for _, c := range slices.Sorted(maps.Keys(sabotages)) {
		t.Run(string(c), func(t *testing.T) {
			for seed := range uint64(200) {
				s := stormy(seed)
				s.kills = 0.02
				s.tamper = sabotages[c]
				w := newWorld(s)
				w.run()
				if w.broken[c] != "" {
					return
				}
			}
			t.Error("the sabotage went unnoticed")
		})
	}
}

// No run can be shorter than its moves shared among the slots, or than those of its busiest host.
func TestADrainOfTenHostsTakesLittleMoreThanItsLimitsAllow(t *testing.T) {
	worst := 0.0
	for seed := range uint64(12) {
		s := calm(planner.GoalDrain, seed)
		s.hostCount = 18 + 2*int(seed)
		s.task.Hosts = nil
		for i := range 10 {
			s.task.Hosts = append(s.task.Hosts, fmt.Sprint("h", i))
		}
		s.populate = func(w *world) {
			for _, name := range w.task.Hosts {
				for range 1 + w.random.IntN(7) {
					w.create(w.randomGuest(), name)
				}
			}
		}
		s.moveLength, s.instant = 10*time.Second, true
		s.options.Parallel, s.options.Poll = []int{4, 2, 8}[seed%3], 100*time.Millisecond
		began := newWorld(s).now
		w, result, _ := simulate(t, s)
		load := map[string]int{}
		for _, move := range w.started {
			load[move.From.Host]++
			load[move.To.Host]++
		}
		rounds := max((len(w.started)+s.options.Parallel-1)/s.options.Parallel, slices.Max(slices.Collect(maps.Values(load))))
		ratio := float64(w.now.Sub(began)) / float64(time.Duration(rounds)*s.moveLength)
		worst = max(worst, ratio)
		if !result.Reached || ratio > 1.2 {
			t.Errorf("seed %d takes %.2f times the least of %d rounds:\n%s", seed, ratio, rounds, &w.log)
		}
	}
	t.Logf("at worst %.3f times the least", worst)
}
