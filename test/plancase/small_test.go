package plancase

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
)

var smallSeeds = flag.Uint64("small-fleets", 5, "how many small fleets of each kind of hardware to compare with brute force")

// score counts, for one question, the fleets where the planner's answer was as good as the best.
type score struct{ best, of int }

// trial compares plans for one small fleet with the best of all that moves can lead to.
type trial struct {
	*testing.T
	*Small
	name      string
	planner   *planner.Planner
	reachable []Places
	scores    map[string]score
}

func TestPlansAgainstBruteForce(t *testing.T) {
	all := map[string]score{}
	for _, hardware := range []Hardware{Like, Unlike, NUMA} {
		scores := map[string]score{}
		for seed := range *smallSeeds {
			small := NewSmall(hardware, seed)
			tr := trial{
				T: t, Small: small, name: fmt.Sprint(hardware, " ", seed), scores: scores, reachable: small.Reachable(),
				planner: plannerOfScenario(t, small.Scenario(), "ComputeFilter", "ServerGroupAntiAffinityFilter", "NUMATopologyFilter"),
			}
			tr.drain([]int{0})
			tr.drain([]int{1, 2})
			tr.pack()
			tr.balance()
			tr.makeRoom()
		}
		for _, question := range slices.Sorted(maps.Keys(scores)) {
			t.Logf("%s hosts, %s: %d of %d", hardware, question, scores[question].best, scores[question].of)
			all[question] = score{all[question].best + scores[question].best, all[question].of + scores[question].of}
		}
	}
	for question, percent := range map[string]int{
		"a drain is found": 100, "a drain has the fewest moves": 90, "pack empties the most hosts": 100,
		"room is found": 100, "room takes the fewest moves": 80, "balance gains nine tenths of the best": 90,
	} {
		if s := all[question]; s.of == 0 || 100*s.best < percent*s.of {
			t.Errorf("%s on only %d of %d fleets", question, s.best, s.of)
		}
	}
}

func (tr trial) note(question string, best bool) {
	s := tr.scores[question]
	s.of++
	if best {
		s.best++
	} else {
		tr.Logf("%s: not so that %s", tr.name, question)
	}
	tr.scores[question] = s
}

func (tr trial) plan(task planner.Task) (*planner.Plan, Places) {
	plan, err := tr.planner.Plan(tr.Context(), task)
	check(tr.T, err)
	places, err := tr.CarryOut(movesOf(tr.T, plan))
	if err != nil {
		tr.Fatalf("%s, %s: %v", tr.name, task.Goal, err)
	}
	return plan, places
}

// fewestMoves returns -1 if no moves reach the goal.
func (tr trial) fewestMoves(reached func(Places) bool) int {
	// The list has those first that take the fewest moves.
	if at := slices.IndexFunc(tr.reachable, reached); at >= 0 {
		return tr.Moves(tr.reachable[at])
	}
	return -1
}

// reach judges a plan for a goal that is either reached or not.
func (tr trial) reach(task planner.Task, reached func(Places) bool, found, fewest string) {
	plan, places := tr.plan(task)
	moves := tr.fewestMoves(reached)
	proven := slices.ContainsFunc(plan.Stuck, func(entry planner.Stuck) bool { return entry.Proven })
	if plan.Reached != reached(places) || proven && moves >= 0 {
		tr.Errorf("%s: the fewest moves are %d, and the plan says: %s", tr.name, moves, plan.Summary)
	}
	if moves > 0 {
		tr.note(found, plan.Reached)
	}
	if moves > 0 && plan.Reached {
		tr.note(fewest, len(plan.Moves) == moves)
	}
}

func (tr trial) drain(hosts []int) {
	task := planner.Task{Goal: planner.GoalDrain}
	for _, host := range hosts {
		task.Hosts = append(task.Hosts, fmt.Sprint("h", host))
	}
	tr.reach(task, func(places Places) bool {
		empty := tr.Empty(places)
		return !slices.ContainsFunc(hosts, func(host int) bool { return !slices.Contains(empty, host) })
	}, "a drain is found", "a drain has the fewest moves")
}

func (tr trial) makeRoom() {
	size, count := Size{12, 12}, int64(2)
	if tr.hardware == NUMA {
		size = Size{8, 8 * gbPerPinnedCPU}
	}
	request := &messages.Request{RequestID: "room", NumInstances: count}
	flavor, err := json.Marshal(tr.Flavor(size))
	check(tr.T, err)
	check(tr.T, json.Unmarshal(flavor, &request.Flavor))
	tr.reach(planner.Task{Goal: planner.GoalMakeRoom, Request: request},
		func(places Places) bool { return tr.Room(places, size) >= count }, "room is found", "room takes the fewest moves")
}

func (tr trial) pack() {
	plan, places := tr.plan(planner.Task{Goal: planner.GoalPack, MaxMoves: planner.NoLimit})
	most := 0
	for _, other := range tr.reachable {
		most = max(most, len(tr.Empty(other)))
	}
	if len(tr.Empty(places)) < len(plan.Emptied) || len(plan.Emptied) < most && strings.Contains(plan.Summary, "proven") {
		tr.Errorf("%s: %d hosts can be emptied, and the plan says: %s", tr.name, most, plan.Summary)
	}
	if most > 0 {
		tr.note("pack empties the most hosts", len(plan.Emptied) == most)
	}
}

func (tr trial) balance() {
	_, places := tr.plan(planner.Task{Goal: planner.GoalBalance, MaxMoves: 10})
	least := math.Inf(1)
	for _, other := range tr.reachable {
		least = min(least, tr.Imbalance(other))
	}
	const rounding = 1e-9
	if start, got := tr.Imbalance(tr.Start), tr.Imbalance(places); start > least+rounding {
		tr.note("balance reaches the least imbalance", got <= least+rounding)
		tr.note("balance gains nine tenths of the best", start-got >= 0.9*(start-least))
	}
}
