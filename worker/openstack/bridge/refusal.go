package bridge

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/novasched/novasched/messages"
)

// Refusal says why a call gets no host. It is worded for the server's owner, so it names no host.
type Refusal struct {
	Reason string
	// Filter is the one that left no node, if one did.
	Filter string
	// Unsupported says that the request cannot be honoured on any fleet.
	Unsupported bool
	// Explanation is the scheduler's, if one was asked for.
	Explanation *messages.Explanation

	// mayLackRoom says that newer figures of Placement's might have given a host.
	mayLackRoom bool
}

func (r *Refusal) Error() string { return r.Reason }

func unsupported(format string, args ...any) *Refusal {
	return &Refusal{Reason: "The request cannot be honoured: " + fmt.Sprintf(format, args...) + ".", Unsupported: true}
}

// longestReason leaves room for Nova's own first sentence, since Nova cuts a fault at 255 characters.
const longestReason = 225

// refusal words the scheduler's counts of the nodes that each filter left.
func (j *Job) refusal(counts []messages.FilterCount) *Refusal {
	if len(j.view.Nodes) == 0 {
		return &Refusal{Reason: "No cell has a compute node that can be used."}
	}
	if len(counts) == 0 {
		return &Refusal{Reason: "No compute node is among the hosts, or in the cell, that the request is limited to."}
	}
	refusal := &Refusal{Filter: j.stepName(counts[len(counts)-1].Name), mayLackRoom: j.mayLackRoom(counts)}
	if servers := len(j.call.Instances); servers > 1 {
		// A later server's counts begin with the nodes that were left for the one before, and so would mislead.
		refusal.Reason = fmt.Sprintf("Not all %d servers fit: %s left none of the nodes for one of them.", servers, refusal.Filter)
		return refusal
	}
	ending := "."
	if refusal.Filter == "TraitsFilter" {
		ending = "; it also passes over disabled hosts." // Placement shows those by a trait
	}
	var clauses []string
	for _, count := range counts {
		if count.End < count.Start {
			clauses = append(clauses, j.clause(count))
		}
	}
	// The last filter is the one that matters.
	for len(clauses) > 1 && len(strings.Join(clauses, ", then ")+ending) > longestReason {
		clauses = clauses[1:]
	}
	refusal.Reason = strings.Join(clauses, ", then ") + ending
	return refusal
}

// stepName names RetryFilter for what it does here, since the owner of the server never asked for a retry.
func (j *Job) stepName(filter string) string {
	if filter == "RetryFilter" {
		return cmp.Or(j.vetoer, "the check for hosts that are down")
	}
	return filter
}

func (j *Job) clause(count messages.FilterCount) string {
	name, left := j.stepName(count.Name), "none"
	if count.End > 0 {
		left = strconv.Itoa(count.End)
	}
	if count.Start == 1 {
		return name + " left none of 1 node"
	}
	return fmt.Sprintf("%s left %s of %d nodes", name, left, count.Start)
}
