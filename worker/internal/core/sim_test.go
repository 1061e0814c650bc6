package core

import (
	"flag"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

var (
	simSeeds = flag.Int("sim-seeds", 300, "how many seeds TestSimulation runs")
	simFirst = flag.Int("sim-first", 0, "its first seed")
)

func TestSimulation(t *testing.T) {
	var lost, forwarded, entries, placed atomic.Int64
	var runs errgroup.Group
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for seed := *simFirst; seed < *simFirst+*simSeeds && !t.Failed(); seed++ {
		runs.Go(func() error {
			s := simulate(seed, flaw{})
			lost.Add(int64(s.lost))
			forwarded.Add(int64(s.forwarded))
			entries.Add(int64(len(s.journal)))
			placed.Add(int64(len(s.placed)))
			if len(s.failures) > 0 {
				t.Errorf("seed %d (-sim-first %d -sim-seeds 1):\n%s", seed, seed, strings.Join(s.failures, "\n"))
			}
			return nil
		})
	}
	_ = runs.Wait() // each run has reported its own failure
	t.Logf("%d journal entries, %d requests placed, %d forwarded, %d races lost", entries.Load(), placed.Load(), forwarded.Load(), lost.Load())
	if !t.Failed() && *simSeeds > 20 && min(lost.Load(), forwarded.Load()) < int64(*simSeeds) {
		t.Error("the workers hardly met")
	}
}

func TestSimulationIsDeterministic(t *testing.T) {
	for seed := range 6 {
		if a, b := simulate(seed, flaw{}), simulate(seed, flaw{}); !reflect.DeepEqual(a.journal, b.journal) {
			t.Errorf("seed %d gave two different journals", seed)
		}
	}
}

// inOps is a fold that sees each operation of one kind changed.
func inOps[Op state.Op](change func(Op)) flaw {
	return flaw{tamper: func(r *state.Record) {
		for _, op := range r.Ops {
			if op, ok := op.(Op); ok {
				change(op)
			}
		}
	}}
}

func inClaims(change func(*state.Claim)) flaw {
	return inOps(func(d *state.Decision) {
		if d.Claim != nil {
			change(d.Claim)
		}
	})
}

func TestEachCheckOfTheSimulationCanFail(t *testing.T) {
	for symptom, flaw := range map[string]flaw{
		"is overbooked": inClaims(func(c *state.Claim) { c.Needs = nil }),
		"is broken":     inClaims(func(c *state.Claim) { c.EnforceGroup = false }),
		"a failure domain is overfull": inClaims(func(c *state.Claim) {
			if c.Group != nil {
				c.Group.Rules = nil
			}
		}),
		"back from an absence":       forgetful,
		"built on its alternate":     forgetful,
		"the storage pool gave away": inOps(func(r *messages.NodeReport) { r.StoragePool = "" }),
		"claimed after its refusal":  inOps(func(d *state.Decision) { d.Waited = 0 }),
		"reserved room was taken": inOps(func(once *state.Once) {
			if held, ok := once.Op.(*state.HoldRoom); ok {
				held.New.Demand = nil
			}
		}),
		"the operator's work was undone":           {anonymous: true},
		"is not answered in two minutes":           {trusting: true},
		"a decision ignores what was acknowledged": {staleHead: true},
		"a reply ignores what was acknowledged":    {staleHead: true},
	} {
		caught := false
		for seed := 0; seed < 200 && !caught; seed++ {
			caught = strings.Contains(strings.Join(simulate(seed, flaw).failures, "\n"), symptom)
		}
		if !caught {
			t.Errorf("no run reported %q", symptom)
		}
	}
}
