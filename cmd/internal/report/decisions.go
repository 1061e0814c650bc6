package report

import (
	"cmp"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
)

type outcome string

const (
	placed  outcome = "placed"
	dryRun  outcome = "dry run"
	refused outcome = "refused"
	failed  outcome = "failed"
)

// change is what a what-if does to a recorded answer, or "".
type change string

const (
	moved      change = "other host"
	nowRefused change = "no longer placed"
	nowPlaced  change = "newly placed"
)

// kind is what decisions are counted and sampled by.
type kind struct {
	Outcome outcome
	// Cause is the filter that refused, or the code of another error.
	Cause  string
	Change change
}

func (k kind) isOrdinary() bool { return k.Cause == "" && k.Change == "" }

// A file may name any number of causes. Those after so many kinds count as one.
const (
	maxKinds    = 48
	otherCauses = "other causes"
)

// group is the decisions of one kind.
type group struct {
	kind
	count int
	// sample is by line. It holds nil for a decision that is picked and not yet played.
	sample sample[*decision]
}

// decisions counts every answer, and keeps a sample of each kind, so that a
// rare cause is not lost among a million placements.
type decisions struct {
	Wording
	totals
	groups []*group
	// played is the share of the file that has been read, or 0 if that says nothing of what is to come.
	played float64
}

type totals struct {
	Requests, Placed, Instances, DryRuns, Refused, Failed int
	Moved, NowRefused, NowPlaced                          int
}

func (t *totals) count(k kind, a *fleet.Answer) {
	t.Requests++
	switch k.Outcome {
	case placed:
		t.Placed, t.Instances = t.Placed+1, t.Instances+len(a.Reply.Selections)
	case dryRun:
		t.DryRuns++
	case refused:
		t.Refused++
	case failed:
		t.Failed++
	}
	switch k.Change {
	case moved:
		t.Moved++
	case nowRefused:
		t.NowRefused++
	case nowPlaced:
		t.NowPlaced++
	}
}

func (d *decisions) kindOf(a *fleet.Answer) kind {
	k := kind{Outcome: placed, Change: changeOf(a)}
	switch e := a.Reply.Error; {
	case e != nil && e.Code == messages.NoValidHost:
		k.Outcome, k.Cause = refused, plain(d.RefusedBy(e))
	case e != nil:
		k.Outcome, k.Cause = failed, plain(string(e.Code))
	case a.Request.DryRun:
		k.Outcome = dryRun
	}
	return k
}

func changeOf(a *fleet.Answer) change {
	sameNode := func(a, b messages.Selection) bool { return a.Host == b.Host && a.Node == b.Node }
	switch was, now := a.Recorded, &a.Reply; {
	case was == nil || was.Error != nil && now.Error != nil:
		return ""
	case now.Error != nil:
		return nowRefused
	case was.Error != nil:
		return nowPlaced
	case !slices.EqualFunc(was.Selections, now.Selections, sameNode):
		return moved
	}
	return ""
}

func (d *decisions) groupOf(k kind) *group {
	if at := slices.IndexFunc(d.groups, func(g *group) bool { return g.kind == k }); at >= 0 {
		return d.groups[at]
	}
	if len(d.groups) >= maxKinds && k.Cause != "" && k.Cause != otherCauses {
		k.Cause = otherCauses
		return d.groupOf(k)
	}
	d.groups = append(d.groups, &group{kind: k})
	return d.groups[len(d.groups)-1]
}

// pick says whether an answer is worth the scan of the fleet that explains it.
// A recording asks far ahead of the answers, so a pick reserves its place.
func (d *decisions) pick(a *fleet.Answer) bool {
	return d.place(d.groupOf(d.kindOf(a)), a.Line) != nil
}

func (d *decisions) add(a *fleet.Answer) {
	k := d.kindOf(a)
	g := d.groupOf(k)
	g.count++
	d.count(k, a)
	if place := d.place(g, a.Line); place != nil {
		*place = d.describe(a, g.kind)
	}
}

// place returns where the decision of a line is kept, or nil if it is not in the sample.
func (d *decisions) place(g *group, line int) **decision {
	g.sample.offer(int64(line), func() *decision { return nil })
	for d.kept() > maxDecisions {
		d.thin(line)
	}
	return g.sample.at(int64(line))
}

// thin halves the bulkiest sample. What it drops was explained in vain, so
// ordinary placements go at once to the spacing that the whole file will need.
// Refusals do not: they come in bursts, of which that would leave too little.
func (d *decisions) thin(line int) {
	g := slices.MaxFunc(d.groups, func(a, b *group) int { return cmp.Compare(a.bulk(), b.bulk()) })
	g.sample.double()
	for g.isOrdinary() && d.played > 0 && int64(float64(line)/d.played)>>g.sample.shift > maxDecisions/2 {
		g.sample.double()
	}
}

func (d *decisions) kept() (n int) {
	for _, g := range d.groups {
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
func (d *decisions) listed() (all []*decision) {
	for _, g := range d.groups {
		all = append(all, g.listed()...)
	}
	slices.SortFunc(all, func(a, b *decision) int { return a.Number - b.Number })
	return all
}

func (g *group) listed() []*decision {
	return slices.DeleteFunc(g.sample.values(), func(d *decision) bool { return d == nil })
}

// cause is why some requests got no host.
type cause struct {
	Name          string
	Refused       bool
	Count, Listed int
}

// causes begins with the most common.
func (d *decisions) causes() (all []cause) {
	for _, g := range d.groups {
		if g.Cause == "" || g.count == 0 {
			continue
		}
		at := slices.IndexFunc(all, func(c cause) bool { return c.Name == g.Cause })
		if at < 0 {
			at, all = len(all), append(all, cause{Name: g.Cause, Refused: g.Outcome == refused})
		}
		all[at].Count += g.count
		all[at].Listed += len(g.listed())
	}
	slices.SortFunc(all, func(a, b cause) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Name, b.Name)) })
	return all
}
