package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
	"github.com/novasched/novasched/worker/internal/scheduler/rules"
)

const zoneFilter = "AvailabilityZoneFilter"

// refuse makes the reply a refusal of the instance that found no host.
func (a *attempt) refuse() *messages.Error {
	var counts []messages.FilterCount
	if len(a.chosen) == 0 && a.through != nil {
		counts = a.through.Count(a.plan)
	} else {
		counts = a.scan.Counts()
	}
	a.reply = messages.Reply{
		RequestID: a.reply.RequestID, Warnings: a.reply.Warnings,
		Error: &messages.Error{Code: messages.NoValidHost, Message: a.refusalMessage(counts), Filters: counts},
	}
	if a.job.Request.Explain {
		a.reply.Explanation = &messages.Explanation{
			Filters: append([]messages.FilterCount{}, counts...), Ranking: []messages.RankedHost{}, Rejected: a.rejected(),
		}
	}
	return a.reply.Error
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
		for _, s := range a.plan.Narrowing {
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
	return subject + ": " + strings.Join(clauses, ", then ") + "." + a.progress()
}

// progress says, for a later instance of a request, how large its zone is and what the instances before it took.
// The counts do not show either, since they begin with the nodes that were left for the instance before.
func (a *attempt) progress() string {
	if len(a.chosen) == 0 {
		return ""
	}
	taken := map[*state.HostState]bool{}
	for _, h := range a.chosen {
		taken[h] = true
	}
	text := fmt.Sprintf(" There is room for %d, on %s", len(a.chosen), nodes(len(taken)))
	at := slices.IndexFunc(a.plan.Steps, func(s rules.Step) bool { return s.Name == zoneFilter && s.Passes != nil })
	if at < 0 {
		return fmt.Sprintf("%s; the fleet has %s.", text, nodes(a.fleet.Len()))
	}
	inZone := 0
	for _, h := range a.fleet.Nodes() {
		if a.plan.Passes(&a.plan.Steps[at], h) {
			inZone++
		}
	}
	return fmt.Sprintf("%s; the zone %s has %s.", text, a.plan.Spec.AvailabilityZone, nodes(inZone))
}

func nodes(n int) string {
	if n == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", n)
}
