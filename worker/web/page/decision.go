package page

import (
	"html/template"
	"math"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
	"github.com/novasched/novasched/worker/view/decisions"
)

// The most that is shown of one decision.
const (
	shownHosts     = 5 // in the ranking, and among the misses
	shownInstances = 100
	shownFilters   = 64 // a request may list a filter any number of times
)

// decision is a decisions.Decision as a page shows it. It keeps nothing of the answer but short texts.
type decision struct {
	// Kind, Number and Was are for the report's list.
	decisions.Kind
	Number int
	Was    string
	// Further explains some of the instances after the first, and Unexplained counts the rest.
	Further     []*decision
	Unexplained int

	Line                    int
	Time                    time.Time
	ID, Size, Verdict       string
	Instance, Asks, Message string
	Warnings, Notes         []string
	// Instances is set for a request of several. MoreInstances counts those that it leaves out.
	Instances     []placement
	MoreInstances int

	Filters []messages.FilterCount
	// Nodes were given to the first filter, and Passed left by the last.
	Nodes, Passed int
	Weighers      []string
	Ranking       []rank
	// FullBar is the best node's largest share. Another's penalty of a million would flatten every bar.
	FullBar float64
	Misses  []miss
}

// placement has no Node if the request was refused.
type placement struct{ Instance, Node string }

type rank struct {
	Rank   int
	Node   string
	Chosen bool
	Weight float64
	// Shares has one for each of decision.Weighers.
	Shares []float64
}

type miss struct{ Node, Filter, Reason string }

// Explanation draws why a request got its answer, with its warnings.
func Explanation(d *decisions.Decision) (template.HTML, error) {
	return part(reportTemplate(), "why", shorten(d))
}

// listedDecision returns an entry of the report's list.
func listedDecision(a *fleet.Answer, kind decisions.Kind, number int) *decision {
	shown := shorten(decisions.Of(a))
	shown.Kind = kind
	shown.Number = number
	if kind.Change != "" {
		shown.Was = Plain(view.Verdict(a.Recorded))
	}
	if a.Explanation == nil && kind.Outcome != decisions.Failed {
		shown.Notes = []string{"No explanation was made here: the request repeats an earlier one, or a race changed its answer. novasched explain shows it."}
	}
	for _, d := range decisions.Further(a) {
		further := shorten(d)
		further.Instances = nil // the first lists them
		shown.Further = append(shown.Further, further)
	}
	if a.Explanation != nil {
		shown.Unexplained = max(0, len(a.Reply.Selections)-1-len(shown.Further))
	}
	return shown
}

// boundFurther gives the requests equal shares of the explanations of later instances that a page may hold.
func boundFurther(listed []*decision) []*decision {
	requests := 0
	for _, d := range listed {
		requests += min(1, len(d.Further))
	}
	share := maxDecisions / max(1, requests)
	for _, d := range listed {
		kept := min(share, len(d.Further))
		d.Unexplained += len(d.Further) - kept
		d.Further = d.Further[:kept]
	}
	return listed
}

func shorten(d *decisions.Decision) *decision {
	shown := &decision{
		Line: d.Line, Time: d.Time, ID: Plain(d.RequestID), Size: Plain(view.Size(d.Request)), Verdict: Plain(view.Verdict(d.Reply())),
		Warnings: allPlain(d.Warnings), Notes: allPlain(d.Notes()),
	}
	if d.Error == nil || d.Error.Code == messages.NoValidHost {
		shown.Asks = Plain(view.Asks(d.Request))
	}
	shown.setInstances(d)
	if d.Error != nil {
		shown.Message = Plain(d.Error.Message)
		shown.setFilters(d.Error.Filters)
	}
	if err := d.Err(""); err != nil {
		shown.Warnings = append(shown.Warnings, Plain(err.Error()))
	}
	if !d.Explained() {
		return shown
	}
	chosen, _ := d.Subject()
	shown.setFilters(d.Explanation.Filters)
	shown.setRanking(d.Explanation.Ranking, chosen)
	for _, m := range d.Explanation.Rejected[:min(shownHosts, len(d.Explanation.Rejected))] {
		shown.Misses = append(shown.Misses, miss{Plain(view.NodeName(m.Host, m.Node)), Plain(m.Filter), Plain(m.Reason)})
	}
	return shown
}

func allPlain(texts []string) (plain []string) {
	for _, text := range texts {
		plain = append(plain, Plain(text))
	}
	return plain
}

// setInstances names the instance that the decision is about, and lists all if the request has several.
func (d *decision) setInstances(from *decisions.Decision) {
	var all []placement
	for _, s := range from.Selections {
		all = append(all, placement{s.InstanceUUID, view.NodeName(s.Host, s.Node)})
	}
	if subject, placed := from.Subject(); placed {
		d.Instance = Plain(subject.InstanceUUID)
	} else {
		for _, id := range from.Request.InstanceUUIDs {
			all = append(all, placement{Instance: id})
		}
	}
	if len(all) == 1 {
		d.Instance = Plain(all[0].Instance)
		return
	}
	for _, p := range all[:min(len(all), shownInstances)] {
		d.Instances = append(d.Instances, placement{Plain(p.Instance), Plain(p.Node)})
	}
	d.MoreInstances = len(all) - len(d.Instances)
}

func (d *decision) setFilters(filters []messages.FilterCount) {
	if len(filters) == 0 {
		return
	}
	d.Nodes = filters[0].Start
	d.Passed = filters[len(filters)-1].End
	d.Filters = nil
	for _, f := range filters[max(0, len(filters)-shownFilters):] {
		f.Name = Plain(f.Name)
		d.Filters = append(d.Filters, f)
	}
}

// setRanking keeps the best nodes and the chosen one, and the weighers that gave any of them a share.
func (d *decision) setRanking(ranking []messages.RankedHost, chosen messages.Selection) {
	var kept []messages.RankedHost
	for i, h := range ranking {
		isChosen := h.Host == chosen.Host && h.Node == chosen.Node
		if i < shownHosts || isChosen {
			kept = append(kept, h)
			d.Ranking = append(d.Ranking, rank{Rank: i + 1, Node: Plain(view.NodeName(h.Host, h.Node)), Chosen: isChosen, Weight: h.Weight})
		}
	}
	d.Weighers = view.Weighers(kept)
	for _, name := range d.Weighers {
		d.FullBar = max(d.FullBar, math.Abs(kept[0].Weighers[name]))
		for i, h := range kept {
			d.Ranking[i].Shares = append(d.Ranking[i].Shares, h.Weighers[name]+0) // adding 0 turns -0 into 0
		}
	}
}
