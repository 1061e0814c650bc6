package planner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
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
	for _, cause := range []Cause{Fixed, Unknown, Busy, Invalid} {
		if counts[cause] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[cause], cause))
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

func (t *stock) add(s *search, nodes []*node, sign int64) {
	for _, n := range nodes {
		for d := 0; d < len(t.used) && n.inService(); d++ {
			t.used[d], t.capacity[d] = t.used[d]+sign*s.used(n, d), t.capacity[d]+sign*n.capacity[d]
		}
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

// Failures checks the loss of each "host", of each "zone", or of each value of any other aggregate key.
func (p *Planner) Failures(ctx context.Context, task Task) (*Failures, error) {
	each := task.Each
	s, err := p.begin(ctx, task)
	if err != nil {
		return nil, err
	}
	defer s.end()
	result := &Failures{Each: each, Cases: []Failure{}}
	domains, outside := s.domains(each)
	if len(domains) == 0 && len(s.nodes) > 0 {
		return nil, s.noSuchKey(each)
	}
	if len(outside) > 0 {
		result.Warnings = []string{fmt.Sprintf("no aggregate gives a value of %q to %s (%s), whose loss is not checked", each, plural(len(outside), "host"), some(outside))}
	}
	var doubtful []step
	var whole stock
	whole.add(s, s.nodes, +1)
	for i, name := range slices.Sorted(maps.Keys(domains)) {
		s.stage = [2]float64{0, 1}
		s.report(i, len(domains))
		// A few large cases show their own progress, and many small ones are only counted.
		s.stage = [2]float64{}
		if len(domains) < 50 {
			s.stage = [2]float64{share(int64(i), int64(len(domains))), share(int64(i+1), int64(len(domains)))}
		}
		result.Cases = append(result.Cases, s.lose(name, domains[name], whole, len(domains)))
		if s.cancelled() {
			return nil, ctx.Err()
		}
		doubtful = append(doubtful, slices.DeleteFunc(slices.Clone(s.trail), func(st step) bool { return !st.instance.sizeOnly })...)
		s.recover(domains[name])
	}
	result.Warnings = append(result.Warnings, doubts(doubtful)...)
	result.conclude()
	return result, nil
}

// domains groups the nodes. outside lists the hosts that are in no group.
func (s *search) domains(each string) (domains map[string][]*node, outside []string) {
	domains = map[string][]*node{}
	for _, n := range s.nodes {
		var names []string
		switch each {
		case "host":
			names = []string{n.Host()}
		case "zone", "availability_zone":
			names = s.meter.Zones(n.HostState)
		default:
			names = slices.DeleteFunc(slices.Clone(n.AggregateValuesOf(each)), func(value string) bool { return value == "" })
		}
		for _, name := range names {
			domains[name] = append(domains[name], n)
		}
		if len(names) == 0 {
			outside = append(outside, n.Host())
		}
	}
	return domains, slices.Compact(outside)
}

func (s *search) noSuchKey(key string) error {
	known := []string{"host", "zone"}
	for _, aggregate := range s.fleet.Aggregates() {
		known = append(known, slices.Sorted(maps.Keys(aggregate.Metadata))...)
	}
	known = slices.DeleteFunc(known, func(other string) bool { return other == key })
	return fmt.Errorf("no host is in an aggregate with the metadata key %q; did you mean %q?", key, messages.Nearest(key, known))
}

// lose plans one of so many cases, and leaves its moves made.
func (s *search) lose(name string, nodes []*node, whole stock, cases int) Failure {
	rest := whole
	rest.add(s, nodes, -1)
	s.close(nodes...)
	movers, stuck := s.occupants(nodes)
	// The cases share one budget, so that a large fleet with no room does not take hours.
	s.effort = min(effortFor(len(movers)), 500_000/cases+4*len(movers))
	stuck = append(s.evacuate(movers), stuck...)
	f := Failure{Name: name, Hosts: hostsWithout(nodes, nil), Survived: len(stuck) == 0, Moves: s.moves(true), Short: []Shortage{}, Stuck: []Stuck{}}
	f.Restarted, f.Instances = int64(len(f.Moves)), int64(len(f.Moves))
	for _, st := range s.trail {
		for d := range rest.used {
			rest.used[d] += st.instance.shape.takes[d]
		}
	}
	f.Before, f.After = whole.use(), rest.use()
	for _, entry := range stuck {
		f.add(entry)
	}
	slices.SortStableFunc(f.Short, func(a, b Shortage) int { return cmp.Compare(b.Instances, a.Instances) })
	return f
}

// recover undoes lose. It forgets the instances too, so that memory follows one case and not the fleet.
func (s *search) recover(nodes []*node) {
	s.rollBack(0)
	s.reopen(0)
	for _, n := range s.hosting {
		n.isHosting = false
	}
	s.hosting, s.cursor = s.hosting[:0], 0
	for _, n := range nodes {
		n.natives, n.read = nil, false
	}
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
		f.Summary = fmt.Sprintf("The loss of any one %s is survived: in %s, all instances could restart elsewhere.", f.Each, plural(len(f.Cases), "case"))
		return
	}
	f.Summary = fmt.Sprintf("The loss of one %s is not survived in %d of %s. The worst is %s, where %s",
		f.Each, lost, plural(len(f.Cases), "case"), f.Cases[0].Name, stuckSummary(f.Cases[0].Stuck))
}
