package core

import (
	"fmt"
	"slices"
	"strings"

	"github.com/novasched/novasched/messages"
	"github.com/novasched/novasched/state"
)

// mostWarnings bounds the warnings of one reply.
const mostWarnings = 10

// change puts a change or an event in the open batch. It returns false if the task must wait for room.
func (c *Core) change(t *Task) bool {
	if err := c.checkChangeOfMirrored(t); err != nil {
		t.Fail(err)
		return true
	}
	switch op := t.Op.(type) {
	case *messages.Reserve:
		return c.reserve(t, op)
	case *messages.UpdateAggregates:
		if err := c.checkListable(op); err != nil {
			t.Fail(err)
			return true
		}
	}
	return c.addChange(t.Op, t)
}

func (c *Core) addChange(op state.Op, t *Task) bool {
	if t.ChangeID != "" {
		op = &state.Once{ID: t.ChangeID, Op: op}
	}
	return c.add(op, t) || t.answered
}

// replyToChange is what the caller gets once the fold has taken its change.
func (c *Core) replyToChange(t *Task, outcome state.Outcome) any {
	switch op := t.Op.(type) {
	case *messages.Reserve:
		return c.reserveReply(t, op)
	case *messages.Unreserve:
		return &messages.UnreserveReply{Deleted: len(outcome.Unknown) == 0}
	case *messages.Release:
		return &messages.ReleaseReply{Released: outcome.Released}
	case *messages.DescribeInstances:
		return &messages.DescribeReply{Unknown: outcome.Unknown}
	case *messages.UpgradeJournal:
		return c.journalStatus()
	case *messages.UpdateAggregates:
		var hosts []string
		for _, a := range op.Aggregates {
			hosts = append(hosts, a.Hosts...)
		}
		return &messages.ChangeReply{Warnings: c.warnOfCase(hosts)}
	case *messages.UpdateService:
		return &messages.ChangeReply{Warnings: c.warnOfCase([]string{op.Host})}
	}
	return struct{}{}
}

// warnOfCase tells of names that are no host, though a host has that name in another case.
// A name that is merely unknown is no mistake, since its node may report later.
func (c *Core) warnOfCase(hosts []string) (warnings []string) {
	unknown := map[string]string{}
	for _, host := range hosts {
		if len(c.fleet.NodesOf(host)) == 0 {
			unknown[strings.ToLower(host)] = host
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	for _, h := range c.fleet.Nodes() {
		if host, found := unknown[strings.ToLower(h.Host())]; found && len(warnings) < mostWarnings {
			warnings = append(warnings, fmt.Sprintf("%q is no host, but %q is; names of hosts must match in case", host, h.Host()))
		}
	}
	return slices.Compact(warnings)
}
