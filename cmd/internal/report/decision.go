package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/worker/fleet"
	"github.com/novasched/novasched/worker/view"
)

// shownHosts is the length of a ranking, and of a list of misses.
const shownHosts = 5

// decision is an answer as the page shows it. It keeps nothing of the answer but short texts.
type decision struct {
	kind
	Number, Line            int
	Time                    time.Time
	ID, Size, Verdict, Was  string
	Instance, Asks, Message string
	Notes                   []string

	Filters []messages.FilterCount
	// Nodes were given to the first filter, and Passed left by the last.
	Nodes, Passed int
	Weighers      []string
	Ranking       []rank
	// FullBar is the best node's largest share. Another's penalty of a million would flatten every bar.
	FullBar float64
	Misses  []miss
}

type rank struct {
	Rank   int
	Node   string
	Chosen bool
	Weight float64
	// Shares has one for each of decision.Weighers.
	Shares []float64
}

type miss struct{ Node, Filter, Reason string }

func (d *decisions) describe(a *fleet.Answer, k kind) *decision {
	shown := &decision{
		kind: k, Number: d.Requests, Line: a.Line, Time: a.Time,
		ID: plain(a.Reply.RequestID), Size: plain(d.Size(a.Request)), Verdict: plain(d.Verdict(&a.Reply)),
	}
	if k.Change != "" {
		shown.Was = plain(d.Verdict(a.Recorded))
	}
	if k.Outcome != failed {
		shown.Asks = plain(asks(a.Request))
	}
	var chosen messages.Selection
	if len(a.Reply.Selections) > 0 {
		chosen = a.Reply.Selections[0]
		shown.Instance = plain(chosen.InstanceUUID)
	} else if len(a.Request.InstanceUUIDs) > 0 {
		shown.Instance = plain(a.Request.InstanceUUIDs[0])
	}
	if e := a.Reply.Error; e != nil {
		shown.Message = plain(e.Message)
		shown.setFilters(e.Filters)
	}
	switch x := a.Explanation; {
	case x != nil && x.Err != nil:
		shown.Notes = []string{plain("The decision cannot be reproduced: " + x.Err.Error())}
	case x != nil:
		for _, note := range d.Notes(a) {
			shown.Notes = append(shown.Notes, plain(note))
		}
		shown.setFilters(x.Filters)
		shown.setRanking(x.Ranking, chosen)
		for _, m := range x.Rejected[:min(shownHosts, len(x.Rejected))] {
			shown.Misses = append(shown.Misses, miss{plain(view.NodeName(m.Host, m.Node)), plain(m.Filter), plain(m.Reason)})
		}
	case k.Outcome != failed:
		shown.Notes = []string{"No explanation was made here: the request repeats an earlier one, or a race changed its answer. novasched explain shows it."}
	}
	return shown
}

// asks lists a request's size and its commonest constraints.
func asks(r *messages.Request) string {
	f := &r.Flavor
	parts := []string{view.Count(f.VCPUs, "vCPU"), fmt.Sprintf("%d MB RAM", f.MemoryMB)}
	if disk := f.RootGB + f.EphemeralGB; disk > 0 && !r.IsBFV {
		parts = append(parts, fmt.Sprintf("%d GB disk", disk))
	}
	if r.AvailabilityZone != "" {
		parts = append(parts, "zone "+r.AvailabilityZone)
	}
	if r.ProjectID != "" {
		parts = append(parts, "project "+r.ProjectID)
	}
	if r.InstanceGroup != nil {
		parts = append(parts, fmt.Sprintf("%s group", r.InstanceGroup.Policy))
	}
	for _, key := range slices.Sorted(maps.Keys(f.ExtraSpecs)) {
		parts = append(parts, key+"="+f.ExtraSpecs[key])
	}
	return strings.Join(parts, ", ")
}

func (d *decision) setFilters(filters []messages.FilterCount) {
	const most = 64 // a request may list a filter any number of times
	if len(filters) == 0 {
		return
	}
	d.Nodes = filters[0].Start
	d.Passed = filters[len(filters)-1].End
	d.Filters = nil
	for _, f := range filters[max(0, len(filters)-most):] {
		f.Name = plain(f.Name)
		d.Filters = append(d.Filters, f)
	}
}

// setRanking keeps the best nodes and the chosen one, and the weighers that gave any of them a share.
func (d *decision) setRanking(ranking []messages.RankedHost, chosen messages.Selection) {
	counted := map[string]bool{}
	for i, h := range ranking {
		if isChosen := h.Host == chosen.Host && h.Node == chosen.Node; i < shownHosts || isChosen {
			d.Ranking = append(d.Ranking, rank{Rank: i + 1, Node: plain(view.NodeName(h.Host, h.Node)), Chosen: isChosen, Weight: h.Weight})
			for name, share := range h.Weighers {
				if share != 0 {
					counted[name] = true
				}
				if i == 0 {
					d.FullBar = max(d.FullBar, math.Abs(share))
				}
			}
		}
	}
	d.Weighers = slices.Sorted(maps.Keys(counted))
	for i := range d.Ranking {
		row := &d.Ranking[i]
		for _, name := range d.Weighers {
			row.Shares = append(row.Shares, ranking[row.Rank-1].Weighers[name]+0) // adding 0 turns -0 into 0
		}
	}
}
