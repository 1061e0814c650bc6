package decisions

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/replay"
	"github.com/novasched/novasched/worker/view"
)

// Outcome is what became of a request.
type Outcome string

// A request that got an error other than NoValidHost has Failed.
const (
	Placed  Outcome = "placed"
	DryRun  Outcome = "dry run"
	Refused Outcome = "refused"
	Failed  Outcome = "failed"
)

// Kind is what answers are counted by.
type Kind struct {
	Outcome Outcome
	// Cause is the filter that refused, or the code of another error.
	Cause  string
	Change Change
}

// A file may name any number of causes. Those after the first mostCauses count as one.
const (
	mostCauses  = 48
	otherCauses = "other causes"
)

// Cause is why some requests got no host.
type Cause struct {
	Name string
	// Refused tells a filter from the code of an error.
	Refused  bool
	Requests int
}

// Tally counts answers. The zero value has counted none.
type Tally struct {
	Requests, Placed, DryRuns, Refused, Failed int
	// Instances counts those of the requests that were placed.
	Instances int
	// Recorded counts the requests that have a recorded answer. The next three count those of them that a what-if changes.
	Recorded, Moved, NowRefused, NowPlaced int

	causes []Cause
}

// KindOf says how an answer is counted, without counting it.
func (t *Tally) KindOf(a *fleet.Answer) Kind {
	kind := Kind{Outcome: Placed, Change: changeOf(a)}
	switch e := a.Reply.Error; {
	case e != nil && e.Code == messages.NoValidHost:
		kind.Outcome = Refused
		kind.Cause = t.cause(view.RefusedBy(e), true).Name
	case e != nil:
		kind.Outcome = Failed
		kind.Cause = t.cause(string(e.Code), false).Name
	case a.Request.DryRun:
		kind.Outcome = DryRun
	}
	return kind
}

// cause returns the entry that counts a cause, and makes one for a new cause.
func (t *Tally) cause(name string, refused bool) *Cause {
	at := slices.IndexFunc(t.causes, func(c Cause) bool { return c.Name == name && c.Refused == refused })
	if at >= 0 {
		return &t.causes[at]
	}
	if len(t.causes) >= mostCauses && name != otherCauses {
		return t.cause(otherCauses, refused)
	}
	t.causes = append(t.causes, Cause{Name: name, Refused: refused})
	return &t.causes[len(t.causes)-1]
}

// Add counts an answer, and returns its kind.
func (t *Tally) Add(a *fleet.Answer) Kind {
	kind := t.KindOf(a)
	t.Requests++
	switch kind.Outcome {
	case Placed:
		t.Placed++
		t.Instances += len(a.Reply.Selections)
	case DryRun:
		t.DryRuns++
	case Refused:
		t.Refused++
		t.cause(kind.Cause, true).Requests++
	case Failed:
		t.Failed++
		t.cause(kind.Cause, false).Requests++
	}
	if a.Recorded != nil {
		t.Recorded++
	}
	switch kind.Change {
	case Moved:
		t.Moved++
	case NowRefused:
		t.NowRefused++
	case NowPlaced:
		t.NowPlaced++
	}
	return kind
}

// Causes lists why requests got no host, with the most common cause first.
func (t *Tally) Causes() []Cause {
	causes := slices.DeleteFunc(slices.Clone(t.causes), func(c Cause) bool { return c.Requests == 0 })
	slices.SortFunc(causes, func(a, b Cause) int { return cmp.Or(b.Requests-a.Requests, cmp.Compare(a.Name, b.Name)) })
	return causes
}

// Summary counts the outcomes in a sentence.
func (t *Tally) Summary() string {
	return fmt.Sprintf("%s: %d placed (%s), %d refused%s%s.", view.Count(t.Requests, "request"), t.Placed, view.Count(t.Instances, "instance"),
		t.Refused, view.Also(t.Failed, "invalid or superseded"), view.Also(t.DryRuns, "answered as a dry run"))
}

// SummaryOfChanges counts what a what-if changes, in a sentence.
func (t *Tally) SummaryOfChanges() string {
	changed := t.Moved + t.NowRefused + t.NowPlaced
	return fmt.Sprintf("%d of %s would have changed: %d to other hosts, %d refused instead of placed, %d placed instead of refused; %d unchanged.",
		changed, view.Count(t.Recorded, "request"), t.Moved, t.NowRefused, t.NowPlaced, t.Recorded-changed)
}

// mostWarnings bounds what Warnings lets through, since a file may hold a million.
const mostWarnings = 20

// Warnings picks the warnings of a file's replies that are worth showing: the first few, and each only once.
type Warnings struct{ seen []string }

// Pick returns what to show for a warning, after a text that says where it arose. That is "" if nothing is to be shown.
func (w *Warnings) Pick(warning, where string) string {
	if len(w.seen) > mostWarnings || slices.Contains(w.seen, warning) {
		return ""
	}
	w.seen = append(w.seen, warning)
	if len(w.seen) > mostWarnings {
		return "replies have more warnings; 'novasched replay --format json' shows them all"
	}
	return where + warning
}

// WarnOfUnconfirmed speaks after a scenario that is long enough to be a simulation, if no node confirms its claims.
func WarnOfUnconfirmed(player *replay.Player, warn func(text string)) {
	const many = 10
	if n := player.Unconfirmed(); n >= many {
		warn(fmt.Sprintf("no report in the scenario confirms any of its %d claims, so each counts as a build under way, which steers "+
			"later instances to other hosts, and ends after claim_ttl; --confirm-claims has the nodes start and report them", n))
	}
}
