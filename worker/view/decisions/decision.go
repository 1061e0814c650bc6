// Package decisions finds, explains and counts the answers of a replay, in the same words for the terminal and the web pages.
package decisions

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// Decision is a request with its answer and the reasons for it. As JSON, it is what novasched explain prints.
type Decision struct {
	RequestID  string               `json:"request_id"`
	Time       time.Time            `json:"time"`
	Request    *messages.Request    `json:"request"`
	Selections []messages.Selection `json:"selections,omitempty"`
	Error      *messages.Error      `json:"error,omitempty"`
	Warnings   []string             `json:"warnings,omitempty"`
	// Explanation is nil for an invalid request, and for the repeat of an earlier one.
	Explanation *fleet.Explanation `json:"explanation,omitempty"`
	// DecidedBy is the weigher that gave the first host most over the second.
	DecidedBy string `json:"decided_by,omitempty"`
	// Recorded is what happened, if the rest is by other settings.
	Recorded *messages.Reply `json:"recorded,omitempty"`
	// Earlier names the last few other requests for the same instance.
	Earlier []string `json:"earlier_requests,omitempty"`
	// Line is the request's line in the file that was played.
	Line int `json:"-"`
}

// Of returns the decision of an answer.
func Of(a *fleet.Answer) *Decision {
	d := &Decision{
		RequestID: a.Reply.RequestID, Time: a.Time, Request: a.Request, Line: a.Line,
		Selections: a.Reply.Selections, Error: a.Reply.Error, Warnings: a.Reply.Warnings, Explanation: a.Explanation,
	}
	if a.Explanation == nil {
		return d
	}
	d.DecidedBy = decidingWeigher(a.Explanation.Ranking)
	if len(d.Warnings) == 0 {
		d.Warnings = a.Explanation.Warnings
	}
	return d
}

// Further returns the decision once more for each later instance that has an explanation of its own.
func Further(a *fleet.Answer) (all []*Decision) {
	if a.Explanation == nil {
		return nil
	}
	for _, further := range a.Explanation.Further {
		explanation := *further
		explanation.Taken = a.Explanation.Taken
		explanation.Caveat = a.Explanation.Caveat
		answer := *a
		answer.Explanation = &explanation
		if d := Of(&answer); d.subjectIndex() > 0 {
			all = append(all, d)
		}
	}
	return all
}

// decidingWeigher is "" for a tie or a lone host.
func decidingWeigher(ranking []messages.RankedHost) string {
	if len(ranking) < 2 || ranking[0].Weight <= ranking[1].Weight {
		return ""
	}
	first, second := ranking[0].Weighers, ranking[1].Weighers
	names := slices.Concat(slices.Sorted(maps.Keys(first)), slices.Sorted(maps.Keys(second)))
	return slices.MaxFunc(names, func(a, b string) int { return cmp.Compare(first[a]-second[a], first[b]-second[b]) })
}

// Explained says whether the decision has its filters and its ranking.
func (d *Decision) Explained() bool { return d.Explanation != nil && d.Explanation.Err == nil }

// Reply returns the answer, with its explanation if it has one.
func (d *Decision) Reply() *messages.Reply {
	reply := &messages.Reply{RequestID: d.RequestID, Selections: d.Selections, Error: d.Error}
	if d.Explained() {
		reply.Explanation = &d.Explanation.Explanation
	}
	return reply
}

// Subject returns the selection that the filters and the ranking are about. The result is false if nothing was placed.
func (d *Decision) Subject() (messages.Selection, bool) {
	if len(d.Selections) == 0 {
		return messages.Selection{}, false
	}
	return d.Selections[d.subjectIndex()], true
}

func (d *Decision) subjectIndex() int {
	if d.Explanation == nil {
		return 0
	}
	return max(0, slices.IndexFunc(d.Selections, func(s messages.Selection) bool { return s.InstanceUUID == d.Explanation.Later }))
}

