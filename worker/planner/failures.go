package planner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/worker/view"
)

// Failures says of each host, zone or failure domain whether its instances could restart elsewhere.
type Failures struct {
	// Each is host, zone or an aggregate key.
	Each string `json:"each"`
	// Reached says that every case is survived.
	Reached bool   `json:"reached"`
	Summary string `json:"summary"`
	// Cases has the worst first.
	Cases    []Failure `json:"failures"`
	Warnings []string  `json:"warnings,omitempty"`
}

// Failure is the loss of some hosts, and of no others.
type Failure struct {
	Name  string   `json:"name"`
	Hosts []string `json:"hosts"`
	// Survived says that all of its Instances are Restarted.
	Survived  bool  `json:"survived"`
	Instances int64 `json:"instances"`
	Restarted int64 `json:"restarted"`
	// Before and After are the use of the nodes in service, without the lost ones afterwards.
	Before Use `json:"before"`
	After  Use `json:"after"`
	// Short sums up the instances that fit nowhere, with what stops the most of them first.
	Short []Shortage `json:"short"`
	Moves []Move     `json:"moves"`
	Stuck []Stuck    `json:"stuck"`
}

// Lack says in a few words what is short, and what else keeps instances from restarting.
func (f Failure) Lack() string {
	var parts []string
	for _, short := range f.Short {
		what := cmp.Or(short.Filter, "hosts")
		if short.Resource != "" {
			what = fmt.Sprintf("%d %s", short.Amount, unitOf(short.Resource))
		}
		parts = append(parts, fmt.Sprintf("%s for %d", what, short.Instances))
	}
	counts := map[Cause]int64{}
	for _, entry := range f.Stuck {
		counts[entry.Cause] += entry.Count
	}
	for _, row := range causes {
		if row.cause != NoFit && counts[row.cause] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[row.cause], row.cause))
		}
	}
	return strings.Join(parts, ", ")
}

// Use is the share of some nodes' capacity that is used.
type Use struct {
	RAM   float64 `json:"ram"`
	VCPUs float64 `json:"vcpus"`
}

// stock adds up the memory and the vCPUs of nodes.
type stock struct{ used, capacity [2]int64 }

func (s *search) stockOf(nodes []*node) (t stock) {
	for _, n := range nodes {
		for d := 0; d < len(t.used) && n.inService(); d++ {
			t.used[d] += s.used(n, d)
			t.capacity[d] += n.capacity[d]
		}
	}
	return t
}

func (t *stock) subtract(part stock) {
	for d := range t.used {
		t.used[d] -= part.used[d]
		t.capacity[d] -= part.capacity[d]
	}
}

func (t *stock) use() Use {
	return Use{RAM: share(t.used[memory], t.capacity[memory]), VCPUs: share(t.used[vcpus], t.capacity[vcpus])}
}

// Shortage is a filter and the instances that it stands in the way of. Amount is what they need of Resource.
type Shortage struct {
	Filter    string `json:"filter"`
	Resource  string `json:"resource,omitempty"`
	Amount    int64  `json:"amount,omitempty"`
	Instances int64  `json:"instances"`
}

// Failures checks the loss of each "host", of each "zone", or of each value of any other aggregate key, as the task's
// Each says. If the task has Hosts, it checks only the cases that include one of them. It reads no Goal.
func (p *Planner) Failures(ctx context.Context, task Task) (*Failures, error) {
	s, err := p.begin(ctx, task, true)
	if err != nil {
		return nil, err
	}
	defer s.end()
	domains, outside, err := s.domainsBy(task.Each)
	if err != nil {
		return nil, err
	}
	s.restarts = true
	result := &Failures{Each: task.Each, Cases: []Failure{}, Warnings: s.brokenGroups()}
	if len(outside) > 0 {
		result.Warnings = append(result.Warnings, noValueWarning(task.Each, outside)+", whose loss is not checked")
	}
	c := &failureCheck{search: s, result: result, cases: len(domains), whole: s.stockOf(s.nodes)}
	c.waiting = s.keepRoom(everyNode)
	result.Warnings = append(result.Warnings, c.waiting.warnings()...)
	// Most cases are survived with the waiting instances left where they are, which spares placing them all for each.
	if len(c.waiting.placed) > 0 {
		domains = slices.DeleteFunc(domains, c.survivesAsPlaced)
		s.rollBack(0)
	}
	for _, d := range domains {
		if s.cancelled() {
			break
		}
		c.lose(d)
	}
	if s.cancelled() {
		return nil, ctx.Err()
	}
	result.Warnings = append(result.Warnings, s.doubts(c.doubtful)...)
	result.conclude()
	return result, nil
}

// failureCheck is the state of one call of Failures.
type failureCheck struct {
	*search
	result *Failures
	cases  int
	// whole is the stock of all nodes in service, and lostStock that of the present case.
	whole, lostStock stock
	waiting          waitingList
	// doubtful holds the moves of instances that are known only by their size.
	doubtful []step
}

