package plancase

import (
	"encoding/json"
	"flag"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/novasched/novasched/filters/plugin"
	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/planner"
	"github.com/novasched/novasched/worker/replay"
)

var seeds = flag.Uint64("plan-seeds", 2, "how many fleets of each kind to plan on")

// anyZone is what the cases are made for: their best plans take instances that name no zone to any other.
var anyZone = planner.Options{CrossZones: true}

// planAndCarryOut returns the plan, whose moves the case has then judged and made.
func planAndCarryOut(t *testing.T, c *Case, plan func(*planner.Planner) (*planner.Plan, error)) *planner.Plan {
	t.Helper()
	made, err := plan(plannerOf(t, c))
	check(t, err)
	check(t, c.CarryOut(movesOf(t, made)))
	return made
}

func plannerOf(t *testing.T, c *Case) *planner.Planner {
	t.Helper()
	return plannerOfScenario(t, c.Scenario())
}

// plannerOfScenario takes the enabled filters, or none for the default ones.
func plannerOfScenario(t *testing.T, scenario string, filters ...string) *planner.Planner {
	t.Helper()
	var settings plugin.Settings
	if filters != nil {
		settings = plugin.Settings{"filter_scheduler.enabled_filters": filters}
	}
	path := filepath.Join(t.TempDir(), "fleet.jsonl")
	check(t, os.WriteFile(path, []byte(scenario), 0o600))
	player, err := replay.Load(t.Context(), path, replay.Options{Settings: settings, Warn: func(text string) { t.Error(text) }})
	check(t, err)
	planner, err := player.Fleet().Planner()
	check(t, err)
	return planner
}