// Notes says in sentences what the tables of an explanation do not show.
func (d *Decision) Notes() []string {
	if !d.Explained() {
		return nil
	}
	notes := []string{d.noteOnWeighers(), d.noteOnChoice()}
	if len(d.Selections) > 1 {
		at := d.subjectIndex()
		notes = append(notes, fmt.Sprintf("The filters and the ranking are those of %s, instance %d of %d.", d.Selections[at].InstanceUUID, at+1, len(d.Selections)))
	}
	if d.Recorded != nil {
		notes = append(notes, "This is by the settings that you gave. What happened: "+view.Verdict(d.Recorded)+".")
	}
	notes = append(notes, d.Explanation.Caveat)
	if len(d.Earlier) > 0 {
		notes = append(notes, "Earlier requests for this instance: "+strings.Join(d.Earlier, ", "))
	}
	return slices.DeleteFunc(notes, func(note string) bool { return note == "" })
}

func nameOf(h messages.RankedHost) string { return view.NodeName(h.Host, h.Node) }

// noteOnWeighers says what set the best host apart from the second.
func (d *Decision) noteOnWeighers() string {
	ranking := d.Explanation.Ranking
	switch {
	case len(ranking) == 0:
		return ""
	case len(ranking) == 1:
		return fmt.Sprintf("Only %s was left, so no weigher had a say.", nameOf(ranking[0]))
	case d.DecidedBy == "":
		return fmt.Sprintf("%s and %s weigh the same, so no weigher decided between them.", nameOf(ranking[0]), nameOf(ranking[1]))
	}
	first, second := ranking[0], ranking[1]
	lead := first.Weighers[d.DecidedBy] - second.Weighers[d.DecidedBy]
	return fmt.Sprintf("%s decided between first and second: it gave %s %s more than %s, which is %s behind in all.",
		d.DecidedBy, nameOf(first), margin(lead), nameOf(second), margin(first.Weight-second.Weight))
}

// margin keeps the digits of a close decision.
func margin(weight float64) string {
	if weight < 0.01 {
		return fmt.Sprintf("%.2g", weight)
	}
	return fmt.Sprintf("%.3f", weight)
}

// noteOnChoice says why the instance did not get the best host. It is "" if it did.
func (d *Decision) noteOnChoice() string {
	subject, placed := d.Subject()
	got := view.NodeName(subject.Host, subject.Node)
	switch {
	case !placed || len(d.Explanation.Ranking) == 0:
		return ""
	case d.Explanation.Taken > 0:
		return fmt.Sprintf("It got %s because the %s above it no longer held when the claim was stored: another request or a change came first.",
			got, view.Count(d.Explanation.Taken, "host"))
	case got != nameOf(d.Explanation.Ranking[0]):
		return fmt.Sprintf("It got %s by the random choice among the best hosts.", got)
	}
	return ""
}

// WhyNot answers "why not this host?" with a sentence, and the failures that the sentence announces.
// The host must be the one that the explanation was asked about. The sentence is "" if there is no answer.
func (d *Decision) WhyNot(host string) (string, []messages.RejectedHost) {
	if host == "" || !d.Explained() || d.Explanation.HostNodes == 0 {
		return "", nil
	}
	if failures := d.Explanation.HostFailures; len(failures) > 0 {
		return fmt.Sprintf("Every filter that %s fails:", host), failures
	}
	ranking := d.Explanation.Ranking
	at := slices.IndexFunc(ranking, func(h messages.RankedHost) bool { return view.Names(host, h.Host, h.Node) })
	if at < 0 {
		return fmt.Sprintf("%s passes every filter, but is not among the best %d.", host, len(ranking)), nil
	}
	return fmt.Sprintf("%s passes every filter, and ranks %d with weight %.3f.", host, at+1, ranking[at].Weight), nil
}

// Err says why the explanation is missing, or why it cannot speak of the host that it was asked about.
func (d *Decision) Err(host string) error {
	switch {
	case d.Explanation == nil:
		return nil
	case d.Explanation.Err != nil:
		return fmt.Errorf("the decision cannot be reproduced: %w", d.Explanation.Err)
	case host != "" && d.Explanation.HostNodes == 0:
		return fmt.Errorf("the fleet had no host %q at that time", host)
	}
	return nil
}
