package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/runner"
	"github.com/novasched/novasched/worker/runner/deployment"
)

// scenario is all that decides how a simulation goes.
type scenario struct {
	seed      uint64
	hostCount int
	pool      string
	populate  func(*world)
	arrivals  int
	task      runner.Task
	options   runner.Options

	// These are chances, from 0 to 1.
	moveFaults, commandFaults, outages, kills float64
	// killAt is the number of the step at which the runner dies, and interruptAt that at which it gets Ctrl-C.
	killAt, interruptAt int
	// fate, unless nil, replaces chance for the moves. moveLength, unless 0, is the length of every move.
	fate                   func(runner.Move) fate
	moveLength, rebootTime time.Duration
	// instant has hosts report each change at once.
	instant bool
	// tamper, unless nil, changes each new runner before it starts.
	tamper func(*world, *runner.Runner, *runner.Options)
}

// process is what the world knows of the runner's processes.
type process struct {
	// steps counts the moments, just before and just after each change that a runner makes, at which it can die.
	steps, looks int
	interrupt    context.CancelFunc
	started      []runner.Move
	log          strings.Builder
}

// A check is something that must always hold.
type check string

const (
	roomHolds          check = "no host is overfilled"
	groupsHold         check = "no group is broken"
	runsOnce           check = "no instance runs twice"
	movesOnce          check = "no move is made twice"
	claimsFirst        check = "each move is claimed first"
	leavesNoClaim      check = "no claim is left behind"
	keepsLimits        check = "the limits on moves hold"
	keepsDisks         check = "no disk is lost"
	emptyInMaintenance check = "a host is empty during its command"
	maintainsOnce      check = "no host is maintained twice"
	waitsForHosts      check = "a host is enabled only once it is back"
	enablesOnlyItsOwn  check = "others' hosts stay disabled"
	tellsTheTruth      check = "the result is true"
	ends               check = "the run ends"
)

func (w *world) expect(holds bool, c check, format string, args ...any) {
	if !holds && w.broken[c] == "" {
		w.broken[c] = w.now.Format(time.TimeOnly) + " " + fmt.Sprintf(format, args...)
	}
}

func (w *world) chance(of float64) bool { return of > 0 && w.random.Float64() < of }

var (
	errOutage = errors.New("the network is away")
	errKilled = errors.New("killed")
	errNoEnd  = errors.New("no end")
)

func (w *world) mayDie() {
	w.steps++
	if w.steps == w.interruptAt {
		w.interrupt()
	}
	if w.steps == w.killAt || w.chance(w.kills) {
		panic(errKilled)
	}
}

// step makes a change for the runner, which may die just before it or just after.
func (w *world) step(change func()) {
	w.mayDie()
	change()
	w.mayDie()
}

// call is a step over the network, which may lose the request or the answer.
func (w *world) call(change func() error) (err error) {
	if w.chance(w.outages) {
		return errOutage
	}
	w.step(func() { err = change() })
	if w.chance(w.outages) {
		return errOutage
	}
	return err
}

func (w *world) Now() time.Time { return w.now }

func (w *world) Sleep(d time.Duration) {
	w.looks++
	if w.looks > 20_000 {
		panic(errNoEnd)
	}
	w.pass(d)
}

func (w *world) save(record runner.Record) error {
	w.step(func() {
		w.record = runner.Record{}
		if err := json.Unmarshal(must(json.Marshal(record)), &w.record); err != nil {
			panic(err)
		}
	})
	return nil
}

// runOnce is one process. It returns nil if that was killed, or did not end.
func (w *world) runOnce() (result *runner.Result) {
	defer func() {
		switch cause := recover(); cause {
		case nil:
		case errKilled:
			fmt.Fprintln(&w.log, w.now.Format(time.TimeOnly), "KILLED")
		case errNoEnd:
			w.expect(false, ends, "it has looked %d times", w.looks)
		default:
			panic(cause)
		}
	}()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	w.interrupt = cancel
	r := runner.Runner{
		Site: deployment.Site{Scheduler: w, Follower: w}, Driver: driver{w}, Commands: commands{w}, Save: w.save, Clock: w,
		Plan: func(ctx context.Context, wish runner.Wish) (*runner.Plan, error) {
			return w.task.Plan(ctx, w.fleet, wish)
		},
		Show: func(notices []runner.Notice, _ runner.Status) {
			for _, notice := range notices {
				fmt.Fprintln(&w.log, notice.Time.Format(time.TimeOnly), notice.Text)
			}
		},
	}
	options := w.options
	if w.tamper != nil {
		w.tamper(w, &r, &options)
	}
	core := runner.NewCore(options, w.record)
	core.Propose(must(r.Plan(ctx, core.Wish())))
	result = new(r.Run(ctx, core))
	fmt.Fprintln(&w.log, result.Summary, result.Left)
	return result
}

// run gives the command again after each kill, until it has ended by itself, and judges the result.
func (w *world) run() runner.Result {
	for w.broken[ends] == "" {
		if result := w.runOnce(); result != nil {
			w.judge(*result)
			return *result
		}
		w.pass(w.upTo(40 * time.Second))
	}
	return runner.Result{}
}

func (w *world) judge(result runner.Result) {
	for _, claim := range w.fleet.State().Claims("", "", 1000) {
		underWay := false
		for _, move := range w.record.Moves {
			underWay = underWay || move.ID == claim.RequestID
		}
		w.expect(!strings.HasPrefix(claim.RequestID, "move-") || underWay, leavesNoClaim, "%s has a claim on %s", claim.InstanceUUID, claim.Host)
	}
	if !result.Reached {
		w.expect(len(result.Left) > 0 || !w.hostsAreTheGoal(), tellsTheTruth, "it names nothing that is left")
		return
	}
	w.expect(len(w.record.Moves) == 0 && len(result.Left) == 0, tellsTheTruth, "the goal is reached with something left")
	for _, h := range w.hosts {
		w.expect(w.isDone(h), tellsTheTruth, "the goal is reached, but not on %s", h.name)
	}
}

func (w *world) hostsAreTheGoal() bool {
	return w.task.Goal != planner.GoalBalance && w.task.Goal != planner.GoalPack
}

// isDone says whether a host is as the goal wants it.
func (w *world) isDone(h *host) bool {
	chosen := w.task.Goal == planner.GoalRolling
	for _, name := range w.task.Hosts {
		chosen = chosen || name == h.name
	}
	switch {
	case !chosen:
		return true
	case w.options.HostCommand:
		return h.maintained == 1 && w.service(h.name).Disabled == h.foreign
	case w.task.Goal == planner.GoalFailure:
		for _, g := range h.guests {
			if g.moves == 0 {
				return false
			}
		}
		return true
	}
	return len(h.guests) == 0 && w.service(h.name).Disabled
}
