package page

import (
	"cmp"
	"slices"

	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view/decisions"
)

// group is the sample of the decisions of one kind.
type group struct {
	decisions.Kind
	// sample is by line. It holds nil for a decision that is picked and not yet played.
	sample sample[*decision]
}

func (g *group) isOrdinary() bool { return g.Cause == "" && g.Change == "" }

// sampler counts every answer, and keeps a sample of each kind, so that a
// rare cause is not lost among a million placements.
type sampler struct {
	tally  decisions.Tally
	groups []*group
	// played is the share of the file that has been read, or 0 if that says nothing of what is to come.
	played float64
}

func (s *sampler) groupOf(kind decisions.Kind) *group {
	if at := slices.IndexFunc(s.groups, func(g *group) bool { return g.Kind == kind }); at >= 0 {
		return s.groups[at]
	}
	s.groups = append(s.groups, &group{Kind: kind})
	return s.groups[len(s.groups)-1]
}

// pick says whether an answer is worth the scan of the fleet that explains it.
// A recording asks far ahead of the answers, so a pick reserves its place.
func (s *sampler) pick(a *fleet.Answer) bool {
	return s.place(s.groupOf(s.tally.KindOf(a)), a.Line) != nil
}

func (s *sampler) add(a *fleet.Answer) {
	kind := s.tally.Add(a)
	if place := s.place(s.groupOf(kind), a.Line); place != nil {
		*place = listedDecision(a, kind, s.tally.Requests)
	}
}

// place returns where the decision of a line is kept, or nil if it is not in the sample.
func (s *sampler) place(g *group, line int) **decision {
	g.sample.offer(int64(line), func() *decision { return nil })
	for s.kept() > maxDecisions {
		s.thin(line)
	}
	return g.sample.at(int64(line))
}

// thin halves the bulkiest sample. What it drops was explained in vain, so
// ordinary placements go at once to the spacing that the whole file will need.
// Refusals do not: they come in bursts, of which that would leave too little.
func (s *sampler) thin(line int) {
	g := slices.MaxFunc(s.groups, func(a, b *group) int { return cmp.Compare(a.bulk(), b.bulk()) })
	g.sample.double()
	for g.isOrdinary() && s.played > 0 && int64(float64(line)/s.played)>>g.sample.shift > maxDecisions/2 {
		g.sample.double()
	}
}

func (s *sampler) kept() (n int) {
	for _, g := range s.groups {
		n += len(g.sample.items)
	}
	return n
}

// bulk says which sample is thinned first. An ordinary placement counts double.
func (g *group) bulk() int {
	if g.isOrdinary() {
		return 2 * len(g.sample.items)
	}
	return len(g.sample.items)
}

// listed returns the sample in the order of the answers.
func (s *sampler) listed() (all []*decision) {
	for _, g := range s.groups {
		all = append(all, g.listed()...)
	}
	slices.SortFunc(all, func(a, b *decision) int { return a.Number - b.Number })
	return all
}

func (g *group) listed() []*decision {
	return slices.DeleteFunc(g.sample.values(), func(d *decision) bool { return d == nil })
}

// cause is why some requests got no host, and how many of them the page lists.
type cause struct {
	decisions.Cause
	Listed int
}

func (s *sampler) causes() (all []cause) {
	for _, counted := range s.tally.Causes() {
		c := cause{Cause: counted}
		for _, g := range s.groups {
			if g.Cause == c.Name {
				c.Listed += len(g.listed())
			}
		}
		all = append(all, c)
	}
	return all
}