func movesOf(t *testing.T, plan any) []Move {
	t.Helper()
	text, err := json.Marshal(plan)
	check(t, err)
	moves, err := MovesOf(text)
	check(t, err)
	return moves
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestADrainLeavesNothingAndMakesNoExtraMove(t *testing.T) {
	for seed := range *seeds {
		for _, hosts := range []int{40, 41, 60, 200} {
			c := New(Drain, hosts, seed)
			fewest := c.Left()
			plan := planAndCarryOut(t, c, func(p *planner.Planner) (*planner.Plan, error) {
				return p.Plan(t.Context(), planner.Task{Goal: planner.GoalDrain, Hosts: c.Draining(), Options: anyZone})
			})
			if c.Left() > 0 || len(plan.Moves) != fewest || !plan.Reached || fewest == 0 {
				t.Errorf("seed %d, %d hosts: %d moves leave %d of %d. %s", seed, hosts, len(plan.Moves), c.Left(), fewest, plan.Summary)
			}
		}
	}
}

func TestPackingComesWithinOnePercentOfTheVolume(t *testing.T) {
	for seed := range *seeds {
		c := New(Pack, 150, seed)
		plan := planAndCarryOut(t, c, func(p *planner.Planner) (*planner.Plan, error) {
			return p.Plan(t.Context(), planner.Task{Goal: planner.GoalPack, MaxMoves: planner.NoLimit, Options: anyZone})
		})
		if most := int(math.Ceil(1.01 * float64(c.FewestHosts()))); c.InUse() > most || len(plan.Emptied) != 150-c.InUse() || plan.After.HostsInUse != c.InUse() {
			t.Errorf("seed %d: %d hosts in use, and the volume needs %d. %s", seed, c.InUse(), c.FewestHosts(), plan.Summary)
		}
	}
}

func TestBalancingLeavesAQuarterOfTheImbalance(t *testing.T) {
	for seed := range *seeds {
		c := New(Balance, 200, seed)
		before := c.Imbalance()
		plan := planAndCarryOut(t, c, func(p *planner.Planner) (*planner.Plan, error) {
			return p.Plan(t.Context(), planner.Task{Goal: planner.GoalBalance, MaxMoves: 200, Options: anyZone})
		})
		if c.Imbalance() > before/4 || len(plan.Moves) > 200 {
			t.Errorf("seed %d: %d moves leave %.3f of the imbalance", seed, len(plan.Moves), c.Imbalance()/before)
		}
		if math.Abs(plan.Before.Imbalance-before) > 1e-9 || math.Abs(plan.After.Imbalance-c.Imbalance()) > 1e-9 {
			t.Errorf("seed %d: the plan says %v to %v, and the judge %v to %v", seed, plan.Before, plan.After, before, c.Imbalance())
		}
	}
}

func TestRollingNeedsFewWavesAndMovesFewInstancesTwice(t *testing.T) {
	for seed := range *seeds {
		c := New(Even, 200, seed)
		plan, err := plannerOf(t, c).Plan(t.Context(), planner.Task{Goal: planner.GoalRolling, MaxHosts: 20})
		check(t, err)
		emptied := map[string]int{}
		for _, wave := range plan.Waves {
			check(t, c.CarryOut(movesOf(t, wave)))
			for _, h := range c.Hosts {
				if slices.Contains(wave.Hosts, h.Name) && len(h.Instances) == 0 && len(wave.Hosts) <= 20 {
					emptied[h.Name]++
				}
			}
		}
		if len(emptied) != 200 || len(plan.Emptied) != 200 || len(plan.Waves) > 11 || len(plan.Moves) > len(c.Instances)*6/5 {
			t.Errorf("seed %d: %d hosts were empty, and there are %d instances. %s", seed, len(emptied), len(c.Instances), plan.Summary)
		}
	}
}

// The hosts are so full that room for a guest of a whole host's size is as hard to make as a drain.
func TestRoomIsMadeWhereADrainShowsThatItCanBe(t *testing.T) {
	for seed := range *seeds {
		c := New(Drain, 60, seed)
		size := builds[2]
		request := messages.Request{RequestID: "room", NumInstances: 5, Flavor: messages.Flavor{VCPUs: size.cores, MemoryMB: size.memoryMB}}
		plan, err := plannerOf(t, c).Plan(t.Context(), planner.Task{Goal: planner.GoalMakeRoom, Request: &request, Options: anyZone})
		check(t, err)
		for _, h := range c.Hosts {
			h.draining = false
		}
		check(t, c.CarryOut(movesOf(t, plan)))
		var places int64
		for _, h := range c.Hosts {
			places += min((h.MemoryMB-h.MemoryMBUsed)/size.memoryMB, (h.Cores*CPURatio-h.VCPUsUsed)/size.cores)
		}
		if !plan.Reached || places < 5 {
			t.Errorf("seed %d: there are %d places. %s", seed, places, plan.Summary)
		}
	}
}

func TestEveryFailureIsPlannedOnTheWholeFleet(t *testing.T) {
	fleet := func() *Case { return New(Pack, 30, 1) }
	failures, err := plannerOf(t, fleet()).Failures(t.Context(), planner.Task{Each: "host"})
	check(t, err)
	if len(failures.Cases) != 30 {
		t.Fatalf("%d cases", len(failures.Cases))
	}
	for _, f := range failures.Cases {
		c := fleet()
		check(t, c.CarryOut(movesOf(t, f)))
		for _, h := range c.Hosts {
			if h.Name == f.Name && len(h.Instances) != len(f.Stuck) {
				t.Errorf("%s keeps %d instances, and %d are stuck", h.Name, len(h.Instances), len(f.Stuck))
			}
		}
	}
}

func TestTheJudgeRefusesEachBrokenRule(t *testing.T) {
	c, found := New(Drain, 60, 1), map[string]bool{}
	for _, from := range c.Hosts {
		for _, to := range c.Hosts[:20] {
			for _, vm := range from.Instances {
				m := Move{InstanceUUID: vm.ID}
				m.From.Host, m.To.Host = from.Name, to.Name
				if to.objection(vm) == "" && vm.movable && !to.draining && to != from && (!strings.HasPrefix(vm.group, "together") || !vm.hasPeers()) {
					continue
				}
				err := c.CarryOut([]Move{m})
				if err == nil {
					t.Fatalf("%v is accepted", m)
				}
				found[err.Error()[strings.LastIndex(err.Error(), ":"):]] = true
			}
		}
	}
	if len(found) < 8 {
		t.Errorf("the faults are %v", found)
	}
}