// enter takes a domain's nodes away, and returns the function that brings them back.
func (c *failureCheck) enter(d domain) (leave func()) {
	done := len(c.result.Cases)
	c.stage = [2]float64{0, 1}
	c.report(done, c.cases)
	// A few large cases show their own progress, and many small ones are only counted.
	c.stage = [2]float64{}
	if c.cases < 50 {
		c.stage = [2]float64{share(int64(done), int64(c.cases)), share(int64(done+1), int64(c.cases))}
	}
	c.lostStock = c.stockOf(d.nodes)
	mark := len(c.trail)
	c.close(d.nodes...)
	c.giveUp(d.nodes)
	return func() {
		c.rollBack(mark)
		c.reopen(0)
		c.countZones(d.nodes, +1)
		// Memory then follows one case and not the fleet. The waiting list still has the instances of nodes that are down.
		for _, n := range d.nodes {
			if n.up {
				n.forget()
			}
		}
	}
}

// survivesAsPlaced records a case if its instances fit beside the room that is kept for the waiting ones.
func (c *failureCheck) survivesAsPlaced(d domain) bool {
	if c.cancelled() || slices.ContainsFunc(d.nodes, func(n *node) bool { return !n.up }) {
		return false
	}
	defer c.enter(d)()
	mark := len(c.trail)
	movers, stuck := c.occupants(d.nodes)
	setLeaving(movers)
	if len(c.placeTightly(movers)) > 0 {
		return false
	}
	c.record(d, slices.DeleteFunc(slices.Clone(c.trail[mark:]), func(st step) bool { return st.instance.waiting }), stuck)
	return true
}

// lose plans one case from the fleet as it is.
func (c *failureCheck) lose(d domain) {
	c.forgetHosting()
	defer c.enter(d)()
	// An instance's shape depends on whether its zone is lost.
	for _, inst := range slices.Concat(c.waiting.placed, c.waiting.homeless) {
		inst.waiting = !slices.Contains(d.nodes, inst.origin)
		inst.shape = c.shapeOfMove(inst)
		inst.leaving = false
	}
	movers, stuck := c.occupants(d.nodes)
	waiting, _ := divide(c.waiting.placed, func(inst *instance) bool { return inst.waiting })
	movers = append(movers, waiting...)
	setLeaving(movers)
	// The cases share one budget, so that a large fleet with no room does not take hours.
	stuck = append(c.evacuate(movers, min(effortFor(len(movers)), 4_000_000/c.cases+40*len(movers))), stuck...)
	c.dropWaiting()
	c.record(d, c.trail, stuck)
}

func (c *failureCheck) record(d domain, steps []step, stuck []Stuck) {
	f := Failure{Name: d.name, Hosts: hostsWithout(d.nodes, nil), Survived: len(stuck) == 0, Moves: c.describe(steps), Short: []Shortage{}, Stuck: []Stuck{}}
	f.Restarted, f.Instances = int64(len(f.Moves)), int64(len(f.Moves))
	rest := c.whole
	rest.subtract(c.lostStock)
	for _, st := range steps {
		for i := range rest.used {
			rest.used[i] += st.instance.shape.takes[i]
		}
		if st.instance.sizeOnly {
			c.doubtful = append(c.doubtful, st)
		}
	}
	f.Before, f.After = c.whole.use(), rest.use()
	for _, entry := range stuck {
		f.add(entry)
	}
	slices.SortStableFunc(f.Short, func(a, b Shortage) int { return cmp.Compare(b.Instances, a.Instances) })
	c.result.Cases = append(c.result.Cases, f)
}

func (f *Failure) add(entry Stuck) {
	f.Stuck, f.Instances = append(f.Stuck, entry), f.Instances+entry.Count
	if entry.Cause != NoFit {
		return
	}
	at := slices.IndexFunc(f.Short, func(short Shortage) bool { return short.Filter == entry.Filter && short.Resource == entry.Resource })
	if at < 0 {
		at, f.Short = len(f.Short), append(f.Short, Shortage{Filter: entry.Filter, Resource: entry.Resource})
	}
	f.Short[at].Instances++
	f.Short[at].Amount += entry.Amount
}

func (f *Failures) conclude() {
	slices.SortFunc(f.Cases, func(a, b Failure) int {
		return cmp.Or(cmp.Compare(b.Instances-b.Restarted, a.Instances-a.Restarted), len(b.Short)-len(a.Short),
			cmp.Compare(b.Instances, a.Instances), strings.Compare(a.Name, b.Name))
	})
	lost := 0
	for lost < len(f.Cases) && !f.Cases[lost].Survived {
		lost++
	}
	f.Reached = lost == 0
	if f.Reached {
		f.Summary = fmt.Sprintf("The loss of any one %s is survived: in %s, all instances could restart elsewhere.", f.Each, view.Count(len(f.Cases), "case"))
		return
	}
	f.Summary = fmt.Sprintf("The loss of one %s is not survived in %d of %s. The worst is %s, where%s",
		f.Each, lost, view.Count(len(f.Cases), "case"), f.Cases[0].Name, stuckSummary(f.Cases[0].Stuck))
}
