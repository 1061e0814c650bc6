package scheduler

import (
	"flag"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/workload"
)

var ordinaryHosts = flag.Int("ordinary-hosts", 3000, "how many hosts TestNoOrdinaryRequestMeetsTheBudget has")

// spent is the work that the last attempt was charged.
func (r *rig) spent() int64 { return r.attempt.budget.Spent() }

func expectOverBudget(t testing.TB, e *messages.Error, culprit string) {
	t.Helper()
	if e == nil || e.Code != messages.InvalidRequest || !strings.Contains(e.Message, "work budget") || !strings.Contains(e.Message, culprit) {
		t.Fatalf("got %v, want a refusal for the budget that names %s", e, culprit)
	}
}

func TestACostlyQueryIsAnsweredOrRefusedWithinTheBudget(t *testing.T) {
	r := featureFleet(t, 1000)
	if reply := r.claim(comparing("same", "features", 4000)); reply.Error != nil {
		t.Errorf("comparing a list with itself: %v", reply.Error)
	}
	costly := comparing("other", "flags", 4000)
	expectOverBudget(t, r.claim(costly).Error, "JsonFilter")
	if limit := r.budgetOf(NewJob(costly)); r.spent() > limit+limit/100 {
		t.Errorf("it went on for %d steps, with a budget of %d", r.spent(), limit)
	}
	if reply := r.claim(comparing("after", "flags", 2)); reply.Error != nil {
		t.Errorf("the request after it: %v", reply.Error)
	}
}

func TestExplainDryRunsAndCapacityHaveTheBudgetToo(t *testing.T) {
	r, request := featureFleet(t, 200), comparing("r", "flags", 500)
	// A query that reads usage is run only on the best few nodes, unless every node is asked about.
	request.SchedulerHints["query"][0] = `["and", "$free_ram_mb", ` + request.SchedulerHints["query"][0] + `]`
	request.DryRun = true
	if reply := r.claim(request); reply.Error != nil {
		t.Fatal(reply.Error)
	}
	if err := r.Capacity(NewJob(request), func(Room) {}); err == nil || !strings.Contains(err.Error(), "work budget") {
		t.Errorf("capacity: %v", err)
	}
	request.Explain = true
	expectOverBudget(t, r.claim(request).Error, "without explain")
}

func TestLongListsInAFlavorAreCharged(t *testing.T) {
	request := &messages.Request{RequestID: "r", Flavor: messages.Flavor{VCPUs: 1, MemoryMB: 512, ExtraSpecs: map[string]string{}}}
	for _, trait := range ids("trait:CUSTOM_", 7000) {
		request.Flavor.ExtraSpecs[trait] = "forbidden"
	}
	expectOverBudget(t, featureFleet(t, 2000).claim(request).Error, "TraitsFilter")
}

func TestTheBudgetDoesNotDependOnWhatAWorkerHasCached(t *testing.T) {
	warm := featureFleet(t, 100)
	placed := 0
	refused := 0
	// The sizes lie on both sides of the shared index's part of the budget, and of the whole.
	for _, times := range []int{40, 55, 180, 195} {
		job := NewJob(comparing("r", "flags", times))
		cold, _ := New(warm.catalog.settings, warm.fleet)
		_, want := cold.Decide(job, 1)
		cold.Close()
		for range 2 {
			if _, got := warm.Decide(job, 1); !reflect.DeepEqual(got, want) {
				t.Fatalf("%d comparisons: got %s, but a new scheduler gives %s", times, show(got), show(want))
			}
		}
		if want.Error == nil {
			placed++
			continue
		}
		refused++
		job.Unbudgeted = true
		if _, got := warm.Decide(job, 1); got.Error != nil {
			t.Errorf("as a recorded decision: %v", got.Error)
		}
	}
	if placed != 3 || refused != 1 {
		t.Errorf("%d were placed and %d refused, so the sizes no longer straddle the limit", placed, refused)
	}
}

func TestHardGuestsAreBoundedAndFoldFromTheirSeats(t *testing.T) {
	r, guests := deviceFleet(t, 200)
	expectOverBudget(t, r.claim(guests("many", 1000)).Error, "")
	decision, reply := r.Decide(NewJob(guests("few", 20)), 3)
	if reply.Error != nil {
		t.Fatal(reply.Error)
	}
	if got := r.fleet.Judge(decision); !reflect.DeepEqual(got.Selections, reply.Selections) {
		t.Errorf("the fold gives %s, not %s", show(got), show(reply))
	}
	for i := range decision.Claim.Placements {
		decision.Claim.Placements[i].Seats = nil
	}
	if got := r.fleet.Judge(decision); reflect.DeepEqual(got.Selections, reply.Selections) {
		t.Error("the fold found the same without seats, so it still searches at length")
	}
}

func TestALargeGroupCostsNoMoreThanASmallOne(t *testing.T) {
	for _, policy := range []messages.Policy{messages.AntiAffinity, messages.SoftAntiAffinity} {
		cost := func(size int) (steps int64) {
			r, step := groupOf(t, 5000, size, policy)
			for range 100 {
				step()
				steps += r.spent()
			}
			return steps
		}
		if of400, of4000 := cost(400), cost(4000); of4000 > 2*of400 {
			t.Errorf("%s: 100 placements took %d steps in a group of 4,000, and %d in one of 400", policy, of4000, of400)
		}
	}
}

