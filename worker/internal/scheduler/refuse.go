package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

// refuse makes the reply a refusal of the instance that found no host.
func (a *attempt) refuse() *messages.Error {
	var counts []messages.FilterCount
	if len(a.chosen) == 0 && a.through != nil {
		counts = a.through.Count(a.prepared)
	} else {
		counts = a.scan.Counts()
	}
	refusal := &messages.Error{Code: messages.NoValidHost, Filters: counts}
	// The older formats cannot store a cause.
	if len(a.chosen) == 0 && a.fleet.Format() >= 3 {
		refusal.Cause = a.causeWithinScope(counts)
	}
	// A later instance's counts are Nova's: they begin with the nodes that were left for the instance before.
	// People want to know about the whole fleet, or their zone, so the message and the explanation count again.
	// Both end with the same filter, so that a refusal has one cause.
	told, last := refusal.Counts(), noStep
	if len(a.chosen) > 0 && len(counts) > 0 {
		cause := slices.IndexFunc(a.prepared.Steps, func(s rules.Step) bool { return s.Name == counts[len(counts)-1].Name })
		if all := a.recount(cause); all != nil {
			told, last = all, cause
		}
	}
	refusal.Message = a.refusalMessage(told)
	a.reply = messages.Reply{RequestID: a.reply.RequestID, Warnings: a.reply.Warnings, Error: refusal}
	if a.job.Request.Explain {
		a.reply.Explanation = &messages.Explanation{
			Filters: append([]messages.FilterCount{}, told...), Ranking: []messages.RankedHost{}, Rejected: a.rejected(last),
		}
	}
	return a.reply.Error
}

// causeWithinScope takes the counts for the first instance. The filters that set a request's scope, such as its zone,
// run late. So a group that fills the zone leaves only other zones' nodes, and the zone would get the blame.
// In that case the steps are put in Nova's order, where Placement applies the scope first, and are counted again. Otherwise it returns nil.
func (a *attempt) causeWithinScope(counts []messages.FilterCount) []messages.FilterCount {
	if len(counts) == 0 {
		return nil
	}
	blamed := counts[len(counts)-1]
	if !a.setsScope(blamed.Name) || blamed.Start == counts[0].Start {
		return nil
	}
	var scope, others []rules.Step
	for _, s := range a.prepared.Steps {
		if a.setsScope(s.Name) {
			scope = append(scope, s)
		} else {
			others = append(others, s)
		}
	}
	asRun := a.prepared.Steps
	a.prepared.Steps = append(scope, others...)
	if again := a.countAgain(); len(again) > len(scope) {
		return again
	}
	// No node at all is in the scope, so the blame was right.
	a.prepared.Steps = asRun
	return nil
}

// setsScope says whether a filter is always on for another reason than room. One that is listed has the place that the operator chose.
func (a *attempt) setsScope(filter string) bool {
	countsRoom := slices.Contains([]string{"CoreFilter", "RamFilter", "DiskFilter", "ResourceFilter"}, filter)
	return !countsRoom && slices.Contains(a.catalog.alwaysOn, filter) && !slices.Contains(a.prepared.Spec.ListedFilters, filter)
}

// countAgain says how many nodes each filter leaves for the first instance.
func (a *attempt) countAgain() []messages.FilterCount {
	if a.through != nil {
		return a.through.Count(a.prepared)
	}
	scan := rules.Scan{Prepared: a.prepared, Alive: a.prepared.Narrow(a.fleet.Nodes())}
	scan.Filter(true)
	return scan.Counts()
}

func (a *attempt) refusalMessage(counts []messages.FilterCount) string {
	subject := "No valid host was found"
	if ids := a.job.Request.InstanceUUIDs; len(ids) > 1 {
		subject += fmt.Sprintf(" for instance %d of %d (%s), so none was placed", len(a.chosen)+1, len(ids), ids[len(a.chosen)])
	}
	if a.fleet.Len() == 0 {
		return subject + ": no node has reported."
	}
	if len(counts) == 0 {
		var rules []string
		for _, s := range a.prepared.Narrowing {
			rules = append(rules, s.Name)
		}
		return fmt.Sprintf("%s: %s left none of %s.", subject, strings.Join(slices.Compact(rules), " and "), nodes(a.fleet.Len()))
	}
	var clauses []string
	for _, c := range counts {
		switch {
		case c.End == 0:
			clauses = append(clauses, fmt.Sprintf("%s left none of %s", c.Name, nodes(c.Start)))
		case c.End < c.Start:
			clauses = append(clauses, fmt.Sprintf("%s left %d of %s", c.Name, c.End, nodes(c.Start)))
		}
	}
	return subject + ": " + strings.Join(clauses, ", then ") + "." + a.progress() + a.heldRoom()
}

// progress says, for a later instance of a request, how far the request got.
func (a *attempt) progress() string {
	if len(a.chosen) == 0 {
		return ""
	}
	taken := map[*state.HostState]bool{}
	for _, h := range a.chosen {
		taken[h] = true
	}
	where := ""
	if zone := a.prepared.Spec.AvailabilityZone; zone != "" {
		where = " of the zone " + zone
	}
	return fmt.Sprintf(" There is room for %d, on %s%s.", len(a.chosen), nodes(len(taken)), where)
}

// recount says how many of all the nodes each filter leaves for the current instance, with one filter run last.
// It returns nil unless that filter is then the one that leaves none.
func (a *attempt) recount(last int) (counts []messages.FilterCount) {
	misses, left := a.misses()
	a.postpone(last, misses)
	failed := make([]int, len(a.prepared.Steps))
	for _, m := range misses {
		failed[m.step]++
	}
	if last == noStep || failed[last] == 0 || len(misses) < left {
		return nil
	}
	for i, n := range failed {
		if i < last || i > last && n > 0 {
			counts = append(counts, messages.FilterCount{Name: a.prepared.Steps[i].Name, Start: left, End: left - n})
			left -= n
		}
	}
	return append(counts, messages.FilterCount{Name: a.prepared.Steps[last].Name, Start: left})
}

func nodes(n int) string {
	if n == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", n)
}