func TestARunningMemberDoesNotCostTheIndex(t *testing.T) {
	cost := func(running int) int64 {
		r, request := thousandApart(t, 3000, running)
		if reply := r.claim(request); reply.Error != nil {
			t.Fatal(reply.Error)
		}
		return r.spent()
	}
	if none, one := cost(0), cost(1); one > 3*none {
		t.Errorf("1,000 instances took %d steps with one of them running, and %d with none", one, none)
	}
}

func TestAWeigherThatReadsTheFlavorRunsOnlyOnNodesThatChanged(t *testing.T) {
	w := workload.Workload{Hosts: 2000, Seed: 1}
	r, steps := loadedWith(t, w, bestFit(w.Settings())), int64(0)
	for n := range 1200 {
		request := w.Request(n)
		request.RequestID = strconv.Itoa(n)
		r.claim(request)
		if n >= 1000 {
			steps += r.spent()
		}
	}
	if each := steps / 200; each > int64(w.Hosts)/4 {
		t.Errorf("a decision took %d steps on %d hosts", each, w.Hosts)
	}
}

func TestALargeClaimOutlastsTheSingleOnesThatItRaces(t *testing.T) {
	w := workload.Workload{Hosts: 3000, Seed: 1, Packing: true}
	r, request := loaded(t, w), inGroup("large", messages.SoftAntiAffinity, ids("vm", 1000)...)
	request.Flavor = messages.Flavor{VCPUs: 8, MemoryMB: 32768}
	large, _ := r.Decide(NewJob(request), 32)
	for n := range 500 {
		single := w.Request(n)
		single.RequestID = strconv.Itoa(n)
		r.claim(single)
	}
	bare := *large
	bare.Claim = new(*large.Claim)
	bare.Claim.Spares = nil
	if r.fleet.Judge(&bare).Status != state.Lost {
		t.Fatal("the claim holds without spares, so the test has no race")
	}
	if outcome := r.apply(large)[0]; outcome.Status != state.Placed || len(outcome.Selections) != 1000 {
		t.Errorf("the claim was %s", outcome.Status)
	}
}

// TestNoOrdinaryRequestMeetsTheBudget gives each request only the part of the budget that grows with the
// fleet and the request, so what passes on a small fleet passes on any.
func TestNoOrdinaryRequestMeetsTheBudget(t *testing.T) {
	w := workload.Workload{Hosts: *ordinaryHosts, Seed: 1, Mixed: true, Pinned: true}
	settings := bestFit(w.Settings())
	settings["filter_scheduler.enabled_filters"] = slices.Concat(settings["filter_scheduler.enabled_filters"], []string{"JsonFilter"})
	r := loadedWith(t, w, settings)
	// One zone has all the largest hosts, so the weighers lead away from the others.
	zones := []messages.Aggregate{{Name: "az1"}, {Name: "az2"}, {Name: "az3"}}
	for _, h := range r.fleet.Nodes() {
		zone := &zones[min(2, h.Report().MemoryMB/(384<<10))]
		zone.Hosts, zone.Metadata = append(zone.Hosts, h.Host()), map[string]string{"availability_zone": zone.Name}
	}
	r.apply(&messages.UpdateAggregates{Aggregates: zones})
	spread := func(policy messages.Policy) func(*messages.Request) {
		return func(r *messages.Request) {
			r.InstanceGroup = &messages.InstanceGroup{Policy: policy, Rules: &messages.GroupRules{SpreadBy: "availability_zone"}}
			r.NumInstances = 1000
			if policy == messages.AntiAffinity {
				r.InstanceGroup.Rules.MaxServerPerDomain = 400
			}
		}
	}
	for name, change := range map[string]func(*messages.Request){
		"explained": func(r *messages.Request) { r.Explain = true },
		"refused":   func(r *messages.Request) { r.Explain, r.Flavor.ExtraSpecs["hw:mem_page_size"] = true, "1GB" },
		"a query": func(r *messages.Request) {
			r.Explain, r.SchedulerHints = true, map[string][]string{"query": {`["and", [">=", "$free_ram_mb", 1024], ["=", "$cpu_info.vendor", "Intel"]]`}}
		},
		"1,000 instances": func(r *messages.Request) { r.NumInstances, r.Explain = 1000, true },
		"1,000 apart": func(r *messages.Request) {
			r.NumInstances, r.InstanceGroup = 1000, &messages.InstanceGroup{Policy: messages.AntiAffinity}
		},
		"1,000 over zones":        spread(messages.AntiAffinity),
		"1,000 softly over zones": spread(messages.SoftAntiAffinity),
	} {
		request := &messages.Request{RequestID: name, DryRun: true, Flavor: messages.Flavor{
			VCPUs: 2, MemoryMB: 2048, ExtraSpecs: map[string]string{"hw:cpu_policy": "dedicated"},
		}}
		change(request)
		reply := r.claim(request)
		allowed := r.budgetOf(NewJob(request)) - baseSteps
		t.Logf("%s: %d steps of %d", name, r.spent(), allowed)
		if reply.Error != nil && name != "refused" || r.spent() > allowed {
			t.Errorf("%s: took %d steps of %d: %v", name, r.spent(), allowed, reply.Error)
		}
	}
}
